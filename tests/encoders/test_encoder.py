"""A pretrained encoder on its own, here a tiny random one."""

import io
import logging

import numpy as np
import pytest
from numpy.testing import assert_allclose

from clue_tf.encoders.encoder import PretrainedEncoder
from clue_tf.text.tokenizer import Tokenizer
from tests import tiny_encoder
from tests.helpers import tokens_of


@pytest.fixture(scope="module")
def tiny(encoder):
    return PretrainedEncoder.read(str(encoder))


def pieces_of(encoder, texts):
    return encoder.featurizer(20, Tokenizer())(tokens_of(texts)).inputs["pieces"]


def test_a_texts_vector_is_the_unit_mean_of_its_last_states(tiny, encoder):
    pieces = pieces_of(tiny, ["goal", "rain " * 50, "", "a rainy plum"])
    rows = pieces.padded(np.arange(4))
    sums = np.array([tiny_encoder.states(encoder, ids[ids > 0] - 1).sum(0) for ids in rows])
    expected = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    assert_allclose(tiny.vectors(pieces), expected, atol=1e-4)
    assert tiny.vectors(pieces[:0]).shape == (0, tiny_encoder.WIDTH)


def test_a_long_encoding_logs_its_progress_and_a_short_one_does_not(tiny, caplog, monkeypatch):
    pieces = pieces_of(tiny, ["rain " * 50] * 100)
    monkeypatch.setattr(logging.getLogger("clue_tf"), "propagate", True)
    with caplog.at_level(logging.INFO, "clue_tf"):
        tiny.vectors(pieces)
        assert caplog.text == ""
        monkeypatch.setattr("clue_tf.encoders.progress.SECONDS_BETWEEN_LINES", 0)
        tiny.vectors(pieces)
    assert "Encoding the texts: 51% done" in caplog.text


def test_a_terminal_gets_a_progress_bar(tiny, caplog, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    with caplog.at_level(logging.INFO, "clue_tf"):
        tiny.vectors(pieces_of(tiny, ["rain"]))
    assert "100%" in terminal.getvalue()


def test_a_files_arrays_have_the_positions_that_are_read_and_any_exact_rows(tiny):
    own = np.array([9, 5])
    coded, exact = (tiny.arrays(7, exact=each, own_pieces=own) for each in (False, True))
    assert len(coded["encoder.positions"]) == 7
    assert_allclose(coded["encoder.table.own"], tiny.table[[5, 9]])
    assert [name for name in exact if name.startswith("encoder.table")] == ["encoder.table"]
    assert tiny.length(500) == tiny_encoder.POSITIONS
