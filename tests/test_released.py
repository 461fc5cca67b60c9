"""What a release stored must open in every later one. Never change the files in released/."""

import json
import pickle
import shutil
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import clue_tf
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.parts import PART_KINDS
from tests.helpers import RELEASED, run_cli, when_logged

MODELS = sorted(RELEASED.glob("*/*.clue"))
RUNS = sorted(path for path in RELEASED.glob("*/runs/*") if path.is_dir())


def name_of(path):
    return f"{path.relative_to(RELEASED).parts[0]}/{path.stem}"


def expected_of(path):
    return json.loads(path.with_suffix(".json").read_text("utf-8"))


def assert_answers(model, expected, tolerance=1e-4):
    assert_allclose(
        model.predict_proba(expected["texts"]), expected["probabilities"], atol=tolerance
    )


@pytest.fixture
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED / "1", tmp_path / "1"))


def test_every_kind_of_part_and_embedding_has_a_file():
    parts = [part for path in MODELS for part in SavedModel.read(path).parts]
    found = {(part.kind, part.architecture.get("embedding")) for part in parts}
    assert {kind for kind, _ in found} == set(PART_KINDS)
    for kind in ("clue", "compact"):
        assert {(kind, each) for each in ("se", "ce", "cae", "me", "codes")} <= found


@pytest.mark.parametrize("path", MODELS, ids=name_of)
def test_a_released_model_gives_the_answers_that_it_gave(path):
    model, expected = clue_tf.load(path), expected_of(path)
    assert_answers(model, expected)
    if "predicted" in expected:
        assert model.predict(expected["texts"]) == expected["predicted"]
        assert model.in_scope(expected["texts"]) == expected["in_scope"]
    # Building a Keras network again is slow, and `info` treats them all alike.
    if not path.stem.startswith("keras") or path.stem == "keras-textcnn":
        assert run_cli("info", path).code == 0


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*/pickles/*.pickle")), ids=name_of)
@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
def test_a_released_pickle_gives_the_answers_that_it_gave(path):
    model = pickle.loads(path.read_bytes())
    assert_answers(model, expected_of(path))
    assert_answers(pickle.loads(pickle.dumps(model)), expected_of(path))


@pytest.mark.parametrize("run", RUNS, ids=name_of)
def test_a_released_run_has_its_model_and_its_keras_network(run):
    from clue_tf import build_model  # noqa: F401  (registers the networks, as the manual says)

    expected = expected_of(run)
    assert_answers(clue_tf.load(run), expected)
    network = keras.saving.load_model(run / "network.keras")
    found = network({"tokens": np.array(expected["tokens"], np.int32)})
    assert_allclose(found, expected["network"], atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["multi-label", "pretrained"])
def test_a_run_of_version_2_is_reported(name, tmp_path):
    run = shutil.copytree(RELEASED / "2" / "runs" / name, tmp_path / name)
    assert run_cli("report", run).code == 0


@pytest.mark.usefixtures("in_a_copy")
def test_a_released_run_is_reported_and_has_nothing_left_to_resume():
    run, before = Path("runs/clue-cvae"), Path("runs/clue-cvae/metrics.json").read_bytes()
    clue_tf.train("toy.csv", test="test.csv", out=run, resume=True, **expected_of(run)["settings"])
    assert (run / "metrics.json").read_bytes() == before
    assert run_cli("report", run).code == 0
    assert f"{json.loads(before)['test_accuracy']:.0%} (" in (run / "report.html").read_text(
        "utf-8"
    )


@pytest.mark.usefixtures("in_a_copy")
@pytest.mark.parametrize(
    "name",
    [
        "clue-cvae",
        *(pytest.param(n, marks=pytest.mark.slow) for n in ("clue-cae", "compact-cae", "bilstm")),
    ],
)
def test_a_released_interrupted_run_ends_as_the_unbroken_one_did(name, caplog):
    caplog.set_level("INFO", "clue_tf")
    unbroken, run = Path("runs", name), Path("interrupted", name)
    expected = expected_of(unbroken)
    clue_tf.train("toy.csv", test="test.csv", out=run, resume=True, **expected["settings"])
    assert "Resuming after step 7" in caplog.text
    # Another processor may round a weight the other way.
    assert_answers(clue_tf.load(run), expected, tolerance=0.01)
    found, then = (pd.read_csv(each / "history.csv")["holdout_loss"] for each in (run, unbroken))
    assert_allclose(found, then, atol=1e-4)


def test_a_released_plan_is_followed_to_the_end_of_its_run(tmp_path):
    stored = RELEASED / "4" / "interrupted" / "clue-cvae"
    run, expected = shutil.copytree(stored, tmp_path / "run"), expected_of(stored)
    result = run_cli("train", RELEASED / "1" / "toy.csv", "--out", run, "--resume")
    assert (result.code, "Resuming after step 7" in result.err) == (0, True), result.err
    assert_answers(clue_tf.load(run), expected, tolerance=0.01)
    losses = pd.read_csv(run / "history.csv")["holdout_loss"]
    assert_allclose(losses, expected["holdout_losses"], atol=1e-4)


@pytest.mark.usefixtures("in_a_copy")
def test_a_released_run_without_a_checkpoint_says_that_it_starts_again():
    Path("interrupted/bilstm/checkpoint.zip").unlink()
    with when_logged("Training bilstm"):
        result = run_cli(
            "train", "toy.csv", "--test=test.csv", "--out=interrupted/bilstm", "--resume"
        )
    assert (result.code, "starts again" in result.err) == (130, True), result.err


@pytest.mark.usefixtures("in_a_copy")
def test_a_released_unfinished_search_runs_only_its_last_trial():
    options = expected_of(Path("unfinished-search"))
    result = run_cli("tune", "toy.csv", *options, "--out=unfinished-search")
    assert (result.code, result.err.count("Trial:")) == (0, 1), result.err
    assert sorted(pd.read_csv("unfinished-search/trials.csv")["max_words"]) == [9, 20, 99]
    assert "Test accuracy" in result.out


@pytest.mark.usefixtures("in_a_copy")
def test_a_released_finished_search_repeats_no_trial_and_is_reported():
    options = ["--model=tfidf-linear", "--search=max_length=2,9", "--out=search"]
    assert run_cli("report", "search").code == 0
    result = run_cli("tune", "search/toy.csv", *options)
    assert (result.code, "Trial:" in result.err) == (0, False), result.err
