"""Texts that are of none of a model's classes."""

import json

import numpy as np
import pytest

import clue_tf
from clue_tf.scope import Evidence, fit_limits
from tests.helpers import RELEASED, run_cli, toy_rows, write_csv, write_tagged_csv, write_toy_csv

UNLIKE = ["qzx vvkj wpl", "", "rain qzx vvkj wpl jjq"]


@pytest.mark.parametrize("rows", [19, 60, 2000])
def test_one_in_twenty_like_texts_is_flagged_whatever_the_holdouts_size(rows):
    def texts(count):
        return Evidence(rng.choice([0, 1], count, p=[0.01, 0.99]), rng.normal(size=count))

    rng = np.random.default_rng(0)
    kept = [texts(500).within(fit_limits(texts(rows))).mean() for _ in range(300)]
    assert np.mean(kept) == pytest.approx(0.95, abs=0.012)


@pytest.mark.parametrize("write", [write_toy_csv, write_tagged_csv])
def test_unlike_texts_get_a_note_and_with_a_threshold_no_label(tmp_path, write):
    source = write(tmp_path / "a.csv", 600)
    run = clue_tf.train(
        source, max_size="3KiB", vectors="none", time_limit=1e-3, out=tmp_path / "run"
    )
    texts = ["rain snow wind today", *UNLIKE]
    assert clue_tf.load(run).in_scope(texts) == [True, False, False, False]

    (file := tmp_path / "texts.txt").write_text("\n".join(texts))
    plain, strict = (
        [*map(json.loads, run_cli("predict", run, file, "--format=jsonl", *flags).out.splitlines())]
        for flags in ([], ["--threshold=0"])
    )
    assert [row.get("note") for row in plain] == [None, *["no known word"] * 2, "out of scope"]
    assert [bool(row.get("label") or row.get("labels")) for row in strict] == [True] + [False] * 3


def test_evaluate_counts_an_out_of_scope_row_as_unanswered(toy_run, tmp_path):
    rows = [("text", "label"), ("rain snow wind", "weather"), (UNLIKE[2], "weather")]
    options = [write_csv(tmp_path / "a.csv", rows), "--threshold=0", "--json"]
    assert json.loads(run_cli("evaluate", toy_run.folder, *options).out)["coverage"] == 0.5


def test_known_outside_texts_move_the_limit(tmp_path):
    run = clue_tf.train(
        write_toy_csv(tmp_path / "a.csv"), model="tfidf-linear", out=tmp_path / "run"
    )
    inside = [
        *toy_rows(190, seed=1),
        *((f"plum {'the a of ' * n}goal pear", "fruit") for n in range(10)),
    ]
    outside = [f"apple apple goal {filler}" for filler in ("", "the", "a of", "some more")] * 9
    source = write_csv(tmp_path / "b.csv", [("text", "label"), *inside])
    (file := tmp_path / "outside.txt").write_text("\n".join(outside))
    clue_tf.calibrate(run, source, out=tmp_path / "plain.clue")
    result = run_cli("calibrate", run, source, "--out-of-scope", file, "--out", tmp_path / "m.clue")
    assert "flags 100.0% of the others" in result.err
    plain, moved = (clue_tf.load(tmp_path / name) for name in ("plain.clue", "m.clue"))
    assert (any(plain.in_scope(outside)), any(moved.in_scope(outside))) == (True, False)
    assert moved.threshold_for(0.95) > plain.threshold_for(0.95)


def test_a_file_of_the_first_release_asks_only_for_a_known_word():
    assert clue_tf.load(RELEASED / "1" / "tfidf.clue").in_scope(UNLIKE) == [False, False, True]
