import json
import logging
import shutil
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import save_file

import clue_tf
from clue_tf.errors import OfflineError
from clue_tf.text import vectors
from tests.helpers import TINY, free_port, run_cli, write_csv

PIECES = ["[UNK]", "play", "##ing", "cat", "dog", "п", "##р", "##и", "Paris", "हिंदी", "##ों"]
TABLE = np.random.default_rng(0).normal(size=(len(PIECES), 6)).astype(np.float32)


def load(source, words, width=300):
    return vectors.load_vectors(str(source), words, np.ones(len(words), int), width)


def vectors_file(tmp_path, content):
    path = tmp_path / "vectors.txt"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.fixture
def model_folder(tmp_path):
    word_piece = {
        "type": "WordPiece",
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
        "vocab": {piece: number for number, piece in enumerate(PIECES)},
    }
    tokenizer = {"version": "1.0", "added_tokens": [], "model": word_piece}
    tokenizer |= {"pre_tokenizer": {"type": "BertPreTokenizer"}}
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    tensors = {"embeddings.position_embeddings.weight": -TABLE}
    save_file(
        tensors | {"embeddings.word_embeddings.weight": TABLE}, tmp_path / "model.safetensors"
    )
    return tmp_path


@pytest.mark.parametrize(
    "content",
    [
        "cat 1 2\ndog 3 4\n",
        "2 2\ncat 1 2 \ndog 3 4 \n",
        "\ufeffcat\t1\t2\r\n\r\ndog\t3e0\t4.0",
        "Cat 8 8\ncat 1 2\nDog 3 4\nDOG 9 9\n",
        "cat food 7 7\ncat 1 2\n. . . 5 5\ndog 3 4\n",
        "cat 9 7 7\ncat 1 2\ndog 66 5 5\ndog 3 4\ncow 0 0\n",
    ],
    ids=[
        "GloVe",
        "word2vec and fastText",
        "Windows",
        "cased",
        "entries with spaces",
        "with numbers",
    ],
)
def test_a_text_file_is_read_and_its_coverage_reported(tmp_path, content, caplog):
    with caplog.at_level(logging.INFO, "clue_tf"):
        found = load(vectors_file(tmp_path, content), ["dog", "emu", "cat", "gnu"])
    assert found.matrix.tolist() == [[3, 4], [0, 0], [1, 2], [0, 0]]
    assert "50.0% of the vocabulary" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("dog 1 2\ncat 1\n", "line 2"),
        ("dog 1 2\ncat 1 nan\n", "line 2"),
        ("", "line 1"),
        (b"2 2\ncat \x80\xff\x00\x00", "binary"),
        ("emu 1 2\n", "none of the words"),
    ],
)
def test_a_broken_file_is_refused(tmp_path, content, message):
    with pytest.raises(clue_tf.ClueError, match=message):
        load(vectors_file(tmp_path, content), ["cat"])


def test_a_narrow_file_sets_the_width_and_starts_the_word_table(tmp_path, toy_data):
    path = vectors_file(tmp_path, "apple 1 2 3 4\n")
    table = clue_tf.build_model("clue-cvae", toy_data, vectors=path).words.embeddings.numpy()
    assert table[toy_data.words.index("apple")].tolist() == [1, 2, 3, 4]
    assert table[toy_data.words.index("pear")].any()


def test_a_word_gets_the_mean_of_its_pieces(model_folder):
    found = load(model_folder, ["playing", "cat", "dog", "play", "zebra"])
    assert found.found.tolist() == [True, True, True, True, False]
    assert found.whole.tolist() == [False, True, True, True, False]
    means = np.array([TABLE[1:3].mean(axis=0), TABLE[3], TABLE[4], TABLE[1]])
    means -= means.mean(axis=0)
    means *= 0.35 / means.std()
    # Principal components are a rotation, which leaves the inner products as they are.
    assert_allclose(found.matrix[:4] @ found.matrix[:4].T, means @ means.T, atol=1e-5)


def test_a_wide_table_is_narrowed_and_may_be_bfloat16(model_folder):
    save_file({"wte.weight": TABLE.astype(ml_dtypes.bfloat16)}, model_folder / "model.safetensors")
    found = load(model_folder, ["playing", "cat", "dog", "play"], width=2)
    assert found.matrix.shape == (4, 2)
    assert found.matrix.std() == pytest.approx(0.35)
    # In a new process, where nothing has yet taught NumPy that type.
    read = "import sys, clue_tf.text.vectors as v; v.read_vectors(sys.argv[1], ['cat', 'dog'], 2)"
    subprocess.run([sys.executable, "-c", read, model_folder], check=True)


def test_a_cased_table_and_one_in_hindi_are_read(model_folder):
    assert load(model_folder, ["paris", "cat"]).whole.all()
    words, _ = vectors.with_unseen_words(str(model_folder), ["cat"], 6, pieces=True)
    assert {"paris", "हिंदी", "##ों"} <= {*words}


@pytest.mark.parametrize("layout", ["model2vec", "modernbert", "shards"])
def test_other_layouts_give_the_same_vectors(model_folder, layout):
    words, file = ["playing", "cat", "dog", "play"], model_folder / "model.safetensors"
    expected, order = load(model_folder, words).matrix, np.arange(len(TABLE))[::-1].copy()
    weights = np.linspace(1, 2, len(TABLE), dtype="f")
    tensors = {"model.embeddings.tok_embeddings.weight": TABLE}
    if layout == "model2vec":
        tensors = {
            "embeddings": (TABLE / weights[:, None])[order],
            "mapping": order,
            "weights": weights,
        }
    save_file(tensors, file)
    if layout == "shards":
        shards = {"head.weight": "absent.safetensors"} | dict.fromkeys(tensors, "two.safetensors")
        file.rename(model_folder / "two.safetensors")
        file.with_name(f"{file.name}.index.json").write_text(json.dumps({"weight_map": shards}))
    found = load(model_folder, words).matrix
    assert_allclose(found @ found.T, expected @ expected.T, atol=1e-5)


def test_the_revision_of_a_cached_model_is_recorded(model_folder, tmp_path_factory, monkeypatch):
    model = tmp_path_factory.mktemp("hub") / "models--someone--tiny"
    shutil.copytree(model_folder, model / "snapshots" / ("a" * 40))
    (model / "refs").mkdir()
    (model / "refs" / "main").write_text("a" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(model.parent))
    assert load("someone/tiny", ["cat", "dog"]).revision == "a" * 40


def test_a_hub_that_refuses_connections_is_asked_once(monkeypatch):
    waits, url = [], f"http://127.0.0.1:{free_port()}/"
    monkeypatch.setattr("time.sleep", waits.append)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.hf_hub_url", lambda *_, **__: url)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", pytest.fail)
    with pytest.raises(OfflineError, match="refused"):
        load("someone/some-model", ["cat"])
    assert waits == []


@pytest.mark.parametrize(
    ("words", "is_english"), [("cat dog play", True), ("при прир п cat", False)]
)
def test_auto_is_for_english_alone(model_folder, tmp_path, monkeypatch, words, is_english):
    monkeypatch.setattr("clue_tf.plan.thresholds.ENGLISH_ENCODER", str(model_folder))
    rows = [(f"{words} {n}", "ab"[n % 2]) for n in range(40)]
    source = write_csv(tmp_path / "data.csv", [("text", "label"), *rows])
    plan = json.loads(run_cli("train", source, "--encoder=lstm", "--dry-run", "--json").out)
    assert plan["settings"]["vectors"] == (str(model_folder) if is_english else "none")


def test_without_the_hub_auto_says_so_and_records_it(toy_csv, tmp_path):
    brief = TINY | {"max_steps": 1}
    settings = [f"--set={key}={value}" for key, value in brief.items() if key != "vectors"]
    result = run_cli("train", toy_csv, "--out", tmp_path, *settings)
    assert "Warning: Start from random word vectors" in result.err
    assert "Could not get tokenizer.json" in result.err
    recorded = json.loads((tmp_path / "metrics.json").read_text())["vectors"]
    assert recorded["source"] == "none"
    assert "offline" in recorded["note"]


@pytest.mark.parametrize(
    ("source", "message"),
    [("someone/some-model", "--vectors FOLDER"), ("data/missing.txt", "no vectors file")],
)
def test_other_vectors_that_cannot_be_had_are_an_error(source, message):
    with pytest.raises(clue_tf.ClueError, match=message):
        load(source, ["cat"])


def test_a_damaged_model_folder_is_named(model_folder):
    (model_folder / "model.safetensors").write_text("version https://git-lfs.example/spec")
    with pytest.raises(clue_tf.ClueError, match="Cannot read the token table"):
        load(model_folder, ["cat"])
