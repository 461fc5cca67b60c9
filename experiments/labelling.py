"""Answer the labelling page's questions from the true labels, through its own routes.

    python -m experiments.labelling accuracy [--runs N]
    python -m experiments.labelling speed

CLUE_DATA must hold the data. `accuracy` labels Banking77, and scores the page's quick model on the
test split. Each further run labels another sample of the texts. `speed` times the page with 10,000
and with 100,000 short texts, with no cached vectors.
"""

import argparse
import os
import re
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import requests

import clue_tf
from experiments.discover_speed import many_texts
from experiments.process import PROGRAM
from experiments.report import keep_table
from experiments.unlabelled import splits

ANSWERS = (100, 300)
TIMED_ANSWERS = 40


class Page:
    """What the page's script does."""

    def __init__(self, process: subprocess.Popen) -> None:
        self.process = process
        found = (re.search(r"Label at (http://[\d.]+:\d+)", line) for line in process.stderr)
        self._address = next(filter(None, found))[1]
        self._folder = self.get("overview")["folder"]

    def get(self, route: str, **query: object) -> dict:
        return requests.get(f"{self._address}/api/{route}", query, timeout=600).json()

    def post(self, route: str, **fields: object) -> dict:
        body = {"request": uuid.uuid4().hex, "folder": self._folder, **fields}
        response = requests.post(f"{self._address}/api/{route}", json=body, timeout=600)
        response.raise_for_status()
        return response.json()

    def wait_until(self, holds: Callable[[dict], object]) -> dict:
        while not holds(overview := self.get("overview")):
            time.sleep(0.02)
        return overview

    def wait_for_the_model(self) -> dict:
        return self.wait_until(lambda each: each["learned_version"] == each["version"])

    def answer(self, id_of: Callable[[str], int]) -> dict:
        """Answer the next question, and return it."""
        question = self.get("question")["question"]
        origin = "random" if question["is_random"] else "suggested"
        texts, classes = [question["number"]], [id_of(question["text"])]
        self.post("answer", texts=texts, classes=classes, origin=origin)
        return question


@contextmanager
def opened(texts: list[str], names: list[str]) -> Iterator[Page]:
    with TemporaryDirectory() as folder:
        pd.DataFrame({"text": texts}).to_csv(Path(folder, "inbox.csv"), index=False)
        Path(folder, "classes.txt").write_text("\n".join(names))
        command = [PROGRAM, "label", "inbox.csv", "--classes", "classes.txt", "--port=0"]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
            try:
                yield Page(process)
            finally:
                process.terminate()


def accuracy(arguments: argparse.Namespace) -> None:
    train, test = splits("banking77")
    names = sorted({*train["label"]})
    # The classes get their ids in the order of their file.
    id_of = dict(zip(train["text"], train["label"].map(names.index) + 1, strict=True)).get
    for run in range(arguments.first, arguments.first + arguments.runs):
        texts = train["text"].sample(frac=0.9 if run else 1, random_state=run).tolist()
        with opened(texts, names) as page:
            chosen = 0
            for answers in ANSWERS:
                while chosen < answers:
                    page.wait_for_the_model()
                    chosen += not page.answer(id_of)["is_random"]
                page.wait_for_the_model()
                estimate = page.get("estimate")
                page.post("train", effort="quick")
                done = page.wait_until(lambda each: not each["training"]["is_running"])
                given = clue_tf.load(done["training"]["model"]).predict(test["text"])
                low, high = (100 * end for end in estimate["curve"][-1]["interval"])
                row = {"Answers, and run": f"{answers}, run {run + 1}", "Texts": f"{len(texts):,}"}
                row["Test accuracy"] = f"{100 * np.mean(given == test['label']):.1f}"
                row["Random texts besides"] = str(estimate["texts"])
                row["The page's interval"] = f"{low:.0f} to {high:.0f}"
                keep_table("labelling", [row])


def speed(arguments: argparse.Namespace) -> None:
    train, _ = splits("banking77")
    names = sorted({*train["label"]})
    for texts in (train["text"].tolist(), many_texts()):
        with TemporaryDirectory() as cache:
            os.environ["CLUE_CACHE"], started = cache, time.perf_counter()
            with opened(texts, names) as page:
                row = {"Texts": f"{len(texts):,}"}
                row["First screen, s"] = f"{time.perf_counter() - started:.1f}"
                page.wait_for_the_model()
                row["First suggestions, s"] = f"{time.perf_counter() - started:.0f}"
                keep_table("labelling-speed", [row | timed_answers(page, len(names))])


def timed_answers(page: Page, classes: int) -> dict[str, str]:
    """The median and the longest. With 100,000 texts, the encoder is at work meanwhile."""
    seconds = []
    for number in range(TIMED_ANSWERS):
        question, started = page.get("question")["question"], time.perf_counter()
        origin = "random" if question["is_random"] else "suggested"
        given = (
            question["suggestions"][0]["id"] if question["suggestions"] else 1 + number % classes
        )
        page.post("answer", texts=[question["number"]], classes=[given], origin=origin)
        page.get("question")
        shown = time.perf_counter() - started
        page.wait_for_the_model()
        seconds.append((shown, time.perf_counter() - started))
    page.wait_until(lambda each: not each["progress"] or time.sleep(1))
    page.get("search", query="my card", meaning=True)
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{page.process.pid}/status").read_text())[1]
    middle, most = 1000 * np.median(seconds, axis=0), 1000 * np.max(seconds, axis=0)
    return {
        "Next text, ms": f"{middle[0]:.0f} ({most[0]:.0f})",
        "Answer learned, ms": f"{middle[1]:.0f} ({most[1]:.0f})",
        "Peak GiB": f"{int(peak) / 2**20:.1f}",
    }


def main() -> None:
    studies = {study.__name__: study for study in (accuracy, speed)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=studies)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, help="the number of runs to pass over")
    arguments = parser.parse_args()
    studies[arguments.study](arguments)


if __name__ == "__main__":
    main()
