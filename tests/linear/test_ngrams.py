"""Hashed n-grams, their encodings, and the classifier that sums them."""

import math
import tracemalloc
import zlib
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import clue_tf
from clue_tf.datasets.corpus import Columns
from clue_tf.linear.counts import Counts
from clue_tf.model_file.encodings import ENCODINGS, rounded
from clue_tf.model_file.saved_model import Part, SavedModel
from clue_tf.text.ngrams import KeyIndex, ngrams_of, word_checksums
from clue_tf.text.tokenizer import Tokenizer
from clue_tf.text.tokens import Tokens
from clue_tf.text.vocabulary import Vocabulary
from tests.helpers import toy_rows

TEXTS = ["", "rain", "école de pluie", "", "rain rains " * 90, *(text for text, _ in toy_rows(9))]
KEY_SETS = st.sets(st.integers(0, 2**32 - 1) | st.integers(0, 40), min_size=1)


def scores_by_the_manual(tokens, buckets, score_of_key):
    """docs/reference/file-format.md's description, one token at a time."""

    def mix(value):
        return (value ^ value >> 15) * 0x9E3779B1 % 2**32

    emphasis, before = Counter(), 0
    for place, token in enumerate(tokens):
        word, stem = (mix(zlib.crc32(text.encode())) for text in (token, token[:4] + " "))
        for hashed in (word, stem, mix((3 * before + word) % 2**32)):
            emphasis[hashed * buckets >> 32] += 1 + 2 * math.exp(-place / 15)
        before = word
    return sum(
        score_of_key.get(key, 0) * (1 + math.log(total)) / math.sqrt(len(tokens))
        for key, total in emphasis.items()
    )


def test_prediction_is_what_the_manual_specifies(tmp_path):
    rng = np.random.default_rng(0)
    keys, pointers = np.sort(rng.choice(300, 150, replace=False)), rng.integers(5, size=150)
    clusters, own = (rng.normal(size=(n, 3)).astype("f") for n in (4, np.sum(pointers == 4)))
    bias = rng.normal(size=4).astype("f")
    weights = {"keys": keys, "words.pointers": pointers, "words.clusters": clusters}
    weights |= {"words.own": own, "classes.bias": bias}
    part = Part("ngrams", {"embedding": "me", "buckets": 300}, weights, 100, {"keys": "ascending"})
    saved = SavedModel("compact-me", (part,), list("abcd"), Tokenizer(), Columns())
    saved.write(tmp_path / "model.clue")

    cosines = np.cos(np.pi * np.outer([1, 2, 3], [0.5, 1.5, 2.5, 3.5]) / 4) * math.sqrt(2 / 4)
    own_rows = iter(own)
    score_of_key = {
        key: (next(own_rows) if pointer == 4 else clusters[pointer]) @ cosines
        for key, pointer in zip(keys, pointers, strict=True)
    }
    odds = np.exp(
        [bias + scores_by_the_manual(Tokenizer()(t)[:100], 300, score_of_key) for t in TEXTS]
    )
    model = clue_tf.load(tmp_path)
    assert_allclose(model.predict_proba(TEXTS), odds / odds.sum(1, keepdims=True), atol=1e-5)
    assert_allclose(model.predict_proba([""]), model.predict_proba(TEXTS)[:1])


@pytest.mark.parametrize("copies", [1, 40_000], ids=["one part", "several parts"])
def test_no_ngram_of_an_unknown_word_is_counted(copies):
    texts = Tokens.of([["red", "fox", "zzz"], ["ran", "zzz", "fox"], [], ["red", "red"]] * copies)
    found = Counts(texts, vocabulary=Vocabulary(["red", "fox", "ran"])).frequencies()

    def ngrams(*tokens, kinds=3):
        each = enumerate(ngrams_of(Tokens.of([tokens]))[:kinds])
        return {(int(hashed), kind) for kind, own in each for hashed in own.hashes}

    held = ngrams("red", "fox"), ngrams("ran") | ngrams("fox", kinds=2), ngrams("red", "red")
    expected = Counter(ngram for text in held for ngram in text)
    assert [*zip(*found, strict=True)] == sorted((*x, copies * n) for x, n in expected.items())


@given(KEY_SETS, st.lists(st.integers(0, 2**32 - 1) | st.integers(0, 40)))
def test_keys_are_found_and_nothing_else(keys, others):
    keys = sorted(keys)
    places = KeyIndex(np.array(keys))(np.array(keys + others))
    assert places.tolist() == [keys.index(n) if n in keys else -1 for n in keys + others]


def test_building_the_index_takes_little_more_memory_than_it_keeps():
    keys = np.arange(0, 2**32, 50_000)
    tracemalloc.start()
    index = KeyIndex(keys)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert index(keys[-1:]) == len(keys) - 1
    assert peak < 1.5 * kept


@given(KEY_SETS)
def test_a_key_takes_two_bits_more_than_its_gap(keys):
    keys, encoding = np.array(sorted(keys)), ENCODINGS["ascending"]
    packed = encoding.encode(keys)
    assert_array_equal(encoding.decode(packed, keys.shape), keys)
    assert len(packed) <= 3 + len(keys) * (2 + math.log2(max(keys[-1] / len(keys), 1))) / 8


@given(st.lists(st.floats(-9, 9, width=32).map(lambda x: round(x, 3))), st.integers(1, 16))
def test_rounded_weights_are_within_half_a_step_and_stay_as_they_are(values, bits):
    array, encoding = np.array(values, np.float32), ENCODINGS[f"linear{bits}"]
    packed = encoding.encode(array)
    stored = encoding.decode(packed, array.shape)
    assert len(packed) == 8 + math.ceil(len(values) * bits / 8)
    step = (max(values, default=0) - min(values, default=0)) / (2**bits - 1)
    assert_allclose(stored, array, atol=step / 2 + 1e-5)
    assert_allclose(rounded(stored, bits), stored, atol=1e-5)


@given(st.lists(st.text() | st.text("ab?\0 ", max_size=40), min_size=1, max_size=12))
def test_checksums_in_bulk_are_zlibs(words):
    words = [*words, "z" * 32, "z" * 33, "", "abcd", "abcé"] * 60
    whole, stems = word_checksums(words, 4)
    assert whole.tolist() == [zlib.crc32(word.encode()) for word in words]
    assert stems.tolist() == [zlib.crc32(f"{word[:4]} ".encode()) for word in words]
