"""`ClueClassifier` among scikit-learn's tools. Most tests use the model that fits quickest."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import clue_tf
from clue_tf import ClueClassifier
from tests.helpers import TINY, TOPICS, tagged_rows, toy_rows

TEXTS, LABELS = map(list, zip(*toy_rows(120), strict=True))
# Most of these kiwis are fruit, but the few that are sport weigh more.
CONFLICT = (
    [*TEXTS, *(f"kiwi kiwi {n}" for n in range(60))],
    [*LABELS, *["fruit"] * 40, *["sport"] * 20],
)
WEIGHTS = [*[1] * len(TEXTS), *[0.05] * 40, *[3] * 20]
LINEAR = {
    "svm": {"model": "tfidf-linear"},
    "budget": {"max_size": "2KiB", "vectors": "none", "settings": {"time_limit": 1e-3}},
}


def test_the_default_model_fits_quietly_by_its_weights_and_survives_a_pickle(
    tmp_path, capsys, caplog
):
    caplog.set_level("WARNING", "clue_tf")  # as in a process where the command has not run
    fitted = ClueClassifier(num_clusters=2, settings=TINY).fit(*CONFLICT, sample_weight=WEIGHTS)
    assert capsys.readouterr() == ("", "")
    assert fitted.predict(["kiwi kiwi"]) == ["sport"]
    assert fitted.score(*zip(*toy_rows(30, seed=1), strict=True)) > 0.9
    assert len(fitted.metrics_["holdout_clusters"]["usage"]) == 2

    again = pickle.loads(pickle.dumps(fitted))
    assert_array_equal(again.predict_proba(TEXTS), fitted.predict_proba(TEXTS))
    again.save(tmp_path / "toy.clue")
    assert clue_tf.load(tmp_path / "toy.clue").predict(TEXTS) == list(fitted.predict(TEXTS))

    assert clone(fitted).get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        clone(fitted).predict(TEXTS)


def test_integer_labels_stay_integers_in_numeric_order():
    numbers = pd.Series(LABELS).map({"fruit": 10, "sport": 2, "weather": -1})
    shuffled = pd.DataFrame({"text": TEXTS, "label": numbers}).sample(frac=1, random_state=0)
    fitted = ClueClassifier("tfidf-linear").fit(shuffled["text"], shuffled["label"])
    assert_array_equal(fitted.classes_, [-1, 2, 10], strict=True)
    assert fitted.predict(["plum pear", "rain snow"]).tolist() == [10, -1]
    assert fitted.predict_proba(["plum pear"]).argmax() == 2
    assert_allclose(fitted.predict_proba(TEXTS).sum(axis=1), 1, atol=1e-12)


def test_it_works_in_a_pipeline_and_in_cross_validation():
    table = pd.DataFrame({"id": range(len(TEXTS)), "text": TEXTS})
    pipeline = make_pipeline(
        make_column_transformer(("passthrough", ["text"])), ClueClassifier("tfidf-linear")
    )
    assert cross_val_score(pipeline, table, LABELS, cv=2).min() > 0.9
    assert cross_val_score(pipeline, table, LABELS, cv=2, scoring="neg_log_loss").min() > -0.5


def test_a_grid_search_reaches_any_setting():
    grid = {"settings": [{"max_length": 1}, {"max_length": 20}]}
    search = GridSearchCV(ClueClassifier("tfidf-linear"), grid, cv=2).fit(TEXTS, LABELS)
    assert search.best_params_ == {"settings": {"max_length": 20}}


@pytest.mark.parametrize("kind", LINEAR)
def test_sample_weights_settle_a_conflict(kind):
    fitted = ClueClassifier(**LINEAR[kind]).fit(*CONFLICT, sample_weight=WEIGHTS)
    assert fitted.predict(["kiwi kiwi"]) == ["sport"]


def test_class_weights_favour_the_rare_class():
    # Two in three odd texts are of the common class. The marks only keep the texts distinct.
    texts = [
        f"{'usual' if n < 190 else 'odd'} {n:b}".translate({48: "!", 49: "?"}) for n in range(280)
    ]
    labels = ["rare" if n >= 190 and n % 3 == 0 else "common" for n in range(280)]
    settings = {"keep_punctuation": False, "favour_rare_classes": False}
    model = ClueClassifier("tfidf-linear", settings=settings)
    answers = [
        model.set_params(class_weight=weight).fit(texts, labels).predict(["odd"])[0]
        for weight in (None, "balanced")
    ]
    assert answers == ["common", "rare"]


def test_rows_without_a_label_or_a_weight_are_no_class():
    texts, labels = [*TEXTS, "a", "b", "c", "d"], [*LABELS, None, np.nan, "", "news"]
    fitted = ClueClassifier("tfidf-linear").fit(texts, labels, [1] * (len(texts) - 1) + [0])
    assert fitted.classes_.tolist() == ["fruit", "sport", "weather"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("one text", list("one text")), "not one string"),
        ((np.array([TEXTS, TEXTS]).T, LABELS), "Pass one column"),
        (([*TEXTS[1:], np.nan], LABELS), "Text 119 is nan"),
        ((TEXTS, LABELS[1:]), "inconsistent numbers"),
        ((TEXTS, np.linspace(0, 1, 120)), "continuous"),
        ((TEXTS, LABELS, [-1] * 120), "below zero"),
        ((TEXTS, [None] * 120), "No row has both"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ClueClassifier("tfidf-linear").fit(*arguments)


def test_it_takes_scikit_learns_seeds_and_class_weights():
    for seed in (np.random.RandomState(0), 2**32 - 1, np.int64(7)):
        assert (
            ClueClassifier("tfidf-linear", random_state=seed)
            .fit(TEXTS, LABELS)
            .score(TEXTS, LABELS)
            == 1
        )
    fitted = ClueClassifier("tfidf-linear", class_weight={"sport": 9}).fit(*CONFLICT)
    assert fitted.predict(["kiwi kiwi"]) == ["sport"]


@pytest.mark.parametrize("missing", [None, np.nan, ""])
@pytest.mark.parametrize("y", [LABELS, [[label, "any"] for label in LABELS]], ids=["one", "lists"])
def test_the_score_leaves_out_unlabelled_rows(y, missing):
    fitted = ClueClassifier("tfidf-linear").fit(TEXTS, y)
    truth = [y[0], missing, y[0], y[3], missing]
    assert fitted.score(TEXTS[:5], truth) == pytest.approx(2 / 3)
    assert fitted.score(TEXTS[:5], truth, sample_weight=[1, 9, 2, 1, 9]) == 0.5
    with pytest.raises(clue_tf.ClueError, match="No row has a label"):
        fitted.score(TEXTS[:2], [missing] * 2)


TAGGED = [text for text, _ in tagged_rows(150)]
MATRIX = np.array([[name in labels for name in TOPICS] for _, labels in tagged_rows(150)], int)


@pytest.mark.parametrize(("no", "yes"), [(-1, 1), (1, 2), (False, True)])
def test_the_greater_of_a_matrixs_two_values_means_yes(no, yes):
    y = np.where(MATRIX, yes, no)
    fitted = ClueClassifier("tfidf-linear").fit(TAGGED, y)
    assert fitted.predict(["goal medal today"]).tolist() == [[no, yes, no]]
    assert fitted.score(TAGGED, y) == (fitted.predict(TAGGED) == y).all(axis=1).mean() > 0.9


@pytest.mark.parametrize(
    "form",
    [np.array, csr_array, np.ndarray.tolist, lambda y: pd.DataFrame(y).astype("Int64")],
    ids=["array", "sparse", "lists", "nullable"],
)
def test_nan_in_a_matrix_is_unknown_and_a_row_of_nan_is_unlabelled(form):
    y = MATRIX.astype(float)
    y[:100, 2], y[:5] = np.nan, np.nan
    fitted = ClueClassifier("tfidf-linear").fit(TAGGED, form(y))
    assert fitted.metrics_["data"]["unlabelled_rows"] == 5
    assert np.mean((fitted.predict_proba(TAGGED[:100])[:, 2] > 0.5) == MATRIX[:100, 2]) > 0.85
    truth = np.array([[1, np.nan, 0], [1, 0, 0], [np.nan] * 3])
    assert fitted.score(["plum pear goal medal"] * 3, form(truth)) == 0.5


def test_a_column_of_only_ones_and_nan_is_not_given_to_every_text():
    y = MATRIX.astype(float)
    y[y[:, 2] == 0, 2] = np.nan
    fitted = ClueClassifier("tfidf-linear").fit(TAGGED, y)
    assert fitted.predict(["goal medal today", "rain snow"]).tolist() == [[0, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("trained", "given"),
    [(["title", "body"], ["title"]), (["title", "body"], ["body", "id"]), (["body"], ["title"])],
)
def test_a_frame_that_lacks_a_text_column_is_refused(trained, given):
    table = pd.DataFrame({"id": range(len(TEXTS)), "title": "a note", "body": TEXTS})
    fitted = ClueClassifier("tfidf-linear").fit(table[trained], LABELS)
    assert fitted.score(table, LABELS) == 1
    for method in (fitted.predict, fitted.predict_proba):
        with pytest.raises(clue_tf.ClueError, match="X has no"):
            method(table[given])
