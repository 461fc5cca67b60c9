"""The matrix behind the paper's tables, and the page that shows them."""

import json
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


def test_every_generated_table_comes_from_its_file():
    pages = "".join(page.read_text("utf-8") for page in report.PAGES)
    assert report.with_kept_tables(pages) == pages
    assert all(f"<!-- table {file.stem} -->" in pages for file in report.TABLES.iterdir())


def test_only_a_table_that_a_page_shows_is_kept(tmp_path, monkeypatch):
    page = tmp_path / "page.md"
    page.write_text("<!-- table shown -->\n<!-- end -->")
    monkeypatch.setattr(report, "TABLES", tmp_path)
    monkeypatch.setattr(report, "PAGES", [page])
    report.keep_table("shown", [{"Data": "a", "Score": "1"}, {"Data": "b", "Score": "2"}])
    report.keep_table("shown", [{"Data": "a", "Score": "3"}])
    report.keep_table("other", [{"Data": "a", "Score": "4"}])
    assert "| a | 3 |\n| b | 2 |" in page.read_text()
    assert [file.name for file in tmp_path.glob("*.json")] == ["shown.json"]
