import json
import unicodedata
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import clue_tf
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.text import tokenizer
from clue_tf.text.tokenizer import TOKENIZER_VERSIONS, Tokenizer
from clue_tf.text.tokens import Tokens
from tests.helpers import RELEASED

tokenize = Tokenizer(version=2)
VECTORS = json.loads((Path(__file__).parents[2] / "docs" / "tokenizer-vectors.json").read_bytes())


@pytest.mark.parametrize("vector", VECTORS, ids=range(len(VECTORS)))
def test_the_manuals_vectors(vector):
    settings = {key: value for key, value in vector.items() if key not in ("text", "tokens")}
    for version in TOKENIZER_VERSIONS:
        assert Tokenizer(**{"version": version} | settings)(vector["text"]) == vector["tokens"]


def test_a_new_model_ignores_vowel_marks_and_a_stored_one_does_not(toy_csv, tmp_path):
    spellings = ["كتب", "كَتَبَ", "كتـــب"]
    new = clue_tf.load(clue_tf.train(toy_csv, out=tmp_path, model="tfidf-linear")).saved.tokenizer
    assert [new(text) for text in spellings] == [["كتب"]] * 3
    assert {*map(new.cleaned, spellings)} == {"كتب"}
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
    clue_tf.load(RELEASED / "1" / "tfidf.clue").predict(["räin " * 1_000_000])
    assert 0 < max(sizes) < 100_000


PARTS = [
    *"aB7٣.,<>-_ \n\0\x1c\x7f\xa0é\u0301字\ud800😀",
    "<br>",
    "&amp;",
    "www.",
    "eightttt",
    "the",
]


@given(
    st.lists(st.lists(st.sampled_from(PARTS) | st.text(max_size=2)).map("".join), min_size=1),
    st.builds(Tokenizer, st.booleans(), st.booleans(), st.frozensets(st.just("the")), st.just(2)),
    st.none() | st.integers(1, 9),
)
@example(
    ["1.5 a1.5.6 1,000. ٣.٣ <url> www.a.b x>y", "", "eightttta eighttttb eightttt"], tokenize, None
)
def test_many_texts_at_once_give_the_tokens_of_each(texts, tokenize, most):
    with mock.patch.object(tokenizer, "CHARACTERS_AT_ONCE", 300):
        found = tokenize.of_texts(texts := texts * 16, most)
    each = Tokens.of(tokenize(text)[:most] for text in texts)
    assert (found.words, list(found), found.texts) == (each.words, list(each), texts)


def test_words_that_share_a_slot_stay_apart():
    words = [f"w{number}" for number in range(20_000)]
    found = tokenize.of_texts([" ".join(words[start::20] * 2) for start in range(20)])
    assert list(found) == [words[start::20] * 2 for start in range(20)]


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
