"""A stored model is a list of parts, whose scores are summed."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import clue_tf
from clue_tf.model_file.saved_model import Part, SavedModel
from clue_tf.runtime.classifier import Classifier, raw_scores, vectors_of_texts
from clue_tf.runtime.parts import PART_KINDS, PartKind, Scorer
from tests.helpers import RELEASED, tokens_of

TEXTS = ["rain and a plum", "", "goal " * 50 + "apple"]
FROZEN = RELEASED / "4" / "frozen.clue"
EARLIER = [
    path
    for path in sorted(RELEASED.glob("[123]/*.clue"))
    if not path.name.startswith(("keras", "seen"))
]


class CountsTokens(Scorer):
    def __init__(self, part, saved):
        self.per_token = part.weights["per_token"]

    def __call__(self, tokens):
        return np.outer(tokens.lengths, self.per_token).astype(np.float32)

    def known(self, words):
        return [False] * len(words)


def test_a_new_kind_of_part_reads_its_own_length_and_adds_its_share(monkeypatch):
    saved = SavedModel.read(RELEASED / "4" / "one-part.clue")
    counter = Part("counter", {}, {"per_token": np.float32([1, 0, 0])}, max_length=9, factor=0.5)
    content = replace(saved, parts=(*saved.parts, counter)).to_bytes()
    with pytest.raises(clue_tf.ClueError, match=r"'counter'.*Upgrade"):
        clue_tf.load(content)

    monkeypatch.setitem(PART_KINDS, "counter", PartKind(f"{__name__}:CountsTokens"))
    tokens = tokens_of(TEXTS)
    added = raw_scores(clue_tf.load(content), tokens) - raw_scores(Classifier(saved), tokens)
    assert_allclose(added, [[2, 0, 0], [0, 0, 0], [4.5, 0, 0]], atol=1e-4)


@pytest.mark.parametrize("path", EARLIER, ids=lambda path: path.stem)
def test_an_earlier_file_written_again_answers_alike_and_hardly_grows(path):
    saved = SavedModel.read(path)
    again = clue_tf.load(saved.to_bytes())
    assert_allclose(again.predict_proba(TEXTS), Classifier(saved).predict_proba(TEXTS), atol=1e-4)
    if len(saved.parts) == 1 and path.parent.name != "1":
        facts_of_encoder = 32 if saved.parts[0].kind == "pretrained" else 0
        assert saved.size() <= path.stat().st_size + 8 + facts_of_encoder


def test_what_a_file_requires_follows_from_its_parts():
    saved = SavedModel.read(RELEASED / "4" / "network-and-linear.clue")
    assert "character-ngrams" in saved.requires
    assert "character-ngrams" not in replace(saved, parts=saved.parts[:1]).requires


def test_a_frozen_encoder_gives_the_unit_mean_that_clue_reads_too():
    vectors = vectors_of_texts(clue_tf.load(FROZEN), TEXTS)
    with_clue = vectors_of_texts(clue_tf.load(RELEASED / "2" / "pretrained.clue"), TEXTS)
    assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert_allclose(vectors, with_clue[:, : vectors.shape[1]], atol=1e-4)


def test_a_frozen_encoder_explains_without_alignments():
    assert clue_tf.load(FROZEN).explain("the rain and snow").alignments is None
