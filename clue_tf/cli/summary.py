"""What `clue-tf train` prints when it is done."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clue_tf.cli.tables import headline, print_scores
from clue_tf.metrics import MEASURES
from clue_tf.metrics.estimates import Estimate
from clue_tf.model_kinds import BASELINE
from clue_tf.terminal import printable, size

if TYPE_CHECKING:
    from clue_tf.runs.finished import FinishedRun

_STOPS = {
    "patience": "when the holdout score stopped rising",
    "search": "when no nearby shape did better",
    "max_steps": "at max_steps",
    "callback": "by a callback",
    "time_limit": "at the time limit",
}
_COUNTS = {
    "repeated_rows": "rows that repeat another's text",
    "texts_with_conflicting_labels": "texts with conflicting labels",
    "test_rows_also_in_training": "test rows whose text is also in training",
    "training_rows_cut": "training rows cut at max_length",
    "unlabelled_rows": "rows without a label",
}


def summarise(path: Path) -> None:
    from clue_tf.model_file.saved_model import model_path
    from clue_tf.runs.finished import FinishedRun

    run, model = FinishedRun(path), model_path(path)
    metrics = run.metrics
    print()
    _print_scores(run)
    if clusters := run.score("clusters"):
        print(_clusters(clusters))
    if note := metrics.get("reading"):
        print(printable(note))
    if found := [f"{name}: {n:,}" for key, name in _COUNTS.items() if (n := metrics["data"][key])]:
        print(f"In the data: {'; '.join(found)}")
    if "teacher" in metrics:
        print(printable(_teacher(metrics, run.task.measure)))
    if "candidates" in metrics:
        print(printable(_candidates(metrics, run.config["select_by"])))
    if speed := metrics.get("texts_a_second"):
        print(
            printable(f"This {_shape(run.config)} predicts about {speed:,.0f} texts a second here")
        )
    print(_effort(metrics))
    if metrics["final_pass"]:
        print("The holdout was scored before the final pass, which then trained on it too")
    print(printable(f"Saved {model} ({size(metrics['model_bytes'])})"))
    report, predict = (shlex.join([program(), verb, str(path)]) for verb in ("report", "predict"))
    print(printable(f"\nNext: {report}\n      echo 'a text to classify' | {predict}"))


def program() -> str:
    """`make train` runs the command from a virtual environment that may not be active."""
    return "clue-tf" if shutil.which("clue-tf") else os.path.relpath(sys.argv[0])


def _print_scores(run: "FinishedRun") -> None:
    from clue_tf.runs import verdicts
    from clue_tf.runs.finished import scores_of

    metrics, split, measure, scores = run.metrics, run.split, run.task.measure, run.scores
    print_scores(split, measure, scores)
    if "baseline" in metrics:
        theirs = run.baseline_scores
        print(
            f"{BASELINE} on the same rows: {Estimate.of(theirs, measure)}, macro F1 "
            f"{Estimate.of(theirs, 'macro_f1')}, {size(metrics['baseline']['model_bytes'])}. "
            f"{verdicts.against_baseline(run, run.config['select_by'])}"
        )
    key = f"frozen_{split}_{measure}"
    if key in metrics.get("encoder", {}):
        frozen = Estimate.of(metrics["encoder"], key, scores["rows"])
        lead = Estimate.of(scores, measure).less(frozen)
        verdict = verdicts.verdict(lead, "the frozen encoder", measure)
        verdict = verdict[0].upper() + verdict[1:]
        print(f"The frozen encoder alone: {frozen} on the same rows. {verdict}")
    if split == "test":
        print(headline("holdout", measure, scores_of(metrics, "holdout")))
    for line in (verdicts.cross_validated(run), verdicts.chosen_by_search(run)):
        if line:
            print(line)


def _clusters(report: dict[str, Any]) -> str:
    return (
        f"Clusters hold {', '.join(f'{share:.0%}' for share in report['usage'])} of the texts; "
        f"largest assignment {report['peak']:.2f} on average; centroids at least "
        f"{report['least_distance']:.2f} and on average {report['mean_distance']:.2f} apart; "
        f"agreement with the labels {report['label_nmi']:.2f} (NMI)"
    )


def _teacher(metrics: dict[str, Any], measure: str) -> str:
    report, scores = metrics["teacher"], []
    for split in ("holdout", "test"):
        if (key := f"{split}_{measure}") in report:
            rows = metrics[f"{split}_rows"]
            scores.append(f"{Estimate.of(report, key, rows)} on {rows:,} {split} rows")
    name = report.get("file") or f"the default model, with {report['encoder']}"
    line = (
        f"Taught by {name}, on {report['unlabelled_rows']:,} rows without a label and "
        f"{report['derived_texts']:,} derived texts"
    )
    if scores:
        line += f". The teacher's {MEASURES[measure]} is {' and '.join(scores)}"
    if report["may_know_holdout"]:
        line += ". It may have trained on the holdout, so the holdout's figures are without it"
    return line


def _candidates(metrics: dict[str, Any], measure: str) -> str:
    trials, rows = metrics["candidates"], metrics["holdout_rows"]
    each = (
        f"{trial['model']} {Estimate.of(trial, f'holdout_{measure}', rows)} with loss "
        f"{trial['holdout_loss']:.3f}"
        for trial in trials
    )
    return (
        f"Chose {trials[0]['model']}, after short trials on the {rows:,} holdout rows: "
        f"{', '.join(each)}"
    )


def _shape(config: dict[str, Any]) -> str:
    layers, bits = config.get("encoder_layers"), config["weight_bits"]
    sizes = [f"{layers} encoder layers"] * bool(layers) + [f"{bits}-bit weights"] * bool(bits)
    return f"{config['model']} ({', '.join(sizes)})" if sizes else config["model"]


def _effort(metrics: dict[str, Any]) -> str:
    effort = f"Trained for {metrics['train_seconds']:.0f} s"
    if stop := _STOPS.get(metrics["stopped_by"]):
        effort += (
            f", stopped {stop}, and kept step {metrics['best_step']:,} of {metrics['steps']:,}"
        )
    return effort
