import json
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import clue_tf
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.text import tokenizer
from clue_tf.text.tokenizer import TOKENIZER_VERSIONS, Tokenizer
from tests.helpers import RELEASED

tokenize = Tokenizer(version=2)
VECTORS = json.loads((Path(__file__).parents[1] / "docs" / "tokenizer-vectors.json").read_bytes())


@pytest.mark.parametrize("vector", VECTORS, ids=range(len(VECTORS)))
def test_the_manuals_vectors(vector):
    settings = {key: value for key, value in vector.items() if key not in ("text", "tokens")}
    for version in TOKENIZER_VERSIONS:
        assert Tokenizer(**{"version": version} | settings)(vector["text"]) == vector["tokens"]


def test_a_new_model_ignores_vowel_marks_and_a_stored_one_does_not(encoder_run):
    spellings = ["كتب", "كَتَبَ", "كتـــب"]
    inputs = clue_tf.load(encoder_run.folder).encode(spellings)
    assert all((array == array[0]).all() for array in inputs.values())
    assert {*map(tokenize.cleaned, spellings)} == {"كتب"}
    stored = SavedModel.read(RELEASED / "1" / "tfidf.clue").as_stored().tokenizer
    assert [stored(text)[0] for text in spellings] == spellings


def test_normalising_never_sees_a_long_run_of_marks(monkeypatch):
    sizes, normalize = [], unicodedata.normalize
    monkeypatch.setattr(
        unicodedata, "normalize", lambda *a: sizes.append(len(a[1])) or normalize(*a)
    )
    tokenize("a" + "\u0301\u0316\u200d" * 100_000)
    assert 0 < max(sizes) < 40


@given(
    st.lists(
        st.sampled_from(["word ", " " * 700, "&amp;", "www.a.b ", "字" * 9, "1,0", "x" * 999])
    ),
    st.integers(1, 9),
)
def test_a_long_text_is_cut_before_it_is_split_and_gives_the_same_tokens(parts, count):
    assert tokenize.first(text := "".join(parts * 9), count) == tokenize(text)[:count]


def test_only_the_start_of_a_long_text_is_read(monkeypatch):
    sizes = []
    monkeypatch.setattr(tokenizer, "normalise", lambda text: sizes.append(len(text)) or text)
    clue_tf.load(RELEASED / "1" / "tfidf.clue").predict(["rain " * 1_000_000])
    assert 0 < max(sizes) < 100_000


@given(st.text())
def test_composed_and_decomposed_text_gives_the_same_tokens(text):
    assert tokenize(unicodedata.normalize("NFD", text)) == tokenize(
        unicodedata.normalize("NFC", text)
    )


@given(st.text())
def test_a_token_is_never_empty_and_holds_no_space(text):
    assert all(token.split() == [token] for token in tokenize(text))


@given(st.text(st.characters(codec="ascii")), st.booleans())
def test_the_ascii_shortcut_changes_nothing(text, keep_punctuation):
    split = Tokenizer(keep_punctuation=keep_punctuation)
    assert split(text + " é") == [*split(text), "é"]
