"""`clue-tf predict --out`"""

import csv
import datetime
import io
import json
import subprocess
from decimal import Decimal

import psutil
import pyarrow as pa
import pytest
from filelock import FileLock
from pyarrow import parquet

from clue_tf.bulk import job, workers
from tests.helpers import PROGRAM, RELEASED, run_cli, toy_rows, write_csv

MODEL = RELEASED / "1" / "ngrams-me.clue"
SEVERAL_LABELS = RELEASED / "2" / "multi-label-ngrams.clue"
TEXTS = [text for text, _ in toy_rows(50)] + ["", "=1+1", "line\nbreak ☃"]


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(job, "_ROWS_A_CHUNK", 10)
    rows = ((n, text, "old") for n, text in enumerate(TEXTS))
    return write_csv(tmp_path / "in" / "texts.csv", [("number", "text", "label"), *rows])


@pytest.fixture
def chunks(monkeypatch):
    """The size of each chunk that is labelled. At a size that is put in `stops`, Ctrl-C comes."""
    label, sizes = workers.Labeller.__call__, type("Sizes", (list,), {"stops": ()})()

    def counted(self, rows):
        if len(sizes) in sizes.stops:
            raise KeyboardInterrupt
        sizes.append(len(rows))
        return label(self, rows)

    monkeypatch.setattr(workers.Labeller, "__call__", counted)
    return sizes


@pytest.mark.parametrize("model", [MODEL, SEVERAL_LABELS], ids=["one", "several"])
def test_each_format_has_the_answers_of_standard_output(source, tmp_path, model):
    flags = ["--top-k=2", "--keep-column=label", "--keep-column=text", "--id-column=number"]
    flags.append("--threshold=0.6")
    for name in ("csv", "jsonl", "parquet"):
        assert run_cli("predict", model, source, *flags, "--out", tmp_path / f"a.{name}").code == 0
    for name in ("csv", "jsonl"):
        printed = run_cli("predict", model, source, *flags, "--format", name).out
        assert (tmp_path / f"a.{name}").read_text("utf-8") == printed

    table = parquet.read_table(tmp_path / "a.parquet")
    assert table.column_names == next(csv.reader(io.StringIO((tmp_path / "a.csv").read_text())))
    assert table["text"].to_pylist() == table["input_text"].to_pylist() == TEXTS
    assert set(table["input_label" if model == MODEL else "label"].to_pylist()) == {"old"}
    records = [*map(json.loads, printed.splitlines())]
    for key in ("label", "probability") if model == MODEL else ("labels", "probabilities"):
        assert table[key].to_pylist() == [record[key] for record in records]
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "a.csv",
        "a.jsonl",
        "a.parquet",
        "in",
    ]


def test_a_folder_of_parts_keeps_its_order_and_its_types(tmp_path):
    when = datetime.datetime(2024, 5, 3, 1, 2, 3, 4, datetime.UTC)
    kept = {"n": [2**60 + 1, None], "x": [1.0, 0.1], "ok": [True, None], "when": [when, None]}
    kept |= {"day": [when.date(), None], "sum": [Decimal("1.50"), None], "name": ["", None]}
    (folder := tmp_path / "parts").mkdir()
    (folder / "_SUCCESS").touch()
    tables = [pa.table({"text": TEXTS[n : n + 2], **kept}) for n in (0, 2)]
    for number, table in enumerate(tables):
        parquet.write_table(table, folder / f"part-{number}.parquet")
    flags = [f"--keep-column={name}" for name in kept]
    assert run_cli("predict", MODEL, folder, *flags, "--out", tmp_path / "a.parquet").code == 0
    assert parquet.read_table(tmp_path / "a.parquet", columns=["text", *kept]) == pa.concat_tables(
        tables
    )


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_stopped_job_goes_on_and_ends_in_the_same_file(source, tmp_path, chunks, name):
    run_cli("predict", MODEL, source, "--out", tmp_path / "whole" / name)
    chunks.clear()
    chunks.stops = [3]
    assert run_cli("predict", MODEL, source, "--out", tmp_path / name).code == 130
    assert not (tmp_path / name).exists()
    [records] = tmp_path.glob(".*/records")
    records.write_bytes(records.read_bytes()[:-5])  # as a kill in the middle of a write leaves it
    chunks.clear()
    chunks.stops = []
    assert "after the 20 rows" in run_cli("predict", MODEL, source, "--out", tmp_path / name).err
    assert chunks == [10, 10, 10, 3]
    assert (tmp_path / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    assert not records.parent.exists()


@pytest.mark.parametrize("change", ["a row", "fewer rows", "a flag", "the model"])
def test_no_old_answer_outlives_a_change(source, tmp_path, chunks, change):
    chunks.stops, out = [4], tmp_path / "a.csv"
    run_cli("predict", MODEL, source, "--out", out)
    chunks.stops, lines = [], source.read_text("utf-8").splitlines(keepends=True)
    if change == "a row":
        source.write_text("".join([*lines[:15], "14,rain and snow,\n", *lines[16:]]), "utf-8")
    if change == "fewer rows":
        source.write_text("".join(lines[:21]), "utf-8")
    model = RELEASED / "1" / "clue-default.clue" if change == "the model" else MODEL
    command = ["predict", model, source, *(["--threshold=0.99"] if change == "a flag" else [])]
    assert run_cli(*command, "--out", out).code == 0
    run_cli(*command, "--out", tmp_path / "whole.csv")
    assert out.read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_no_file_of_the_users_is_replaced(source, tmp_path, monkeypatch):
    before, out = source.read_bytes(), tmp_path / "a.csv"
    assert "already exists" in run_cli("predict", MODEL, source, "--out", source).err
    inside = source.with_name("a.csv")
    assert "inside its source" in run_cli("predict", MODEL, source.parent, "--out", inside).err
    assert (source.read_bytes(), [*source.parent.iterdir()]) == (before, [source])

    label = workers.Labeller.__call__
    monkeypatch.setattr(
        workers.Labeller, "__call__", lambda *x: out.write_text("mine") and label(*x)
    )
    assert "already exists" in run_cli("predict", MODEL, source, "--out", out).err
    assert out.read_text() == "mine"


def test_two_jobs_do_not_share_a_file(source, tmp_path):
    (folder := tmp_path / ".a.csv.clue_tf-unfinished").mkdir()
    with FileLock(folder / "lock"):
        assert "Another job" in run_cli("predict", MODEL, source, "--out", tmp_path / "a.csv").err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--out=a.xlsx"], "'.csv', '.jsonl'"),
        (["--out=a.csv", "--format=jsonl"], "is named as csv"),
        (["--format=parquet"], "needs a file"),
        (["--out=a.csv", "--keep-column=queue"], "no column named 'queue'"),
    ],
)
def test_a_bad_request_leaves_nothing_behind(source, tmp_path, monkeypatch, flags, cause):
    monkeypatch.chdir(tmp_path)
    result = run_cli("predict", MODEL, source, *flags)
    assert (result.code, cause in result.err, [*tmp_path.iterdir()]) == (2, True, [source.parent])


def test_workers_end_with_a_killed_job_and_another_finishes_it(tmp_path):
    lines = "".join(f"{text}\n" for text, _ in toy_rows(12_000))
    (tmp_path / "texts.txt").write_text(lines)
    run_cli("predict", MODEL, tmp_path / "texts.txt", "--out", tmp_path / "whole.csv")
    command = [PROGRAM, "predict", MODEL, "--workers=2", "--out", tmp_path / "a.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as process:
        process.stdin.write(lines)  # The pipe stays open, so the job cannot finish.
        process.stdin.flush()
        while not any(file.stat().st_size for file in tmp_path.glob(".*/records")):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.1)
        children = psutil.Process(process.pid).children()
        process.kill()
    _, alive = psutil.wait_procs(children, 3)
    assert len(children) >= 2
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    done = subprocess.run(command, input=lines, text=True, capture_output=True, check=True)
    assert "Going on" in done.stderr
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
