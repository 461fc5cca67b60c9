"""The default recipe with its pretrained encoder, beside its peers, and what its parts give.

    python -m experiments.pretrained scores [TASK...] [--seeds N]
    python -m experiments.pretrained ablation [TASK...]
    python -m experiments.pretrained languages
    python -m experiments.pretrained mixed

CLUE_DATA must hold the data. Finished runs are kept in `--out` and skipped.
"""

import argparse
import os
import shlex
from pathlib import Path

import numpy as np
import pandas as pd

import clue_tf
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sources import read_test_rows
from clue_tf.plan.thresholds import MULTILINGUAL_ENCODER
from clue_tf.runtime.classifier import Classifier
from experiments.process import metrics_of
from experiments.report import hardware, keep_table, markdown_table, percent

DATA = Path(os.environ.get("CLUE_DATA", "."))
LANGUAGES = {"en": "English", "de": "German", "ru": "Russian", "zh": "Chinese", "ar": "Arabic"}
# How many of SIB-200's 701 training sentences are taken in each language.
MIXTURES = ({"en": 561, "ru": 70, "de": 70}, {"en": 560, "ru": 100, "zh": 41})
TASKS = {
    "hwu64-10shot": "HWU64, ten a class",
    "banking77-10shot": "Banking77, ten a class",
    "clinc150-10shot": "CLINC150, ten a class",
    "hwu64": "HWU64",
    "banking77": "Banking77",
    "clinc150": "CLINC150",
    "sst2": "SST-2",
    **{f"sib200-{code}": f"SIB-200, {name}" for code, name in LANGUAGES.items()},
    "sib200-sw": "SIB-200, Swahili",
    "r8 --encoder=sentence-transformers/all-MiniLM-L6-v2": "R8, with the encoder named",
    "ag_news --field title": "AG News titles",
    "dbpedia --field title": "DBpedia titles",
    "dbpedia --field body": "DBpedia content",
}
PLAIN = "head=mean linear_path=false label_names=false"
WITH_PLAIN = ("hwu64-10shot", "banking77-10shot", "clinc150-10shot", "banking77", "sst2")
ABLATIONS = {
    "The whole recipe": "",
    "The mean alone, without CluE's head": "head=mean",
    "No layer fine-tuned": "trained_layers=0",
    "No layer fine-tuned, and the mean alone": "trained_layers=0 head=mean",
    "No label names": "label_names=false",
    "Float32 weights and table": "weight_bits=none",
    "Plain fine-tuning": PLAIN,
}


def folder_of(task: str, out: Path, name: str) -> Path:
    return out / task.replace(" --field ", "-").partition(" ")[0] / name


def run(task: str, seed: int, out: Path, settings: str = "") -> dict:
    source, _, field = task.partition(" ")
    options = "".join(f" --set {setting}" for setting in settings.split())
    arguments = f"{shlex.quote(str(DATA / source))} {field}{options}"
    folder = folder_of(task, out, settings.replace(" ", ",").replace("/", "-") or f"seed{seed}")
    return metrics_of(arguments, seed, folder, baseline=not settings)


def scores(tasks: list[str], out: Path, seeds: int) -> None:
    for task in tasks or TASKS:
        runs = [run(task, 0, out)]
        is_long = runs[0]["command_seconds"] > 300
        runs += [run(task, seed, out) for seed in range(1, 1 if is_long else seeds)]
        encoder = runs[0]["encoder"]
        plain = [run(task, 0, out, PLAIN)["test_accuracy"]] if task in WITH_PLAIN else []
        row = {
            "Data": TASKS[task],
            "Rows": f"{runs[0]['train_rows'] + runs[0]['holdout_rows']:,}",
            "Default (each seed)": percent([each["test_accuracy"] for each in runs], each=True),
            "Frozen encoder": percent([each["encoder"]["frozen_test_accuracy"] for each in runs]),
            "Plain fine-tuning": percent(plain) if plain else "",
            "SVM": percent([each["baseline"]["test_accuracy"] for each in runs]),
            "Layers trained": f"{encoder['trained_layers']} of {encoder['depth']}",
            "MiB": f"{max(each['model_bytes'] for each in runs) / 2**20:.1f}",
            "Longest run": f"{max(each['command_seconds'] for each in runs):.0f} s",
        }
        keep_table("pretrained", [row])


def ablation(tasks: list[str], out: Path, seeds: int) -> None:
    for name, settings in ABLATIONS.items():
        row = {}
        for task in tasks or ["hwu64-10shot", "sst2"]:
            # A task whose runs are long gets only the variants that test CluE's head.
            is_run = "10shot" in task or settings in ("", "head=mean", PLAIN)
            row[TASKS[task]] = (
                percent([run(task, 0, out, settings)["test_accuracy"]]) if is_run else ""
            )
        keep_table("pretrained-ablation", [{"Variant": name} | row])


def languages(tasks: list[str], out: Path, seeds: int) -> None:
    """Train on English with the multilingual encoder, and score the other languages."""
    run("sib200-en", 0, out, setting := f"encoder={MULTILINGUAL_ENCODER}")
    model = clue_tf.load(folder_of("sib200-en", out, setting.replace("/", "-")))
    found = {name: sib_accuracy(model, code) for code, name in LANGUAGES.items()}
    row = {"Trained on": "English"} | {name: percent([value]) for name, value in found.items()}
    keep_table("languages", [row | {"The other four": percent([*found.values()][1:])}])


def mixed(tasks: list[str], out: Path, seeds: int) -> None:
    """Train the default recipe on rows in several languages, and score each language."""
    table = []
    for mixture in MIXTURES:
        folder = out / "-".join(["sib200", *mixture])
        source = write_mixture(mixture, folder / "train.csv")
        metrics_of(shlex.quote(str(source)), 0, folder / "seed0")
        model = clue_tf.load(folder / "seed0")
        name = ", ".join(f"{rows} {LANGUAGES[code]}" for code, rows in mixture.items())
        row = {"Training rows": name}
        for code in ("en", "de", "ru", "zh"):
            row[LANGUAGES[code]] = percent([sib_accuracy(model, code)]) if code in mixture else ""
        table.append(row)
    print(f"{hardware()}\n\n{markdown_table(table)}")


def write_mixture(mixture: dict[str, int], file: Path) -> Path:
    """SIB-200 has the same sentences in every language, and each is taken in one of them."""
    codes = np.random.default_rng(0).permutation(np.repeat([*mixture], [*mixture.values()]))
    parts = []
    for code in mixture:
        folder = DATA / f"sib200-{code}"
        classes = (folder / "classes.txt").read_text("utf-8").splitlines()
        rows = pd.read_csv(folder / "train.csv.gz", names=["label", "text"])
        rows["label"] = [classes[number - 1] for number in rows["label"]]
        parts.append(rows[codes == code])
    file.parent.mkdir(parents=True, exist_ok=True)
    pd.concat(parts).sort_index().to_csv(file, index=False)
    return file


def sib_accuracy(model: Classifier, code: str) -> float:
    rows = read_test_rows(str(DATA / f"sib200-{code}"), Request())
    return float(np.mean(np.array(model.predict(rows.texts)) == rows.labels))


def main() -> None:
    studies = {study.__name__: study for study in (scores, ablation, languages, mixed)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=studies)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=", ".join(TASKS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("runs", "pretrained"))
    arguments = parser.parse_intermixed_args()
    studies[arguments.study](arguments.tasks, arguments.out, arguments.seeds)


if __name__ == "__main__":
    main()
