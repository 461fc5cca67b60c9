"""Write the fixtures of `.clue` version 3, whose manifest declares its parts.

    python -m tests.released.write_4 tests/released/4

They are put together from the parts of earlier fixtures, so nothing is trained. Files that the
folder already has are left as they are.
"""

import sys
from dataclasses import replace
from pathlib import Path

import clue_tf
from clue_tf.model_file.saved_model import SavedModel
from tests.helpers import RELEASED
from tests.released.write import answers, write_json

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


def write(folder):
    folder.mkdir(exist_ok=True)
    for name, saved in models().items():
        if not (file := folder / f"{name}.clue").exists():
            saved.write(file)
            write_json(file.with_suffix(".json"), answers(clue_tf.load(file)))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
