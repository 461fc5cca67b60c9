"""One ES module: the runtime's sources, and after them the model's data."""

import json
import re
import shutil
from base64 import b64encode
from collections import defaultdict
from html.entities import html5
from pathlib import Path
from typing import Any

import numpy as np

from clue_tf.export.exporter import Format, Runner
from clue_tf.export.linear_model import LinearModel, output_of, runtime_file
from clue_tf.export.unicode_tables import renumbered
from clue_tf.model_file.encodings import ENCODINGS
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.pages import SHARED_ASSETS

_SOURCES = ("arrays.mjs", "tokenizer.mjs", "classifier.mjs")
_NOT_BUNDLED = re.compile(r"(?m)^import .*\n|^export |^ */\*\*(?s:.*?)\*/\n")
_CHECK = """
import { readFileSync } from "node:fs";
const { predictProba } = await import(process.argv[1]);
console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map((text) => predictProba(text))));
"""


class JavaScript(Format):
    needs = "Node"

    def write(self, saved: SavedModel, folder: Path) -> None:
        module = (
            "".join(_NOT_BUNDLED.sub("", runtime_file("js", name)) + "\n" for name in _SOURCES)
            + "export const { labels, notes, predict, predictProba, tokenize } = "
            + f"createClassifier({json.dumps(_data(saved), separators=(',', ':'))});\n"
        )
        types = runtime_file("js", "model.d.mts")
        if not saved.task.is_exclusive:
            types = types.replace("Answer = string;", "Answer = string[];")
        style = (SHARED_ASSETS / "base.css").read_text("utf-8")
        page = runtime_file("js", "index.html").replace("/* base.css */", style)
        for name, text in {"model.mjs": module, "model.d.mts": types, "index.html": page}.items():
            (folder / name).write_bytes(text.encode())

    def load(self, folder: Path, scratch: Path) -> Runner | None:
        if not (node := shutil.which("node")):
            return None
        module = (folder / "model.mjs").absolute().as_uri()
        command: list[str | Path] = [node, "--input-type=module", "--eval", _CHECK, module]
        return lambda texts: np.array(
            json.loads(output_of(command, json.dumps(texts).encode())), float
        )


def _data(saved: SavedModel) -> dict[str, Any]:
    """The model as classifier.mjs takes it, whose type there is `Model`."""
    model, tokenizer, confidence = LinearModel(saved), saved.tokenizer, saved.confidence
    return {
        "labels": saved.labels,
        "multiLabel": not saved.task.is_exclusive,
        "tokenizer": {
            "version": tokenizer.version,
            "maskNumbers": tokenizer.mask_numbers,
            "keepPunctuation": tokenizer.keep_punctuation,
            "stopWords": sorted(tokenizer.stop_words),
            "maxLength": saved.max_length,
            "entities": _named_entities(),
            "renumbered": renumbered(),
        },
        "buckets": model.buckets,
        "window": model.window,
        "width": model.width,
        "cosine": model.is_cosine,
        "confidence": {
            "factor": confidence.factor,
            "link": confidence.link,
            "shifts": confidence.shifts,
            "thresholds": model.thresholds,
            "decisionWeights": confidence.decision_weights,
        },
        "arrays": {
            name: [encoding, len(values), b64encode(ENCODINGS[encoding].encode(values)).decode()]
            for name, (encoding, values) in model.arrays.items()
        },
    }


def _named_entities() -> str:
    """HTML's named entities in a form that compresses well, for tokenizer.mjs to read.

    Each entry is the rise from the previous code point (left out if it is 1), any second code
    point, and the names. "!" marks a name that also works without its semicolon.
    """
    spellings = defaultdict(list)
    for name, text in html5.items():
        if name.endswith(";"):
            spellings[text].append(name[:-1] + ("!" if name[:-1] in html5 else ""))
    entries, last = [], 0
    for text in sorted(spellings):
        rise, last = ord(text[0]) - last, ord(text[0])
        second = "".join(f"+{ord(each)}" for each in text[1:])
        names = " ".join(sorted(spellings[text], key=str.lower))
        entries.append(f"{'' if rise == 1 else rise}{second}{names}")
    return ",".join(entries)


JAVASCRIPT = JavaScript()
