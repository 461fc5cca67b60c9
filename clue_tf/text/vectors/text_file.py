"""Vectors in the text format of GloVe, word2vec and fastText: a word and its numbers a line."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, takewhile
from pathlib import Path
from statistics import mode

import numpy as np
from numpy.typing import NDArray

from clue_tf.errors import ClueError
from clue_tf.files import read_lines
from clue_tf.text.tokenizer import normalise
from clue_tf.text.vectors.word_vectors import WordVectors, narrowed

Lines = Iterator[tuple[int, str]]


def read_vectors_file(source: str, path: Path, words: Sequence[str], width: int) -> WordVectors:
    """Read the vectors of `words`. They keep their values unless they are wider than `width`."""
    advice = ", with a word and its numbers on each line (binary vector files are not read)"
    lines: Lines = (
        (number, line.rstrip(" \t\r\n").replace("\t", " "))
        for number, line in enumerate(read_lines(path, advice=advice), 1)
        if line.strip()
    )
    file_width, lines = _find_width(path, lines)

    row_of = {word: row for row, word in enumerate(words)}
    matrix = np.zeros((len(words), file_width), np.float32)
    found, exact = np.zeros((2, len(words)), bool)
    for number, line in lines:
        # Counting spaces is much quicker than splitting the many lines that are not wanted.
        spaces = line.count(" ")
        if spaces < file_width:
            raise _broken(path, number, file_width)
        if spaces > file_width:
            continue  # an entry with spaces in it, such as "route 66", which no token can match
        word, _, numbers = line.partition(" ")
        row = row_of.get(normalise(word))
        # In a cased file, "apple" wins over "Apple"; failing that, the first spelling does.
        if row is not None and not (exact[row] or (found[row] and word != words[row])):
            vector = _parse(numbers)
            if vector is None or len(vector) != file_width:
                raise _broken(path, number, file_width)
            matrix[row], found[row], exact[row] = vector, True, word == words[row]
    if file_width > width:
        matrix = narrowed(matrix, found, width)
    return WordVectors(source, matrix, found, whole=found)


def file_words(path: Path) -> Iterator[str]:
    """The file's words in its order, which by custom is that of falling frequency."""
    return (word for line in read_lines(path) for word in line.split(maxsplit=1)[:1])


def _find_width(path: Path, lines: Lines) -> tuple[int, Lines]:
    """Return the vectors' width, and the lines without word2vec's "rows width" header."""
    number, line = next(lines, (1, ""))
    fields = line.split(" ")
    if len(fields) == 2 and all(field.isdecimal() for field in fields):
        width = int(fields[1])
    else:
        top = [(number, line), *islice(lines, 20)]  # a few entries may end in a number
        ends = (reversed(each.split(" ")[1:]) for _, each in top)
        width = mode(len([*takewhile(_is_number, fields)]) for fields in ends)
        lines = chain(top, lines)
    if width < 2:
        raise ClueError(f"{path}, line {number}: expected a word and at least two numbers.")
    return width, lines


def _parse(numbers: str) -> NDArray[np.float32] | None:
    try:
        vector = np.array(numbers.split(" "), np.float32)
    except ValueError:
        return None
    return vector if np.isfinite(vector).all() else None


def _is_number(field: str) -> bool:
    return _parse(field) is not None


def _broken(path: Path, number: int, width: int) -> ClueError:
    return ClueError(f"{path}, line {number}: expected a word and {width} finite numbers.")
