"""What changes with size or with a time limit, on small data under lowered bounds."""

from pkgutil import resolve_name
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from clue_tf.methods import durations, linear_path
from scipy.sparse import csr_array

import clue_tf
from clue_tf.config import Config
from clue_tf.linear import sampling, tfidf_svm
from clue_tf.linear.blocks import RowBlocks
from clue_tf.preparation.corpus import Corpus
from clue_tf.runs import clock
from clue_tf.runs.recorder import Recorder
from clue_tf.startup import start_tensorflow
from tests.helpers import TINY, metrics_of, tagged_rows, toy_rows

SUM = {"max_size": "6KiB", "vectors": "none", "teacher": "none"}


@pytest.fixture
def named_rows():
    """Only a model that saw a row can tell its class from its one word."""
    return pd.DataFrame({"text": [f"w{n}" for n in range(300)], "label": [*"abc"] * 100})


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(sampling, "_TOKENS_SEARCHED", 40)
    monkeypatch.setattr("clue_tf.linear.counts._TOKENS_AT_ONCE", 50)
    monkeypatch.setattr("clue_tf.linear.blocks._VALUES_A_BLOCK", 100)


def share_learned(corpus):
    config = corpus.config.changed(vectors="none", character_ngrams=False)
    path = linear_path.usual_path(corpus, config, Recorder())(corpus.train)
    scores = linear_path.linear_scores(path, corpus.train.tokens, corpus)
    return np.mean(scores.argmax(axis=1) == corpus.train.targets)


@pytest.mark.usefixtures("large")
def test_the_path_and_the_sum_choose_on_a_sample_and_then_see_every_row(named_rows, tmp_path):
    assert share_learned(Corpus.read(named_rows, None, {})) == 1
    model = clue_tf.load(clue_tf.train(named_rows, out=tmp_path, **SUM))
    assert np.mean(model.predict(named_rows.text) == named_rows.label) > 0.97


def test_rows_past_the_bound_on_memory_are_left_out_with_a_warning(named_rows, monkeypatch, caplog):
    monkeypatch.setattr(sampling, "_MOST_SCORES", 270)
    assert share_learned(Corpus.read(named_rows, None, {})) < 0.7
    assert "sees 33% of the rows" in caplog.text


def test_runs_of_characters_come_from_a_sample(named_rows, monkeypatch):
    monkeypatch.setattr(linear_path, "MANY_CLASSES", 2)
    corpus, keys = Corpus.read(named_rows, None, {}), []
    for most in (9999, 100):
        monkeypatch.setattr(linear_path, "_MOST_SPELLED", most)
        path = linear_path.usual_path(corpus, corpus.config, Recorder())(corpus.train)
        keys.append(len(path["keys"]))
    assert keys[1] < keys[0] / 2


@pytest.mark.parametrize("rows", [toy_rows, tagged_rows])
def test_the_large_baseline_finds_the_weights_of_scikit_learn(rows, request, monkeypatch):
    table = pd.DataFrame(rows(), columns=["text", "label"])
    examples = Corpus.read(table, None, {"class_weight": "balanced"}).train
    theirs = tfidf_svm.fit_svm(examples, 99, 0)
    request.getfixturevalue("large")
    monkeypatch.setattr(tfidf_svm, "Svms", None)
    for name, ours in tfidf_svm.fit_svm(examples, 99, 0).items():
        assert ours == pytest.approx(theirs[name], abs=0.02)


@pytest.mark.parametrize(
    ("settings", "fit", "calls"),
    [
        (SUM, "clue_tf.methods.ngram_students.compress", 5),
        (SUM | {"model": "compact-pruned"}, "clue_tf.methods.sparse_weights.pruned", 2),
        ({"model": "tfidf-linear"}, "clue_tf.methods.tfidf.fit_svm", 2),
        (TINY | {"max_steps": 4}, "clue_tf.methods.linear_path._arrays", 3),
    ],
)
def test_a_resumed_run_repeats_no_linear_fit(toy_csv, tmp_path, monkeypatch, settings, fit, calls):
    real, made, stop_at = resolve_name(fit), [], 0

    def counted(*arguments):
        made.append(1)
        if len(made) == stop_at:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(fit, counted)
    whole = clue_tf.train(toy_csv, out=tmp_path / "whole", baseline=False, **settings)
    needed, stop_at, made[:] = len(made), calls, []
    with pytest.raises(KeyboardInterrupt):
        clue_tf.train(toy_csv, out=tmp_path / "run", baseline=False, **settings)
    run = clue_tf.train(toy_csv, out=tmp_path / "run", baseline=False, resume=True, **settings)
    assert len(made) == needed + 1
    assert (run / "model.clue").read_bytes() == (whole / "model.clue").read_bytes()
    assert sorted(x.name for x in run.iterdir()) == sorted(x.name for x in whole.iterdir())


def test_a_clock_shares_out_what_is_left(monkeypatch):
    now, config = 0, Config(time_limit=100)
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: now))
    whole, now = clock.Clock(), 20
    part, now = whole.part(0.25, config), 30
    assert (whole.left(config), part.left(config), part.left(Config())) == (70, 10, 10)
    assert [part.allows(seconds, config) for seconds in (9, 11)] == [True, False]


@pytest.mark.parametrize("settings", [TINY | {"max_steps": 4}, SUM])
def test_slow_linear_fits_give_way_to_the_time_limit(
    toy_csv, tmp_path, monkeypatch, caplog, settings
):
    start_tensorflow()
    for module in ("durations", "ngram_sum", "network"):
        monkeypatch.setattr(f"clue_tf.methods.{module}.linear_seconds", lambda rows: 10 * len(rows))
    metrics = metrics_of(clue_tf.train(toy_csv, out=tmp_path, time_limit="10m", **settings))
    assert (metrics["final_pass"], "baseline" in metrics) == (False, False)
    for words in ("% of the rows", "no time for the final pass", "no time for the baseline"):
        assert words in caplog.text


def test_the_steps_leave_time_for_what_follows_them(toy_data):
    config = toy_data.corpus.config.changed(time_limit=1000)
    network = clue_tf.build_model("clue-cvae", toy_data)
    parts = durations.NetworkDurations(network, toy_data.corpus, config)
    for parts.scoring, parts.linear, expected in ((100, 50, 850), (100, 5000, 600)):
        assert parts.for_steps(config, Recorder()).time_limit == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(("allowed_loss", "shapes_tried"), [(99, False), (-1, True)])
def test_a_brief_search_tries_other_shapes_only_if_the_first_loses_much(
    toy_csv, tmp_path, monkeypatch, allowed_loss, shapes_tried
):
    monkeypatch.setattr(sampling, "_MOST_TOKENS_OF_A_QUICK_FIT", 9)
    monkeypatch.setattr("clue_tf.methods.ngram_sum._SMALL_LOSS", allowed_loss)
    history = pd.read_csv(clue_tf.train(toy_csv, out=tmp_path, **SUM) / "history.csv")
    assert (history.clusters.nunique() > 1, history.penalty.nunique() > 1) == (shapes_tried, True)


@pytest.mark.parametrize(("seconds", "said"), [(40, []), (150, ["3"])])
def test_a_teacher_or_a_trial_announces_only_a_long_wait(caplog, seconds, said):
    with caplog.at_level("INFO", "clue_tf"):
        durations.announce_duration(seconds, Config(), Recorder().part(Config()))
    assert [line.split()[-2] for line in caplog.messages if "this part" in line] == said


@pytest.mark.usefixtures("large")
@pytest.mark.parametrize("columns", [3, 400])
def test_tall_and_wide_blocks_multiply_as_the_whole_matrix_does(columns):
    rng = np.random.default_rng(0)
    whole = (rng.random((300, columns)) * (rng.random((300, columns)) < 0.7)).astype("f")
    blocks = RowBlocks(csr_array(part) for part in np.split(whole, 30))
    weights, errors = rng.random((columns, 2), "f"), rng.random((300, 2), "f")
    assert len([*blocks]) > 4  # so some are read from the file
    np.testing.assert_allclose(blocks @ weights, whole @ weights, rtol=1e-4)
    np.testing.assert_allclose(blocks.transposed_times(errors), whole.T @ errors, rtol=1e-4)
    np.testing.assert_array_equal(blocks.every(1).toarray(), whole)
