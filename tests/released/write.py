"""Write the fixtures of a release, with that release's clue_tf on the path.

    python tests/released/write.py FOLDER

It uses only the public interface. Files that FOLDER already has are left as they are.
"""

import csv
import inspect
import json
import logging
import os
import pickle
import signal
import sys
from contextlib import suppress
from enum import EnumType
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args
from unittest.mock import patch

import keras
import typer

import clue_tf
from clue_tf.cli import app, main
from tests.helpers import toy_rows, write_csv

TEXTS = ["rain and snow", "a plum, a goal", "", "unheard of", "match " * 300]
SMALL = {"vectors": "none", "width": 4, "batch_size": 16, "learning_rate": 0.02, "baseline": False}
SHORT = SMALL | {"max_steps": 12, "eval_every": 5}
_CLUE = {"word_clusters": 3, "own_words": 4, "num_codebooks": 2}
_COMPACT = {"num_clusters": 3, "own_words": 4, "num_codebooks": 2, "hidden_units": 3}
_SUM = {"max_size": 900, "vectors": "none", "time_limit": 1e-3, "baseline": False}
_REFERENCE = SHORT | {"weight_bits": 6, "learning_rate": 2e-3}

MODELS = {
    "clue-ce": SHORT | _CLUE | {"embedding": "ce", "score": "general"},
    "clue-cae": SHORT | _CLUE | {"embedding": "cae", "score": "concat", "num_layers": 2},
    "clue-me": SHORT | _CLUE | {"embedding": "me", "model": "clue-cae"},
    "clue-codes": SHORT | _CLUE | {"embedding": "codes", "model": "clue-baseline"},
    "compact-se": SHORT | _COMPACT | {"model": "compact-se", "encoder": "rnn"},
    "compact-ce": SHORT | _COMPACT | {"model": "compact-ce", "encoder": "gru"},
    "compact-cae": SHORT | _COMPACT | {"model": "compact-cae", "drop_stop_words": True},
    "compact-me": SHORT | _COMPACT | {"model": "compact-me", "linear_path": True},
    "compact-codes": SHORT | _COMPACT | {"model": "compact-codes"},
    **{f"ngrams-{name}": _SUM | {"model": f"compact-{name}"} for name in ("se", "ce", "me")},
    **{
        f"keras-{name}": _REFERENCE | {"model": name}
        for name in ("textcnn", "rcnn", "att-bilstm", "text-level-gcn", "transformer-12")
    },
    "keras-tmn": _REFERENCE | {"model": "tmn", "weight_bits": 2},
}
RUNS = {
    "clue-cvae": SHORT | {"baseline": True},
    "clue-cae": SHORT | _CLUE | {"model": "clue-cae", "recipe": "paper", "embedding": "me"},
    "compact-cae": SHORT | _COMPACT | {"model": "compact-cae"},
    "bilstm": SHORT | {"model": "bilstm"},
}
SEARCH = ["--model=compact-se", "--max-size=900", "--vectors=none", "--set=time_limit=0.001"]
SEARCH += ["--search=max_words=9,20,99", "--set=width=4", "--test=test.csv"]


def write_json(path, content):
    Path(path).write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def answers(model, texts=TEXTS):
    return {
        "texts": texts,
        "probabilities": model.predict_proba(texts).astype(float).round(6).tolist(),
    }


def write_models():
    for name, settings in MODELS.items():
        if not Path(f"{name}.clue").exists():
            with TemporaryDirectory() as run:
                clue_tf.train("toy.csv", out=run, **settings)
                Path(f"{name}.clue").write_bytes(Path(run, "model.clue").read_bytes())
            write_json(f"{name}.json", answers(clue_tf.load(f"{name}.clue")))


def write_runs():
    """Each run finished, and the same run interrupted after its seventh step."""
    step_ended = keras.callbacks.CallbackList.on_train_batch_end

    def interrupt(callbacks, *arguments):
        step_ended(callbacks, *arguments)
        if int(callbacks.model.optimizer.iterations) == 7:
            os.kill(os.getpid(), signal.SIGINT)

    for name, settings in RUNS.items():
        if Path("runs", name).exists():
            continue
        run = clue_tf.train("toy.csv", test="test.csv", out=f"runs/{name}", **settings)
        inputs, _ = next(clue_tf.prepare("toy.csv", **settings).holdout.as_numpy_iterator())
        of_network = keras.saving.load_model(run / "network.keras")({"tokens": inputs["tokens"]})
        network = {"tokens": inputs["tokens"].tolist(), "network": of_network.numpy().tolist()}
        write_json(
            f"runs/{name}.json", {"settings": settings} | answers(clue_tf.load(run)) | network
        )
        with (
            patch.object(keras.callbacks.CallbackList, "on_train_batch_end", interrupt),
            suppress(KeyboardInterrupt),
        ):
            clue_tf.train("toy.csv", test="test.csv", out=f"interrupted/{name}", **settings)


def write_unfinished_search():
    """Interrupted as its last trial starts."""

    def interrupt(record):
        if "max_words=99" in record.getMessage():
            raise KeyboardInterrupt
        return True

    handler = logging.StreamHandler()
    handler.addFilter(interrupt)
    logging.getLogger("clue_tf").addHandler(handler)
    with suppress(SystemExit):
        main(["tune", "toy.csv", *SEARCH, "--out=unfinished-search"])
    logging.getLogger("clue_tf").removeHandler(handler)
    write_json("unfinished-search.json", SEARCH)


def write_pickles():
    with Path("toy.csv").open(encoding="utf-8") as file:
        texts, labels = zip(*list(csv.reader(file))[1:], strict=True)
    pickled = {"estimator": clue_tf.ClueClassifier(settings=SHORT).fit(texts, labels)}
    for name in ("clue-me", "compact-me", "ngrams-me", "tfidf"):
        pickled[name] = clue_tf.load(f"{name}.clue")
    Path("pickles").mkdir()
    for name, model in pickled.items():
        Path("pickles", f"{name}.pickle").write_bytes(pickle.dumps(model))
        write_json(f"pickles/{name}.json", answers(model))


def public_callables():
    """Each public function, class and method, by its name."""
    found = {name: getattr(clue_tf, name) for name in clue_tf.__all__ if name != "ClueError"}
    for module in ("layers", "plots"):
        package = getattr(clue_tf, module)
        found |= {f"{module}.{name}": getattr(package, name) for name in package.__all__}
    model = type(clue_tf.load(Path(__file__).with_name("1") / "tfidf.clue"))
    for owner, kind in (("model", model), ("ClueClassifier", clue_tf.ClueClassifier)):
        methods = inspect.getmembers(kind, inspect.isfunction)
        found |= {
            f"{owner}.{name}": method
            for name, method in methods
            if method.__module__.startswith("clue_tf") and not name.startswith("_")
        }
    return found


def parameters(function):
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def choices(flag):
    kind = flag.type_descriptor.annotation
    kinds = (each for each in (kind, *get_args(kind)) if isinstance(each, EnumType))
    return [member.value for each in kinds for member in each]


def flags():
    """Each verb's arguments and flags: whether it is required, its default and its choices."""
    return {
        verb: {
            each.opts[0]: [each.required, str(each.default), *choices(each)]
            for each in command.params
        }
        for verb, command in typer.main.get_command(app).commands.items()
    }


def write_interface():
    config = json.loads(Path("runs/clue-cvae/config.json").read_text("utf-8"))
    others = ("run_format", "source", "test_source", "versions")
    interface = {
        "python": {name: parameters(function) for name, function in public_callables().items()},
        "command": flags(),
        "settings": {key: value for key, value in config.items() if key not in others},
    }
    parts = (
        f" {json.dumps(part)}: {{\n"
        + ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        + "\n }"
        for part, entries in interface.items()
    )
    Path("interface.json").write_text("{\n" + ",\n".join(parts) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    os.chdir(sys.argv[1])  # so that the runs record no path of this machine
    for file, rows in (("toy.csv", toy_rows(90)), ("test.csv", toy_rows(12, seed=1))):
        if not Path(file).exists():
            write_csv(Path(file), [("text", "label"), *rows])
    write_models()
    write_runs()
    for made, write in {
        "unfinished-search": write_unfinished_search,
        "pickles": write_pickles,
        "interface.json": write_interface,
    }.items():
        if not Path(made).exists():
            write()
