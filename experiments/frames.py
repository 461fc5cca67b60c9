"""A source's rows, for experiments that make their own selection of them."""

import pandas as pd

from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sources import read_test_rows, read_training_rows


def training_and_test_frames(source: str) -> list[pd.DataFrame]:
    splits = (read(source, Request()) for read in (read_training_rows, read_test_rows))
    return [pd.DataFrame({"text": rows.texts, "label": rows.labels}) for rows in splits]
