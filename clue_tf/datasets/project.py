"""A labelling project: its texts, its classes and the user's decisions, in one SQLite file.

It holds no guess of any model. docs/reference/file-format.md describes the tables.
"""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from clue_tf.datasets.corpus import Columns, Rows
from clue_tf.errors import ClueError
from clue_tf.tasks import MULTI_LABEL, SINGLE_LABEL, Label
from clue_tf.tasks.partial_label import PartialLabel

PROJECT_FILE = "project.sqlite"
PROJECT_FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"CLUE")
_TABLES = (
    "facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "texts (number INTEGER PRIMARY KEY, text TEXT NOT NULL)",
    "classes (id INTEGER PRIMARY KEY, content TEXT NOT NULL)",
    "decisions (text INTEGER PRIMARY KEY REFERENCES texts, content TEXT NOT NULL)",
    "actions (id INTEGER PRIMARY KEY, request TEXT UNIQUE, summary TEXT NOT NULL, undo TEXT)",
)

# Where a text was labelled: in the source, beside suggestions, among the results of a search, in
# the list of doubted labels, or drawn at random and shown without a suggestion.
Origin = Literal["file", "suggested", "search", "doubted", "random"]
_FAIR_ORIGINS = ("file", "random")


class Class(NamedTuple):
    name: str
    description: str = ""
    in_file: tuple[str, ...] = ()  # the source's labels that it stands for, whatever its name now


class Decision(NamedTuple):
    # A text is "reopened" if its class has since been split or removed, and is then asked again.
    status: Literal["answered", "skipped", "reopened"]
    classes: tuple[int, ...]  # none if the text is of no class
    origin: Origin
    newest_class: int  # the classes that were added after this one were not on offer
    version: int  # of the project when it was made, which puts the decisions in order


@dataclass(frozen=True)
class Change:
    """What one action does. None removes a class or a decision."""

    summary: str
    classes: Mapping[int, Class | None] = field(default_factory=dict)
    decisions: Mapping[int, Decision | None] = field(default_factory=dict)


@dataclass(frozen=True)
class State:
    """A project at one moment. It never changes, so any thread may read it."""

    classes: dict[int, Class]
    decisions: dict[int, Decision]  # by the number of the text
    newest_class: int  # the highest id that a class has ever had
    version: int  # which every action raises
    last_action: tuple[int, str] | None  # the id and the summary of what undoing would undo

    def answers(self) -> dict[int, Decision]:
        return {text: each for text, each in self.decisions.items() if each.status == "answered"}


class StorageError(ClueError):
    """The project could not be read or written, and is as it was before."""


def is_project(folder: Path) -> bool:
    return (folder / PROJECT_FILE).is_file()


class Project:
    """Each method that changes it returns only once the change is on disk."""

    def __init__(self, folder: Path, facts: dict[str, Any] | None = None) -> None:
        """Open the project in `folder`. Given its `facts`, make one if there is none."""
        self.folder, self._file = folder, folder / PROJECT_FILE
        if facts is not None:
            self._file.touch(mode=0o600)
        with self._transaction("DEFERRED") as database:
            if facts is not None and not _one(database, "SELECT count(*) FROM sqlite_master"):
                _create(database, facts)
            if _one(database, "PRAGMA application_id") != _APPLICATION_ID:
                raise ClueError(f"{self._file} is not a labelling project of clue_tf.")
            if _one(database, "PRAGMA user_version") > PROJECT_FORMAT:
                raise ClueError(f"{folder} is from a newer clue_tf. Upgrade to open it.")
            self.facts = _contents(database, "facts")
            self.texts = [x for (x,) in database.execute("SELECT text FROM texts ORDER BY number")]
            stored = (_contents(database, name) for name in ("classes", "decisions"))
            nothing = State({}, {}, 0, 0, None)
            self.state = _after(database, nothing, _from_json("", *stored))

    def add_texts(self, texts: list[str], change: Change, facts: dict[str, Any]) -> None:
        """Add texts, with what their source says of them. That cannot be undone."""
        with self._transaction() as database:
            database.executemany(
                "INSERT INTO texts VALUES (?, ?)", enumerate(texts, len(self.texts))
            )
            _put(database, "facts", facts)
            if change.classes or change.decisions:
                # Undoing an earlier action could remove a class that these decisions have.
                database.execute("UPDATE actions SET undo = NULL")
            state = self._written(database, change, None, None)
        self.texts, self.facts, self.state = self.texts + texts, self.facts | facts, state

    def has_done(self, request: str) -> bool:
        with self._transaction("DEFERRED") as database:
            return bool(_one(database, "SELECT count(*) FROM actions WHERE request = ?", request))

    def apply(self, change: Change, request: str | None = None) -> None:
        """Make a change that can be undone. `request` names it, so that a repeat can be known."""
        classes = {key: self.state.classes.get(key) for key in change.classes}
        decisions = {key: self.state.decisions.get(key) for key in change.decisions}
        with self._transaction() as database:
            state = self._written(database, change, request, json.dumps([classes, decisions]))
        self.state = state

    def undo(self, request: str | None = None) -> None:
        """Undo `state.last_action`."""
        assert self.state.last_action
        action, summary = self.state.last_action
        with self._transaction() as database:
            before = json.loads(_one(database, "SELECT undo FROM actions WHERE id = ?", action))
            database.execute("UPDATE actions SET undo = NULL WHERE id = ?", [action])
            state = self._written(database, _from_json(f"Undid: {summary}", *before), request, None)
        self.state = state

    def label_of(self, decision: Decision, state: State) -> Label | None:
        """An answer as the task has it. With one label to a text, None if it is of no class."""
        names = sorted(state.classes[each].name for each in decision.classes)
        if not self.facts["multi_label"]:
            return names[0] if names else None
        offered = {x.name for each, x in state.classes.items() if each <= decision.newest_class}
        known = frozenset({*offered, *names})
        return tuple(names) if len(known) == len(state.classes) else PartialLabel(names, known)

    def rows(self) -> Rows:
        """What `train` reads. A text of no class is left out, unless texts have several labels."""
        answers, texts = self.state.answers(), self.texts
        labels = {text: self.label_of(each, self.state) for text, each in sorted(answers.items())}
        labels = {text: label for text, label in labels.items() if label is not None}
        unfair = (texts[text] for text in labels if answers[text].origin not in _FAIR_ORIGINS)
        is_multi_label = self.facts["multi_label"]
        return Rows(
            [texts[text] for text in labels],
            [*labels.values()],
            Columns(
                self.facts["field"], tuple(self.facts["text_columns"]), None, is_multi_label or None
            ),
            [each.name for each in self.state.classes.values()],
            unlabelled=[text for number, text in enumerate(texts) if number not in answers],
            task=MULTI_LABEL if is_multi_label else SINGLE_LABEL,
            layout="a labelling project",
            skipped=len(answers) - len(labels),
            train_only=frozenset(unfair),
        )

    def _written(
        self, database: sqlite3.Connection, change: Change, request: str | None, undo: str | None
    ) -> State:
        # A class that is removed keeps its row, so that its id is never given to another.
        _put(database, "classes", change.classes)
        _put(database, "decisions", change.decisions)
        database.execute(
            "INSERT INTO actions VALUES (NULL, ?, ?, ?)", [request, change.summary, undo]
        )
        return _after(database, self.state, change)

    @contextmanager
    def _transaction(self, kind: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        # With this mode, a file that has been deleted is an error, and not a new empty database.
        address = f"{self._file.absolute().as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, 30, isolation_level=None, uri=True)) as database:
                database.execute("PRAGMA synchronous = EXTRA")
                with database:
                    database.execute(f"BEGIN {kind}")
                    yield database
        except sqlite3.Error as error:
            raise StorageError(f"Cannot use {self._file}: {error}.") from error


def _create(database: sqlite3.Connection, facts: dict[str, Any]) -> None:
    for table in _TABLES:
        database.execute(f"CREATE TABLE {table}")
    database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    database.execute(f"PRAGMA user_version = {PROJECT_FORMAT}")
    _put(database, "facts", facts)


def _one(database: sqlite3.Connection, query: str, *values: Any) -> Any:
    return database.execute(query, values).fetchone()[0]


def _contents(database: sqlite3.Connection, table: str) -> dict[Any, Any]:
    return {key: json.loads(value) for key, value in database.execute(f"SELECT * FROM {table}")}


def _put(database: sqlite3.Connection, table: str, contents: Mapping[Any, Any]) -> None:
    rows = ((key, json.dumps(value)) for key, value in contents.items())
    database.executemany(f"INSERT OR REPLACE INTO {table} VALUES (?, ?)", rows)


def _from_json(summary: str, classes: dict[Any, Any], decisions: dict[Any, Any]) -> Change:
    def of(kind: Any, contents: dict[Any, Any]) -> dict[int, Any]:
        return {
            int(key): fields and kind(*(tuple(x) if isinstance(x, list) else x for x in fields))
            for key, fields in contents.items()
        }

    return Change(summary, of(Class, classes), of(Decision, decisions))


def _after(database: sqlite3.Connection, state: State, change: Change) -> State:
    last = "SELECT id, summary FROM actions WHERE undo IS NOT NULL ORDER BY id DESC LIMIT 1"
    return State(
        {key: x for key, x in sorted({**state.classes, **change.classes}.items()) if x},
        {key: x for key, x in {**state.decisions, **change.decisions}.items() if x},
        max([state.newest_class, *change.classes]),
        _one(database, "SELECT coalesce(max(id), 0) FROM actions"),
        database.execute(last).fetchone(),
    )
