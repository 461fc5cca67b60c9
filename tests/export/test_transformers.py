"""`export --format transformers`"""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.special import expit, softmax

import clue_tf
from clue_tf.export.hugging_face.folder import TRANSFORMERS
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.text.piece_tokenizer import PieceTokenizer
from tests.browser import new_page
from tests.encoders.test_architectures import REFERENCE
from tests.export.transformers_js import MODULES, in_node, in_page, served
from tests.helpers import RELEASED, run_cli, tagged_rows, toy_rows, write_csv, write_tagged_csv
from tests.tiny_encoder import write_encoder

ODD_TEXTS = [
    *("", " ", "Rain, snow &amp; wind<br />today", "[SEP] [PAD] rain", "xqzv plumwind", "☃"),
    *("rain☃ and ☃snow, 🍎!", "1,250.5x2 3 . 4 goal", "see https://a.org/x?y=1, www.b.c rain"),
    " ".join(text for text, _ in toy_rows(30)),
]
TEXTS = [text for text, _ in toy_rows(30, seed=5)] + ODD_TEXTS
needs_library = pytest.mark.skipif(not MODULES.exists(), reason="needs make install-js")


def exported(model, out):
    result = run_cli("export", model, "--format=transformers", "--out", out)
    assert result.code == 0, result.err
    return out


def logits_of(folder, texts, pad=0):
    """As a port would get them."""
    each = PieceTokenizer((folder / "tokenizer.json").read_bytes()).of_texts(texts)
    ids = np.full((len(each), max(map(len, each))), pad)
    mask = np.zeros_like(ids)
    for row, own in enumerate(each):
        ids[row, : len(own)], mask[row, : len(own)] = own, 1
    session = onnxruntime.InferenceSession(folder / "onnx/model.onnx")
    return session.run(["logits"], {"input_ids": ids, "attention_mask": mask})[0]


@pytest.fixture(scope="module")
def quick_run(tmp_path_factory):
    """Its encoder is wide enough for int8, and knows neither emoji nor digits nor most marks."""
    folder = tmp_path_factory.mktemp("quick")
    marks = {"fruit": "🍎 1,250.5", "sport": "www.a.org", "weather": "☃"}
    rows = [(f"{text} {marks[label]}", label) for text, label in toy_rows(90)]
    rows += [(" ".join(f"{each} ." for each in ODD_TEXTS[:-1]) + " / : ? = &", "fruit")]
    source = write_csv(folder / "rows.csv", [("text", "label"), *rows])
    encoder = write_encoder(folder / "encoder", width=132)
    return clue_tf.train(source, out=folder / "run", effort="quick", encoder=str(encoder))


@pytest.fixture(scope="module")
def folder(quick_run):
    return exported(quick_run, quick_run.with_name("export"))


def test_the_logits_are_the_models_whatever_the_batch(quick_run, folder):
    onnx.checker.check_model(folder / "onnx/model.onnx")
    logits = logits_of(folder, TEXTS, pad=7)
    expected = clue_tf.load(quick_run).predict_proba(TEXTS)
    np.testing.assert_allclose(softmax(logits, axis=1), expected, atol=0.01)
    np.testing.assert_allclose(logits_of(folder, TEXTS[3:4]), logits[3:4], atol=1e-5)


def test_the_samples_have_a_ports_answers_and_no_row(quick_run, folder):
    samples = json.loads((folder / "samples.json").read_bytes())
    texts, config = [x["text"] for x in samples], json.loads((folder / "config.json").read_bytes())
    found = [config["id2label"][str(each)] for each in logits_of(folder, texts).argmax(axis=1)]
    assert found == [each["label"] for each in samples] != []
    assert not any(text in (quick_run.parent / "rows.csv").read_text() for text in texts[3:8])


STORED = [
    *("1/clue-default", "1/clue-me", "1/ngrams-me", "2/pruned", "2/pretrained", "2/own-pieces"),
    *("2/multi-label-ngrams", "2/nearby-pairs", "2/character-path", "3/hashed-words"),
]


@pytest.mark.parametrize("name", STORED)
def test_stored_models_are_exported(tmp_path, name):
    path = RELEASED / f"{name}.clue"
    run, model = TRANSFORMERS.load(exported(path, tmp_path / "out"), tmp_path), clue_tf.load(path)
    texts = TEXTS[:32] if model.scorer.reads_spelling else TEXTS
    np.testing.assert_allclose(run(texts), model.predict_proba(texts), atol=2e-3)


@pytest.mark.parametrize("name", ["bert", "distilbert", "modernbert", "mpnet"])
def test_each_architecture_passes_the_check(tmp_path, toy_csv, name):
    run = clue_tf.train(
        toy_csv, out=tmp_path / "run", effort="quick", encoder=str(REFERENCE / name)
    )
    exported(run, tmp_path / "out")


def test_a_fine_tuned_encoder_passes_the_check(encoder_run, tmp_path):
    exported(encoder_run.folder, tmp_path / "out")


PIECES = [*"ab1.,_ /:é字ภั٣ß!\u0301\u00ad", "www.", "http://", "https://", "&lt;", "<br>", "İ", "½"]


@pytest.fixture(scope="module")
def of_any_characters(tmp_path_factory):
    """A model that has a weight for nearly every word and pair of `PIECES`, and its export."""
    folder, rng = tmp_path_factory.mktemp("characters"), np.random.default_rng(0)
    rows = [("".join(rng.choice(PIECES, 30)), f"c{n % 3}") for n in range(600)]
    source = write_csv(folder / "rows.csv", [("text", "label"), *rows])
    run = clue_tf.train(source, out=folder / "run", model="tfidf-linear", calibrate=False)
    return clue_tf.load(run), TRANSFORMERS.load(exported(run, folder / "out"), folder)


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), min_size=1))
@example(["1.1a1.1", "a1.1.1", "_www.a", "1.1\u0301,1", "www. ", "!\u0301a"])
def test_the_graph_splits_words_as_the_tokenizer_does(of_any_characters, texts):
    model, run = of_any_characters
    # The graph does not join an accent to a letter that only folding has put before it.
    texts = [re.sub("[ß\u00ad]\u0301", "", text) for text in texts]
    np.testing.assert_allclose(run(texts), model.predict_proba(texts), atol=1e-4)


def test_the_largest_logit_is_the_answer_where_rare_classes_are_favoured(tmp_path):
    saved = SavedModel.read(RELEASED / "1" / "ngrams-me.clue")
    weights = (20.0, *[1.0] * (len(saved.labels) - 1))
    confidence = replace(saved.confidence, factor=0.5, decision_weights=weights)
    replace(saved, confidence=confidence).write(tmp_path / "model.clue")
    model, logits = clue_tf.load(tmp_path), logits_of(exported(tmp_path, tmp_path / "out"), TEXTS)
    assert [model.labels[each] for each in logits.argmax(axis=1)] == model.predict(TEXTS)
    expected = model.predict_proba(TEXTS)
    is_usual = expected.argmax(axis=1) == logits.argmax(axis=1)
    assert 0 < is_usual.sum() < len(TEXTS)
    np.testing.assert_allclose(softmax(logits, axis=1)[is_usual], expected[is_usual], atol=1e-4)


def test_an_export_that_would_change_answers_is_refused(tmp_path):
    encoder = write_encoder(tmp_path / "encoder")
    description = json.loads((encoder / "tokenizer.json").read_bytes())
    description["normalizer"] = {
        "type": "Sequence",
        "normalizers": [{"type": "NFD"}, {"type": "StripAccents"}],
    }
    (encoder / "tokenizer.json").write_text(json.dumps(description))
    rows = [
        (f"{text} {'éèê'[n % 3]}", "abc"[n % 3]) for n, (text, _) in enumerate(tagged_rows(400))
    ]
    source = write_csv(tmp_path / "rows.csv", [("text", "label"), *rows])
    run = clue_tf.train(source, out=tmp_path / "run", effort="quick", encoder=str(encoder))
    result = run_cli("export", run, "--format=transformers", "--out", tmp_path / "out")
    assert (result.code, "drops characters" in result.err) == (2, True)
    assert not (tmp_path / "out").exists()


@needs_library
def test_the_stock_pipeline_gives_the_same_answers_in_node(quick_run, folder, tmp_path, encoder):
    found = in_node(folder, TEXTS)
    model = clue_tf.load(quick_run)
    assert [each[0]["label"] for each in found] == model.predict(TEXTS)
    expected = model.predict_proba(TEXTS).max(axis=1)
    np.testing.assert_allclose([each[0]["score"] for each in found], expected, atol=0.01)

    source = write_tagged_csv(tmp_path / "tags.csv")
    tags = clue_tf.train(source, out=tmp_path / "run", effort="quick", encoder=str(encoder))
    texts, out = [text for text, _ in tagged_rows(20, seed=1)], exported(tags, tmp_path / "out")
    limits = json.loads((out / "config.json").read_bytes())["clue_tf"]["label_thresholds"]
    given = [
        [x["label"] for x in row if x["score"] >= limits[x["label"]]] for row in in_node(out, texts)
    ]
    assert given == clue_tf.load(tags).predict(texts)
    np.testing.assert_allclose(
        expit(logits_of(out, texts)), clue_tf.load(tags).predict_proba(texts), atol=1e-3
    )


@needs_library
def test_the_demo_page_works_offline(quick_run, folder, tmp_path):
    copy, model = shutil.copytree(folder, tmp_path / "demo"), clue_tf.load(quick_run)
    with served(tmp_path) as url, new_page() as page:
        page.goto(f"{url}demo/")
        page.get_by_text("Run npm install").wait_for()
        (copy / "node_modules").symlink_to(MODULES)
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.reload()
        page.fill("#text", "rain and snow")
        page.locator("#ranking li").first.wait_for()
        assert page.inner_text("#answer") == model.predict(["rain and snow"])[0]
        assert [each[0]["label"] for each in in_page(page, TEXTS)] == model.predict(TEXTS)
        assert all(each.startswith(url) for each in asked)
