"""Texts that are of none of a model's classes."""

import json

import numpy as np
import pytest

import clue_tf
from clue_tf.scope import Evidence, fit_limits
from tests.helpers import RELEASED, run_cli, toy_rows, write_csv, write_tagged_csv, write_toy_csv

UNLIKE = ["qzx vvkj wpl", "", "rain qzx vvkj wpl jjq"]


def evidence(rng, count, shares, means, spreads, known=(1, 1, 1)):
    """Texts of three classes, of which one in 200 has no known word."""
    answer = rng.choice(3, count, p=shares)
    strength = rng.normal(np.take(means, answer), np.take(spreads, answer))
    return Evidence(np.take(known, answer) * (rng.random(count) > 0.005), answer, strength)


def shares_passed(rows, *kind):
    """Of each class, on average over many holdouts of this many rows."""
    rng, passed = np.random.default_rng(0), []
    for _ in range(100):
        limits, new = fit_limits(evidence(rng, rows, *kind), 3), evidence(rng, 3000, *kind)
        passed.append(np.bincount(new.answer, new.within(limits)) / np.bincount(new.answer))
    return np.mean(passed, axis=0)


@pytest.mark.parametrize("rows", [10, 60, 2000])
def test_nineteen_like_texts_in_twenty_pass_whatever_the_holdouts_size(rows):
    passed = shares_passed(rows, [1 / 3] * 3, [5, 5, 5], [1, 1, 1])
    assert passed.min() >= 0.95
    assert passed.max() < (0.985 if rows > 50 else 1)


def test_a_rare_class_passes_as_often_as_a_common_one():
    passed = shares_passed(1000, [0.9, 0.09, 0.01], [9, 5, 1], [1, 2, 1])
    assert passed == pytest.approx([0.975] * 3, abs=0.025)


def test_many_like_classes_of_few_texts_get_much_the_same_limit():
    rng, answer = np.random.default_rng(0), np.arange(1000) % 100
    _, *limits = fit_limits(Evidence(np.ones(1000), answer, rng.normal(10, 3, 1000)), 100)
    assert np.std(limits) < 0.9  # from each class's own mean, they would differ by 1.2


def test_a_rare_class_of_unusual_words_is_not_flagged_for_them():
    passed = shares_passed(1000, [0.9, 0.095, 0.005], [5, 5, 5], [1, 1, 1], [1, 1, 0.3])
    assert passed[2] >= 0.9


@pytest.mark.parametrize("write", [write_toy_csv, write_tagged_csv])
def test_unlike_texts_get_a_note_and_with_a_threshold_no_label(tmp_path, write):
    source = write(tmp_path / "a.csv", 600)
    settings = {"max_size": "3KiB", "vectors": "none", "time_limit": 1e-3, "baseline": False}
    run = clue_tf.train(source, out=tmp_path / "run", **settings)
    texts = ["rain snow wind today", *UNLIKE]
    assert clue_tf.load(run).in_scope(texts) == [True, False, False, False]

    (file := tmp_path / "texts.txt").write_text("\n".join(texts))
    plain, strict = (
        [*map(json.loads, run_cli("predict", run, file, "--format=jsonl", *flags).out.splitlines())]
        for flags in ([], ["--threshold=0"])
    )
    assert [row.get("note") for row in plain] == [None, *["no known word"] * 2, "out of scope"]
    assert [bool(row.get("label") or row.get("labels")) for row in strict] == [True] + [False] * 3


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scope")
    return clue_tf.train(write_toy_csv(folder / "a.csv"), model="tfidf-linear", out=folder / "run")


def test_evaluate_counts_an_out_of_scope_row_as_unanswered(run, tmp_path):
    rows = [("text", "label"), ("rain snow wind", "weather"), (UNLIKE[2], "weather")]
    options = [write_csv(tmp_path / "a.csv", rows), "--threshold=0", "--json"]
    assert json.loads(run_cli("evaluate", run, *options).out)["coverage"] == 0.5


def test_known_outside_texts_move_the_limit(run, tmp_path):
    inside = [
        *toy_rows(190, seed=1),
        *((f"plum {'the a of ' * n}goal pear", "fruit") for n in range(10)),
    ]
    outside = [f"apple apple goal {filler}" for filler in ("the", "a of", "some more")] * 12
    source = write_csv(tmp_path / "b.csv", [("text", "label"), *inside])
    (file := tmp_path / "outside.txt").write_text("\n".join(outside))
    clue_tf.calibrate(run, source, out=tmp_path / "plain.clue")
    result = run_cli("calibrate", run, source, "--out-of-scope", file, "--out", tmp_path / "m.clue")
    assert "flags 100.0% of the others" in result.err
    plain, moved = (clue_tf.load(tmp_path / name) for name in ("plain.clue", "m.clue"))
    assert (any(plain.in_scope(outside)), any(moved.in_scope(outside))) == (True, False)
    assert moved.threshold_for(0.95) > plain.threshold_for(0.95)


def test_outside_texts_do_not_put_a_rare_class_out_of_scope():
    rng, kind = np.random.default_rng(0), ([0.9, 0.09, 0.01], [9, 8, 2], [1, 1, 1])
    outside = evidence(rng, 200, [0.9, 0.1, 0], [4, 4, 4], [1, 1, 1])
    limits, new = fit_limits(evidence(rng, 2000, *kind), 3, outside), evidence(rng, 20_000, *kind)
    assert outside.within(limits).mean() < 0.05
    assert new.within(limits)[new.answer == 2].mean() > 0.7


def test_a_file_of_the_second_release_has_one_limit_for_all_classes():
    texts = Evidence(np.ones(4), np.array([0, 2, 0, 2]), np.array([3, 3, 5, 5]))
    assert texts.within((0.5, 4)).tolist() == [False, False, True, True]


def test_a_file_of_the_first_release_asks_only_for_a_known_word():
    assert clue_tf.load(RELEASED / "1" / "tfidf.clue").in_scope(UNLIKE) == [False, False, True]
