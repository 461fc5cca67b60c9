"""Dividing a long text into windows, each of which an encoder reads as a text of its own."""

from dataclasses import dataclass

import numpy as np

from clue_tf.text.ngrams import places_in_texts
from clue_tf.text.sequences import Integers, Sequences


@dataclass(frozen=True)
class Windows:
    """Every window repeats the text's `opening` pieces and its closing one around its own share.

    All of a text's windows but the last are full, so their bounds follow from its length alone.
    """

    size: int  # in pieces
    opening: int = 1  # the special token that opens a text, and the pieces of any prompt

    @property
    def room(self) -> int:
        """How many of the text's own pieces a window holds."""
        return self.size - self.opening - 1

    def laid_out(self, texts: Sequences) -> Sequences:
        """Each text as its windows, end to end."""
        if texts.lengths.max(initial=0) <= self.size:
            return texts
        own = texts.lengths - self.opening - 1
        windows = np.maximum(-(-own // self.room), 1)
        lengths = own + windows * (self.opening + 1)
        window, place = np.divmod(places_in_texts(lengths), self.size)
        sources = np.where(place < self.opening, place, window * self.room + place)
        last = np.repeat(texts.lengths - 1, lengths)
        sources = np.where(place == self.size - 1, last, sources)
        return Sequences.of(texts.ids[np.repeat(texts.starts, lengths) + sources], lengths)

    def apart(self, laid_out: Sequences) -> tuple[Sequences, Integers]:
        """Each window as a text, and the number of each text's first window."""
        counts = -(-laid_out.lengths // self.size)
        offsets = self.size * places_in_texts(counts)
        starts = laid_out.starts.repeat(counts) + offsets
        lengths = np.minimum(laid_out.lengths.repeat(counts) - offsets, self.size)
        return Sequences(laid_out.ids, starts, lengths), counts.cumsum() - counts

    def without_repeats(self, of_windows: list[np.ndarray]) -> np.ndarray:
        """Join the rows that one text's windows have for their pieces, with each piece once."""
        own = [rows[self.opening : -1] for rows in of_windows]
        return np.concatenate([of_windows[0][: self.opening], *own, of_windows[-1][-1:]])
