"""Predictions on standard output, as CSV or JSON Lines."""

import csv
import re
import sys
from collections.abc import Iterable
from typing import NamedTuple

from clue_tf.files import json_line
from clue_tf.terminal import printable

_FORMULA = re.compile(r"\s*[=@]|\s*[-+](?!\d+(\.\d+)?\Z)|[\t\r]")


class Answer(NamedTuple):
    id: str | None
    text: str
    ranking: list[tuple[str, float]]  # labels and their probabilities, likeliest first
    abstained: bool
    has_known_word: bool

    @property
    def note(self) -> str:
        notes = ["abstained"] * self.abstained + ["no known word"] * (not self.has_known_word)
        return "; ".join(notes)


class CsvWriter:
    def __init__(self, top_k: int, *, with_ids: bool) -> None:
        self._writer = csv.writer(sys.stdout, lineterminator="\n")
        self._to_terminal = sys.stdout.isatty()
        header = ["id"] * with_ids + ["text", "label", "probability"]
        for rank in range(2, top_k + 1):
            header += [f"label_{rank}", f"probability_{rank}"]
        self._writer.writerow([*header, "note"])

    def write(self, answers: Iterable[Answer]) -> None:
        for answer in answers:
            row = [self._as_text(cell) for cell in (answer.id, answer.text) if cell is not None]
            for rank, (label, probability) in enumerate(answer.ranking):
                withheld = answer.abstained and rank == 0
                row += ["" if withheld else self._as_text(label), f"{probability:.6f}"]
            self._writer.writerow([*row, answer.note])

    def _as_text(self, cell: str) -> str:
        """Keep a spreadsheet from running a cell as a formula, and a terminal from obeying it."""
        cell = "'" + cell if _FORMULA.match(cell) else cell
        # Before Python 3.13, the writer would leave a lone carriage return unquoted.
        cell = cell.replace("\r\n", "\n").replace("\r", "\n")
        return printable(cell) if self._to_terminal else cell


class JsonLinesWriter:
    def write(self, answers: Iterable[Answer]) -> None:
        for answer in answers:
            ranking = [
                {"label": label, "probability": round(probability, 6)}
                for label, probability in answer.ranking
            ]
            record: dict[str, object] = {} if answer.id is None else {"id": answer.id}
            record |= {"text": answer.text, **ranking[0]}
            if answer.abstained:
                record["label"] = None
            if answer.note:
                record["note"] = answer.note
            sys.stdout.write(json_line(record | {"top": ranking} if len(ranking) > 1 else record))
