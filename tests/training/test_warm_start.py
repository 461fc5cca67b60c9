"""`train --from`."""

import shutil

import numpy as np
import pandas as pd
import pytest

import clue_tf
from clue_tf.engine.batches import Batches
from clue_tf.learners.warm_start import with_rows_repeated
from clue_tf.runs.overlap import rows_trained_on
from clue_tf.runs.warm_start import read_start
from tests.helpers import RELEASED, metrics_of, run_cli, tagged_rows
from tests.review.test_improving import SVM, saved_as, tickets
from tests.training.helpers import BRIEF, NGRAMS, corpus_for, eagerly, pipeline_for


def grown():
    """Its new class is the first in the alphabet and has the commonest word, so all ids move."""
    cars = [(f"wheel wheel wheel wheel {'brake ' * 9}n{n}", "car") for n in range(30)]
    later = pd.concat([tickets(24, seed=1), pd.DataFrame(cars, columns=["text", "label"])])
    return pd.concat([tickets(), later.assign(customer=[f"d{n // 3}" for n in range(54)])])


def started_from(run, rows=None, validation=None, **settings):
    rows = grown() if rows is None else rows
    return corpus_for(rows, validation, run, **settings)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    with eagerly():
        return clue_tf.train(tickets(), out=tmp_path_factory.mktemp("first"), **BRIEF)


def test_it_learns_the_new_class_in_fewer_steps_and_remembers_what_was_trained_on(first, tmp_path):
    source = saved_as(grown()[30:], tmp_path / "a.csv")
    result = run_cli("train", source, "--from", first, "--out", tmp_path / "run", "--no-baseline")
    assert "New classes: 'car'" in result.err
    texts = ["wheel brake", "apple plum", "goal race", "rain snow"]
    assert clue_tf.load(tmp_path / "run").predict(texts) == ["car", "fruit", "sport", "weather"]
    afresh = pipeline_for(source, batch_size=16, vectors="none").plan.config
    assert metrics_of(tmp_path / "run")["steps"] < afresh.max_steps / 3
    assert rows_trained_on(tmp_path / "run", tickets().text[:30].tolist()) > 20


def test_a_pretrained_encoder_starts_from_its_tuned_layers(encoder_run, tmp_path):
    settings = {"encoder_rate": 1e-9, "max_steps": 1, "baseline": False}
    with eagerly():
        run = clue_tf.train(grown(), out=tmp_path, start=encoder_run.folder, **settings)
    files = encoder_run.folder / "before-final-pass.clue", run
    before, after = (clue_tf.load(each).saved.parts[0].weights for each in files)
    biases = [name for name in before if name.startswith("encoder.1.") and name.endswith("bias")]
    assert biases
    for name in biases:
        assert after[name] == pytest.approx(before[name], abs=1e-4)
    assert clue_tf.load(run).predict(["wheel brake", "apple plum"]) == ["car", "fruit"]


@pytest.mark.parametrize("settings", [{}, {"holdout_by": "shuffle"}, {"group_column": "customer"}])
def test_the_holdout_has_only_new_rows_and_at_most_half_of_them(first, settings):
    holdout = started_from(first, **settings).split.holdout
    assert not {*holdout.texts} & {*tickets().text}
    assert 12 <= len(holdout) <= 27


def test_the_only_new_row_of_a_class_trains(first):
    rows = pd.concat([grown()[:241], grown()[264:]])
    assert {*started_from(first, rows).split.holdout.labels} == {"car"}


def test_without_new_rows_the_earlier_holdout_serves_again(first, caplog):
    holdout = started_from(first, tickets()).split.holdout
    assert rows_trained_on(first / "before-final-pass.clue", holdout.texts) == 0 < len(holdout)
    assert "before its refit" in caplog.text


def test_validation_rows_that_were_trained_on_are_left_out(first):
    assert len(started_from(first, validation=pd.concat([tickets(9), tickets(7, 5)])).holdout) == 7
    with pytest.raises(clue_tf.ClueError, match="trained on all of the validation rows"):
        started_from(first, validation=tickets(9))


def test_new_rows_come_more_often_but_their_classes_weigh_no_more(first):
    corpus = started_from(first)
    plain = Batches.of(corpus, corpus.train, 16)
    repeated = with_rows_repeated(
        plain, corpus.train, corpus.split.start.is_new(corpus.split.train)
    )
    assert np.sum(repeated.targets == 0) >= 3 * np.sum(plain.targets == 0)
    shares = np.bincount(repeated.targets, repeated.weights) / len(repeated.targets)
    assert shares == pytest.approx(np.bincount(plain.targets) / len(plain.targets), abs=1e-5)


@pytest.mark.parametrize("settings", [SVM, NGRAMS, BRIEF])
def test_several_labels_and_linear_models_start_from_a_run_in_their_own_folder(settings, tmp_path):
    rows = pd.DataFrame(
        [(f"{text} n{n}", each) for n, (text, each) in enumerate(tagged_rows(300))],
        columns=["text", "labels"],
    )
    quick = {"baseline": False, "cross_validate": False, "max_steps": 1}
    with eagerly():
        run = clue_tf.train(rows[:240], out=tmp_path, teacher="none", **settings | quick)
        model = clue_tf.load(run).saved.model
        clue_tf.train(rows, out=run, start=run, overwrite=True, **quick)
    assert clue_tf.load(run).saved.model == model
    assert sorted(clue_tf.load(run).predict(["apple plum rain snow"])[0]) == ["fruit", "weather"]
    assert not {*pd.read_json(run / "holdout.jsonl", lines=True).text} & {*rows.text[:240]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "bilstm"}, "keeps the model"),
        ({"max_size": "1MiB"}, "keeps the max_size"),
        ({"multi_label": True}, "keeps the task"),
        ({"width": 16}, "These settings differ: 'width'"),
        ({"num_layers": 2}, "These settings differ: 'num_layers'"),
    ],
)
def test_another_kind_of_model_is_refused(first, tmp_path, settings, message):
    with pytest.raises(clue_tf.ClueError, match=message):
        clue_tf.train(grown(), out=tmp_path / "run", start=first, **settings)
    assert not (tmp_path / "run").exists()


def test_a_folder_that_lacks_its_network_is_named(first, tmp_path):
    shutil.copytree(first, tmp_path / "copy", ignore=shutil.ignore_patterns("network.keras"))
    with pytest.raises(clue_tf.ClueError, match=r"needs .*network\.keras"):
        clue_tf.train(grown(), out=tmp_path / "run", start=tmp_path / "copy")


def test_a_run_of_the_first_release_needs_validation_rows(tmp_path):
    old = RELEASED / "1" / "runs" / "clue-cvae"
    with pytest.raises(clue_tf.ClueError, match="Give --validation"):
        started_from(old)
    with eagerly():
        run = clue_tf.train(
            grown(), out=tmp_path, start=old, validation=tickets(30, 4), max_steps=1
        )
    assert "car" in clue_tf.load(run).labels


def test_an_ngram_model_keeps_its_shape_but_not_what_would_rule_out_its_teacher(tmp_path):
    run = clue_tf.train(tickets(), out=tmp_path, **NGRAMS | {"vectors": "auto"})
    kept = read_start(run, {"encoder": "auto"}).settings
    assert kept.keys() >= {"num_clusters", "weight_bits"}
    assert not kept.keys() & {"vectors", "use_unlabelled", "max_length", "own_words"}
