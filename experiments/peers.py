"""The small classifiers that people use today, each made as good as a byte budget allows.

Each yields, for every budget, the candidates that fit it. The caller picks one on the holdout.
"""

import lzma
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from clue_tf.datasets.corpus import Rows
from clue_tf.encoders.encoder import PretrainedEncoder
from clue_tf.plan.thresholds import ENGLISH_ENCODER
from clue_tf.text.pieces import PieceFeaturizer
from clue_tf.text.tokenizer import Tokenizer
from clue_tf.text.tokens import Tokens


class Candidate(NamedTuple):
    size: int
    predict: Callable[[list[str]], list[str]]


def largest_fitting(
    build: Callable[[int], Candidate], budget: int, fewest: int, most: int
) -> Candidate | None:
    """Size is nearly linear in the number of features, so a few interpolations come within 2%."""
    low, best = fewest, build(fewest)
    if best.size > budget:
        return None
    count = min(budget // 8, most)
    for _ in range(6):
        if count <= low:
            break
        candidate = build(count)
        slope = max(candidate.size - best.size, 1) / (count - low)
        if candidate.size <= budget:
            low, best = count, candidate
        if best.size > 0.98 * budget:
            break
        count = min(low + int((0.99 * budget - best.size) / slope), most)
    return best


def pruned_svm(train: Rows, budgets: list[int]) -> Iterator[tuple[int, Candidate | None]]:
    """The words and pairs that weigh most in a tf-idf SVM, refitted, rounded and compressed."""
    counter = CountVectorizer(ngram_range=(1, 2))
    counts = counter.fit_transform(train.texts).tocsc()
    ngrams = counter.get_feature_names_out()
    tfidf = TfidfTransformer(sublinear_tf=True).fit(counts)
    whole = LinearSVC(random_state=0).fit(tfidf.transform(counts), train.labels)
    heaviest = np.argsort(-np.linalg.norm(whole.coef_, axis=0))

    def build(bits: int, count: int) -> Candidate:
        kept = np.sort(heaviest[:count])
        idf = np.rint(4 * tfidf.idf_[kept])

        def features(matrix):
            matrix = matrix[:, kept].tocsr().astype(float)
            matrix.data = (1 + np.log(matrix.data)) * idf[matrix.indices]
            return normalize(matrix)

        svm = LinearSVC(random_state=0).fit(features(counts), train.labels)
        step = np.abs(svm.coef_).max() / (2 ** (bits - 1) - 1)
        levels = np.rint(svm.coef_ / step)
        svm.coef_ = levels * step
        parts = (
            "\n".join([*svm.classes_, *ngrams[kept]]).encode(),
            np.vstack([idf, levels]).astype(np.int8).tobytes(),
            np.r_[step, svm.intercept_].astype(np.float32).tobytes(),
        )
        size = len(lzma.compress(b"".join(parts)))
        return Candidate(size, lambda texts: svm.predict(features(counter.transform(texts))))

    for budget in budgets:
        for bits in (4, 6):
            yield budget, largest_fitting(partial(build, bits), budget, 50, len(ngrams))


def quantized_fasttext(train: Rows, budgets: list[int]) -> Iterator[tuple[int, Candidate | None]]:
    """fastText with word pairs, at four widths, pruned, retrained and quantized."""
    import fasttext

    labels, tokenizer = train.distinct_labels(), Tokenizer()
    epochs = min(max(500_000 // len(train), 5), 100)
    # With under ten threads, fastText leaves part of its matrix uninitialised.
    quiet = {"thread": 12, "verbose": 0}

    def lines(texts: list[str]) -> list[str]:
        return [" ".join(tokenizer(text)) for text in texts]

    with TemporaryDirectory() as folder:
        data, whole, small = (str(Path(folder, name)) for name in ("data", "whole", "small"))
        rows = train.take(np.random.default_rng(0).permutation(len(train)))
        numbered = zip(rows.targets(labels), lines(rows.texts), strict=True)
        Path(data).write_text("".join(f"__label__{n} {text}\n" for n, text in numbered), "utf-8")

        def build(cutoff: int, *, retrain: bool = False) -> Candidate:
            model = fasttext.load_model(whole)
            retraining = {"input": data, "retrain": retrain, "epoch": max(epochs // 4, 2)}
            model.quantize(cutoff=cutoff, qnorm=True, lr=0.3, **retraining, **quiet)
            model.save_model(small)

            def predict(texts: list[str]) -> list[str]:
                # Retraining keeps the size, so it can wait until the cutoff is settled.
                if not retrain:
                    return retrained().predict(texts)
                answers = model.predict(lines(texts))[0]
                return [labels[int(best.removeprefix("__label__"))] for (best,) in answers]

            retrained = cache(partial(build, cutoff, retrain=True))
            return Candidate(Path(small).stat().st_size, predict)

        for width in (4, 8, 16, 32):
            options = {"dim": width, "epoch": epochs, "lr": 0.5, "wordNgrams": 2, "bucket": 500_000}
            fasttext.train_supervised(data, **options, **quiet).save_model(whole)
            for budget in budgets:
                # Product quantization needs a row for each of its 256 centroids.
                yield budget, largest_fitting(build, budget, 256, 400_000)


def frozen_encoder(train: Rows) -> Candidate:
    """A logistic regression over the unit mean of MiniLM's states, all in float32."""
    encoder = PretrainedEncoder.read(ENGLISH_ENCODER)
    pieces = PieceFeaturizer(encoder.tokenizer, 256)

    def vectors(texts: list[str]):
        return encoder.vectors(pieces(Tokens.of([[]] * len(texts), texts)).inputs["pieces"])

    regression = LogisticRegression(C=20, max_iter=300).fit(vectors(train.texts), train.labels)
    size = sum(array.nbytes for array in (encoder.table, *encoder.weights.values()))
    return Candidate(size, lambda texts: regression.predict(vectors(texts)))
