"""What holds for every task, and for every model on each."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import clue_tf
from clue_tf.confidence import Confidence
from clue_tf.datasets.corpus import Columns, Rows
from clue_tf.datasets.splits import split_rows
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.model_kinds import KINDS
from clue_tf.tasks import MULTI_LABEL, SINGLE_LABEL, TASKS
from tests.helpers import (
    TINY,
    TOPICS,
    run_cli,
    tagged_rows,
    toy_rows,
    write_tagged_csv,
    write_toy_csv,
)

CLASSES = list(TOPICS)
ROWS = {SINGLE_LABEL: toy_rows, MULTI_LABEL: tagged_rows}
FILES = {SINGLE_LABEL: write_toy_csv, MULTI_LABEL: write_tagged_csv}
_LONGER = {"max_steps": 200, "eval_every": 50}
MODELS = {
    "budget": {"max_size": "2KiB", "vectors": "none", "time_limit": 1e-3},
    "budgeted network": TINY | _LONGER | {"model": "compact-cae", "max_size": "20KiB"},
    "pretrained": {"trained_layers": 1, "max_steps": 20, "encoder_rate": 0.003},
    **{name: TINY | _LONGER | {"model": name} for name, kind in KINDS.items() if kind.network},
    **{name: {"model": name} for name, kind in KINDS.items() if not kind.network},
}
MODELS["transformer-6"] |= {"learning_rate": 0.003}
del MODELS["transformer-12"]  # it differs only in depth


@pytest.fixture(params=[task.name for task in ROWS])
def task(request):
    return TASKS[request.param]


def noisy_scores(task, rows=600):
    labels = [label for _, label in ROWS[task](rows)]
    targets = task.targets(labels, CLASSES)
    truth = task.indicators(targets, 3).toarray()
    return (
        labels,
        targets,
        np.float32(2 * truth + np.random.default_rng(0).normal(size=truth.shape)),
    )


def test_targets_keep_the_known_classes(task):
    labels, targets, _ = noisy_scores(task, 30)
    found = [
        [CLASSES[at] for at in np.flatnonzero(row)] for row in task.indicators(targets, 3).toarray()
    ]
    assert found == [[*task.names(label)] for label in labels]
    assert [*task.names(task.label_of("fruit"))] == ["fruit"]


def test_scores_and_probabilities_are_inverses(task):
    _, _, scores = noisy_scores(task)
    probabilities = task.probabilities(scores.copy())
    assert_allclose(task.probabilities(task.scores_of(probabilities)), probabilities, atol=1e-6)
    odds = probabilities[:, 1] / (1 - probabilities[:, 1])
    assert_allclose(task.log_odds(scores, 1), np.log(odds), atol=1e-3)
    assert np.isfinite(task.probabilities(np.float32([[1e4, -1e4, 0]]))).all()


def test_calibration_finds_the_true_factor(task):
    # For unit Gaussians whose means are 2 apart, the log-odds are twice the score.
    labels, targets, scores = noisy_scores(task, 3000)
    confidence = task.confidence(scores / 5, targets, rescale=True, measure=task.measure)
    assert task.calibration(scores / 5, targets)[0] == pytest.approx(10, rel=0.1)
    probabilities = task.probabilities(confidence.scaled(scores / 5))
    found = task.evaluate(labels, probabilities, CLASSES, confidence)
    assert found["calibration_error"] < 0.03
    assert found[task.measure] == pytest.approx(
        task.quality(task.measure, scores, targets), abs=0.01
    )


def test_a_row_of_a_class_that_the_model_lacks_changes_no_factor():
    _, targets, scores = noisy_scores(SINGLE_LABEL)
    with_others = np.r_[scores, 9 * scores[:50]], np.r_[targets, [-1] * 50]
    assert SINGLE_LABEL.calibration(*with_others) == SINGLE_LABEL.calibration(scores, targets)


def test_a_task_that_decides_in_its_own_way_is_scored_and_recorded_by_that_decision():
    task, probabilities = TASKS["ordered"], np.array([[0.45, 0.25, 0.3]])
    deciding = ["b"], probabilities, [*"abc"], Confidence()
    assert [*task.records(*deciding)] == [{"label": "b", "predicted": "b", "probability": 0.25}]
    assert task.evaluate(*deciding)["accuracy"] == 1
    outcomes = task.outcomes(probabilities, np.array([1]), [*"abc"], Confidence())
    assert np.ravel(outcomes[:2]).tolist() == [0.25, 1]


def test_a_rows_decisions_are_all_right_only_if_its_answer_is(task):
    labels, _, scores = noisy_scores(task, 60)
    deciding = labels, task.probabilities(scores - 1), CLASSES, Confidence()
    right = [all(each["right"] for each in task.decisions(row)) for row in task.records(*deciding)]
    assert 0 < np.mean(right) == task.evaluate(*deciding)["accuracy"] < 1


def test_the_holdout_has_its_share_of_each_class(task):
    labels = [label for _, label in ROWS[task](600)] + [task.label_of("rare")] * 10
    rows = Rows([*map(str, range(len(labels)))], labels, Columns(), task=task)
    held = task.class_counts(rows.take(split_rows(rows, 0.2, 0, by_hash=True)[1]).labels)
    for name, count in task.class_counts(labels).items():
        assert held[name] / count == pytest.approx(0.2, abs=0.04)


def _cases():
    for name in MODELS:
        # With one label a text, other tests take a step of every network and save it.
        is_covered = name in KINDS and KINDS[name].network and name != "text-gcn"
        for task in [MULTI_LABEL] if is_covered else FILES:
            case = f"{name}-{task.name}"
            is_quick = name in ("budget", "tfidf-linear") or case == "pretrained-multi-label"
            yield pytest.param(name, task, marks=() if is_quick else pytest.mark.slow, id=case)


@pytest.mark.parametrize(("name", "task"), [*_cases()])
def test_every_model_learns_and_its_file_answers_as_the_run_did(name, task, tmp_path, request):
    train, test = FILES[task](tmp_path / "a.csv"), FILES[task](tmp_path / "b.csv", 45, seed=1)
    settings = MODELS[name] | {"baseline": False, "cross_validate": False}
    if name in ("pretrained", "frozen-encoder"):
        settings["encoder"] = request.getfixturevalue("encoder")
    run = clue_tf.train(train, test=test, out=tmp_path / "run", **settings)
    metrics, model = json.loads((run / "metrics.json").read_text()), clue_tf.load(run)
    assert metrics[f"test_{task.measure}"] > 0.8  # giving every label scores under 0.6
    assert SavedModel.read(run / "model.clue").task is task
    assert model.multi_label == (task is MULTI_LABEL)

    scores = json.loads(run_cli("evaluate", run, test, "--json").out)
    assert scores["classes"] == metrics["test_classes"]
    if name != "text-gcn":
        # A network may know one class only by the lack of the others' words.
        found = (model.explain(f"some {words[0]}", label) for label, words in TOPICS.items())
        assert sum(each.scores[1] > 0 for each in found) >= 2
