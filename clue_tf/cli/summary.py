"""What `clue-tf train` prints when it is done."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from clue_tf.cli.tables import print_scores
from clue_tf.metrics import MEASURES
from clue_tf.model_kinds import BASELINE
from clue_tf.terminal import printable, size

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
    metrics, split, measure = run.metrics, run.split, run.task.measure
    scores: Any = {key.removeprefix(f"{split}_"): value for key, value in metrics.items()}
    print()
    print_scores(split, measure, scores)
    if split == "test":
        print(f"Holdout {MEASURES[measure]} {metrics[f'holdout_{measure}']:.2%}")
    if "baseline" in metrics:
        print(_comparison(metrics, split, measure, run.config["select_by"]))
    if (frozen := metrics.get("encoder", {}).get(f"frozen_{split}_{measure}")) is not None:
        lead = 100 * (scores[measure] - frozen)
        print(f"The frozen encoder alone: {frozen:.2%}. {_verdict(lead, 'It', measure)}")
    if "clusters" in scores:
        print(_clusters(scores["clusters"]))
    if note := metrics.get("reading"):
        print(printable(note))
    if found := [f"{name}: {n:,}" for key, name in _COUNTS.items() if (n := metrics["data"][key])]:
        print(f"In the data: {'; '.join(found)}")
    if "teacher" in metrics:
        print(printable(_teacher(metrics["teacher"], measure)))
    if "candidates" in metrics:
        print(printable(_candidates(metrics["candidates"], run.config["select_by"])))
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


def _comparison(metrics: dict[str, Any], split: str, measure: str, select_by: str) -> str:
    baseline = metrics["baseline"]
    lead = 100 * (metrics[f"{split}_{select_by}"] - baseline[f"{split}_{select_by}"])
    verdict = _verdict(lead, BASELINE, select_by)
    return (
        f"{BASELINE} on the same rows: {baseline[f'{split}_{measure}']:.2%}, macro F1 "
        f"{baseline[f'{split}_macro_f1']:.3f}, {size(baseline['model_bytes'])}. {verdict}"
    )


def _verdict(lead: float, other: str, measure: str) -> str:
    winner = "This model" if lead > 0 else other
    return f"{winner} wins by {abs(lead):.2f} points of {MEASURES[measure]}" if lead else "A tie"


def _clusters(report: dict[str, Any]) -> str:
    return (
        f"Clusters hold {', '.join(f'{share:.0%}' for share in report['usage'])} of the texts; "
        f"largest assignment {report['peak']:.2f} on average; centroids at least "
        f"{report['least_distance']:.2f} and on average {report['mean_distance']:.2f} apart; "
        f"agreement with the labels {report['label_nmi']:.2f} (NMI)"
    )


def _teacher(report: dict[str, Any], measure: str) -> str:
    splits = (split for split in ("holdout", "test") if f"{split}_{measure}" in report)
    scores = ", ".join(f"{split} {report[f'{split}_{measure}']:.2%}" for split in splits)
    name = report.get("file") or f"the default model, with {report['encoder']} ({scores})"
    caution = ". It may have trained on the holdout, so the holdout's figures are without it"
    return (
        f"Taught by {name}, on {report['unlabelled_rows']:,} rows without a label and "
        f"{report['derived_texts']:,} derived texts{caution * report['may_know_holdout']}"
    )


def _candidates(trials: list[dict[str, Any]], measure: str) -> str:
    each = (
        f"{trial['model']} {trial[f'holdout_{measure}']:.2%} (loss {trial['holdout_loss']:.3f})"
        for trial in trials
    )
    return f"Chose {trials[0]['model']}, after short trials on the holdout: {', '.join(each)}"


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
