"""Survey exports, which have more rows of headings under the names of their columns."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from clue_tf.datasets.adapters.adapter import Adapter
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Sheet


class Survey(Adapter[Sheet]):
    def __init__(self, tool: str, headings: Callable[[Sheet], int]) -> None:
        """`headings` counts the rows under the header that are no responses."""
        self._tool, self._headings = tool, headings

    def is_mine(self, source: Sheet, request: Request) -> bool:
        return self._headings(source) > 0

    def read(self, source: Sheet, request: Request) -> Sheet:
        count = self._headings(source)
        rows = islice(source.rows, count, None)
        return replace(source, format=f"{self._tool}'s {source.format}", rows=rows)


def _of_qualtrics(sheet: Sheet) -> int:
    """The questions' wording and then, in CSV but not in Excel, a row of import ids."""
    is_named = sheet.has("ResponseId") or sheet.has("StartDate")
    if not sheet.header or (not is_named and (sheet.is_piped or sheet.is_typed)):
        return 0
    top = sheet.first_rows(4)
    for place, row in enumerate(top):
        if any(cell.startswith('{"ImportId":') for cell in row):
            return place + 1
    for place, row in enumerate(top):
        if is_named and {"Response ID", "Start Date"} & {*row}:
            return place + 1
    return 0


def _of_survey_monkey(sheet: Sheet) -> int:
    """A row that says of each question what kind of answer it takes."""
    if not sheet.has("Respondent ID"):
        return 0
    top = sheet.first_rows(1)
    return int(bool(top) and any(top[0]) and not top[0][sheet.place("Respondent ID")])


QUALTRICS = Survey("Qualtrics", _of_qualtrics)
SURVEY_MONKEY = Survey("SurveyMonkey", _of_survey_monkey)
