"""Finding the facts about a corpus that its plan is made from."""

import logging
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clue_tf.config import Config
from clue_tf.datasets.classes import in_words
from clue_tf.datasets.sources import short_name
from clue_tf.encoders.encoder import PretrainedEncoder
from clue_tf.encoders.frozen import TextVectors
from clue_tf.encoders.table import coded_bytes, usual_slice
from clue_tf.errors import OfflineError
from clue_tf.plan import thresholds
from clue_tf.plan.encoder_choice import encoder_for_languages, why_not_english
from clue_tf.plan.plan import Settings
from clue_tf.plan.planner import depends_on_language, wanted_encoder, wants_best_encoder
from clue_tf.plan.profile import EncoderFacts, Machine, Profile, Texts
from clue_tf.preparation.corpus import Corpus
from clue_tf.recipes import NGRAM_LENGTH
from clue_tf.runtime.architectures import by_stage
from clue_tf.text.languages import other_languages
from clue_tf.text.tokenizer import Tokenizer
from clue_tf.text.tokens import Tokens
from clue_tf.text.vectors import english_share

log = logging.getLogger(__name__)

_TEXTS_MEASURED = 2000
_LANGUAGES_NAMED = 4


def profile_of(
    corpus: Corpus, request: Settings, machine: Machine, *, chooses: bool = True
) -> Profile:
    """Whatever is slow or needs a download is looked up only if the plan will read it."""
    profile = _sizes(corpus, machine)
    asked = Config.from_recipe(**request)
    if asked.encoder == thresholds.ENGLISH_ENCODER and (found := _other_languages(corpus)):
        log.warning(
            f"{found} This encoder knows only English. To read those too, train afresh with "
            f"--encoder {thresholds.MULTILINGUAL_ENCODER}."
        )
    name = None
    try:
        if depends_on_language(profile, request):
            profile = replace(profile, other_languages=_other_languages(corpus))
            words, counts = corpus.vocabulary.words, corpus.word_counts
            share = english_share(thresholds.ENGLISH_ENCODER, words, counts)
            profile = replace(profile, english_share=share)
        if name := wanted_encoder(profile, request, chooses=chooses):
            facts = _encoder_facts(corpus.with_encoder(name), bool(asked.max_size))
            profile = replace(profile, encoder=facts)
        if wants_best_encoder(profile, request, chooses=chooses):
            name = thresholds.BEST_ENGLISH_ENCODER
            facts = _encoder_facts(corpus.with_encoder(name), has_budget=False)
            profile = replace(profile, best_encoder=facts)
    except OfflineError as error:
        if (asked.is_pretrained or asked.adds_frozen_encoder) and not profile.encoder:
            raise
        if name == thresholds.ENGLISH_ENCODER:  # whose token table is the usual word vectors
            profile = replace(profile, english_share=None)
        log.warning("This machine is offline, so the plan lacks a pretrained model. %s", error)
    return profile


def vectors_for_texts(texts: list[str], encoder: str) -> tuple[Tokens, TextVectors]:
    """The tokens of some texts, and that frozen encoder or, for "auto", their language's."""
    tokenizer = Tokenizer()
    tokens = tokenizer.of_texts(texts, NGRAM_LENGTH)
    name = _encoder_for(tokens) if encoder == "auto" else encoder
    return tokens, TextVectors.of(PretrainedEncoder.read(name), tokenizer)


def _encoder_for(tokens: Tokens) -> str:
    counts = np.bincount(tokens.ids, minlength=len(tokens.words))
    profile = replace(
        Profile(Texts(), holdout_rows=0, classes=0, words=0, median_length=0),
        other_languages=_languages_found([], tokens.texts),
        english_share=english_share(thresholds.ENGLISH_ENCODER, tokens.words, counts),
    )
    name = encoder_for_languages(profile)
    log.info("%s", f"Reading the texts with {name}. {why_not_english(profile)}".rstrip())
    return name


def _sizes(corpus: Corpus, machine: Machine) -> Profile:
    split, texts = corpus.split, corpus.labelled.tokens + corpus.unlabelled
    lengths = np.maximum(texts.lengths, 1)
    labels = sum(len(label.encode()) + 8 for label in corpus.labels)
    return Profile(
        train=Texts(len(split.train), tuple(_sample(texts).lengths.tolist())),
        holdout_rows=len(split.real_holdout),
        names_classes=bool(split.classes),
        test_rows=len(split.test or ()),
        unlabelled_rows=len(split.train.unlabelled),
        classes=len(corpus.labels),
        words=len(corpus.vocabulary.words),
        median_length=float(np.median(lengths)),
        dataset=short_name(split.source) if split.source else "",
        measure=corpus.task.measure,
        classes_compete=corpus.task.is_exclusive,
        has_own_holdout=bool(split.validation_source)
        or "date" in split.train.extras
        or not split.train.is_fair.any(),
        new_rows=int(split.start.is_new(split.train).sum()) if split.start else None,
        label_bytes=labels + corpus.confidence_bytes,
        vocabulary_bytes=len(" ".join(corpus.vocabulary.words).encode()),
        machine=machine,
    )


def _sample(tokens: Tokens) -> Tokens:
    return tokens.take(slice(None, None, 1 + len(tokens) // _TEXTS_MEASURED))


def _encoder_facts(corpus: Corpus, has_budget: bool) -> EncoderFacts:
    encoder, sample = corpus.encoder, _sample(corpus.labelled.tokens + corpus.unlabelled)
    pieces = Texts(len(corpus.labelled), tuple(corpus.pieces(sample).lengths.tolist()))
    facts = EncoderFacts(encoder.depth, encoder.width, encoder.facts["window"], pieces)
    if not has_budget:
        return facts
    outer, *layers = by_stage(encoder.weights, encoder.depth)
    outer.pop("positions", None)
    slices = [size for size in range(1, encoder.width + 1) if encoder.width % size == 0]
    return replace(
        facts,
        table_rows=len(encoder.table),
        usual_slice=usual_slice(encoder.table),
        table_bytes={size: coded_bytes(encoder.table, size) for size in slices},
        tokenizer_bytes=len(zlib.compress(encoder.tokenizer.tobytes())),
        kernel_shapes=tuple(x.shape for name, x in layers[0].items() if name.endswith("kernel")),
        vector_bytes=max(
            sum(x.nbytes + 16 for name, x in layer.items() if not name.endswith("kernel"))
            for layer in layers
        ),
        outer_bytes=sum(array.nbytes + 16 for array in outer.values()),
        vector_width=encoder.facts["vector_width"],
        pieces_used=len(corpus.frequent_pieces),
    )


def _other_languages(corpus: Corpus) -> str:
    def found() -> str:
        split = corpus.split
        # The texts that are made of the names have English words around them.
        labelled = split.train.texts[: len(split.train_numbers)] + split.real_holdout.texts
        names = [f"{in_words(name)} {about}" for name, about in split.classes.items()]
        return _languages_found(labelled or names, split.train.unlabelled)

    return corpus.cached("other languages", found)


def _languages_found(labelled: Sequence[str], unlabelled: Sequence[str]) -> str:
    """The two kinds of rows are judged apart, so that many of one cannot hide the other."""
    for kind, texts in (("labelled", labelled), ("unlabelled", unlabelled)):
        counts, sampled = other_languages(texts)
        enough = thresholds.SHARE_IN_OTHER_LANGUAGES * sampled
        if counts.total() >= max(enough, thresholds.FEWEST_IN_OTHER_LANGUAGES):
            share, each = counts.total() / sampled, _shares_of(counts, sampled)
            return f"About {share:.0%} of the {kind} rows are not in English ({each})."
    return ""


def _shares_of(counts: Counter[str], sampled: int) -> str:
    """The commonest language, and the next ones that have a hundredth of the rows."""
    first, *others = counts.most_common(_LANGUAGES_NAMED)
    named = [first, *((code, count) for code, count in others if count >= sampled / 100)]
    return ", ".join(f"{code} {count / sampled:.0%}" for code, count in named)
