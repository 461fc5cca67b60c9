"""Measure whether a cluster's characteristic words align to that cluster.

    python -m experiments.alignment RUN...

The words are those that the report lists for each cluster. A word counts if, over all its
occurrences in the run's test texts, its mean share is highest in that cluster.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from clue_tf.report.cluster_names import named_clusters
from clue_tf.runs.finished import FinishedRun
from experiments.report import keep_table

TEXTS = 1000


def agreement(path: Path) -> dict[str, str]:
    run = FinishedRun(path)
    (saved, model), shares = run.opened, defaultdict(list)
    for text in run.answers["text"].sample(min(TEXTS, len(run.answers)), random_state=0):
        tokens = saved.tokenizer.of_texts([text], saved.parts[0].max_length)
        for word, own in zip(
            next(iter(tokens)), model.scorer.alignments(tokens)[-1].T, strict=True
        ):
            shares[word].append(own)
    by_cluster = [
        [np.mean(shares[word], axis=0).argmax() == each.number for word in words if word in shares]
        for each in named_clusters(run)[1]
        if (words := [word for term in each.words for word in term.split()])
    ]
    words = np.concatenate(by_cluster)
    worst = min(np.mean(each) for each in by_cluster if each)
    row = {"Run": path.name, "Accuracy": f"{100 * run.scores['accuracy']:.1f}"}
    return row | {
        "Words": str(len(words)),
        "Aligned": f"{words.mean():.0%}",
        "In the worst cluster": f"{worst:.0%}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="+", type=Path)
    keep_table("alignment", [*map(agreement, parser.parse_args().runs)])
