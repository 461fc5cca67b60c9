"""A long audit says how far it has got."""

import re

import clue_tf
from clue_tf import progress
from tests.helpers import toy_rows
from tests.training.helpers import table_of


def test_each_fold_of_both_rounds_is_reported(encoder, monkeypatch, caplog):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    caplog.set_level("INFO", "clue_tf")
    clue_tf.audit(table_of(toy_rows(100)), encoder=encoder)
    shares = [int(share) for share in re.findall(r"Scoring the rows: (\d+)% done", caplog.text)]
    assert len(shares) == 9  # the last of the ten fits needs no line
    assert shares == sorted(set(shares))
    assert shares[4] == 50
