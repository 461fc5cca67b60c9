"""Write the fixtures of `.clue` version 3, whose manifest declares its parts.

    python -m tests.released.write_4 tests/released/4

Most are put together from the parts of earlier fixtures. Those that are named after an architecture
are fitted over its tiny reference model. Files that the folder already has are left as they are.
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import clue_tf
from clue_tf.model_file.saved_model import SavedModel
from tests.helpers import RELEASED
from tests.learners.test_feature_columns import COLUMNS, tickets
from tests.released.write import answers, write_json
from tests.tasks.test_ordered import reviews

ENCODER_FACTS = ("encoder", "revision", "licence", "width", "depth", "heads", "encoder_epsilon")


def without_clue(part):
    """A "frozen" part, from the encoder of a "pretrained" one and its weights for the mean."""
    weights = {name: array for name, array in part.weights.items() if name.startswith("encoder.")}
    weights["classes.kernel"] = part.weights["classes.kernel"][: part.architecture["width"]]
    weights["classes.bias"] = part.weights["classes.bias"]
    architecture = {key: part.architecture[key] for key in (*ENCODER_FACTS, "prefix")}
    return replace(part, kind="frozen", architecture=architecture, weights=weights)


def models():
    clue = SavedModel.read(RELEASED / "2" / "character-path.clue")
    pretrained = SavedModel.read(RELEASED / "2" / "pretrained.clue")
    encoder, linear = pretrained.parts
    return {
        "one-part": SavedModel.read(RELEASED / "2" / "nearby-pairs.clue"),
        "network-and-linear": clue,
        "linear-alone": replace(clue, parts=(replace(clue.parts[1], factor=1),)),
        "frozen": replace(pretrained, parts=(without_clue(encoder), linear)),
    }


def over(architecture, **settings):
    encoder = RELEASED.parent / "encoders" / "reference" / architecture
    settings = {"effort": "quick", "linear_path": False, "baseline": False} | settings
    with TemporaryDirectory() as run:
        clue_tf.train(RELEASED / "1" / "toy.csv", out=run, encoder=encoder, **settings)
        return SavedModel.read(Path(run, "model.clue"))


def of_real_tables():
    """A tree of labels with feature columns, and ordered labels."""
    rows = tickets(120).assign(label=lambda x: x["label"].str.replace(" ", "/"))
    tree = {"level_separator": "/", "feature_columns": COLUMNS}
    found = {"features-and-tree": (rows, tree), "ordered": (reviews(90), {"ordered": True})}
    for name, (table, settings) in found.items():
        with TemporaryDirectory() as run:
            clue_tf.train(table, out=run, model="tfidf-linear", **settings)
            yield name, SavedModel.read(Path(run, "model.clue")), table.drop(columns="label")[:12]


def write(folder):
    folder.mkdir(exist_ok=True)
    fitted = {name: over(name) for name in ("bert", "distilbert", "modernbert", "mpnet")}
    fitted["aligned"] = over("bert", effort="normal", max_steps=4)
    for name, saved in (models() | fitted).items():
        if not (file := folder / f"{name}.clue").exists():
            saved.write(file)
            write_json(file.with_suffix(".json"), answers(clue_tf.load(file)))
    for name, saved, table in of_real_tables():
        if not (file := folder / f"{name}.clue").exists():
            saved.write(file)
            model, rows = clue_tf.load(file), table.to_dict("records")
            expected = {"texts": rows, "probabilities": model.predict_proba(rows).tolist()}
            expected |= {"predicted": model.predict(rows), "in_scope": model.in_scope(rows)}
            write_json(file.with_suffix(".json"), expected)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
