"""A saved model with one of its parts taken out."""

from dataclasses import replace

from clue_tf.model_file.saved_model import SavedModel


def without(saved: SavedModel, part: str) -> SavedModel:
    """`part` is "network" or "linear"."""
    if part == "network":
        return saved.with_first_part(factor=0)
    return replace(saved, parts=(replace(saved.parts[0], factor=1),))
