"""What does an explanation of a long text cost, and how near is it to exact deletion?

python -m experiments.explanations RUN...

It explains the run's test texts, or its holdout's, that have about 200 words. Ten of them joined
make a text of 2,000 words.
"""

import argparse
from functools import partial
from timeit import repeat
from unittest.mock import patch

import numpy as np

from clue_tf.runs.finished import FinishedRun
from clue_tf.runtime.explanation import Explanation
from experiments.report import hardware, markdown_table

TEXTS, WORDS, TOP = 20, 200, 5


def top_words(explanation: Explanation) -> set[str]:
    scores = dict(zip(explanation.tokens, explanation.scores, strict=True))
    return set(sorted(scores, key=scores.get, reverse=True)[:TOP])


def seconds(method, argument) -> float:
    return float(np.median(repeat(partial(method, argument), number=1, repeat=3)))


def row(folder: str) -> dict[str, str]:
    run = FinishedRun(folder)
    model = run.opened[1]
    long = [words for words in run.answers["text"].str.split() if len(words) >= WORDS]
    texts = [" ".join(words[:WORDS]) for words in long[:: max(len(long) // TEXTS, 1)][:TEXTS]]

    found = [*map(model.explain, texts)]
    with patch("clue_tf.runtime.deletion.is_exact", return_value=True):
        exact = [*map(model.explain, texts)]
    shared = [len(top_words(a) & top_words(b)) for a, b in zip(found, exact, strict=True)]

    predicting = np.mean([seconds(model.predict, [text]) for text in texts])
    explaining = np.mean([seconds(model.explain, text) for text in texts])
    joined = seconds(model.explain, " ".join(texts[:10]))
    return {
        "Run": folder,
        "Texts": str(len(texts)),
        f"Of the top {TOP} words, exact deletion's": f"{np.mean(shared):.2f}",
        f"{WORDS} words, in predictions": f"{explaining / predicting:.1f}",
        f"{10 * WORDS:,} words, in explanations of {WORDS}": f"{joined / explaining:.1f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="+")
    print(hardware(), markdown_table([*map(row, parser.parse_args().runs)]), sep="\n\n")


if __name__ == "__main__":
    main()
