"""A project's file, its actions and its source, without the page."""

import csv
import io
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clue_tf
from clue_tf.datasets.project import PROJECT_FILE, Class, Project
from clue_tf.labelling import edits
from clue_tf.labelling.source import labelled_table, opened
from clue_tf.tasks.partial_label import PartialLabel
from tests.helpers import RELEASED, write_csv

HEADER = ("ticket", "text", "label")
ROWS = [("1", "rain", "weather"), ("2", "=1+1 goal", ""), ("3", "plum", "fruit"), ("4", "RAIN", "")]


def project_for(folder, rows=ROWS, **reading):
    (folder / "project").mkdir(exist_ok=True)
    source = write_csv(folder / "inbox.csv", [HEADER, *rows])
    return opened(folder / "project", str(source), reading, {"sport": "games"})


def labels_of(project):
    rows = Project(project.folder).rows()
    return dict(zip(rows.texts, rows.labels, strict=True))


def test_it_starts_from_the_named_classes_and_the_files_labels(tmp_path):
    project = project_for(tmp_path)
    assert [each.name for each in project.state.classes.values()] == ["sport", "weather", "fruit"]
    assert labels_of(project) == {"rain": "weather", "plum": "fruit"}
    assert (project.folder / PROJECT_FILE).stat().st_mode & 0o777 == 0o600


def test_it_opens_again_after_the_source_has_changed(tmp_path):
    project = project_for(tmp_path)
    project.apply(edits.decide(project.state, [project.texts.index("=1+1 goal")], [1], "suggested"))
    project.apply(edits.describe(project.state, 2, "climate", ""))
    again = project_for(tmp_path, [("9", "snow", "weather"), ("8", "pear", ""), *ROWS[:0:-1]])
    expected = {"rain": "climate", "snow": "climate", "=1+1 goal": "sport", "plum": "fruit"}
    assert (labels_of(again), again.rows().unlabelled) == (expected, ["pear"])
    assert again.rows().train_only == {"=1+1 goal"}
    with pytest.raises(clue_tf.ClueError, match="is a project for other texts"):
        project_for(tmp_path, [("1", "something else", "")])


def test_the_export_is_the_users_table_with_one_more_column(tmp_path):
    project = project_for(tmp_path, [*ROWS, ("5", "wind", "")])
    project.apply(edits.decide(project.state, [project.texts.index("=1+1 goal")], [], "suggested"))
    assert [*csv.reader(io.StringIO(labelled_table(project)))] == [
        [*HEADER, "new_label"],
        ["1", "rain", "weather", "weather"],
        ["2", "'=1+1 goal", "", "no class"],
        ["3", "plum", "fruit", "fruit"],
        ["4", "RAIN", "", "weather"],
        ["5", "wind", "", ""],
    ]


def test_with_several_labels_an_answer_says_nothing_of_a_later_class(tmp_path):
    project = project_for(tmp_path, multi_label=True)
    project.apply(edits.add_classes(project.state, [Class("urgent")]))
    assert labels_of(project)["rain"] == PartialLabel(
        ["weather"], frozenset({"sport", "weather", "fruit"})
    )


def test_merging_keeps_the_answers_and_splitting_asks_for_them_again(tmp_path):
    project = project_for(tmp_path)
    project.apply(edits.merge(project.state, [3, 2], "nature"))
    assert labels_of(project) == {"rain": "nature", "plum": "nature"}
    project.apply(edits.split(project.state, 2, [Class("wet"), Class("sweet")]))
    assert {each.status for each in project.state.decisions.values()} == {"reopened"}
    assert labels_of(project) == {}


def test_a_search_cannot_change_a_text_of_the_estimate(tmp_path):
    project = project_for(tmp_path)
    project.apply(edits.decide(project.state, [1], [1], "random"))
    with pytest.raises(clue_tf.ClueError, match="keeps the label that it got without a hint"):
        edits.decide(project.state, [0, 1], [2], "search")


IDS, NAMES = st.integers(1, 5), st.sampled_from(["a", "A", "b", "", "sport"])
ACTIONS = st.one_of(
    st.tuples(
        st.just(edits.decide),
        st.lists(st.integers(0, 2)),
        st.lists(IDS, max_size=1),
        st.just("search"),
    ),
    st.tuples(st.just(edits.add_classes), st.lists(st.builds(Class, NAMES), max_size=2)),
    st.tuples(st.just(edits.describe), IDS, NAMES, NAMES),
    st.tuples(st.just(edits.merge), st.lists(IDS, min_size=2, max_size=3), NAMES),
    st.tuples(st.just(edits.split), IDS, st.just([Class("c"), Class("d")])),
    st.tuples(st.just(edits.remove), st.lists(IDS, min_size=1, max_size=2)),
)


@settings(max_examples=25)
@given(st.lists(ACTIONS, max_size=8))
def test_any_actions_are_on_disk_and_can_be_undone_in_turn(actions):
    def content(project):
        return project.state.classes, project.state.decisions

    with TemporaryDirectory() as folder:
        project, history = project_for(Path(folder)), []
        for action, *arguments in actions:
            with suppress(clue_tf.ClueError):
                before = content(project)
                project.apply(action(project.state, *arguments))
                history.append(before)
            classes, decisions = content(project)
            assert all(classes.keys() >= {*each.classes} for each in decisions.values())
        project, before = Project(project.folder), project
        assert project.state == before.state
        while history:
            project.undo()
            assert content(project) == history.pop()
        assert project.state.last_action is None


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(RELEASED / "4" / "project", tmp_path / "project")


def test_a_released_project_opens_whole_and_trains(released, topical_encoder, tmp_path):
    project = Project(released)
    rows = project.rows()
    assert rows.labels == ["fruit", "sport", "weather", "fruit", "sport"]
    assert (rows.is_fair.tolist(), len(rows.unlabelled)) == ([True, False, False, False, True], 6)
    assert project.has_done("request 0")
    project.undo()
    assert project.rows().labels[-1] == "mistaken"
    run = clue_tf.train(released, encoder=topical_encoder, out=tmp_path / "run")
    assert clue_tf.load(run).labels == ["fruit", "sport", "weather", "mistaken"]


def test_a_newer_or_a_damaged_project_is_refused_and_left_alone(released):
    with closing(sqlite3.connect(released / PROJECT_FILE)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(clue_tf.ClueError, match="from a newer clue_tf"):
        Project(released)
    (released / PROJECT_FILE).write_text("my own notes" * 100)
    with pytest.raises(clue_tf.ClueError, match="not a database"):
        opened(released, "sample", {}, {})
    assert (released / PROJECT_FILE).read_text() == "my own notes" * 100
