"""Turning PyTorch's modules into the weights that `Operations` takes."""

import numpy as np

from clue_tf.model_file.saved_model import Weights


def of_part(tensors: Weights, name: str, modules: list[str]) -> Weights:
    """The weights of a normalisation, or of some linear modules side by side.

    A module that has no bias gets zeros.
    """
    weights = [tensors[f"{module}.weight"] for module in modules]
    biases = [
        tensors.get(f"{module}.bias", np.zeros(len(weight), np.float32))
        for module, weight in zip(modules, weights, strict=True)
    ]
    weight, bias = np.concatenate(weights), np.concatenate(biases)
    if weight.ndim == 1:
        return {f"{name}.scale": weight, f"{name}.shift": bias}
    return {f"{name}.kernel": weight.T.copy(), f"{name}.bias": bias}


def of_layers(tensors: Weights, prefix: str, depth: int, parts: dict[str, list[str]]) -> Weights:
    """Every layer's weights. `parts` has the modules, under `prefix` and a number, of each part."""
    weights: Weights = {}
    for n in range(depth):
        for name, modules in parts.items():
            weights |= of_part(tensors, f"{n}.{name}", [f"{prefix}.{n}.{x}" for x in modules])
    return weights
