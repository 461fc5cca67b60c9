"""doccano's exports, which list every text, whether or not anybody has opened it."""

import json
import re
from dataclasses import replace

from clue_tf.datasets.adapters.adapter import Adapter, with_cells
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Answers, Sheet

# Its CSV joins labels with #, which may also end one, as in C#.
_JOIN = re.compile(r"(?<=\S)#(?=[^#\s])")


class Doccano(Adapter[Sheet]):
    def is_mine(self, source: Sheet, request: Request) -> bool:
        """Releases before 1.8 write no `Comments`, and the earliest call the text `data`."""
        names = {*source.header}
        if names == {"id", "data", "label"}:
            return source.is_typed
        return names >= {"id", "text", "Comments"} and bool(names & {"label", "cats"})

    def read(self, source: Sheet, request: Request) -> Sheet:
        column = "label" if "label" in source.header else "cats"
        asked, kept = request.columns, request.kept_labels()

        def as_list(cell: str) -> str:
            if cell.startswith("[") or cell in kept or (cell and not _JOIN.search(cell)):
                return cell
            return json.dumps(_JOIN.split(cell) if cell else [])

        if not (source.is_typed or asked.separator or asked.multi_label is False):
            source = with_cells(source, [source.place(column)], as_list)
        return replace(source, answers=Answers([column], are_json=False))
