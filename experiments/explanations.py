"""Do the highest-scored words matter more than random ones, and how long does explaining take?

python -m experiments.explanations NAME=RUN...
"""

import argparse
from itertools import chain
from timeit import repeat

import numpy as np

from clue_tf.runs.finished import FinishedRun
from experiments.report import keep_table

TEXTS, DELETED = 200, 3


def row(name: str, run: FinishedRun) -> dict[str, str]:
    model, rng = run.opened[1], np.random.default_rng(0)
    texts = run.answers["text"].sample(min(TEXTS, len(run.answers)), random_state=0)
    falls = []
    for found in map(model.explain, texts):
        # Single tokens, and not every occurrence of a word, so that both sides lose as many.
        orders = (np.argsort(-found.scores, kind="stable"), rng.permutation(len(found.tokens)))
        kept = (np.sort(order[DELETED:]) for order in orders)
        shortened = [" ".join(found.tokens[at] for at in places) for places in kept]
        probabilities = model.predict_proba(shortened)[:, model.labels.index(found.label)]
        falls.append(found.probability - probabilities)
    highest, random = np.mean(falls, axis=0)
    words = dict.fromkeys(filter(str.isalpha, chain.from_iterable(texts.str.lower().str.split())))
    fifty = " ".join(list(words)[:50])
    seconds = np.median(repeat(lambda: model.explain(fifty), number=1))
    return {
        "Model": name,
        "The highest-scored": f"{highest:.3f}",
        "Random ones": f"{random:.3f}",
        "Explaining 50 words": f"{1000 * seconds:.0f} ms",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="+", metavar="NAME=RUN")
    named = (each.rpartition("=") for each in parser.parse_args().runs)
    keep_table("explanations", [row(name or run, FinishedRun(run)) for name, _, run in named])


if __name__ == "__main__":
    main()
