"""A pretrained encoder on its own, here a tiny random one."""

import io
import logging
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import clue_tf
from clue_tf.encoders.encoder import PretrainedEncoder
from clue_tf.encoders.table import coded_table, usual_slice
from clue_tf.progress import progress
from clue_tf.runtime.formulas import piece_vectors
from clue_tf.text.tokenizer import Tokenizer
from tests import tiny_encoder
from tests.helpers import run_cli, tokens_of
from tests.tiny_encoder import Running


@pytest.fixture(scope="module")
def tiny(encoder):
    return PretrainedEncoder.read(str(encoder))


def pieces_of(encoder, texts):
    return encoder.featurizer(20, Tokenizer())(tokens_of(texts)).inputs["pieces"]


def test_a_texts_vector_is_the_unit_mean_of_its_last_states(encoder):
    running, texts = Running(encoder, 20), ["goal", "rain " * 50, "", "a rainy plum", "Goal"]
    rows = running.pieces(texts).padded(np.arange(5))
    sums = np.array([tiny_encoder.states(encoder, ids[ids > 0] - 1).sum(0) for ids in rows])
    expected = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    assert_allclose(running.vectors(texts), expected, atol=1e-4)


def test_a_long_texts_vector_is_the_mean_of_its_windows_by_their_lengths(encoder):
    running, shares = Running(encoder), ["rain " * 24, "goal " * 24, "plum pear"]
    expected = np.array([26, 26, 4]) @ running.vectors(shares)
    found = running.vectors(["goal", "".join(shares), "rain " * 24])[1]
    assert_allclose(found, expected / np.linalg.norm(expected), atol=1e-6)


def encode_with_progress(encoder, texts):
    running = Running(encoder, 20)
    with progress("Encoding the texts", total=1) as advance:
        running.encoder.vectors(running.pieces(texts), advance=advance)


def test_a_long_encoding_logs_its_progress_and_a_short_one_does_not(encoder, caplog, monkeypatch):
    texts = [f"{a} {b} " * 10 for a in "bcdefghijk" for b in "bcdefghijk"]
    monkeypatch.setattr(logging.getLogger("clue_tf"), "propagate", True)
    with caplog.at_level(logging.INFO, "clue_tf"):
        encode_with_progress(encoder, texts)
        assert caplog.text == ""
        monkeypatch.setattr("clue_tf.progress.SECONDS_BETWEEN_LINES", 0)
        encode_with_progress(encoder, texts)
    assert "Encoding the texts: 50% done" in caplog.text


def test_a_terminal_gets_a_progress_bar(encoder, caplog, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    with caplog.at_level(logging.INFO, "clue_tf"):
        encode_with_progress(encoder, ["rain"])
    assert "100%" in terminal.getvalue()


def test_a_files_arrays_have_the_positions_that_are_read_and_any_exact_rows(tiny):
    own = np.array([9, 5])
    coded, exact = (tiny.arrays(7, exact=each, own_pieces=own) for each in (False, True))
    assert len(coded["encoder.positions"]) == 7
    assert_allclose(coded["encoder.table.own"], tiny.table[[5, 9]])
    assert [name for name in exact if name.startswith("encoder.table")] == ["encoder.table"]
    assert tiny.facts_for(500)["window"] == tiny_encoder.POSITIONS


@pytest.mark.slow
def test_minilms_states_are_those_of_its_onnx_copy(tmp_path):
    command = [sys.executable, "-m", "tests.real_encoder"]
    online = os.environ | {"HF_HUB_OFFLINE": "0", "HF_HOME": str(tmp_path)}
    done = subprocess.run(command, env=online, cwd=Path(__file__).parents[2])
    if done.returncode == 77:
        pytest.skip("Hugging Face cannot be reached")
    assert done.returncode == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model_type": "deberta-v2"}, "model_type of .* is 'deberta-v2', and not 'bert'"),
        ({"quantization_config": {"bits": 4}}, "quantized.*quantization_config"),
        ({"hidden_act": "relu"}, "hidden_act of .* is 'relu'"),
        ({"position_embedding_type": "relative_key"}, "'relative_key'"),
    ],
)
def test_another_kind_of_encoder_is_refused_by_name(tmp_path, settings, message):
    with pytest.raises(clue_tf.ClueError, match=message):
        PretrainedEncoder.read(str(tiny_encoder.write_encoder(tmp_path, **settings)))


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
@pytest.mark.parametrize("content", [None, "version https://git-lfs.example/spec"])
def test_a_missing_or_damaged_file_of_an_encoder_is_one_message(toy_csv, tmp_path, name, content):
    file = tiny_encoder.write_encoder(tmp_path / "tiny") / name
    file.write_text(content) if content else file.unlink()
    code, _, err = run_cli("train", toy_csv, "--encoder", file.parent, "--out", tmp_path / "run")
    assert (code, "tiny" in err.splitlines()[-1], (tmp_path / "run").exists()) == (2, True, False)


@pytest.mark.parametrize(("size", "error"), [(2, 0.012), (3, 0.06), (8, 0.35)])
def test_the_coded_table_keeps_every_row(size, error):
    rng = np.random.default_rng(0)
    table = (rng.normal(size=(2000, 24)) * rng.uniform(0.1, 2, (2000, 1))).astype(np.float32)
    coded = coded_table(table, size)
    assert coded["encoder.table.pointers"].nbytes == table.size / size
    gaps = np.square(piece_vectors(coded, 1 + np.arange(2000)) - table).sum(1)
    assert np.mean(gaps / np.square(table).sum(1)) < error


def test_a_table_with_fewer_distinct_slices_than_clusters_is_coded():
    table = np.tile(np.eye(4, dtype=np.float32), (5, 1))
    assert_allclose(piece_vectors(coded_table(table), 1 + np.arange(20)), table, atol=1e-3)


@pytest.mark.parametrize(("pieces", "size"), [(30_000, 2), (250_000, 3)])
def test_a_large_table_has_longer_slices(pieces, size):
    assert usual_slice(np.broadcast_to(np.float32(0), (pieces, 384))) == size


def test_a_text_that_spells_a_special_token_stays_text(tiny):
    ids = pieces_of(tiny, ["rain [SEP] &amp;<br />goal"]).ids - 1
    spelled = " ".join(tiny_encoder.PIECES[n] for n in ids)
    assert spelled == "[CLS] rain [ s ##e ##p ] [UNK] goal [SEP]"
