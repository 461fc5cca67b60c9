import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from clue_tf.text.sequences import Sequences
from clue_tf.text.windows import Windows

CLOSING = 99


@given(st.lists(st.integers(0, 40), min_size=1, max_size=5), st.integers(1, 3), st.integers(1, 9))
def test_every_piece_is_in_one_window_between_the_opening_and_the_closing(lengths, opening, room):
    windows, start = Windows(opening + room + 1, opening), [*range(1, opening + 1)]
    own = [[100 * text + n for n in range(length)] for text, length in enumerate(lengths, 1)]
    texts = [[*start, *pieces, CLOSING] for pieces in own]
    laid_out = windows.laid_out(Sequences.of(np.concatenate(texts), np.array([*map(len, texts)])))
    apart, firsts = windows.apart(laid_out)

    found = [apart.padded(np.array([row]))[0] for row in range(len(apart))]
    for pieces, text, first, last in zip(own, texts, firsts, [*firsts[1:], None], strict=True):
        shares = [pieces[at : at + room] for at in range(0, len(pieces), room)] or [[]]
        assert [x.tolist() for x in found[first:last]] == [[*start, *x, CLOSING] for x in shares]
        assert windows.without_repeats(found[first:last]).tolist() == text
