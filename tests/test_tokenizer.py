import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clue_tf.text.tokenizer import Tokenizer

tokenize = Tokenizer()


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Hello, World!", "hello , world !"),
        ("ПРИВЕТ École STRASSE Straße", "привет école strasse strasse"),
        ("ﬁne ＡＢＣ１２", "fine abc12"),
        ("मुझे हिन्दी पसंद है", "मुझे हिन्दी पसंद है"),
        ("我爱Python编程", "我 爱 python 编 程"),
        ("안녕하세요 세계", "안녕하세요 세계"),
        ("see https://example.org/a?b=1 or WWW.example.org", "see <url> or <url>"),
        ("1,250.75 for an mp3.", "1,250.75 for an mp3 ."),
        ("good<br /><br />film &amp; cast", "good film & cast"),
        ("R&D &copy=1", "r & d & copy = 1"),
        ("co\u00adoperate\u200bnow", "cooperate now"),
        ("“it’s”\u00a01–2…", '" it \' s " 1 - 2 . . .'),
        ("nice 👍", "nice 👍"),
        (" \t\n", ""),
    ],
)
def test_tokens(text, tokens):
    assert tokenize(text) == tokens.split()


def test_numbers_punctuation_and_stop_words_can_be_left_out():
    strict = Tokenizer(mask_numbers=True, keep_punctuation=False, stop_words=frozenset({"the"}))
    assert strict("The 3rd rose 1,250.75% in २०२४!") == ["3rd", "rose", "<num>", "in", "<num>"]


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
    tokenizer = Tokenizer(keep_punctuation=keep_punctuation)
    assert tokenizer(text + " é") == [*tokenizer(text), "é"]
