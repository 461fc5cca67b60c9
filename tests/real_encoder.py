"""Compare our MiniLM with its ONNX copy. Exits with 77 if the two cannot be downloaded."""

import sys

import numpy as np
import onnxruntime

from clue_tf.errors import ClueError
from clue_tf.plan.thresholds import ENGLISH_ENCODER
from clue_tf.text.hub_files import hub_file
from tests.tiny_encoder import Running

# Each way to run ours, and how far its states may be from the copy's.
WAYS = [({}, 1e-3), ({"exact_table": False}, 0.1), ({"bits": 8}, 0.1)]

try:
    encoders = [Running(ENGLISH_ENCODER, **settings) for settings, _ in WAYS]
    session = onnxruntime.InferenceSession(hub_file("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
except ClueError as error:
    if "Could not get" not in str(error):
        raise
    sys.exit(77)

texts = ["My card was charged twice, and the café won't refund it.", "Unbelievably slow", ""]
each = [encoders[0].pieces([text]).ids[None].astype(np.int64) for text in texts]
inputs = [
    {"input_ids": x - 1, "attention_mask": x.clip(max=1), "token_type_ids": 0 * x} for x in each
]
theirs = np.hstack([session.run(None, of_text)[0] for of_text in inputs])

for running, (settings, most) in zip(encoders, WAYS, strict=True):
    ours = np.hstack([running.encoder(pieces) for pieces in each])
    gap = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    print(f"{settings}: relative gap {gap:.2g}")
    assert gap < most
