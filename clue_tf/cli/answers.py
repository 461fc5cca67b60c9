"""Predictions on standard output, as CSV or JSON Lines."""

import csv
import json
import re
import sys
from collections.abc import Iterable
from typing import NamedTuple

from clue_tf.files import json_line
from clue_tf.terminal import printable

_FORMULA = re.compile(r"\s*[=@]|\s*[-+](?!\d+(\.\d+)?\Z)|[\t\r]")


Ranking = list[tuple[str, float]]  # labels and their probabilities, likeliest first


class Answer(NamedTuple):
    ids: list[str]
    text: str
    given: Ranking
    top: Ranking  # whether they are given or not
    abstained: bool
    has_known_word: bool

    @property
    def note(self) -> str:
        notes = ["abstained"] * self.abstained + ["no known word"] * (not self.has_known_word)
        return "; ".join(notes)


class OneLabel:
    """The layout of an answer, as the columns of a table and as JSON."""

    def header(self, top_k: int) -> list[str]:
        return ["label", "probability", *_ranked_names(2, top_k)]

    def cells(self, answer: Answer) -> list[str]:
        first, *others = _ranked_cells(answer.top)
        return ["" if answer.abstained else first, *others]

    def fields(self, answer: Answer) -> dict[str, object]:
        top = _ranked_objects(answer.top)
        first = top[0] | {"label": None} if answer.abstained else top[0]
        return first | {"top": top} if len(top) > 1 else first


class SeveralLabels(OneLabel):
    """A cell holds a JSON list, which training and `evaluate` read without any flag."""

    def header(self, top_k: int) -> list[str]:
        return ["labels", "probabilities", *_ranked_names(1, top_k)]

    def cells(self, answer: Answer) -> list[str]:
        lists = (json.dumps(each, ensure_ascii=False) for each in self._lists(answer).values())
        return [*lists, *_ranked_cells(answer.top)]

    def fields(self, answer: Answer) -> dict[str, object]:
        return self._lists(answer) | {"top": _ranked_objects(answer.top)}

    def _lists(self, answer: Answer) -> dict[str, object]:
        probabilities = [round(probability, 6) for _, probability in answer.given]
        return {"labels": [label for label, _ in answer.given], "probabilities": probabilities}


def _ranked_names(first: int, last: int) -> list[str]:
    return [f"{name}_{n}" for n in range(first, last + 1) for name in ("label", "probability")]


def _ranked_cells(ranking: Ranking) -> list[str]:
    return [cell for label, probability in ranking for cell in (label, f"{probability:.6f}")]


def _ranked_objects(ranking: Ranking) -> list[dict[str, object]]:
    return [{"label": label, "probability": round(each, 6)} for label, each in ranking]


class CsvWriter:
    def __init__(self, layout: OneLabel, ids: list[str], top_k: int) -> None:
        self._layout, self._writer = layout, csv.writer(sys.stdout, lineterminator="\n")
        self._to_terminal = sys.stdout.isatty()
        self._writer.writerow([*ids, "text", *layout.header(top_k), "note"])

    def write(self, answers: Iterable[Answer]) -> None:
        for answer in answers:
            cells = (*answer.ids, answer.text, *self._layout.cells(answer), answer.note)
            self._writer.writerow(map(self._as_text, cells))

    def _as_text(self, cell: str) -> str:
        """Keep a spreadsheet from running a cell as a formula, and a terminal from obeying it."""
        cell = "'" + cell if _FORMULA.match(cell) else cell
        # Before Python 3.13, the writer would leave a lone carriage return unquoted.
        cell = cell.replace("\r\n", "\n").replace("\r", "\n")
        return printable(cell) if self._to_terminal else cell


class JsonLinesWriter:
    def __init__(self, layout: OneLabel, ids: list[str]) -> None:
        self._layout, self._ids = layout, ids

    def write(self, answers: Iterable[Answer]) -> None:
        for answer in answers:
            record: dict[str, object] = dict(zip(self._ids, answer.ids, strict=False))
            record |= {"text": answer.text} | self._layout.fields(answer)
            sys.stdout.write(json_line(record | {"note": answer.note} if answer.note else record))
