"""Small data and small settings that the tests share."""

import csv
import io
import json
import logging
import random
import socket
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

PROGRAM = str(Path(sys.executable).with_name("clue-tf"))
RELEASED = Path(__file__).with_name("released")
GRAPH_FORMATS = ("keras", "savedmodel", "onnx")

TINY = {
    "vectors": "none",
    "width": 12,
    "batch_size": 16,
    "learning_rate": 0.02,
    "dropout": 0.1,
    "max_steps": 60,
    "eval_every": 20,
    "reconstruction_samples": 8,
}
FINE_TUNING = ["--set=trained_layers=1", "--set=max_steps=20", "--set=encoder_rate=0.003"]
# The paper's autoencoder, without the rest of its recipe.
PAPER_AUTOENCODER = {"reconstruction": "squared", "alpha": 1, "lambda_kl": 1}

TOPICS = {
    "fruit": ["apple", "pear", "plum", "grape", "lemon", "cherry"],
    "sport": ["goal", "match", "race", "coach", "league", "medal"],
    "weather": ["rain", "snow", "wind", "cloud", "storm", "frost"],
}
FILLERS = ["the", "a", "some", "more", "today", "again", "with", "of", "very", "that"]


def toy_rows(rows=240, seed=0):
    """(text, label) pairs of varied length, whose topic words give the label away."""
    rng = random.Random(seed)
    for index in range(rows):
        label = list(TOPICS)[index % len(TOPICS)]
        words = rng.choices(TOPICS[label], k=3) + rng.choices(FILLERS, k=rng.randrange(7))
        rng.shuffle(words)
        yield " ".join(words), label


def hard_rows(counts, seed=0, telling=0.25):
    """(text, label) pairs that no model gets all right. Each class has this many.

    A word is one of its class's 40 with the probability `telling`, and otherwise any class's.
    """
    rng = random.Random(seed)
    own = {label: [f"{n}{label}" for n in range(40)] for label in counts}
    every = [word for words in own.values() for word in words] + FILLERS * 10
    rows = [
        (" ".join(rng.choice(own[x] if rng.random() < telling else every) for _ in range(12)), x)
        for x, count in counts.items()
        for _ in range(count)
    ]
    rng.shuffle(rows)
    return rows


def tagged_rows(rows=240, seed=0):
    """(text, labels) pairs with up to three topics, each given away by two of its words."""
    rng = random.Random(seed)
    for _ in range(rows):
        labels = [label for label in TOPICS if rng.random() < 0.4]
        words = [word for label in labels for word in rng.choices(TOPICS[label], k=2)]
        words += rng.choices(FILLERS, k=rng.randrange(2, 5))
        rng.shuffle(words)
        yield " ".join(words), labels


def write_tagged_csv(path, rows=240, seed=0):
    cells = ((text, json.dumps(labels)) for text, labels in tagged_rows(rows, seed))
    return write_csv(path, [("text", "labels"), *cells])


def write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def write_toy_csv(path, rows=240, seed=0):
    return write_csv(path, [("text", "label"), *toy_rows(rows, seed)])


def every_network(*others):
    """Parameters for each network in the table. The reference ones take longest to trace."""
    import pytest

    from clue_tf.model_kinds import KINDS

    quick = ("clue-", "compact-", "textcnn")
    return [
        pytest.param(name, *others, marks=() if name.startswith(quick) else pytest.mark.slow)
        for name, kind in KINDS.items()
        if kind.network and name != "transformer-12"  # which is transformer-6 with more layers
    ]


def metrics_of(run):
    return json.loads((run / "metrics.json").read_text())


def exported_graph(kind, folder):
    from clue_tf.export.exporter import format_named

    return format_named(kind).load_graph(folder / format_named(kind).name)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Result(NamedTuple):
    code: int
    out: str
    err: str


def run_cli(*arguments):
    """Run `clue-tf` in this process."""
    from clue_tf.cli import main

    out, err, code = io.StringIO(), io.StringIO(), 0
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
    return Result(code, out.getvalue(), err.getvalue())


def interrupt():
    raise KeyboardInterrupt


@contextmanager
def when_logged(text, action=interrupt):
    """Call `action` whenever clue_tf logs a message that has this text. By default it is Ctrl-C."""

    class Watcher(logging.Handler):
        def emit(self, record):
            if text in record.getMessage():
                action()

    log, watcher = logging.getLogger("clue_tf"), Watcher()
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(watcher)
    try:
        yield
    finally:
        log.removeHandler(watcher)
        log.setLevel(level)


def run_without_tensorflow(*commands):
    """Run each `clue-tf` command in one new process, where importing TensorFlow would fail."""
    program = (
        "import json, sys; sys.modules.update(tensorflow=None, keras=None);"
        "from tests.helpers import run_cli;"
        "print(json.dumps([run_cli(*command) for command in json.loads(sys.argv[1])]))"
    )
    command = [sys.executable, "-c", program, json.dumps(commands, default=str)]
    done = subprocess.run(command, cwd=RELEASED.parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [Result(*each) for each in json.loads(done.stdout)]


def randomise(network, seed=0):
    """Move every weight off its start, where zeros and ones would hide mistakes."""
    import numpy as np

    rng = np.random.default_rng(seed)
    for weight in network.trainable_weights:
        weight.assign(rng.normal(0, 0.4, weight.shape).astype("float32"))
    return network


def train_batches(data):
    return data.batches(data.corpus.train)


def tokens_of(texts):
    from clue_tf.text.tokenizer import Tokenizer
    from clue_tf.text.tokens import Tokens

    return Tokens.of(map(Tokenizer(), texts), texts)


def inputs_of(data, texts):
    """A network's inputs for any texts, as one batch."""

    from clue_tf.datasets.corpus import Columns, Rows
    from clue_tf.preparation.examples import Examples

    rows = Rows(texts, data.labels[:1] * len(texts), Columns())
    return data.batches(Examples(rows, tokens_of(texts), data.labels)).in_order(0)[0]
