"""The matrix behind the paper's tables, and the page that shows them."""

import json
import shutil
from collections import Counter

from experiments import report, reproduce


def test_the_matrix_has_every_model_and_three_seeds_of_some():
    seeds = Counter((task, model) for task, model, _ in reproduce.matrix(full=False))
    assert Counter(task for task, _ in seeds) == {
        "r8": 12,
        "ag-titles": 12,
        "dbpedia-titles": 12,
        "imdb": 3,
    }
    assert (seeds["r8", "bilstm"], seeds["r8", "clue-cae"], seeds["r8", "rcnn"]) == (3, 3, 1)


def test_finished_cells_are_skipped_and_the_table_marks_what_differs(tmp_path, monkeypatch, capsys):
    calls = []

    def metrics_of(arguments, seed, folder):
        calls.append(seed)
        figures = dict.fromkeys(reproduce.KEPT, 60) | {"test_accuracy": 0.9 + seed / 100}
        figures |= {"best_step": 10 * seed, "steps": 1200}
        figures |= {"stopped_by": "time_limit" if seed else "patience"}
        return figures | {"vectors": {"source": "a/b"}, "device": "GPU" if seed else "CPU"}

    monkeypatch.setattr(reproduce, "metrics_of", metrics_of)
    monkeypatch.setattr("sys.argv", ["", "--tasks=r8", "--models=bilstm", f"--results={tmp_path}"])
    (tmp_path / "r8").mkdir()
    (tmp_path / "r8" / "statistics.json").write_text(json.dumps([8, 500, 100, 900, 50]))
    reproduce.main()
    reproduce.main()
    assert calls == [0, 1, 2]
    printed = capsys.readouterr().out
    scores = "| `bilstm` | 96.31 | 91.00 ± 1.00 | 3 | 60 | b | 10 of 1,200 | 1.0 |"
    assert f"{scores} 1, 2 | time limit (2 of 3) |" in printed
    assert f"Machine 2: {reproduce.hardware()}, GPU." in printed
    assert "not comparable" in printed


def test_the_manual_shows_the_committed_results():
    page = (reproduce.ROOT / "docs/papers/reproducing.md").read_text(encoding="utf-8")
    assert reproduce.tables(reproduce.ROOT / "experiments" / "results" / "two-cores") in page


def test_every_table_of_the_results_page_comes_from_its_file(tmp_path, monkeypatch):
    page = report.RESULTS.read_text("utf-8")
    assert report.with_kept_tables(page) == page
    assert all(f"<!-- table {file.stem} -->" in page for file in report.TABLES.iterdir())

    monkeypatch.setattr(report, "TABLES", shutil.copytree(report.TABLES, tmp_path / "tables"))
    monkeypatch.setattr(report, "RESULTS", shutil.copy(report.RESULTS, tmp_path / "results.md"))
    row = {"Training rows": "500 with labels", "Accuracy": "1.23", "NMI": "0.456"}
    report.keep_table("unlabelled", [row])
    assert "| 500 with labels | 1.23 | 0.456 |\n| Those, and" in report.RESULTS.read_text("utf-8")
