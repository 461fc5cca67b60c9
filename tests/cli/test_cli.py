import csv
import io
import json
import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.helpers import PROGRAM, RELEASED, run_cli, toy_rows, write_csv

# A network that is quick to trace and to train.
QUICK = ["--model=textcnn", "--vectors=none", "--no-baseline", "--set=width=4", "--set=max_steps=2"]
LINEAR = "--model=tfidf-linear"


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_training_reports_progress_and_ends_with_a_summary(toy_run):
    _, out, err = toy_run.result
    assert "on CPU in float32, XLA off" in err
    assert "should take" in err
    assert re.search("holdout.*left.*classification.*cluster.*reconstruction.*kl", err)
    assert out.split()[:2] == ["Test", "accuracy"]
    assert f"predict {toy_run.folder}" in out.splitlines()[-1]


@pytest.mark.slow
def test_a_fresh_process_prints_nothing_of_tensorflows(toy_csv, tmp_path):
    command = [PROGRAM, "train", toy_csv, "--out", tmp_path, *QUICK, "--set=xla=true"]
    environment = {key: value for key, value in os.environ.items() if not key.startswith("TF_")}
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    # The lines of the plan are indented.
    first_words = set(re.findall(r"(?m)^\S+", done.stderr))
    ours = {"Read", "Data:", "Plan:", "Training", "step", "Warning:", "Fitting", "Refitting"}
    assert first_words <= ours, done.stderr
    assert "XLA on" in done.stderr


def test_a_terminal_gets_a_progress_bar(toy_csv, tmp_path, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    err = run_cli("train", toy_csv, "--out", tmp_path, *QUICK).err
    assert "━" in err
    assert "step 2  holdout" in err


def test_a_run_is_never_overwritten_unasked(toy_run, toy_csv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    earlier = shutil.copytree(toy_run.folder, tmp_path / "runs" / "toy")
    (earlier / "notes.txt").write_text("mine")
    model = (earlier / "model.clue").read_bytes()

    refused = run_cli("train", toy_csv, "--out", earlier, LINEAR)
    assert refused.code == 2
    assert "--overwrite" in refused.err
    assert run_cli("train", toy_csv, LINEAR, "--max-rows", 50).code == 0
    assert (earlier / "model.clue").read_bytes() == model
    metrics = json.loads((tmp_path / "runs" / "toy-2" / "metrics.json").read_text())
    assert metrics["train_rows"] + metrics["holdout_rows"] == 50

    assert run_cli("train", toy_csv, "--out", earlier, "--overwrite", LINEAR).code == 0
    assert (earlier / "model.clue").read_bytes() != model
    assert (earlier / "notes.txt").exists()
    assert not (earlier / "test.jsonl").exists()


def test_evaluate_repeats_the_score_of_training(toy_run):
    scores = json.loads(run_cli("evaluate", toy_run.folder, toy_run.test_csv, "--json").out)
    metrics = json.loads((toy_run.folder / "metrics.json").read_text())
    assert scores == {key: metrics[f"test_{key}"] for key in scores}


def test_evaluate_counts_an_unseen_label_as_wrong(toy_run, tmp_path):
    rows = [("text", "label"), ("rain snow", "weather"), ("wind frost", "news")]
    result = run_cli("evaluate", toy_run.folder, write_csv(tmp_path / "test.csv", rows))
    assert "Accuracy 50% (95% interval 9 to 91) on 2 rows" in result.out
    assert "not trained on 'news'" in result.err


def test_a_model_remembers_its_field_and_its_resplit(tmp_path):
    numbers = {"fruit": 1, "sport": 2, "weather": 3}
    for split, seed in (("train", 0), ("test", 1)):
        rows = [
            (numbers[label], text, "rain snow wind " * 9) for text, label in toy_rows(150, seed)
        ]
        write_csv(tmp_path / "news" / f"{split}.csv", rows)
    (tmp_path / "news" / "classes.txt").write_text("\n".join(numbers))
    options = [LINEAR, "--field=title", "--set=split=80-20"]
    run_cli("train", tmp_path / "news", "--out", tmp_path / "run", *options)

    def evaluate(*flags):
        return json.loads(
            run_cli("evaluate", tmp_path / "run", tmp_path / "news", "--json", *flags).out
        )

    assert evaluate()["rows"] == 60
    assert evaluate()["accuracy"] > 0.9
    assert evaluate("--field=both")["accuracy"] < 0.9


def test_predict_answers_every_row_in_order(toy_run, tmp_path):
    rows = [("Key", "TEXT"), ("07", "rain snow"), ("b", ""), ("c", "!!!"), ("=1+1", "@goal\nrace")]
    command = ("predict", toy_run.folder, write_csv(tmp_path / "new.csv", rows), "--id-column=key")
    answers = table(run_cli(*command, "--top-k=9").out)
    assert [answer["id"] for answer in answers] == ["07", "b", "c", "'=1+1"]
    assert (answers[0]["label"], answers[3]["label"]) == ("weather", "sport")
    assert answers[3]["text"] == "'@goal\nrace"
    ranked = [float(answers[0][f"probability{rank}"]) for rank in ("", "_2", "_3")]
    assert ranked == sorted(ranked, reverse=True)
    assert sum(ranked) == pytest.approx(1, abs=1e-5)

    exact = [json.loads(line) for line in run_cli(*command, "--format=jsonl").out.splitlines()]
    assert [(answer["id"], answer["text"]) for answer in exact] == rows[1:]


def test_predict_answers_a_pipe_before_it_closes(toy_run):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    command = [PROGRAM, "predict", toy_run.folder, "--format=jsonl"]
    with subprocess.Popen(command, env=os.environ | {"LC_ALL": "C"}, **pipes) as process:
        for text, label in [("rain, snow ☂", "weather"), ("apple pear", "fruit")]:
            print(text, file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
            assert (answer["text"], answer["label"]) == (text, label)
    assert process.returncode == 0


def test_rows_before_a_broken_one_are_answered(toy_run, tmp_path):
    (tmp_path / "new.csv").write_text('text\nrain snow\n"never closed\n')
    result = run_cli("predict", toy_run.folder, tmp_path / "new.csv")
    assert [answer["label"] for answer in table(result.out)] == ["weather"]
    assert result.code == 2
    assert "line 3" in result.err


def test_using_a_model_never_imports_tensorflow(toy_run):
    script = """
import sys, clue_tf
from tests.helpers import run_cli
run, data = sys.argv[1:]
clue_tf.load(run).predict(["rain"])
commands = [["predict", run, data], ["evaluate", run, data], ["info", run], ["datasets"]]
commands += [["explain", run, "rain"]]
print([run_cli(*command).code for command in commands], {"tensorflow", "keras"} & set(sys.modules))
"""
    command = [sys.executable, "-c", script, toy_run.folder, toy_run.test_csv]
    assert (
        subprocess.check_output(command, cwd=Path(__file__).parents[2])
        == b"[0, 0, 0, 0, 0] set()\n"
    )


def test_info_accounts_for_every_byte(toy_run):
    facts, parts = run_cli("info", toy_run.folder).out.split("\n\n")
    assert facts.endswith("fruit, sport, weather")
    counts = [int(line.split()[-1].replace(",", "")) for line in parts.splitlines()[1:]]
    assert sum(counts) == (toy_run.folder / "model.clue").stat().st_size


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "sample", "--set", "num_cluster=3"], "'num_clusters'"),
        (["train", "sample", "--set", "num_clusters"], "KEY=VALUE"),
        (["train", "sample", "--model", "clue"], "'clue-cvae'"),
        (["train", "sample", "--time-limit", "soon"], "10m"),
        (["report", "run", "--time-limit", "soon"], "10m"),
        (["report", "run", "--time-limit", "0s"], "10m"),
        (["train", "missing.csv"], "not a file"),
        (["predict", "missing.clue"], "Cannot read the model"),
        (["info", __file__], "not a .clue model file"),
    ],
)
def test_a_mistake_exits_2_with_one_line(arguments, message):
    code, out, err = run_cli(*arguments)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_passes_its_variables_as_single_words():
    variables = ["DATASET=my 'data' $x.csv", "FIELD=title", "ARGS=--seed 3"]
    command = ["make", "--silent", "--old-file=.venv/installed", "train", *variables]
    printed = subprocess.check_output(
        [*command, "CLUE_TF=printf '%s\\n'"],
        cwd=Path(__file__).parents[2],
        env={"PATH": os.environ["PATH"], "MODEL": "meant for another program"},
        text=True,
    )
    assert printed.splitlines() == ["train", "my 'data' $x.csv", "--field", "title", "--seed", "3"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("verb", ["predict", "evaluate"])
def test_output_to_a_full_device_is_one_message(verb):
    command = [PROGRAM, verb, RELEASED / "1" / "tfidf.clue", RELEASED / "1" / "test.csv"]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    [message] = (line for line in done.stderr.splitlines() if not line.startswith("Read "))
    assert (done.returncode, "No space" in message) == (2, True)


@pytest.mark.parametrize("name", ["metrics.json", "config.json", "inputs.json"])
def test_an_emptied_file_of_a_run_is_one_message(toy_csv, tmp_path, name):
    command = ("train", toy_csv, LINEAR, "--out", tmp_path, "--resume")
    run_cli(*command)
    (tmp_path / name).write_text("{}")
    for each in [command] if name == "inputs.json" else [command, ("report", tmp_path)]:
        result = run_cli(*each)
        assert (result.code, result.err.count("\n"), name in result.err) == (2, 1, True)


def test_a_report_in_a_read_only_folder_is_one_message(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    run = shutil.copytree(RELEASED / "1" / "search", tmp_path / "run")
    monkeypatch.setattr(Path, "write_text", refuse)  # since no mode keeps root from writing
    code, _, err = run_cli("report", run, "--time-limit=0.001s")
    assert (code, err.endswith("report.html: Permission denied.\n")) == (2, True)


def test_the_version_is_shown():
    assert run_cli("--version").out == f"clue-tf {version('clue_tf')}\n"


def test_info_tells_how_a_run_was_trained_and_a_bare_file_does_not(toy_run, tmp_path):
    shown = run_cli("info", toy_run.folder).out
    assert re.search(rf"trained +on 20\d\d-\d\d-\d\d, by clue_tf {version('clue_tf')}", shown)
    assert re.search(r"rows +216 train, 24 holdout, 45 test", shown)
    assert re.search(r"test scores +accuracy \d+% \(95% interval \d+ to \d+\).* on \d+ rows", shown)
    assert (
        "trained" not in run_cli("info", shutil.copy(toy_run.folder / "model.clue", tmp_path)).out
    )


@pytest.mark.parametrize(
    ("missing", "verb", "advice"),
    [
        ("typer", "predict", "pip install typer"),
        ("uvicorn", "serve", "pip install fastapi uvicorn"),
        ("pandas", "train", "without --no-deps"),
    ],
)
def test_a_missing_package_is_named_without_a_traceback(missing, verb, advice):
    program = f"import sys; sys.modules[{missing!r}] = None; import clue_tf.__main__ as m; m.main()"
    done = subprocess.run(
        [sys.executable, "-c", program, verb, "x"], capture_output=True, text=True
    )
    assert (done.returncode, advice in done.stderr, "Traceback" in done.stderr) == (2, True, False)
