"""The stage that gives pseudo-labels to the rows that have no label, whatever the model."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from clue_tf.clustering.guessing import SHARPENING, Guesser, name_vectors
from clue_tf.clustering.space import TextSpace
from clue_tf.datasets.classes import in_words
from clue_tf.datasets.corpus import Rows
from clue_tf.encoders.frozen import TextVectors
from clue_tf.learners.linear_paths import CharacterPath
from clue_tf.linear.sampling import sample
from clue_tf.plan import thresholds
from clue_tf.plan.plan import Guessing
from clue_tf.preparation.corpus import Corpus
from clue_tf.runs.recorder import Recorder
from clue_tf.settings import NgramSettings
from clue_tf.text.sequences import Floats, Integers
from clue_tf.text.tokens import Tokens
from clue_tf.training.combining import mixing_factors, weighted_sum

log = logging.getLogger(__name__)

_FEWEST_TO_HOLD_OUT = 20


def with_guesses(corpus: Corpus, plan: Guessing | None) -> Corpus:
    """The corpus with the surest guesses. If it has no holdout, other guesses stand in for one."""
    if not plan or corpus.split.guessed is not None:
        return corpus
    return corpus.cached(plan, partial(_with_guesses, corpus, plan))


def _with_guesses(corpus: Corpus, plan: Guessing) -> Corpus:
    split, rng = corpus.split, np.random.default_rng(plan.seed)
    # A text that was chosen from the unlabelled ones is among them still, and needs no guess.
    labelled = {*split.train.texts, *split.holdout.texts}
    distinct = [text for text in dict.fromkeys(split.train.unlabelled) if text not in labelled]
    if not distinct:
        return corpus
    texts = [distinct[row] for row in rng.permutation(len(distinct))[: plan.rows]]
    log.info("Guessing the labels of %s rows", f"{len(texts):,}")
    shares = _probabilities(corpus, corpus.tokenizer.of_texts(texts), plan)

    def rows_of(numbers: Integers, classes: Integers) -> Rows:
        labels = [corpus.labels[number] for number in classes]
        return Rows([texts[row] for row in numbers], labels, split.train.columns, task=corpus.task)

    held_out = 0 if split.has_holdout else min(len(texts) // 10, thresholds.MOST_GUESSES_HELD_OUT)
    if held_out < _FEWEST_TO_HOLD_OUT:
        held_out = 0
    kept = held_out + _surest_of_each_class(shares[held_out:])
    split = replace(split, guessed=rows_of(kept, shares[kept].argmax(axis=1)))
    if held_out:
        # Labels that are drawn by their probabilities leave a model no surer than the guesses.
        drawn = np.argmax(np.log(shares[:held_out]) + rng.gumbel(size=shares[:held_out].shape), 1)
        holdout = rows_of(np.arange(held_out), drawn)
        held = set(holdout.texts)
        others = [text for text in split.train.unlabelled if text not in held]
        split = replace(split, holdout=holdout, train=replace(split.train, unlabelled=others))
    return corpus.with_split(split)


def _probabilities(corpus: Corpus, tokens: Tokens, plan: Guessing) -> Floats:
    """By the encoder and, if a holdout can weigh the two, by a linear model over words."""
    if not plan.encoder:
        return softmax(SHARPENING * _by_words(corpus, tokens, plan)[0], axis=1) + 1e-9
    vectors = TextVectors.of(corpus.with_encoder(plan.encoder).encoder, corpus.tokenizer)
    guesser = _guesser(corpus, tokens, vectors, plan)
    with threadpool_limits(1):  # so that the sums, and with them the guesses, repeat
        if not corpus.split.has_holdout:
            return guesser.probabilities()[: len(tokens)] + 1e-9
        kernel, bias = guesser.probe
    holdout, everything = corpus.holdout, guesser.space.tokens
    by_encoder = (vectors(each) @ kernel + bias for each in (everything, holdout.tokens))
    scores, on_holdout = zip(by_encoder, _by_words(corpus, everything, plan), strict=True)
    factors = mixing_factors(on_holdout, corpus.task, holdout.targets, corpus.task.measure)
    return guesser.propagated(softmax(weighted_sum(scores, factors), axis=1))[: len(tokens)] + 1e-9


def _guesser(corpus: Corpus, tokens: Tokens, vectors: TextVectors, plan: Guessing) -> Guesser:
    """Its space has these texts, and then the labelled ones."""
    split, labelled = corpus.split, corpus.labelled
    rows = labelled.take(np.arange(len(split.train_numbers)))  # which leaves out the names
    if len(rows) > thresholds.MOST_LABELLED_FOR_GUESSES:
        rows = sample(rows, thresholds.MOST_LABELLED_FOR_GUESSES / len(rows), plan.seed)
    classes = {name: split.classes.get(name, "") for name in corpus.labels}
    said = [
        f"{in_words(name)} {about}" if plan.reads_names else "" for name, about in classes.items()
    ]
    both = tokens + rows.tokens
    return Guesser(
        TextSpace(vectors(both), both),
        name_vectors(classes, vectors.of_texts) * plan.reads_names,
        corpus.tokenizer.of_texts(said),
        len(tokens) + np.arange(len(rows)),
        rows.indicators.toarray(),
    )


def _by_words(corpus: Corpus, tokens: Tokens, plan: Guessing) -> list[Floats]:
    """A linear model's scores for these texts, and for the holdout."""
    learner = CharacterPath(corpus, NgramSettings(seed=plan.seed))
    part = learner.fit(corpus.labelled, Recorder())
    return [learner.scores(part, each) for each in (tokens, corpus.holdout.tokens)]


def _surest_of_each_class(shares: Floats) -> Integers:
    """Choosing within each class keeps the classes' sizes in proportion."""
    classes, sureness = shares.argmax(axis=1), shares.max(axis=1)
    kept = np.zeros(len(classes), bool)
    for number in np.unique(classes):
        own = classes == number
        kept[own] = sureness[own] >= np.quantile(sureness[own], 1 - thresholds.SHARE_OF_GUESSES)
    return np.flatnonzero(kept)
