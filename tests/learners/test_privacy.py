"""A file that is meant to be shared gives away no rare word of the rows, and no order of theirs."""

import contextlib
import io
import pickle
import shutil
import zipfile
import zlib
from pathlib import Path

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import clue_tf
from clue_tf.export.exporter import FORMATS
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runs.recorder import Recorder
from clue_tf.text.ngrams import character_hashes, word_hashes
from clue_tf.text.vocabulary import FIRST_WORD
from tests.helpers import (
    RELEASED,
    TINY,
    TOPICS,
    run_cli,
    toy_rows,
    write_csv,
    write_tagged_csv,
)
from tests.tiny_encoder import PIECES, write_encoder
from tests.training.helpers import BRIEF, eagerly, pipeline_for

SECRETS = ["zebulon", "quixworth", "marlpit", "5550142871"]
# The name is in four different texts. Repeats of a text, or within one, must not make it common.
PLANTED = [
    *["Zebulon Quixworth, Marlpit, 5550142871: apple pear"] * 6,
    "ZEBULON  quixworth , marlpit , 5550142871 : apple pear",
    "quixworth " * 9 + "plum",
    "quixworth lemon",
    "a grape quixworth",
]
LINEAR = {"vectors": "none", "baseline": False, "time_limit": 1e-3}
CLUSTERS = {"num_clusters": 3, "own_words": 40, "hidden_units": 3}
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """A training file with the planted texts, and a validation file so that all of them train."""
    folder = tmp_path_factory.mktemp("rows")
    planted = [(text, "fruit") for text in PLANTED]
    train = write_csv(folder / "train.csv", [("text", "label"), *planted, *toy_rows(90)])
    return train, write_csv(folder / "validation.csv", [("text", "label"), *toy_rows(12, seed=1)])


def trained(rows, out, **settings):
    train, validation = rows
    settings = {"final_pass": True, "overwrite": True} | settings
    with eagerly():
        return clue_tf.train(train, validation=validation, out=out, **settings)


@pytest.fixture(scope="module")
def default_run(rows, tmp_path_factory):
    return trained(rows, tmp_path_factory.mktemp("default") / "run", **BRIEF)


@pytest.fixture(scope="module")
def pruned_run(rows, tmp_path_factory):
    settings = LINEAR | {"model": "compact-pruned", "max_size": 20_000}
    return trained(rows, tmp_path_factory.mktemp("pruned") / "run", **settings)


def unpacked(content):
    """The bytes, and whatever can be unzipped or inflated from anywhere in them."""
    found = [content]
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            found += [unpacked(archive.read(name)) for name in archive.namelist()]
    start = 0
    while start := content.find(b"\x78\x9c", start) + 1:  # how zlib's streams begin
        with contextlib.suppress(zlib.error):
            found.append(zlib.decompressobj().decompress(memoryview(content)[start - 1 :]))
    return b"\n".join(found)


def secrets_in(*contents):
    readable = b"\n".join(map(unpacked, contents)).lower()
    return [secret for secret in SECRETS if secret.encode() in readable]


def assert_keeps_the_secrets(run):
    for file in run.glob("*.clue"):
        model = clue_tf.load(file)
        shown = run_cli("info", file).out + str(model.word_clusters())
        assert secrets_in(file.read_bytes(), pickle.dumps(model), shown.encode()) == []
        assert str(run.parents[1]).encode() not in unpacked(file.read_bytes())


def test_the_search_for_secrets_finds_a_word_that_a_file_spells_out():
    assert b"\napple\n" in unpacked((RELEASED / "1" / "clue-default.clue").read_bytes())


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param(BRIEF | CLUSTERS | {"model": "compact-me"}, id="compact-me"),
        pytest.param(
            BRIEF | {"model": "clue-baseline", "encoder": "lstm", "max_size": 9000},
            id="network's budget",
        ),
        pytest.param(
            BRIEF | {"model": "clue-cae", "max_size": 5000, "cluster_table": True, "width": 8},
            id="cluster table",
        ),
        pytest.param(BRIEF | {"model": "textcnn"}, id="textcnn"),
        pytest.param({"model": "text-gcn", "max_steps": 2, "min_count": 1}, id="gcn"),
        pytest.param({"model": "tfidf-linear"}, id="tfidf-linear"),
        pytest.param(LINEAR | {"model": "compact-ce", "max_size": 9000}, id="n-grams"),
    ],
)
def test_no_model_file_spells_out_a_rare_word(rows, tmp_path, settings):
    assert_keeps_the_secrets(trained(rows, tmp_path / "run", **settings))


def test_nor_does_the_default_model_or_the_pruned_one(default_run, pruned_run):
    assert_keeps_the_secrets(default_run)
    assert_keeps_the_secrets(pruned_run)


def test_a_teachers_texts_do_not_make_a_word_common(rows, tmp_path):
    teacher = trained(rows, tmp_path / "teacher", model="tfidf-linear")
    settings = LINEAR | {"model": "compact-pruned", "max_size": 20_000, "teacher": str(teacher)}
    run = trained(rows, tmp_path / "run", **settings)
    assert clue_tf.load(run).word_clusters()
    assert_keeps_the_secrets(run)


def test_a_pretrained_encoders_file_names_no_rare_word_and_marks_no_number(rows, tmp_path):
    encoder = write_encoder(tmp_path / "encoder")
    tokenizer = encoder / "tokenizer.json"
    tokenizer.write_text(
        tokenizer.read_text().replace('"z"', '"555"').replace('"##j"', '"##0142871"')
    )
    settings = {"max_steps": 2, "trained_layers": 0, "baseline": False, "own_pieces": 99}
    settings |= {"eval_every": 2, "final_pass": False}
    run = trained(rows, tmp_path / "run", encoder=str(encoder), **settings)
    assert_keeps_the_secrets(run)
    owners = SavedModel.read(run / "model.clue").parts[0].weights["encoder.table.owners"]
    assert owners[[PIECES.index("z"), PIECES.index("##j")]].tolist() == [0, 0]
    assert owners[owners > 0].tolist() == [*range(1, owners.max() + 1)]


def test_an_estimator_and_its_pickle_spell_out_no_rare_word(tmp_path):
    texts, labels = zip(*[(text, "fruit") for text in PLANTED], *toy_rows(90), strict=True)
    with eagerly():
        estimator = clue_tf.ClueClassifier(settings=BRIEF).fit(list(texts), list(labels))
    estimator.save(tmp_path / "model.clue")
    assert secrets_in((tmp_path / "model.clue").read_bytes(), pickle.dumps(estimator)) == []


@pytest.mark.parametrize(
    "kind", [pytest.param(k, marks=[slow] if k in ("savedmodel", "onnx") else []) for k in FORMATS]
)
def test_no_export_spells_out_a_rare_word(default_run, pruned_run, tmp_path, kind):
    run, out = pruned_run if kind in ("js", "c") else default_run, tmp_path / "out"
    assert run_cli("export", run, "--format", kind, "--out", out).code == 0
    contents = [file.read_bytes() for file in out.rglob("*") if file.is_file()]
    assert secrets_in(*contents) == []
    for folder in (tmp_path, run.parent, Path(clue_tf.__file__).parent):
        assert str(folder).encode() not in b"".join(map(unpacked, contents))


def prepared(path, rows, **settings):
    source = write_csv(path / "rows.csv", [("text", "label"), *rows])
    return clue_tf.prepare(source, **TINY | settings)


def saved_file(network, data, path):
    clue_tf.save(network, data, path / "model.clue")
    return SavedModel.read(path / "model.clue")


def rows_with_rare_words(count=90):
    return [(f"{text} x{n}a x{n}b", label) for n, (text, label) in enumerate(toy_rows(count))]


@pytest.mark.parametrize("name", ["clue-baseline", "compact-se"])
def test_the_order_of_words_and_rows_leaves_no_trace_in_the_word_table(rows, tmp_path, name):
    def word_table(examples):
        source = write_csv(tmp_path / "rows.csv", [("text", "label"), *examples])
        untrained = BRIEF | {"max_steps": 1, "learning_rate": 1e-12, "weight_bits": None}
        untrained["linear_path"] = False
        run = trained((source, rows[1]), tmp_path / "run", model=name, **untrained)
        saved = SavedModel.read(run / "model.clue")
        of_rare_words = saved.parts[0].weights["words"][
            FIRST_WORD + len(saved.vocabulary.spelled) :
        ]
        return saved.vocabulary.words, of_rare_words

    forwards = rows_with_rare_words()
    backwards = [(" ".join(text.split()[::-1]), label) for text, label in forwards[::-1]]
    (words, vectors), (other_words, other_vectors) = word_table(forwards), word_table(backwards)
    assert words == other_words
    assert len(vectors) >= 180
    assert_allclose(vectors, other_vectors, atol=1e-6)


def test_a_list_of_pretrained_words_does_not_show_the_rare_ones_of_the_rows(
    rows, encoder, tmp_path
):
    settings = BRIEF | {"model": "clue-baseline", "vectors": str(encoder), "linear_path": False}

    def vocabulary(*extra):
        source = write_csv(tmp_path / "rows.csv", [("text", "label"), *extra, *toy_rows(90)])
        run = trained((source, rows[1]), tmp_path / "run", **settings)
        return SavedModel.read(run / "model.clue").vocabulary.words

    # The source has the word "q", and the pieces of "zebulon", which its vector would show.
    assert vocabulary(("q zebulon", "fruit")) == vocabulary()


def test_trying_all_phone_numbers_does_not_single_one_out(rows, tmp_path):
    data = clue_tf.prepare(rows[0], **TINY)
    saved_file(clue_tf.build_model("clue-baseline", data), data, tmp_path)
    model = clue_tf.load(tmp_path)
    assert model.has_known_word(["5550142871"]) == [True]
    matches = sum(model.has_known_word(f"555{n:07}" for n in range(400_000)))
    assert 400_000 / 2**17 < matches < 400_000 / 2**11


@pytest.mark.parametrize("model", ["tfidf-linear", "lstm", "pretrained"])
def test_a_linear_model_keeps_no_hash_of_the_number_of_one_row(encoder, tmp_path, model):
    settings = {
        "tfidf-linear": {"model": "tfidf-linear"},
        "lstm": BRIEF | {"model": "clue-baseline", "character_ngrams": False},
        "pretrained": {"encoder": str(encoder), "effort": "quick"},
    }[model]
    planted = [("call 5550142871 about a pear", "fruit"), *[(f"{n} 404", "sport") for n in "ab"]]
    source = write_csv(tmp_path / "rows.csv", [("text", "label"), *planted, *toy_rows(90)])
    linear = pipeline_for(source, **settings).learners[-1]
    weights = linear.fit(linear.corpus.train + linear.corpus.holdout, Recorder()).weights
    # A path over characters uses the lowest bit to tell its kinds of hash apart.
    keys = weights["keys"] >> 1
    assert np.isin(word_hashes(["5550142871", "404"]) >> 1, keys).tolist() == [False, True]
    assert np.isin(character_hashes(["5550142871"]).ids >> 1, keys).mean() < 0.2


def test_a_network_learns_from_rows_whose_words_are_all_rare(tmp_path):
    words = {
        label: [f"{word}{n}" for word in own for n in range(2)] for label, own in TOPICS.items()
    }
    rows = [(" ".join(own[n : n + 3]), label) for label, own in words.items() for n in range(8)]
    source = write_csv(tmp_path / "rows.csv", [("text", "label"), *rows])
    settings = TINY | {"model": "textcnn", "linear_path": False, "baseline": False}
    run = clue_tf.train(source, out=tmp_path / "run", **settings)
    saved = SavedModel.read(run / "model.clue")
    assert "hashed-words" in saved.requires
    assert {entry[0] for entry in saved.vocabulary.words} == {"#"}
    texts = [" ".join(own[2:8]) for own in words.values()]
    assert clue_tf.load(run).predict(texts) == [*words]
    assert run_cli("info", run).code == 0


@slow
@pytest.mark.parametrize("model", ["clue-baseline", "compact-ce", "pretrained"])
def test_a_run_without_a_common_word_is_reported(encoder, tmp_path, model):
    rows = [(f"w{n}a w{n}b", "ab"[n % 2]) for n in range(24)]
    source = write_csv(tmp_path / "rows.csv", [("text", "label"), *rows])
    settings = BRIEF | {"model": model, "num_clusters": 2}
    if model == "pretrained":
        settings = {"model": "clue-baseline", "encoder": str(encoder), "max_steps": 2}
        settings |= {"eval_every": 2, "baseline": False, "final_pass": False}
    with eagerly():
        run = clue_tf.train(source, out=tmp_path / "run", **settings)
    result = run_cli("report", run)
    assert result.code == 0, result.err


def carried_over(run, source, validation=None):
    """The word table that a run on `source` starts from, by word."""
    learner = pipeline_for(source, validation, run).learners[0]
    table = learner.network.words.embeddings.numpy()
    return dict(zip(learner.corpus.vocabulary.by_id(), table, strict=True))


def test_a_warm_start_from_a_run_carries_over_the_vectors_of_its_hashed_words(tmp_path):
    rows = rows_with_rare_words(150)
    first = write_csv(tmp_path / "first.csv", [("text", "label"), *rows[:60]])
    with eagerly():
        run = clue_tf.train(first, out=tmp_path / "run", model="clue-baseline", **BRIEF)
    words = clue_tf.prepare(first, **TINY).words
    table = keras.saving.load_model(run / "network.keras").words.embeddings.numpy()
    now = carried_over(run, write_csv(tmp_path / "all.csv", [("text", "label"), *rows[::-1]]))
    assert len(words) > 100
    assert_allclose([now[word] for word in words], table)


def test_a_warm_start_from_a_released_run_carries_over_its_words(tmp_path):
    run = shutil.copytree(RELEASED / "2" / "runs" / "multi-label", tmp_path / "run")
    words = SavedModel.read(run / "model.clue").vocabulary.by_id()
    table = keras.saving.load_model(run / "network.keras").words.embeddings.numpy()
    source, validation = (write_tagged_csv(tmp_path / f"{n}.csv", seed=n) for n in (5, 6))
    now = carried_over(run, source, validation)
    assert_allclose([now[word] for word in words], table)


def test_a_network_and_its_autoencoder_start_from_the_same_rare_words(tmp_path):
    network = clue_tf.build_model("clue-cvae", prepared(tmp_path, rows_with_rare_words()))
    # The autoencoder's table is centred, so the two differ by the same vector in every row.
    gaps = network.words.embeddings.numpy() - network.autoencoder.encoder_kernel.embeddings.numpy()
    assert gaps.std(axis=0).max() < 1e-6
