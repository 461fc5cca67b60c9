"""Measure the transformers export, and labelling many rows.

    python -m experiments.shipping agreement RUN...
    python -m experiments.shipping throughput MODEL SOURCE [--rows 40000]

A run must have had test rows. `agreement` needs `make install-js` and Chromium, and `throughput`
needs Java and two cores.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import clue_tf
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sources import read_training_rows
from clue_tf.export.exporter import export
from experiments.process import PROGRAM, spent_on
from experiments.report import keep_table
from tests.browser import new_page
from tests.export.transformers_js import MODULES, in_node, in_page, served

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")


def agreement(arguments: argparse.Namespace, scratch: Path) -> None:
    for run in arguments.paths:
        model, folder = clue_tf.load(run), scratch / run.name
        records = [*map(json.loads, (run / "test.jsonl").read_bytes().splitlines())]
        texts = [record["text"] for record in records]
        export(run, "transformers", folder)
        size = sum(file.stat().st_size for file in folder.rglob("*"))
        (folder / "node_modules").symlink_to(MODULES)
        with served(folder) as url, new_page() as page:
            page.goto(url)
            page.wait_for_function("!document.getElementById('answer').textContent")
            found = {"Node": in_node(folder, texts), "Chromium": in_page(page, texts)}

        names = model.saved.task.names
        truth, ours = ([{*names(each[key])} for each in records] for key in ("label", "predicted"))
        limits = json.loads((folder / "config.json").read_bytes())["clue_tf"].get(
            "label_thresholds"
        )
        row = {"Data": run.name, "Test rows": f"{len(texts):,}", "MiB": f"{size / 2**20:.1f}"}
        row["Python"] = f"({micro_f1(truth, ours):.1f})"
        for runtime, each in found.items():
            theirs = [given(ranking, limits) for ranking in each]
            share = np.mean([a == b for a, b in zip(ours, theirs, strict=True)])
            row[runtime] = f"{share:.1%} ({micro_f1(truth, theirs):.1f})"
        keep_table("export-agreement", [row])


def given(ranking: list[dict], limits: dict | None) -> set[str]:
    if limits is None:
        return {ranking[0]["label"]}
    return {each["label"] for each in ranking if each["score"] >= limits[each["label"]]}


def micro_f1(truth: list[set], answers: list[set]) -> float:
    """With one label to a text, this is the accuracy."""
    hits = sum(len(a & b) for a, b in zip(truth, answers, strict=True))
    return 200 * hits / sum(map(len, truth + answers))


def throughput(arguments: argparse.Namespace, scratch: Path) -> None:
    model, source = arguments.paths
    texts = [*islice(cycle(read_training_rows(source, Request()).texts), arguments.rows)]
    (parts := scratch / "parts").mkdir()
    for half in range(2):
        pd.DataFrame({"text": texts[half::2]}).to_parquet(parts / f"{half}.parquet")

    def command(source: Path, out: str, *flags: str) -> list:
        return [PROGRAM, "predict", model, source, "--out", scratch / f"{out}.parquet", *flags]

    start = time.perf_counter()
    each = [command(file, file.stem) for file in parts.iterdir()]
    for process in [subprocess.Popen(x, env=os.environ | ONE_THREAD) for x in each]:
        assert process.wait() == 0
    seconds = {"Two separate one-thread processes": time.perf_counter() - start}
    seconds["`--workers 2`"] = spent_on(command(parts, "two", "--workers=2"))["command_seconds"]
    seconds["One process on both cores"] = spent_on(command(parts, "one"))["command_seconds"]
    seconds["Spark, with two executors"] = in_spark(model, parts, scratch)
    first = next(iter(seconds.values()))
    rows = [
        {"Run": name, "Rows": f"{len(texts):,}", "Rows a second": f"{len(texts) / x:,.0f}"}
        | {"Share of the first": f"{first / x:.0%}"}
        for name, x in seconds.items()
    ]
    keep_table("bulk-speed", rows)


def in_spark(model: Path, parts: Path, scratch: Path) -> float:
    from pyspark.sql import SparkSession

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_SCALA_VERSION": "2.13"}
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
    builder = SparkSession.builder.master("local-cluster[2,1,1024]")
    with builder.config("spark.ui.enabled", "false").getOrCreate() as spark:
        table = spark.read.parquet(str(parts))
        table.write.parquet(str(scratch / "copy"))  # which waits for the executors to start
        start = time.perf_counter()
        answers = table.withColumn("answer", clue_tf.spark_udf(model)("text"))
        answers.write.parquet(str(scratch / "spark"))
        return time.perf_counter() - start


def main() -> None:
    studies = {study.__name__: study for study in (agreement, throughput)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=studies)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--rows", type=int, default=40_000)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        studies[arguments.study](arguments, Path(scratch))


if __name__ == "__main__":
    main()
