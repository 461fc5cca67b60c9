"""`train --from`."""

import shutil

import keras
import numpy as np
import pandas as pd
import pytest
from clue_tf.methods.network import built
from clue_tf.methods.warm_start import with_new_rows_repeated

import clue_tf
from clue_tf.engine.batches import Batches
from clue_tf.preparation.corpus import Corpus
from clue_tf.runs.overlap import rows_trained_on
from clue_tf.runs.warm_start import read_start
from tests.helpers import RELEASED, TINY, every_network, metrics_of, run_cli, tagged_rows
from tests.review.test_improving import SVM, saved_as, tickets

QUICK = TINY | {"baseline": False}


def grown():
    """Its new class is the first in the alphabet and has the commonest word, so all ids move."""
    cars = [(f"wheel wheel wheel wheel {'brake ' * 9}n{n}", "car") for n in range(30)]
    later = pd.concat([tickets(24, seed=1), pd.DataFrame(cars, columns=["text", "label"])])
    return pd.concat([tickets(), later.assign(customer=[f"d{n // 3}" for n in range(54)])])


def going_on(run, rows=None, validation=None, **settings):
    rows = grown() if rows is None else rows
    return Corpus.read(rows, None, settings, validation, read_start(run, settings))


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return clue_tf.train(tickets(), out=tmp_path_factory.mktemp("first"), **QUICK)


def test_it_learns_the_new_class_in_fewer_steps_and_remembers_what_was_trained_on(first, tmp_path):
    source = saved_as(grown()[30:], tmp_path / "a.csv")
    result = run_cli("train", source, "--from", first, "--out", tmp_path / "run", "--no-baseline")
    assert "New classes: 'car'" in result.err
    texts = ["wheel brake", "apple plum", "goal race", "rain snow"]
    assert clue_tf.load(tmp_path / "run").predict(texts) == ["car", "fruit", "sport", "weather"]
    afresh = Corpus.read(source, None, {"batch_size": 16}).config
    assert metrics_of(tmp_path / "run")["steps"] < afresh.max_steps / 3
    assert rows_trained_on(tmp_path / "run", tickets().text[:30].tolist()) > 20


@pytest.mark.slow
@pytest.mark.parametrize("model", every_network())
def test_a_network_answers_as_before_though_its_words_and_classes_have_moved(model, tmp_path):
    brief = QUICK | {"max_steps": 4, "linear_path": False, "weight_bits": None, "calibrate": False}
    run = clue_tf.train(tickets(), out=tmp_path, model=model, **brief)
    corpus, words = going_on(run), ["apple", "the", "rain", "goal"]
    before = keras.saving.load_model(run / "network.keras")
    earlier = Corpus.read(tickets(), None, brief | {"model": model}).vocabulary.by_id()
    assert [*map(earlier.index, words)] != [*map(corpus.vocabulary.by_id().index, words)]
    # A new word changes the softmax over all words in tmn's memory.
    tolerance = 0.02 if model == "tmn" else 1e-5

    def answer(network, known):
        return np.array(network({"tokens": np.array([[*map(known.index, words)]])}))[0]

    now = answer(built(corpus, corpus.config)[0], corpus.vocabulary.by_id())[1:]
    assert now / now.sum() == pytest.approx(answer(before, earlier), abs=tolerance)


def test_a_pretrained_encoder_starts_from_its_tuned_layers(encoder_run, tmp_path):
    run = clue_tf.train(grown(), out=tmp_path, start=encoder_run.folder, encoder_rate=1e-9)
    files = encoder_run.folder / "before-final-pass.clue", run
    before, after = (clue_tf.load(each).saved.parts[0].weights for each in files)
    for name in ("encoder.1.ffn_in.bias", "encoder.1.ffn_norm.shift"):
        assert after[name] == pytest.approx(before[name], abs=1e-4)
    assert clue_tf.load(run).predict(["wheel brake", "apple plum"]) == ["car", "fruit"]


@pytest.mark.parametrize("settings", [{}, {"holdout_by": "shuffle"}, {"group_column": "customer"}])
def test_the_holdout_has_only_new_rows_and_at_most_half_of_them(first, settings):
    holdout = going_on(first, **settings).split.holdout
    assert not {*holdout.texts} & {*tickets().text}
    assert 12 <= len(holdout) <= 27


def test_the_only_new_row_of_a_class_trains(first):
    rows = pd.concat([grown()[:241], grown()[264:]])
    assert {*going_on(first, rows).split.holdout.labels} == {"car"}


def test_without_new_rows_the_earlier_holdout_serves_again(first, caplog):
    holdout = going_on(first, tickets()).split.holdout
    assert rows_trained_on(first / "before-final-pass.clue", holdout.texts) == 0 < len(holdout)
    assert "before its final pass" in caplog.text


def test_validation_rows_that_were_trained_on_are_left_out(first):
    assert len(going_on(first, validation=pd.concat([tickets(9), tickets(7, 5)])).holdout) == 7
    with pytest.raises(clue_tf.ClueError, match="trained on all of the validation rows"):
        going_on(first, validation=tickets(9))


def test_new_rows_come_more_often_but_their_classes_weigh_no_more(first):
    corpus = going_on(first)
    plain = Batches.of(corpus, corpus.train)
    repeated = with_new_rows_repeated(plain, corpus.train, corpus.start)
    assert np.sum(repeated.targets == 0) >= 3 * np.sum(plain.targets == 0)
    shares = np.bincount(repeated.targets, repeated.weights) / len(repeated.targets)
    assert shares == pytest.approx(np.bincount(plain.targets) / len(plain.targets), abs=1e-5)


@pytest.mark.parametrize("settings", [SVM, {"max_size": "5KiB"}, TINY | {"max_steps": 20}])
def test_several_labels_and_linear_models_go_on_in_their_own_folder(settings, tmp_path):
    rows = pd.DataFrame(
        [(f"{text} n{n}", each) for n, (text, each) in enumerate(tagged_rows(300))],
        columns=["text", "labels"],
    )
    run = clue_tf.train(rows[:240], out=tmp_path, baseline=False, teacher="none", **settings)
    model = clue_tf.load(run).saved.model
    clue_tf.train(rows, out=run, start=run, overwrite=True, baseline=False)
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
        going_on(old)
    run = clue_tf.train(grown(), out=tmp_path, start=old, validation=tickets(30, 4), max_steps=5)
    assert "car" in clue_tf.load(run).labels


def test_a_sum_keeps_its_shape_but_not_what_would_rule_out_its_teacher(tmp_path):
    run = clue_tf.train(tickets(), out=tmp_path, max_size="4KiB", time_limit=1e-3, baseline=False)
    kept = read_start(run, {"encoder": "auto"}).settings
    assert kept.keys() >= {"num_clusters", "weight_bits"}
    assert not kept.keys() & {"vectors", "use_unlabelled", "max_length", "own_words"}
