"""Several replicas and several workers, as real processes on loopback.

Starting TensorFlow takes seconds, so each process runs all of its commands in turn.
"""

import json
import os
import subprocess
import sys

import pytest
from numpy.testing import assert_allclose

import clue_tf
from clue_tf.encoders.encoder import PretrainedEncoder
from clue_tf.model_file.saved_model import SavedModel
from tests.helpers import RELEASED, TINY, Result, free_port, metrics_of

pytestmark = pytest.mark.slow

# No noise and no per-batch term. Every step is clipped, and Adam is lazy.
EXACT = TINY | {
    **{"model": "clue-cae", "dropout": 0, "word_dropout": 0, "lambda_cluster": 0},
    **{"reconstruction_samples": None, "clip_norm": 0.05, "max_steps": 4, "eval_every": 2},
    **{"linear_path": False, "weight_bits": None, "baseline": False, "class_weight": "balanced"},
    **{"lambda_alignment": 0},
}
# Two replicas round this batch up to the 16 rows of EXACT.
ODD_BATCH = EXACT | {"batch_size": 15}
FINE_TUNING = {
    **{"model": "clue-baseline", "trained_layers": 1, "encoder_rate": 0.01, "max_steps": 4},
    **{"linear_path": False, "weight_bits": None, "baseline": False, "cross_validate": False},
}
PROGRAM = """
import json, sys
from clue_tf.datasets import sources
from tests.helpers import run_cli

def read_as_tfds_does(*arguments):
    import tensorflow as tf
    tf.constant(1) + 1
    return read(*arguments)

read, sources.read_training_rows = sources.read_training_rows, read_as_tfds_does
print(json.dumps([run_cli(*command) for command in json.loads(sys.argv[1])]))
"""


def train(source, out, settings, *options):
    assignments = [f"--set={key}={str(value).lower()}" for key, value in settings.items()]
    return ["train", source, "--out", out, *assignments, *options]


def start(*commands, **variables):
    command = [sys.executable, "-c", PROGRAM, json.dumps(commands, default=str)]
    options = {"env": os.environ | variables, "cwd": RELEASED.parents[1], "text": True}
    return subprocess.Popen(command, stdout=subprocess.PIPE, **options)


def results_of(*processes):
    try:
        outputs = [each.communicate(timeout=600)[0] for each in processes]
    finally:
        for process in processes:
            process.kill()
    return [[Result(*each) for each in json.loads(output)] for output in outputs]


def assert_same_model(folder, alone):
    parts = (SavedModel.read(each / "model.clue").parts for each in (folder, alone))
    for found, expected in zip(*parts, strict=True):
        for name, array in expected.weights.items():
            assert_allclose(found.weights[name], array, atol=2e-4, err_msg=name)
    assert metrics_of(folder)["device"] == "CPU × 2"


def assert_only_the_top_layer_moved(folder, encoder):
    assert metrics_of(folder)["device"] == "CPU × 2"
    trained = SavedModel.read(folder / "before-final-pass.clue").parts[0].weights
    first = PretrainedEncoder.read(str(encoder)).weights
    moved = {name for name, array in first.items() if (trained[name] != array).any()}
    assert {name.split(".")[1] for name in moved} == {"1"}


@pytest.fixture(scope="module")
def alone(toy_csv, tmp_path_factory):
    return clue_tf.train(toy_csv, out=tmp_path_factory.mktemp("alone"), **EXACT)


def test_two_replicas_take_the_steps_of_one_device(toy_csv, tmp_path, alone):
    [[result]] = results_of(start(train(toy_csv, tmp_path, ODD_BATCH, "--set=replicas=2")))
    assert result.code == 0, result.err
    assert_same_model(tmp_path, alone)


def test_two_workers_take_them_too_and_only_the_chief_writes(toy_csv, encoder, tmp_path, alone):
    cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in range(2)]}

    def worker(index, out):
        return start(
            train(toy_csv, out / "other-rows", EXACT, f"--max-rows={200 + index}"),
            train(toy_csv, out / "lstm", EXACT),
            train(toy_csv, out / "tuned", FINE_TUNING, "--encoder", encoder),
            TF_CONFIG=json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}),
        )

    chief, second = results_of(worker(0, tmp_path), worker(1, tmp_path / "second"))
    for results in (chief, second):
        assert [each.code for each in results] == [2, 0, 0], results
        assert "the same data and settings" in results[0].err
    assert_same_model(tmp_path / "lstm", alone)
    assert_only_the_top_layer_moved(tmp_path / "tuned", encoder)
    assert (second[1].out, (tmp_path / "second").exists()) == ("", False)
