"""Writing the files that Hugging Face's libraries expect, and checking them."""

import json
import logging
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from clue_tf.errors import ClueError
from clue_tf.export.exporter import TOLERANCE, Format, Runner, decision_rules, made_up_texts
from clue_tf.export.hugging_face.graph import INPUTS, whole_graph
from clue_tf.export.hugging_face.tokenizer import ExportedTokenizer, exported_tokenizer
from clue_tf.export.linear_model import runtime_file
from clue_tf.files import write_json
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.pages import SHARED_ASSETS
from clue_tf.runtime.classifier import Classifier
from clue_tf.runtime.parts import PART_KINDS, SumOfParts
from clue_tf.text.piece_tokenizer import PieceTokenizer
from clue_tf.text.pieces import PieceFeaturizer
from clue_tf.text.sequences import Sequences

log = logging.getLogger(__name__)

GRAPH_FILE = Path("onnx", "model.onnx")
_IDS_FOR_A_WORD = 8  # the tokenizer cuts a text at this many for each token that the model reads
_LARGEST_GRAPH = 2**31  # bytes, which is the limit of ONNX's file format
# In int8, a difference in a last digit can make a value round the other way.
_TOLERANCE_IN_INT8 = 0.05
_MOST_CHANGED_ANSWERS = 0.02
_TEXTS_A_BATCH = 32


class Transformers(Format):
    def write(self, saved: SavedModel, folder: Path) -> None:
        _check_can_be_exported(saved)
        tokenizer = _tokenizer_of(saved)
        graph = whole_graph(saved, tokenizer)
        if sum(len(each.raw_data) for each in graph.graph.initializer) >= _LARGEST_GRAPH:
            raise ClueError("This model's graph would be over 2 GiB, which is ONNX's limit.")
        (folder / GRAPH_FILE).parent.mkdir()
        (folder / GRAPH_FILE).write_bytes(graph.SerializeToString())
        description = json.dumps(tokenizer.description, ensure_ascii=False, separators=(",", ":"))
        (folder / "tokenizer.json").write_bytes(description.encode())
        write_json(folder / "tokenizer_config.json", _tokenizer_config(tokenizer))
        write_json(folder / "config.json", _config(saved))
        _write_samples(saved, folder)
        style = (SHARED_ASSETS / "base.css").read_text("utf-8")
        for name in ("index.html", "package.json"):
            content = runtime_file("transformers", name).replace("/* base.css */", style)
            (folder / name).write_bytes(content.encode())

    def load(self, folder: Path, scratch: Path) -> Runner:
        tokenizer, path = _stock_tokenizer(folder), folder / GRAPH_FILE
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])

        def run_batch(texts: list[str]) -> np.ndarray:
            each = tokenizer.of_texts(texts)
            ids = Sequences.of(np.concatenate(each), np.array([*map(len, each)]))
            padded = ids.padded(np.arange(len(texts)))
            mask = (np.arange(padded.shape[1]) < ids.lengths[:, None]).astype(np.int64)
            return session.run(["probabilities"], dict(zip(INPUTS, (padded, mask), strict=True)))[0]

        def run(texts: list[str]) -> np.ndarray:
            starts = range(0, len(texts), _TEXTS_A_BATCH)
            return np.vstack([run_batch(texts[at : at + _TEXTS_A_BATCH]) for at in starts])

        return run

    def original(self, saved: SavedModel) -> Classifier:
        return Classifier(saved)

    def tolerance(self, saved: SavedModel) -> float:
        return _TOLERANCE_IN_INT8 if SumOfParts(saved).reads_spelling else TOLERANCE

    def probes(self, saved: SavedModel, folder: Path) -> list[str]:
        """Only of the words that the tokenizer keeps whole. BERT's drops accents, for example."""
        tokenizer, spellings = _stock_tokenizer(folder), _tokenizer_of(saved).spellings

        def kept(words: list[str]) -> list[str]:
            each = tokenizer.of_texts(words, special=False)
            spelled = ("".join(spellings[piece] for piece in ids) for ids in each)
            pairs = zip(words, spelled, strict=True)
            return [*compress(words, (saved.tokenizer(a) == saved.tokenizer(b) for a, b in pairs))]

        return made_up_texts(saved, kept)

    def check_answers(self, saved: SavedModel, run: Runner, texts: list[str]) -> None:
        """Real texts show whether what the tokenizer drops matters."""
        ours = Classifier(saved).predict(texts)
        theirs = saved.task.answers(run(texts), saved.labels, saved.confidence)
        pairs = zip(map(saved.task.names, ours), map(saved.task.names, theirs), strict=True)
        changed = sum(set(first) != set(second) for first, second in pairs)
        counts = f"{changed:,} of {len(texts):,} held-out texts"
        if changed > 2 + _MOST_CHANGED_ANSWERS * len(texts):
            raise ClueError(
                f"The export changes the answer for {counts}, so nothing was written. The "
                "encoder's tokenizer drops characters that the model uses. Train with an --encoder "
                "for the language of the texts, or export with --format onnx."
            )
        log.info("The export changes the answer for %s.", counts)


def _check_can_be_exported(saved: SavedModel) -> None:
    if not all(PART_KINDS[part.kind].graph for part in saved.parts):
        raise ClueError(
            "Only CluE, frozen-encoder, n-gram models and tfidf-linear can be exported for "
            f"transformers, not {saved.model}."
        )
    if saved.tokenizer.mask_numbers or saved.tokenizer.stop_words:
        raise ClueError(
            "A model with mask_numbers or drop_stop_words cannot be exported for transformers. "
            "Train it without them, or export it with --format onnx."
        )


def _tokenizer_of(saved: SavedModel) -> ExportedTokenizer:
    featurizers = SumOfParts(saved).featurizers
    encoder = next((each for each in featurizers if isinstance(each, PieceFeaturizer)), None)

    def known(words: list[str]) -> list[bool]:
        found = [each.known(words) for each in featurizers if each is not encoder]
        return np.any([[False] * len(words), *found], axis=0).tolist()

    return exported_tokenizer(encoder, saved.tokenizer, _IDS_FOR_A_WORD * saved.max_length, known)


def _stock_tokenizer(folder: Path) -> PieceTokenizer:
    length = json.loads((folder / "tokenizer_config.json").read_bytes())["model_max_length"]
    return PieceTokenizer((folder / "tokenizer.json").read_bytes(), length)


def _tokenizer_config(tokenizer: ExportedTokenizer) -> dict[str, Any]:
    return {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_max_length": tokenizer.description["truncation"]["max_length"],
        "model_input_names": INPUTS,
        "pad_token": tokenizer.padding,
    }


def _config(saved: SavedModel) -> dict[str, Any]:
    return {
        # A library chooses the code that feeds a graph by these names. BERT's suits any model here.
        "architectures": ["BertForSequenceClassification"],
        "model_type": "bert",
        "problem_type": f"{'single' if saved.task.is_exclusive else 'multi'}_label_classification",
        "id2label": dict(enumerate(saved.labels)),
        "label2id": {label: number for number, label in enumerate(saved.labels)},
        # In a browser, Transformers.js would otherwise look for a file model_quantized.onnx.
        "transformers.js_config": {"dtype": "fp32"},
        "clue_tf": decision_rules(saved),
    }


def _write_samples(saved: SavedModel, folder: Path) -> None:
    """Made-up texts with Python's answers, which a port can test itself on. No row is in them."""
    texts = [text for text in TRANSFORMERS.probes(saved, folder) if len(text) < 500]
    model = Classifier(saved)
    columns = {
        "text": texts,
        "input_ids": _stock_tokenizer(folder).of_texts(texts),
        "label" if saved.task.is_exclusive else "labels": model.predict(texts),
        "probabilities": model.predict_proba(texts).astype(float).round(5).tolist(),
    }
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    lines = ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
    (folder / "samples.json").write_bytes(f"[\n{lines}\n]\n".encode())


TRANSFORMERS = Transformers()
