"""Time `clue-tf discover` on 10,000 and on 100,000 short texts, and beside BERTopic.

    python -m experiments.discover_speed [--peer-python PYTHON]

CLUE_DATA must hold the data. The smaller source is Banking77's training split, and the larger adds
other short texts. PYTHON is an interpreter that has `bertopic`, which gets the same encoder and its
own defaults. Every run starts with no cached vectors.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.metrics import normalized_mutual_info_score

from clue_tf.datasets.corpus import Columns, Request
from clue_tf.datasets.sources import read_training_rows
from experiments.process import PROGRAM, spent_on
from experiments.report import keep_table

DATA = Path(os.environ.get("CLUE_DATA", "."))
MANY = 100_000
SHORT_TEXTS = {
    "banking77": Columns(),
    "clinc150": Columns(),
    "hwu64": Columns(),
    "ag_news": Columns("title"),
    "multi-label/goemotions": Columns(separator="|"),
}
PEER = """
import sys, bertopic, pandas
topics, _ = bertopic.BERTopic().fit_transform(pandas.read_csv(sys.argv[1])["text"].tolist())
pandas.DataFrame({"group": topics}).to_csv(sys.argv[2])
"""


def many_texts() -> list[str]:
    each = (read_training_rows(DATA / name, Request(x)).texts for name, x in SHORT_TEXTS.items())
    return [text for texts in each for text in texts][:MANY]


def row(name: str, command: list, groups: Path, labels: list[str] | None) -> dict[str, str]:
    spent, found = spent_on(command), pd.read_csv(groups)["group"]
    return {
        "Run": f"{name}, {len(found):,} texts",
        "Seconds": f"{spent['command_seconds']:.0f}",
        "Peak GiB": f"{spent['peak_gib']:.1f}",
        "Groups": str(found[found >= 0].nunique()),
        "In no group": f"{(found < 0).mean():.0%}",
        "NMI": f"{100 * normalized_mutual_info_score(labels, found):.1f}" if labels else "",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer-python")
    peer = parser.parse_args().peer_python
    few, table = read_training_rows(DATA / "banking77", Request()), []
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name, texts, labels in (("few", few.texts, few.labels), ("many", many_texts(), None)):
            pd.DataFrame({"text": texts}).to_csv(folder / f"{name}.csv", index=False)
            command = [PROGRAM, "discover", folder / f"{name}.csv", "--out", folder / name]
            os.environ["CLUE_CACHE"] = str(folder / f"{name}-cache")
            table.append(row("discover", command, folder / name / "groups.csv", labels))
        if peer:
            command = [peer, "-c", PEER, folder / "few.csv", folder / "peer.csv"]
            table.append(row("BERTopic", command, folder / "peer.csv", few.labels))
    keep_table("discover-speed", table)


if __name__ == "__main__":
    main()
