"""Text GCN's answers, which are looked up and not computed."""

from hashlib import blake2b

from clue_tf.errors import ClueError
from clue_tf.model_file.saved_model import Part, SavedModel
from clue_tf.runtime.parts import Scorer
from clue_tf.text.sequences import UNKNOWN, Floats
from clue_tf.text.tokens import Tokens


class SeenTexts(Scorer):
    """Text GCN's scores for the texts of its graph, whose digests are the file's vocabulary."""

    reads_new_texts = False

    def __init__(self, part: Part, saved: SavedModel) -> None:
        self._digests = part.vocabulary
        self._scores = part.weights["scores"].reshape(len(part.vocabulary), len(saved.labels))

    def __call__(self, tokens: Tokens) -> Floats:
        rows = self._digests.encode(Tokens.of([digest(text)] for text in tokens)).ids
        if UNKNOWN in rows:
            raise ClueError(
                "text-gcn can classify only the texts of its graph, and not new or changed ones. "
                "To include texts, add them to the training file with an empty label."
            )
        return self._scores[rows]

    def known(self, words: list[str]) -> list[bool]:
        return [True] * len(words)


def digest(tokens: list[str]) -> str:
    return blake2b(" ".join(tokens).encode(), digest_size=8).hexdigest()
