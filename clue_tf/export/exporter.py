"""An export's folder, which appears only once the model in it has agreed with the original."""

from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from clue_tf.confidence import PRECISIONS
from clue_tf.errors import ClueError
from clue_tf.export.formats import FORMATS, Runner
from clue_tf.export.portable import portable_model
from clue_tf.files import write_json
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.classifier import Classifier, export_featurizers, open_model

TOLERANCE = 1e-3  # of a probability


def export(model: Path, format_name: str, out: Path) -> float:
    """Return the largest difference from the `.clue` model that the check found."""
    kind = FORMATS[format_name]
    kind.check_packages()
    saved, classifier = open_model(model)
    try:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise ClueError(f"{out} already exists. --out names a new or empty folder.")
        network = portable_model(saved, classifier.encode([""]))
        out.absolute().parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out.absolute().parent, prefix=".") as scratch:
            (folder := Path(scratch, "export")).mkdir()
            kind.write(network, folder / kind.name)
            _describe(saved, classifier, folder)
            difference = _difference(saved, classifier, kind.load(folder / kind.name))
            if not difference <= TOLERANCE:
                raise ClueError(
                    f"The {format_name} model differs from the original by {difference:.2g} in a "
                    "probability, so nothing was written."
                )
            out.mkdir(exist_ok=True)
            for part in folder.iterdir():
                part.rename(out / part.name)
    except OSError as error:
        raise ClueError(f"Cannot write to {out}: {error.strerror or error}.") from error
    return difference


def _difference(saved: SavedModel, classifier: Classifier, run: Runner) -> float:
    words = [*saved.vocabulary.words[:3000], "the", "good", "not", "xqzv", "unclassifiableness"]
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(words, length)) for length in (1, 2, 3, 5, 8, 13, 21, 40)]
    texts += ["", "!!!", "xqzv ☃ 字", " ".join(rng.choice(words, min(saved.max_length, 5000) + 9))]
    batches = (texts, texts[3:4], [""])  # with padding, without, and with nothing at all
    gaps = (run(classifier.encode(batch)) - classifier.predict_proba(batch) for batch in batches)
    return float(np.abs(np.vstack(list(gaps))).max())


def _describe(saved: SavedModel, classifier: Classifier, folder: Path) -> None:
    featurizers, tokenizer = export_featurizers(classifier), asdict(saved.tokenizer)
    description = {
        "inputs": {name: text for each in featurizers for name, text in each.descriptions.items()},
        "outputs": {"probabilities": "float32 (texts, labels), in the order of labels.json"},
        "encoder": "clue_tf.load('model.clue').encode(texts) gives these, without TensorFlow",
        "tokenizer": tokenizer | {"stop_words": sorted(tokenizer["stop_words"])},
        "max_length": saved.max_length,
        "thresholds": dict(zip(PRECISIONS, saved.confidence.thresholds, strict=False)),
        "task": saved.task.name,
    }
    if own := saved.confidence.label_thresholds:
        description["label_thresholds"] = dict(zip(saved.labels, own, strict=True))
    for sizes, files in (each.export_facts() for each in featurizers):
        description |= sizes
        for name, lines in files.items():
            (folder / name).write_bytes("".join(f"{line}\n" for line in lines).encode())
    write_json(folder / "inputs.json", description)
    write_json(folder / "labels.json", saved.labels)
    saved.write(folder / "model.clue")
