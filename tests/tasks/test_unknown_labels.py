"""A label that a row leaves unknown counts in no loss and in no score."""

import json
import pickle
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import clue_tf
from clue_tf import ClueClassifier
from clue_tf.comparison import paired_difference
from clue_tf.confidence import Confidence
from clue_tf.config import Config
from clue_tf.datasets.corpus import Columns, Rows
from clue_tf.engine.objectives import objective_of
from clue_tf.linear.fitting import hinge, logistic
from clue_tf.linear.probe import fit_probe
from clue_tf.preparation.examples import Examples
from clue_tf.tasks import MULTI_LABEL
from clue_tf.tasks.partial_label import PartialLabel, with_implied_negatives
from tests.helpers import TINY, TOPICS, metrics_of, run_cli, tagged_rows, tokens_of, write_csv

CLASSES = list(TOPICS)


def partial(has, lacks=""):
    """Each letter is a class."""
    return PartialLabel(has, frozenset(has + lacks))


@pytest.fixture(scope="module")
def cells():
    """Labels with about half of their cells unknown, the truth, and which cells are known."""
    rng = np.random.default_rng(0)
    truth, known = rng.random((400, 3)) < 0.4, rng.random((400, 3)) < 0.5
    known[~known.any(axis=1), 0] = True
    names = np.array(CLASSES, object)
    labels = [
        PartialLabel(names[has & decided], frozenset(names[decided]))
        for has, decided in zip(truth, known, strict=True)
    ]
    return labels, truth, known


def noisy(truth, seed=1):
    return np.float32(2 * truth - 1 + np.random.default_rng(seed).normal(size=truth.shape))


def examples_of(labels, classes=CLASSES, **options):
    rows = Rows(["a text"] * len(labels), labels, Columns(), task=MULTI_LABEL)
    return Examples(rows, tokens_of(rows.texts), classes, **options)


def test_targets_are_indexed_by_row(cells):
    labels, truth, known = cells
    targets = MULTI_LABEL.targets(labels, CLASSES)
    for rows in (np.array([7, 3, 3]), slice(10, 20)):
        assert_array_equal(MULTI_LABEL.for_keras(targets[rows]), np.where(known, truth, -1)[rows])


def test_targets_stay_small_whether_rows_decide_few_classes_or_most():
    classes, rng = [*map(str, range(2000))], random.Random(0)
    most = frozenset(classes[1:])
    labels = [PartialLabel([name], frozenset([name])) for name in rng.choices(classes, k=2000)]
    labels += [PartialLabel([name], most) for name in rng.choices(classes[1:], k=2000)]
    assert len(pickle.dumps(MULTI_LABEL.targets(labels, classes))) < 50 * len(labels)


@pytest.mark.parametrize(
    ("label", "names", "expected"),
    [
        (partial("a", "b"), {"a": "x"}, partial("x", "b")),
        (partial("a"), {"a": "x", "b": "x"}, partial("x")),
        (partial("c", "ab"), {"a": "x", "b": "x"}, partial("c", "x")),
        (partial("c", "a"), {"a": "x", "b": "x"}, partial("c")),
        (partial("c", "a"), {"a": "b"}, partial("c")),
        (partial("c", "a"), {"a": "x", "typo": "x"}, partial("c", "x")),
        (partial("c", "a"), {"a": "b", "b": "a"}, partial("c", "b")),
        (partial("a"), {"a": ""}, None),
    ],
)
def test_a_merged_class_is_ruled_out_only_if_all_its_parts_are(label, names, expected):
    assert MULTI_LABEL.renaming([label, ("a", "b", "c")], names)[label] == expected


def test_labels_disagree_only_on_a_class_that_both_decide():
    assert not MULTI_LABEL.disagree([partial("a"), partial("ab"), ("a", "b")])
    assert MULTI_LABEL.disagree([partial("a", "b"), partial("b")])
    assert MULTI_LABEL.disagree([("a",), partial("b")])


def test_no_score_of_an_unknown_cell_changes_a_loss_a_threshold_or_a_metric(cells):
    labels, truth, known = cells
    examples, task = examples_of(labels), MULTI_LABEL
    loss, metrics = objective_of(task, Config(label_smoothing=0.1), 3)

    def everything(scores):
        targets, probabilities = examples.targets, task.probabilities(scores.copy())
        confidence = task.confidence(scores, targets, rescale=True, measure="micro_f1")
        found = task.evaluate(labels, probabilities, CLASSES, confidence)
        for metric in metrics:
            metric.reset_state()
            metric.update_state(task.for_keras(targets), probabilities)
        linear = [each(scores.copy(), examples) for each in (hinge, logistic)]
        return (
            [(value, gradient.tolist()) for value, gradient in linear],
            float(loss(task.for_keras(targets), probabilities)),
            [float(metric.result()) for metric in metrics],
            task.calibration(scores, targets),
            task.quality("macro_f1", scores, targets),
            confidence,
            # Which labels are the likeliest depends on every score.
            {key: value for key, value in found.items() if not key.startswith("precision_at")},
        )

    scores = noisy(truth)
    assert everything(np.where(known, scores, 9)) == everything(np.where(known, scores, -9))
    assert everything(np.where(known, 9, scores)) != everything(scores)


def test_the_scores_are_those_of_the_known_cells(cells):
    labels, truth, known = cells
    probabilities = MULTI_LABEL.probabilities(noisy(truth))
    # The last row decides nothing that the model could give.
    found = MULTI_LABEL.evaluate(
        [*labels, partial("", "z")], np.r_[probabilities, [[1, 1, 1]]], CLASSES, Confidence()
    )
    given, best = probabilities >= 0.5, (range(400), probabilities.argmax(axis=1))
    assert found["rows"] == 400
    assert found["micro_f1"] == pytest.approx(f1_score(truth[known], given[known]))
    assert found["accuracy"] == ((given == truth) | ~known).all(axis=1).mean()
    assert found["precision_at_1"] == pytest.approx(truth[best][known[best]].mean())


def test_a_regression_is_that_of_the_rows_that_decide_its_class(cells):
    labels, truth, known = cells
    features = noisy(truth) / 3
    kernel, bias = fit_probe(features, examples_of(labels))
    for found, has, rows in zip((features @ kernel + bias).T, truth.T, known.T, strict=True):
        theirs = LogisticRegression(C=20).fit(features[rows], has[rows])
        assert_allclose(found, theirs.decision_function(features), atol=0.2)


def test_beside_a_teachers_texts_an_unknown_label_stays_unknown():
    taught = examples_of([("b",)], ["a", "b"], soft_targets=csr_array([[0.0, 0.9]]))
    both = examples_of([partial("a")], ["a", "b"]) + taught
    for examples in (both, both.hardened()):
        assert MULTI_LABEL.for_keras(examples.targets).tolist() == [[1, -1], [0, 1]]


def test_models_that_differ_only_in_unknown_labels_are_level():
    truth = [partial("a")] * 50
    assert paired_difference(truth, [["a"]] * 50, [["a", "b"]] * 50)[0] == 0


def test_a_class_that_no_row_rules_out_is_absent_where_it_is_not_given():
    labels = [partial("ac", "b"), partial("b", "a"), partial("", "a")]
    assert with_implied_negatives(labels) == [("a", "c"), ("b",), partial("", "ac")]


_LONGER = {"max_steps": 200, "eval_every": 100}
MODELS = {
    "svm": {"model": "tfidf-linear"},
    "sum": {"max_size": "2KiB", "vectors": "none", "time_limit": 1e-3},
    "pruned": {"model": "compact-pruned", "vectors": "none"},
    "network": TINY | _LONGER | {"model": "textcnn"},
}


@pytest.mark.parametrize("name", MODELS)
def test_a_label_that_was_added_later_is_learned_from_the_rows_that_decide_it(name):
    texts, labels = zip(*tagged_rows(400), strict=True)
    y = np.array([[name in own for name in TOPICS] for own in labels], float)
    truth, y[:300, 2] = y[:300, 2].copy(), np.nan
    fitted = ClueClassifier(settings=MODELS[name] | {"cross_validate": False}).fit(texts, y)
    assert f1_score(truth, fitted.predict(texts[:300])[:, 2]) > 0.9


@pytest.fixture(scope="module")
def blanks(tmp_path_factory):
    """A table in which `weather` is blank in the first two thirds of the rows."""
    rows = [[text, *(int(name in own) for name in TOPICS)] for text, own in tagged_rows(300)]
    for row in rows[:200]:
        row[-1] = ""
    return write_csv(tmp_path_factory.mktemp("blanks") / "blanks.csv", [["text", *TOPICS], *rows])


def test_evaluate_and_audit_find_no_fault_with_a_label_that_is_given_in_a_blank(blanks, tmp_path):
    run = clue_tf.train(blanks, out=tmp_path, model="tfidf-linear")
    assert clue_tf.load(run).predict(["rain snow today"]) == [["weather"]]
    found = json.loads(run_cli("evaluate", run, blanks, "--json", "--threshold=0.5").out)
    assert found["classes"]["weather"]["precision"] > 0.9
    assert found["classes_at_threshold"]["weather"]["given"] < 50
    audited = clue_tf.audit(blanks, encoder="lstm")
    assert (audited.rows["score"] > 0.5).sum() < 15
    assert audited.conflicts.empty


@pytest.mark.slow
def test_text_gcn_learns_a_label_that_is_mostly_blank(blanks, tmp_path):
    rows = [[text, *(int(name in own) for name in TOPICS)] for text, own in tagged_rows(60, seed=1)]
    test = write_csv(tmp_path / "test.csv", [["text", *TOPICS], *rows])
    run = clue_tf.train(blanks, test=test, out=tmp_path / "run", model="text-gcn", baseline=False)
    assert metrics_of(run)["test_classes"]["weather"]["f1"] > 0.8
