"""What a run leaves out under `time_limit`. The clock stands still, so nothing here is timed."""

import time
from types import SimpleNamespace

import pytest

import clue_tf
from clue_tf.learners import learner
from clue_tf.plan import durations
from clue_tf.runs import clock
from clue_tf.runs.clock import Clock
from clue_tf.runs.recorder import Recorder
from tests.helpers import TINY, metrics_of
from tests.training.helpers import BRIEF, eagerly, pipeline_for

NGRAMS = {"max_size": "6KiB", "vectors": "none", "teacher": "none", "refinements": 1}


@pytest.fixture
def machine(monkeypatch):
    """A test sets its time, its load, and the seconds that a linear fit takes for each row."""
    machine = SimpleNamespace(now=time.monotonic(), slowdown=1, seconds_a_row=0)
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: machine.now))
    monkeypatch.setattr(Clock, "slowdown", lambda self: machine.slowdown)
    for module in (durations, learner):
        monkeypatch.setattr(module, "linear_seconds", lambda rows, *_: machine.seconds_a_row * rows)
    return machine


def test_a_clock_shares_out_what_is_left(machine):
    whole = Clock.of(100)
    machine.now += 20
    part = whole.part(0.25)
    machine.now += 10
    assert [whole.left(), part.left()] == pytest.approx([70, 10])
    assert [part.allows(seconds) for seconds in (9, 11)] == [True, False]
    with whole.reserving(30):
        assert whole.left() == pytest.approx(40)
    assert whole.left() == pytest.approx(70)


@pytest.mark.parametrize(
    ("settings", "model"), [(TINY | {"max_steps": 2}, "clue-cvae"), (NGRAMS, "compact-me")]
)
def test_slow_linear_fits_give_way_and_the_messages_name_the_model(
    toy_csv, tmp_path, machine, caplog, settings, model
):
    machine.seconds_a_row = 10
    with eagerly():
        metrics = metrics_of(clue_tf.train(toy_csv, out=tmp_path, time_limit="10m", **settings))
    assert not metrics["final_pass"]
    assert "baseline" not in metrics
    for words in (
        f"linear fit of {model} only",
        f"no time for the cross-validation of {model}",
        f"no time for the refit of {model}",
        "no time for the baseline, tfidf-linear",
    ):
        assert words in caplog.text


def test_a_message_about_the_baseline_does_not_seem_to_be_about_the_model(
    toy_csv, tmp_path, machine, caplog
):
    machine.seconds_a_row = 0.3  # which leaves time for five folds, but not for ten
    settings = {"model": "compact-pruned", "vectors": "none", "time_limit": "10m"}
    settings["test"] = toy_csv
    assert metrics_of(clue_tf.train(toy_csv, out=tmp_path, **settings))["final_pass"]
    assert "no time for the cross-validation of tfidf-linear" in caplog.text
    assert "of compact-pruned" not in caplog.text


@pytest.mark.parametrize(
    ("slowdown", "stages"), [(1, (True, True)), (3, (False, True)), (30, (False, False))]
)
def test_under_load_more_is_left_out(toy_csv, tmp_path, machine, slowdown, stages):
    machine.seconds_a_row, machine.slowdown = 0.2, slowdown
    run = clue_tf.train(toy_csv, model="tfidf-linear", time_limit="10m", out=tmp_path)
    assert ("cross_validated" in metrics_of(run), metrics_of(run)["final_pass"]) == stages


def test_a_teachers_texts_count_in_the_time_that_the_refit_needs(toy_csv, tmp_path, machine):
    settings = {"model": "tfidf-linear", "time_limit": "10m", "cross_validate": False}
    machine.seconds_a_row = 1
    teacher = clue_tf.train(toy_csv, out=tmp_path / "teacher", **settings)
    student = clue_tf.train(toy_csv, out=tmp_path / "student", teacher=teacher, **settings)
    assert metrics_of(student)["teacher"]["derived_texts"] > 600
    assert metrics_of(teacher)["final_pass"]
    assert not metrics_of(student)["final_pass"]


@pytest.mark.parametrize(("seconds_a_row", "left_for_steps"), [(0.1, 1000 - 9 * 21.6), (9, 667)])
def test_the_steps_leave_time_for_what_follows_them_but_keep_two_thirds(
    toy_csv, machine, monkeypatch, seconds_a_row, left_for_steps
):
    machine.seconds_a_row = seconds_a_row
    pipeline = pipeline_for(toy_csv, model="clue-baseline", **TINY)

    def fit(rows, recorder, beside):
        raise TimeoutError(recorder.clock.left())

    monkeypatch.setattr(pipeline.learners[0], "fit", fit)
    with pytest.raises(TimeoutError) as stop:
        pipeline.run(Recorder(clock=Clock.of(1000)))
    assert stop.value.args[0] == pytest.approx(left_for_steps, rel=0.01)


def test_a_limit_that_has_run_out_still_leaves_a_model(toy_csv, toy_data, tmp_path):
    with eagerly():
        metrics = metrics_of(clue_tf.train(toy_csv, out=tmp_path, time_limit=1e-6, **BRIEF))
    assert (metrics["stopped_by"], metrics["steps"]) == ("time_limit", 1)
    assert clue_tf.load(tmp_path).labels == toy_data.labels
