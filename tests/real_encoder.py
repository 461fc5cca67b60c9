"""Compare our MiniLM with its ONNX copy. Exits with 77 if the two cannot be downloaded."""

import sys

import numpy as np
import onnxruntime

from clue_tf.encoders.encoder import PretrainedEncoder
from clue_tf.errors import ClueError
from clue_tf.plan.thresholds import ENGLISH_ENCODER
from clue_tf.runtime.packing import Packed
from clue_tf.runtime.transformer import TransformerEncoder
from clue_tf.text.hub_files import hub_file
from clue_tf.text.pieces import PieceFeaturizer
from tests.helpers import tokens_of

try:
    checkpoint = PretrainedEncoder.read(ENGLISH_ENCODER)
    session = onnxruntime.InferenceSession(hub_file("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
except ClueError as error:
    if "Could not get" not in str(error):
        raise
    sys.exit(77)

texts = ["My card was charged twice, and the café won't refund it.", "Unbelievably slow", ""]
pieces = PieceFeaturizer(checkpoint.tokenizer, 128).export_inputs(tokens_of(texts))["pieces"]
inputs = {
    "input_ids": (pieces - 1).clip(0),
    "attention_mask": pieces > 0,
    "token_type_ids": 0 * pieces,
}
theirs = session.run(None, {name: array.astype(np.int64) for name, array in inputs.items()})[0]
packed = Packed(pieces)
theirs = theirs[pieces > 0][packed.end_to_end]

for exact in (True, False):
    weights = checkpoint.weights | checkpoint.stored_table(exact=exact)
    ours = TransformerEncoder(checkpoint.facts, weights)(packed)
    gap = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    print(f"exact table: {exact}; relative gap {gap:.2g}")
    assert gap < (1e-3 if exact else 0.1)
