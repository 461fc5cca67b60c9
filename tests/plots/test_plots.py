"""What each plot draws. tests/report/test_report.py has them with awkward labels."""

import json
import shutil

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import confusion_matrix

import clue_tf
from clue_tf import plots
from clue_tf.plots.style import Names, as_text
from clue_tf.plots.sweeps import sweep
from clue_tf.runs.finished import FinishedRun, RunInMemory
from clue_tf.runtime.explanation import Explanation


@pytest.fixture(scope="module")
def svm_run(tmp_path_factory):
    return clue_tf.train("sample", out=tmp_path_factory.mktemp("svm"), model="tfidf-linear")


@pytest.fixture(scope="module")
def answers(svm_run):
    rows = pd.read_json(svm_run / "test.jsonl", lines=True)
    return rows.assign(right=rows.label == rows.predicted)


@pytest.mark.parametrize("name", sorted(set(plots.__all__) - {"alignment"}))
def test_a_plot_draws_on_the_axes_that_it_is_given(toy_run, name):
    figure, (given, other) = plt.subplots(1, 2)
    assert getattr(plots, name)(toy_run.folder, ax=given) is given
    assert (given.has_data(), other.has_data(), plt.get_fignums()) == (True, False, [figure.number])


def test_a_heatmap_names_its_rows_and_its_scale_always_ends_at_one():
    shares = np.full((1, 2, 3), 0.5, np.float32)
    found = Explanation("a", 1, [*"xyz"], [0, 0, 0], shares, cluster_names=["a: $5", "b: rain"])
    ax = plots.alignment(found)
    assert [tick.get_text() for tick in ax.get_yticklabels()] == [r"0 a: \$5", "1 b: rain"]
    assert ax.images[0].get_clim() == (0, 1)


def test_of_many_clusters_a_heatmap_shows_those_that_matter_and_the_sum_of_the_others():
    shares = np.full((1, 40, 2), 0.5 / 39, np.float32)
    shares[0, 17, 0] = shares[0, 31, 1] = 0.5
    ax = plots.alignment(Explanation("a", 1, ["x", "y"], [0, 0], shares))
    rows = [tick.get_text() for tick in ax.get_yticklabels()]
    assert (len(rows), rows[-3:]) == (10, ["17", "31", "31 others"])
    assert_allclose(ax.images[0].get_array().sum(axis=0), 1, atol=1e-5)


def test_a_long_alignment_wraps_and_keeps_every_word(toy_run):
    found = clue_tf.load(toy_run.folder).explain("the rain $ plum goal " * 40)
    ax = plots.alignment(found)
    assert len(ax.images) == 4
    assert_allclose(np.hstack([image.get_array() for image in ax.images]), found.alignments[0])
    assert [text.get_text() for text in ax.texts] == list(map(as_text, found.tokens))
    with pytest.raises(clue_tf.ClueError, match="layers are 0 to 0"):
        plots.alignment(found, layer=1)


def test_the_confusion_matrix_has_true_labels_as_rows(svm_run, answers):
    counts = plots.confusion(svm_run).images[0].get_array().filled(0)
    assert_array_equal(counts, confusion_matrix(answers.label, answers.predicted))


def test_the_curves_hold_the_runs_figures(svm_run, answers, toy_run):
    curve, threshold, *_ = plots.precision_coverage(svm_run).lines
    inside = answers[answers.in_scope.isna()]
    assert_allclose(curve.get_xydata()[-1], [len(inside) / len(answers), inside.right.mean()])
    given = inside[inside.probability >= 0.9]
    assert_allclose(threshold.get_xydata()[0], [len(given) / len(answers), given.right.mean()])
    sure = answers[answers.probability >= 0.9]
    points = plots.reliability(svm_run).containers[0][0].get_xydata()
    assert_allclose(points[-1], [sure.probability.mean(), sure.right.mean()])

    drawn = {line.get_label(): line.get_ydata() for line in plots.losses(toy_run.folder).lines}
    assert list(drawn) == [
        "Classification",
        "Clustering",
        "Reconstruction",
        "KL",
        "Alignment",
        "Holdout",
    ]
    assert_allclose(drawn["KL"], pd.read_csv(toy_run.folder / "history.csv")["kl_loss"])


def test_names_do_not_overlap():
    figure, ax = plt.subplots(figsize=(12, 9))
    points = np.random.default_rng(0).normal(size=(77, 2))
    ax.scatter(*points.T)
    Names(ax).add([f"label number {n}" for n in range(77)], points, size=8)
    figure.canvas.draw()
    boxes = [plt.Text.get_window_extent(text) for text in ax.texts]
    assert len(boxes) == 77
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize("name", ["losses", "centroids_among_words", "centroids_among_codes"])
def test_a_plot_that_the_model_has_nothing_for_says_so(svm_run, name):
    with pytest.raises(clue_tf.ClueError, match="Only"):
        getattr(plots, name)(svm_run)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("metrics.json", None, "not the folder of a finished run"),
        ("test.jsonl", None, r"Cannot read .*test\.jsonl"),
        ("test.jsonl", '{"text": "cut o', r"Cannot read .*test\.jsonl"),
        ("config.json", json.dumps({"run_format": 99}), "newer clue_tf"),
    ],
)
def test_a_folder_that_cannot_be_read_is_named(svm_run, tmp_path, file, content, message):
    path = shutil.copytree(svm_run, tmp_path / "run") / file
    path.write_text(content) if content else path.unlink()
    with pytest.raises(clue_tf.ClueError, match=message):
        plots.confusion(path.parent)


def test_a_sweep_draws_the_best_trials_with_their_intervals():
    trials = pd.DataFrame({"width": [8, 4, 8], "holdout_score": [0.7, 0.5, 0.9]})
    (ax,) = sweep(trials, "width", "accuracy", holdout_rows=100).axes
    assert_allclose(ax.lines[-1].get_xydata(), [[0, 0.5], [1, 0.9]])
    corners = np.unique(ax.collections[0].get_paths()[0].vertices, axis=0)
    assert_allclose(corners, [[0, 0.404], [0, 0.596], [1, 0.826], [1, 0.945]], atol=1e-3)
    stored = trials.assign(holdout_score_low=[0.6, 0.3, 0.7], holdout_score_high=[0.8, 0.6, 1])
    band = sweep(stored, "width", "macro_f1", holdout_rows=100).axes[0].collections[0]
    assert_allclose(np.unique(band.get_paths()[0].vertices, axis=0)[:, 1], [0.3, 0.6, 0.7, 1])


def test_a_run_in_memory_is_plotted_as_its_folder_is(svm_run):
    stored = FinishedRun(svm_run)
    records = map(json.loads, (svm_run / "test.jsonl").read_text().splitlines())
    run = RunInMemory(stored.opened, stored.metrics, records, history=pd.DataFrame())
    ours, theirs = (plots.confusion(each).images[0].get_array() for each in (run, svm_run))
    assert_array_equal(ours, theirs)
    points = plots.text_vectors(run, most_points=20).collections
    assert sum(len(each.get_offsets()) for each in points) == 20
