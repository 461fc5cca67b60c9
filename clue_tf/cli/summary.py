"""What `clue-tf train` prints when it is done.

The summary says how good the model is, how sure that figure is, how the model compares with
others, and what to do next. Figures that a user cannot act on stay in metrics.json.
"""

import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clue_tf.cli.tables import headline, print_classes
from clue_tf.errors import listing
from clue_tf.metrics import MEASURES
from clue_tf.metrics.estimates import Estimate
from clue_tf.metrics.sentences import further_scores
from clue_tf.model_file.saved_model import model_path
from clue_tf.model_kinds import BASELINE, DEFAULT_MODEL, QUICK_MODEL
from clue_tf.runs import verdicts
from clue_tf.terminal import printable, size

if TYPE_CHECKING:
    from clue_tf.runs.finished import FinishedRun

# The table lists every class if there are at most `_FEW_CLASSES`, and otherwise only the weakest.
_FEW_CLASSES = 12
_WEAKEST_SHOWN = 5
# These are the models that `--effort` chooses. Any other was named by the user.
_DEFAULT_MODELS = (DEFAULT_MODEL, QUICK_MODEL)
_MORE_EFFORT = {"quick": "--effort normal or --effort best", "normal": "--effort best"}
_DATA_PROBLEMS = {
    "test_rows_also_in_training": "Test rows whose text is also in training",
    "repeated_rows": "Training rows that repeat another row's text",
    "training_rows_cut": "Training rows that were cut at max_length",
}


def summarise(path: Path) -> None:
    """Print the summary of the finished run in the folder `path`."""
    from clue_tf.runs.finished import FinishedRun  # It needs pandas, which `predict` does not.

    run = FinishedRun(path)
    if run.is_scored:
        _print_paragraph(_scores(run))
        _print_class_table(run.scores["classes"])
        _print_paragraph(_comparisons(run))
    has_holdout = run.metrics["holdout_rows"] > 0
    if not has_holdout:
        _print_paragraph(_without_holdout(run))
    _print_paragraph(_saved_model(run))
    print_next_steps(_next_steps(run) if has_holdout else _first_steps(run))


def print_next_steps(steps: Iterable[str]) -> None:
    print("\nNext:")
    for advice in steps:
        print(printable(f"- {advice}"))


def command_line(*words: str | Path) -> str:
    """A `clue-tf` command that can be pasted into the shell that started this process."""
    if Path(sys.argv[0]).stem == "clue-tf":
        start = [_name_on_path(sys.argv[0])]
    else:
        start = [_name_on_path(sys.executable), "-m", "clue_tf"]
    return shlex.join([*start, *map(str, words)])


def _name_on_path(file: str) -> str:
    """The file's bare name if the shell finds it by that, as in an active virtual environment."""
    name = Path(file).name
    return name if shutil.which(name) == file else file


def _print_paragraph(sentences: Iterator[str]) -> None:
    if paragraph := "\n".join(filter(None, sentences)):
        print(printable(f"\n{paragraph}"))


def _scores(run: "FinishedRun") -> Iterator[str]:
    """How good the model is, and how sure that figure is."""
    yield f"{headline(run.split, run.task.measure, run.scores)}."
    yield f"Macro F1, which counts every class alike, is {Estimate.of(run.scores, 'macro_f1')}."
    yield from further_scores(run.scores)
    if run.split == "holdout" and run.metrics["final_pass"]:
        yield "The model was scored on the holdout first, and then refit on all rows."
    yield verdicts.cross_validated(run)
    yield verdicts.chosen_by_search(run)
    for key, problem in _DATA_PROBLEMS.items():
        if count := run.metrics["data"][key]:
            yield f"{problem}: {count:,}."


def _without_holdout(run: "FinishedRun") -> Iterator[str]:
    labelled, guessed = run.metrics["train_rows"], run.metrics["pseudo_labelled_rows"]
    sources = ["the names of its classes"] if run.config.get("classes") else []
    sources += [f"{labelled:,} labelled rows"] if labelled else []
    sources += [f"its own guesses for {guessed:,} rows"] if guessed else []
    sources += ["its teacher"] if "teacher" in run.metrics else []
    yield f"The model learned from {', and from '.join(sources)}."
    if not run.is_scored:
        yield "How often it is right is unknown, since no labelled rows could be set aside."
    if labelled:
        yield "Rows that a model chose are no fair sample, and neither are a few others."
    yield "Its probabilities are rough, and it promises no precision."


def _first_steps(run: "FinishedRun") -> Iterator[str]:
    """What to do with a model that had no holdout."""
    source = run.config["source"].split(" + ")[0]
    inbox = source if Path(source).expanduser().exists() else "TEXTS"
    chosen = command_line("suggest", run.path, inbox)
    yield (
        "To improve it, fill in the labels of the texts that teach the most, and add that file to "
        f"the sources:\n    {chosen} > to-label.csv"
    )
    yield (
        "To learn how often it is right, label a hundred texts that you draw at random. Score it "
        "on those, and let them set its thresholds:\n"
        f"    {command_line('evaluate', run.path, 'random.csv')}\n"
        f"    {command_line('calibrate', run.path, 'random.csv', '--out', 'calibrated.clue')}"
    )
    yield _predict_step(run)


def _predict_step(run: "FinishedRun") -> str:
    return f"Label a text:\n    echo 'a text to classify' | {command_line('predict', run.path)}"


def _print_class_table(classes: dict[str, Any]) -> None:
    # A class that no row has is only a wrong answer, so its F1 of 0 says little.
    weakest_first = sorted(classes, key=lambda x: (not classes[x]["rows"], classes[x]["f1"]))
    print()
    if len(classes) > _FEW_CLASSES:
        print(f"The {_WEAKEST_SHOWN} weakest of the {len(classes):,} classes:")
        weakest_first = weakest_first[:_WEAKEST_SHOWN]
    print_classes({name: classes[name] for name in weakest_first})


def _comparisons(run: "FinishedRun") -> Iterator[str]:
    """The model against the baseline, the frozen encoder and its teacher."""
    metrics, measure = run.metrics, run.task.measure
    if "baseline" in metrics:
        chosen_by = run.config["select_by"]
        yield (
            f"On the same rows, the {MEASURES[chosen_by]} of the baseline, {BASELINE}, is "
            f"{Estimate.of(run.baseline_scores, chosen_by)}. Its file takes "
            f"{size(metrics['baseline']['model_bytes'])}."
        )
        yield f"  {verdicts.against_baseline(run, chosen_by)}"
    key = f"frozen_{run.split}_{measure}"
    if key in metrics.get("encoder", {}) and run.config["model"] != QUICK_MODEL:
        frozen = Estimate.of(metrics["encoder"], key, run.scores["rows"])
        lead = Estimate.of(run.scores, measure).less(frozen)
        yield f"Without fine-tuning, the frozen encoder's {MEASURES[measure]} is {frozen}."
        yield f"  {verdicts.verdict(lead, 'the frozen encoder', measure)}"
    if teacher := metrics.get("teacher"):
        name = teacher.get("file") or f"the default model, with {teacher['encoder']}"
        yield f"Its teacher in distillation was {name}."
        if (key := f"{run.split}_{measure}") in teacher:
            score = Estimate.of(teacher, key, run.scores["rows"])
            yield f"  On the same rows, the teacher's {MEASURES[measure]} is {score}."
        if teacher["may_know_holdout"]:
            yield "  It may have trained on the holdout, so the holdout's figures are without it."


def _saved_model(run: "FinishedRun") -> Iterator[str]:
    """Where the model is and, under a byte budget, how it was chosen and how fast it predicts."""
    metrics = run.metrics
    if trials := metrics.get("candidates"):
        key, rows = f"holdout_{run.config['select_by']}", metrics["holdout_rows"]
        scores = ", ".join(f"{each['model']} {Estimate.of(each, key, rows)}" for each in trials)
        yield (
            f"Chose {trials[0]['model']}, after short trials on the {rows:,} holdout rows: "
            f"{scores}."
        )
    yield f"Saved {model_path(run.path)} ({size(metrics['model_bytes'])})."
    if speed := metrics.get("texts_a_second"):
        yield f"It predicts about {speed:,.0f} texts a second on this machine."


def _next_steps(run: "FinishedRun") -> Iterator[str]:
    """What the run shows to be worth doing: first to the data, then to the training."""
    if conflicts := run.metrics["data"]["texts_with_conflicting_labels"]:
        yield _audit_step(conflicts, run.config)
    if weak := verdicts.weak_classes(run):
        yield f"Label more texts of {listing(weak, _WEAKEST_SHOWN)}, where it is far weaker."
    if run.split == "holdout":
        yield (
            "The holdout also helped to choose the model, so its score may be a little high. "
            "For a fair one, set some labelled rows aside in a file and name it with --test."
        )
    if _baseline_is_better(run):
        yield f"Train with --model {BASELINE}, which scored higher here."
    if run.metrics["stopped_by"] == "time_limit":
        yield "The time limit cut training short. A longer --time-limit may give a better model."
    elif flags := _more_effort(run):
        yield f"For a model that may be more accurate, but takes longer, train with {flags}."
    yield f"See its mistakes and its confidence:\n    {command_line('report', run.path)}"
    yield _predict_step(run)


def _audit_step(conflicts: int, config: dict[str, Any]) -> str:
    from clue_tf.runs.commands import audit_words

    found = "1 text has" if conflicts == 1 else f"{conflicts:,} texts have"
    if not (words := audit_words(config)):
        return f"{found} conflicting labels. An audit of the data lists them."
    command = command_line(*words)
    return f"{found} conflicting labels. List the labels that may be wrong:\n    {command}"


def _baseline_is_better(run: "FinishedRun") -> bool:
    """Whether it scored higher, with a file that keeps to any byte budget."""
    if "baseline" not in run.metrics:
        return False
    budget = run.config.get("max_size")
    if budget and run.metrics["baseline"]["model_bytes"] > budget:
        return False
    return verdicts.lead_over_baseline(run, run.config["select_by"]).value < 0


def _more_effort(run: "FinishedRun") -> str | None:
    """The flags to suggest, unless the user settled the model or it already makes no mistakes."""
    config = run.config
    is_default = config["model"] in _DEFAULT_MODELS and config["recipe"] == "default"
    if not is_default or config.get("max_size") or run.scores[run.task.measure] == 1:
        return None
    return _MORE_EFFORT.get(config.get("effort", ""))
