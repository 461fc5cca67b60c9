"""Several replicas and several workers, as real processes on loopback."""

import json
import os
import subprocess
import sys

import pytest
from clue_tf.engine.machines import is_chief
from numpy.testing import assert_allclose

import clue_tf
from clue_tf.encoders.encoder import PretrainedEncoder
from clue_tf.model_file.saved_model import SavedModel
from tests.helpers import PROGRAM, TINY, free_port

# No noise and no per-batch term. Every step is clipped, and Adam is lazy.
EXACT = TINY | {
    **{"model": "clue-cae", "dropout": 0, "word_dropout": 0, "lambda_cluster": 0},
    **{"reconstruction_samples": None, "clip_norm": 0.05, "max_steps": 4, "eval_every": 2},
    **{"linear_path": False, "weight_bits": None, "baseline": False, "class_weight": "balanced"},
}


def start(source, out, *options, cluster=None):
    settings = [f"--set={key}={str(value).lower()}" for key, value in EXACT.items()]
    environment = os.environ | ({"TF_CONFIG": json.dumps(cluster)} if cluster else {})
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [PROGRAM, "train", source, "--out", out, *settings, *options]
    return subprocess.Popen(command, env=environment, **streams)


def finish(*processes):
    try:
        return [(*each.communicate(timeout=300), each.returncode) for each in processes]
    finally:
        for process in processes:
            process.kill()


def two_workers(source, folder, *options_of_second):
    cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in range(2)]}
    tasks = [{"cluster": cluster, "task": {"type": "worker", "index": n}} for n in range(2)]
    chief = start(source, folder / "chief", cluster=tasks[0])
    return finish(chief, start(source, folder / "second", *options_of_second, cluster=tasks[1]))


def assert_same_model(folder, alone):
    parts = (SavedModel.read(each / "model.clue").parts for each in (folder, alone))
    for found, expected in zip(*parts, strict=True):
        for name, array in expected.weights.items():
            assert_allclose(found.weights[name], array, atol=2e-4, err_msg=name)
    assert json.loads((folder / "metrics.json").read_text())["device"] == "CPU × 2"


@pytest.fixture(scope="module")
def alone(toy_csv, tmp_path_factory):
    return clue_tf.train(toy_csv, out=tmp_path_factory.mktemp("alone"), **EXACT)


@pytest.mark.slow
def test_two_replicas_take_the_steps_of_one_device(toy_csv, tmp_path, alone):
    ((_, err, code),) = finish(start(toy_csv, tmp_path, "--set=replicas=2"))
    assert code == 0, err
    assert_same_model(tmp_path, alone)


@pytest.mark.slow
def test_three_replicas_round_the_batch_up_though_the_source_started_tensorflow(toy_csv, tmp_path):
    program = f"""
import clue_tf, tensorflow as tf
from clue_tf.datasets import sources
read = sources.read_file
sources.read_file = lambda *arguments: tf.constant(1) + 1 and read(*arguments)  # as TFDS does
clue_tf.train({str(toy_csv)!r}, out={str(tmp_path)!r}, replicas=3, **{EXACT})
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert json.loads((tmp_path / "metrics.json").read_text())["device"] == "CPU × 3"


@pytest.mark.slow
def test_two_workers_take_them_too_and_only_the_chief_writes(toy_csv, tmp_path, alone):
    chief, second = two_workers(toy_csv, tmp_path)
    assert (chief[2], second[2]) == (0, 0), chief[1] + second[1]
    assert_same_model(tmp_path / "chief", alone)
    assert (second[0], (tmp_path / "second").exists()) == ("", False)


@pytest.mark.slow
def test_workers_with_other_data_are_refused(toy_csv, tmp_path):
    for _, err, code in two_workers(toy_csv, tmp_path, "--max-rows=200"):
        assert (code, "the same data and settings" in err) == (2, True), err


@pytest.mark.parametrize(
    ("cluster", "kind", "chief"),
    [
        (["worker"], "worker", True),
        (["chief", "worker"], "worker", False),
        (["chief"], "chief", True),
    ],
)
def test_the_chief_is_the_named_one_or_the_first_worker(cluster, kind, chief, monkeypatch):
    addresses = {name: ["127.0.0.1:1"] for name in cluster}
    monkeypatch.setenv(
        "TF_CONFIG", json.dumps({"cluster": addresses, "task": {"type": kind, "index": 0}})
    )
    assert is_chief() is chief
    monkeypatch.setenv(
        "TF_CONFIG", json.dumps({"cluster": addresses, "task": {"type": kind, "index": 1}})
    )
    with pytest.raises(clue_tf.ClueError, match="Cannot use TF_CONFIG"):
        is_chief()


@pytest.mark.slow
@pytest.mark.parametrize("machines", [1, 2])
def test_a_pretrained_encoder_trains_on_two_replicas(toy_csv, encoder, tmp_path, machines):
    options = ["--encoder", encoder, "--set=trained_layers=1", "--set=encoder_rate=0.01"]
    cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in range(2)]}
    tasks = [{"cluster": cluster, "task": {"type": "worker", "index": n}} for n in range(2)]
    if machines == 1:
        options, tasks = [*options, "--set=replicas=2"], [None]
    for _, err, code in finish(*(start(toy_csv, tmp_path, *options, cluster=t) for t in tasks)):
        assert code == 0, err
    assert json.loads((tmp_path / "metrics.json").read_text())["device"] == "CPU × 2"
    trained = SavedModel.read(tmp_path / "before-final-pass.clue").parts[0].weights
    moved = {
        n
        for n, was in PretrainedEncoder.read(str(encoder)).weights.items()
        if (trained[n] != was).any()
    }
    assert {name.split(".")[1] for name in moved} == {"1"}
