"""Splits, vocabulary, tf-idf and the streams of batches."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer

import clue_tf
from clue_tf.datasets.corpus import Columns, Rows
from clue_tf.datasets.splits import sample_rows, split_rows
from clue_tf.engine import streams
from clue_tf.text.tokenizer import Tokenizer
from clue_tf.text.tokens import Tokens
from experiments.literal import literal_inputs
from tests.helpers import TINY, inputs_of, toy_rows, train_batches, write_csv


def rows_of(labels, texts=None):
    return Rows(texts or [f"text {n}" for n in range(len(labels))], list(labels), Columns())


def prepare(tmp_path, rows, **settings):
    return clue_tf.prepare(write_csv(tmp_path / "data.csv", [("text", "label"), *rows]), **settings)


def test_the_holdout_takes_its_share_of_each_class():
    rows = rows_of("a" * 500 + "b" * 50 + "c" * 3 + "d")
    _, holdout = split_rows(rows, 0.1, seed=0)
    assert Counter(rows.take(holdout).labels) == {"a": 50, "b": 5, "c": 1}
    assert list(holdout) != list(split_rows(rows, 0.1, seed=1)[1])


@given(
    st.lists(st.tuples(st.integers(0, 15), st.sampled_from("abc"), st.booleans())),
    st.integers(0, 9),
    st.booleans(),
)
def test_repeats_stay_on_one_side_and_no_row_or_class_is_lost(drawn, seed, by_hash):
    drawn += [(100, "z", False), (101, "z", False)]
    texts = [f"TEXT  {n}" if shout else f"text {n}" for n, _, shout in drawn]
    rows = rows_of([label for _, label, _ in drawn], texts)
    train, holdout = split_rows(rows, 0.3, seed, by_hash=by_hash)
    assert sorted([*train, *holdout]) == list(range(len(rows)))
    assert not {drawn[row][0] for row in train} & {drawn[row][0] for row in holdout}
    assert set(rows.take(train).labels) == set(rows.labels)


def test_a_sample_of_sorted_rows_keeps_the_shares_of_the_classes():
    rows = rows_of("a" * 900 + "b" * 99 + "c")
    assert Counter(rows.take(sample_rows(rows, 101, seed=0)).labels) == {"a": 90, "b": 10, "c": 1}


def test_vocabulary_and_idf_come_from_the_training_rows_alone(tmp_path):
    rows = [(f"{text} only{n}", label) for n, (text, label) in enumerate(toy_rows(60))]
    data = prepare(tmp_path, rows, batch_size=100)
    texts = [rows[n][0] for n in data.corpus.split.train_numbers]
    assert set(data.words[2:]) == {word for text in texts for word in text.split()}

    reference = TfidfVectorizer(analyzer=str.split, vocabulary=data.words).fit(texts)
    inputs, _ = next(data.holdout.as_numpy_iterator())
    assert inputs["tfidf_ids"].shape == inputs["tokens"].shape == (6, 16)
    assert_allclose(
        literal_inputs(inputs, len(data.words), 16)["tfidf"],
        reference.transform(data.corpus.split.holdout.texts).toarray(),
        atol=1e-6,
    )


def test_rare_unknown_empty_and_long_texts_are_encoded(tmp_path):
    data = prepare(tmp_path, [*toy_rows(), ("rare apple", "fruit")], min_count=2, max_length=3)
    inputs = inputs_of(data, ["rare apple", "", "pear " * 9])
    assert [[data.words[id_] for id_ in text] for text in inputs["tokens"]] == [
        ["<unk>", "apple", "<pad>"],
        ["<unk>", "<pad>", "<pad>"],
        ["pear", "pear", "pear"],
    ]
    assert not inputs["tfidf_weights"][1].any()


def tokens_of(stream):
    return [inputs["tokens"] for inputs, _ in stream.as_numpy_iterator()]


def test_a_stream_can_start_at_any_step(toy_data):
    whole = tokens_of(streams.steps(train_batches(toy_data), seed=3).take(40))
    resumed = tokens_of(streams.steps(train_batches(toy_data), seed=3, first_step=25).take(15))
    assert_array_equal(resumed, whole[25:])
    assert not np.array_equal(
        tokens_of(streams.steps(train_batches(toy_data), 4).take(1)), whole[:1]
    )


def test_no_stream_starts_the_tuning_thread_that_delays_its_closing(toy_data):
    for stream in (streams.steps(train_batches(toy_data), 0), toy_data.train, toy_data.holdout):
        assert stream.options().autotune.enabled is False


def test_each_epoch_has_every_row_in_a_new_order(toy_data):
    stream = toy_data.train
    first, second, stored = (
        list(map(tuple, np.vstack(tokens_of(source))))
        for source in (stream, stream, streams.in_order(train_batches(toy_data)))
    )
    assert set(first) == set(second) == set(stored)
    assert first != second


def test_batches_come_in_few_shapes(tmp_path):
    rows = [("word " * length, "ab"[length % 2]) for length in range(1, 300)]
    data = prepare(tmp_path, rows, batch_size=2, max_length=200)
    shapes = {tokens.shape for tokens in tokens_of(data.train)}
    assert {(2, 128), (2, 200)} <= shapes <= {(2, width) for width in (16, 32, 64, 128, 200)}


def test_the_80_20_test_rows_do_not_depend_on_the_seed(toy_csv):
    first, second = (clue_tf.prepare(toy_csv, split="80-20", seed=seed) for seed in (0, 1))
    assert first.corpus.split.test == second.corpus.split.test
    assert len(first.corpus.split.test) == 48


@given(*[st.lists(st.lists(st.sampled_from("abcdef"), max_size=5))] * 2, st.integers(1, 4))
def test_tokens_behave_as_the_lists_that_they_hold(first, second, length):
    both = first + second
    rows = np.arange(len(both))[::-2]
    found = (Tokens.of(first) + Tokens.of(second)).take(rows).cut(length)
    expected = [both[row][:length] for row in rows]
    assert (list(found), found.words) == (expected, Tokens.of(expected).words)


@pytest.mark.parametrize(
    "settings",
    [TINY | {"max_steps": 2}, {"max_size": "2KiB", "refinements": 0, "teacher": "none"}],
    ids=["clue", "n-grams"],
)
def test_each_row_is_tokenized_once(tmp_path, monkeypatch, settings):
    def counting(tokenizer, texts, *most):
        calls.update(texts)
        return of_texts(tokenizer, texts, *most)

    calls, of_texts = Counter(), Tokenizer.of_texts
    monkeypatch.setattr(Tokenizer, "of_texts", counting)
    monkeypatch.setattr("clue_tf.training.pipeline.speed", lambda *_: 1)  # which times raw texts
    rows = [(f"{text} {n}", label * (n < 90)) for n, (text, label) in enumerate(toy_rows(120))]
    source = write_csv(tmp_path / "data.csv", [("text", "label"), *rows[20:]])
    test = write_csv(tmp_path / "test.csv", [("text", "label"), *rows[:20]])
    clue_tf.train(source, test=test, out=tmp_path / "run", **settings | {"vectors": "none"})
    assert {calls[text] for text, label in rows if label} == {1}


# Of ten rows a class one is held out, and the eleventh replaces it one time in eleven.
@pytest.mark.parametrize(("rows_a_class", "kept"), [(10, 0.88), (25, 0.9), (300, 0.9)])
def test_the_holdout_stays_when_a_tenth_more_rows_arrive_in_any_order(rows_a_class, kept):
    def holdout(numbers):
        rows = rows_of([str(n % classes) for n in numbers], [f"text {n}" for n in numbers])
        return set(rows.take(split_rows(rows, 0.1, seed=0, by_hash=True)[1]).texts)

    classes, rng = 9000 // rows_a_class, np.random.default_rng(0)
    first = holdout(range(9000))
    assert holdout(rng.permutation(9000)) == first
    assert len(holdout(rng.permutation(9900)) & first) >= kept * len(first)


def test_the_80_20_split_does_not_depend_on_the_order_of_the_rows(tmp_path):
    rows = [*toy_rows(90)]
    copies = (
        write_csv(tmp_path / f"{step}.csv", [("text", "label"), *rows[::step]]) for step in (1, -1)
    )
    first, second = (clue_tf.prepare(copy, split="80-20").corpus.split.test for copy in copies)
    assert sorted(first.texts) == sorted(second.texts)
