"""`--ordered`"""

import json

import keras
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import clue_tf
from clue_tf.engine.objectives import OrderedLoss
from clue_tf.tasks.ordered import ranks_of
from tests.export.test_transformers import exported, logits_of
from tests.helpers import TINY, metrics_of, run_cli

STARS = ["2 stars", "4 stars", "6 stars", "8 stars", "10 stars"]


def reviews(rows, seed=0):
    """The more stars, the more of the words are kind ones."""
    rng = np.random.default_rng(seed)
    stars = rng.integers(0, 5, rows)
    kinds = np.where(rng.random((rows, 12)) < (stars[:, None] + 0.5) / 5, "good", "bad")
    texts = [" ".join(f"{kind}{rng.integers(30)}" for kind in row) for row in kinds]
    return pd.DataFrame({"text": texts, "label": np.take(STARS, stars)})


def numbers(labels):
    return np.array([int(label.split()[0]) for label in labels])


def test_the_answers_are_nearer_than_those_without_an_order(tmp_path):
    train, test, errors = reviews(600), reviews(600, seed=1), {}
    for is_ordered in (False, True):
        out = tmp_path / str(is_ordered)
        model = clue_tf.load(
            clue_tf.train(train, test=test, out=out, model="tfidf-linear", ordered=is_ordered)
        )
        given = numbers(model.predict(test))
        errors[is_ordered] = np.abs(given - numbers(test["label"])).mean()
    assert model.labels == STARS
    assert metrics_of(out)["test_mean_absolute_error"] == pytest.approx(errors[True])
    assert errors[True] < 0.9 * errors[False]
    kappa = cohen_kappa_score(numbers(test["label"]), given, weights="quadratic")
    assert metrics_of(out)["test_quadratic_kappa"] == pytest.approx(kappa)

    test.to_csv(tmp_path / "test.csv", index=False)
    assert "The mean absolute error is" in run_cli("evaluate", out, tmp_path / "test.csv").out
    lines = run_cli("predict", out, tmp_path / "test.csv", "--format=jsonl", "--top-k=2").out
    answers = [*map(json.loads, lines.splitlines())]
    assert numbers(each["top"][0]["label"] for each in answers).tolist() == given.tolist()
    logits = logits_of(exported(out, tmp_path / "export"), test["text"].tolist())
    assert numbers(np.take(STARS, logits.argmax(axis=1))).tolist() == given.tolist()
    assert "--ordered" in run_cli("export", out, "--format=js", "--out", tmp_path / "js").err


def test_a_far_miss_costs_a_network_more():
    near, far = (OrderedLoss(0)([0], np.float32([x])) for x in ([0.4, 0.6, 0], [0.4, 0, 0.6]))
    assert float(far - near) == pytest.approx(0.36)


def test_a_network_learns_the_order_and_is_exported(tmp_path):
    run = clue_tf.train(reviews(300), out=tmp_path / "run", ordered=True, baseline=False, **TINY)
    assert metrics_of(run)["holdout_quadratic_kappa"] > 0.6
    assert keras.saving.load_model(run / "network.keras").spec.task == "ordered"
    assert run_cli("export", run, "--format=keras", "--out", tmp_path / "keras").code == 0


@pytest.mark.parametrize(
    "labels",
    [["-1", "0", "2,5", "10"], ["Low", "medium", "HIGH", "very_high"], ["★", "★★"], ["P-1", "P-2"]],
    ids=str,
)
def test_the_order_is_found(labels):
    ranks = ranks_of(reversed(labels))
    assert sorted(ranks, key=ranks.get) == labels


def test_labels_that_have_no_order_are_named_by_their_row_unless_it_is_given(tmp_path):
    rows = reviews(100)
    rows.loc[6, "label"] = "meh"
    with pytest.raises(clue_tf.ClueError, match="Row 7 has the label 'meh'"):
        clue_tf.train(rows, out=tmp_path, ordered=True)
    order = [*STARS[:2], "meh", *STARS[2:]]
    run = clue_tf.train(rows, out=tmp_path, ordered=True, classes=order, model="tfidf-linear")
    assert clue_tf.load(run).labels == order
