"""Why a model gave a text its label."""

from dataclasses import dataclass
from html import escape

import numpy as np
from numpy.typing import NDArray

from clue_tf.text.sequences import Floats
from clue_tf.text.tokenizer import Tokenizer

# Okabe and Ito's blue and vermilion, which colour-blind readers can tell apart.
FOR, AGAINST = (0, 114, 178), (213, 94, 0)


@dataclass(frozen=True, eq=False)
class Explanation:
    """What `Classifier.explain` returns. Jupyter shows it as coloured words.

    Attributes:
        label: The label that is explained.
        probability: That label's probability for the whole text.
        tokens: The words and marks that the model read, in order.
        scores: For each token, how far the label's log-odds fall when every occurrence of that
            word is deleted. A positive score speaks for the label, and a negative one against it.
            In a text of more than about 80 words, only the 16 scores that matter most are exact.
        alignments: For CluE, each token's share in each cluster, as (layers, clusters, tokens). It
            is zero for the tokens that the network does not reach. Other models have None.
        clusters: If words share vectors, each token's cluster, or None for a token that is in no
            cluster. Other models have None.
        features: If the model reads feature columns, how far the label's log-odds fall when each
            is left out. Other models have None.
        cluster_names: A name for each cluster of `alignments`, if the model has them.
    """

    label: str
    probability: float
    tokens: list[str]
    scores: NDArray[np.float32]
    alignments: NDArray[np.float32] | None = None
    clusters: list[int | None] | None = None
    features: dict[str, float] | None = None
    cluster_names: list[str] | None = None

    def _repr_html_(self) -> str:
        words = " ".join(
            f'<span title="{score:+.2f}" style="background:rgb{colour};color:#000;'
            f'padding:1px 3px;border-radius:3px">{escape(token)}</span>'
            for token, score, colour in zip(
                self.tokens, self.scores, shades(self.scores), strict=True
            )
        )
        columns = ", ".join(f"{escape(k)} {x:+.2f}" for k, x in (self.features or {}).items())
        # The class keeps Jupyter from reading dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><b>{escape(self.label)}</b>, '
            f"{self.probability:.1%}. Blue words speak for it, and orange ones against it."
            f'<p style="line-height:1.9">{words}</p>{columns}</div>'
        )


def as_record(explanation: Explanation) -> dict[str, object]:
    """The fields that are not None, as values that JSON can hold."""
    return {
        name: value.astype(float).round(6).tolist() if isinstance(value, np.ndarray) else value
        for name, value in vars(explanation).items()
        if value is not None
    }


def scored_pieces(
    text: str, tokenizer: Tokenizer, tokens: list[str], scores: Floats
) -> list[str | tuple[str, float]]:
    """The user's own text in pieces. Each of the `tokens` comes with its score."""
    score_of = dict(zip(tokens, scores.astype(float).round(2).tolist(), strict=True))
    pieces: list[str | tuple[str, float]] = []
    done = 0
    for token, start, end in tokenizer.spans(text):
        if token in score_of and start >= done:
            pieces += [text[done:start], (text[start:end], score_of[token])]
            done = end
    return [piece for piece in (*pieces, text[done:]) if piece]


def shades(scores: Floats) -> list[tuple[int, ...]]:
    """Backgrounds for black text. Scores well under 1 stay pale, even if there is no larger one."""
    strengths = 0.6 * np.abs(scores)[:, None] / np.abs(scores).max(initial=1)
    hues = np.where(scores[:, None] > 0, FOR, AGAINST)
    return [tuple(row) for row in np.rint(255 + strengths * (hues - 255)).astype(int).tolist()]
