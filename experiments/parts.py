"""A saved model with one of its parts taken out."""

from dataclasses import replace

from clue_tf.model_file.saved_model import SavedModel


def without(saved: SavedModel, part: str) -> SavedModel:
    """`part` is "network" or "linear"."""
    if part == "network":
        return replace(saved, architecture=saved.architecture | {"network_factor": 0})
    weights = {name: array for name, array in saved.weights.items() if "linear." not in name}
    return replace(saved, weights=weights)
