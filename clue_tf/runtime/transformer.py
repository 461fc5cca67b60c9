"""Running a pretrained encoder over texts: in windows, on every core, and with a cache."""

import hashlib
import json
from collections.abc import Callable
from importlib.util import find_spec
from threading import Lock
from typing import Any, Protocol, Self

import numpy as np

from clue_tf.model_file.saved_model import Part, Weights
from clue_tf.runtime.architectures import architecture_named, by_stage
from clue_tf.runtime.formulas import piece_vectors, pooled, unit_length
from clue_tf.runtime.numpy_engine import NumpyEngine, NumpyOperations
from clue_tf.runtime.threads import on_every_core, one_thread
from clue_tf.text.pieces import PieceFeaturizer
from clue_tf.text.sequences import Floats, Integers, Sequences
from clue_tf.text.windows import Windows

# A narrower encoder gains little speed from int8, and its few numbers average out less rounding.
NARROWEST_IN_INT8 = 128
_PIECES_AT_ONCE = 512
_WINDOWS_BETWEEN_SAVES = 2048
# These show an engine which channels are large. Those are much the same in every text.
_SAMPLE = [
    "hi, my card was charged twice on 3 May and i still can't log in. why? please help me today!",
    "The council said on Tuesday that prices (up 4.5% in a year) would fall before the election.",
    "What a slow, lovely film: it is never dull, though the last half hour makes no sense at all.",
    "Stir the onions in hot oil, add salt and two cups of water, and let them simmer until soft.",
]

Advance = Callable[[float], None]  # is told of each share of the work that has been done


class Engine(Protocol):
    """What does an encoder's arithmetic."""

    def __init__(
        self, facts: dict[str, Any], weights: Weights, layers: int | None, sample: Floats
    ) -> None:
        """With a number of `layers` it stops after those, as `forward_pass` does.

        `sample` is a typical input, from which it may learn how to round its values.
        """

    @staticmethod
    def name() -> str:
        """Engines of the same name give the same results."""

    def __call__(self, vectors: Floats) -> Floats:
        """The states of windows of one length, from their pieces' vectors: (B, T, D).

        A window's states do not depend on the others.
        """

    def product_with(self, kernel: Floats, sample: Floats) -> Callable[[Floats], Floats]:
        """A function that multiplies values like `sample` by `kernel`, in this arithmetic."""


def engine_for(part: Part) -> type[Engine]:
    """Int8 where the file has rounded its weights anyway, and ONNX Runtime is installed."""
    kernels = [name for name in part.weights if name.startswith("encoder.0.") and "kernel" in name]
    is_rounded = all(part.encodings.get(name, "").startswith("columns") for name in kernels)
    is_wide = max(part.weights[name].shape[0] for name in kernels) >= NARROWEST_IN_INT8
    if not (is_rounded and is_wide and find_spec("onnxruntime") and find_spec("onnx")):
        return NumpyEngine
    from clue_tf.runtime.int8_engine import Int8Engine

    return Int8Engine


def windows_of(facts: dict[str, Any]) -> Windows:
    return Windows(facts["window"], facts["opening_pieces"])


class TransformerEncoder:
    """Runs the encoder of a model's part. Texts are given as `PieceFeaturizer` lays them out."""

    def __init__(self, part: Part, pieces: PieceFeaturizer, layers: int | None = None) -> None:
        """With a number of `layers` it gives the states after those, and can give no vectors."""
        self._facts, self._weights, self._layers = part.architecture, part.weights, layers
        architecture_named(self._facts["encoder_architecture"])  # so that a new one is refused now
        self._engine_type = engine_for(part)
        self._windows, self.sample = pieces.windows, pieces.openings(_SAMPLE)
        self._after_pooling = NumpyOperations(self._facts, by_stage(self._weights, 0)[0])
        self._cache: Any = None
        self._engine: Engine | None = None
        self._building = Lock()

    @property
    def engine(self) -> Engine:
        """It is built when it is first needed, since the cache may have every text."""
        if not self._engine:
            with self._building, one_thread():
                sample = piece_vectors(self._weights, self.sample)
                arguments = self._facts, self._weights, self._layers, sample
                self._engine = self._engine or self._engine_type(*arguments)
        return self._engine

    def with_cache(self) -> Self:
        """From now on, look vectors up in the cache on disk, and add new ones to it."""
        from clue_tf.runtime.vector_cache import VectorCache

        arithmetic = [self._engine_type.name(), self._facts]
        digest = hashlib.sha256(json.dumps(arithmetic, sort_keys=True).encode())
        for name, array in sorted(self._weights.items()):
            if not name.startswith("classes."):  # which come after the vectors
                digest.update(name.encode())
                digest.update(np.ascontiguousarray(array).data)
        self._cache = VectorCache(digest.digest())
        return self

    def __call__(self, pieces: Integers) -> Floats:
        """The states (B, T, D) of windows that all have T pieces."""
        return self.engine(piece_vectors(self._weights, pieces))

    def states(self, texts: Sequences, advance: Advance) -> Sequences:
        """A state for each piece of the texts, in half precision."""
        texts = Sequences.of(texts.end_to_end(), texts.lengths)
        windows, _ = self._windows.apart(texts)
        width = piece_vectors(self._weights, np.ones(1, int)).shape[1]
        states = np.empty((len(texts.ids), width), np.float16)

        def run(rows: Integers) -> None:
            pieces = windows.padded(rows)
            states[windows.starts[rows, None] + np.arange(pieces.shape[1])] = self(pieces)
            advance(pieces.size / len(states))

        on_every_core(run, _of_one_length(windows))
        return Sequences.of(states, texts.lengths)

    def vectors(
        self,
        texts: Sequences,
        head: Callable[[Floats], Floats] | None = None,
        advance: Advance = lambda share: None,
        *,
        uses_cache: bool = True,
    ) -> Floats:
        """Each text's vector of unit length, which is the mean of its windows' by their lengths.

        A `head` makes more numbers of each window's states. Their maxima follow the vector.
        """
        windows, firsts = self._windows.apart(texts)
        found = self._of_windows(windows, head, advance, self._cache if uses_cache else None)
        if len(windows) == len(texts):
            return found
        width = self._facts["vector_width"]
        weighted = found[:, :width] * windows.lengths[:, None].astype(np.float32)
        means = unit_length(np.add.reduceat(weighted, firsts))
        # One window stays as it is, so that its last digits do not depend on its batch.
        is_one_window = texts.lengths <= self._windows.size
        means[is_one_window] = found[firsts[is_one_window], :width]
        return np.hstack([means, np.maximum.reduceat(found[:, width:], firsts)])

    def _of_windows(
        self,
        windows: Sequences,
        head: Callable[[Floats], Floats] | None,
        advance: Advance,
        cache: Any,
    ) -> Floats:
        distinct, copies = _without_repeats(windows)
        found: dict[int, Floats] = cache.get(distinct) if cache else {}
        missing = np.array([row for row in range(len(distinct)) if row not in found], np.intp)
        total = distinct.lengths[missing].sum()

        def run(rows: Integers) -> None:
            states = self(distinct.padded(rows))
            real = np.ones((*states.shape[:2], 1), np.float32)
            vectors = pooled(self._facts, states, real, self._after_pooling)
            vectors = np.hstack([vectors, head(states)]) if head else vectors
            found.update(zip(rows.tolist(), vectors, strict=True))
            advance(real.size / total)

        missing = missing[np.argsort(distinct.lengths[missing], kind="stable")]
        for start in range(0, len(missing), _WINDOWS_BETWEEN_SAVES):
            rows = missing[start : start + _WINDOWS_BETWEEN_SAVES]
            on_every_core(run, [rows[batch] for batch in _of_one_length(distinct[rows])])
            if cache:
                cache.put(distinct[rows], np.array([found[row] for row in rows.tolist()]))
        return np.array([found[row] for row in copies])


def _of_one_length(windows: Sequences) -> list[Integers]:
    """Row numbers in batches, within each of which no window needs padding."""
    by_length: dict[int, list[int]] = {}
    for row, length in enumerate(windows.lengths.tolist()):
        by_length.setdefault(length, []).append(row)
    batches = []
    for length, rows in sorted(by_length.items(), reverse=True):
        size = max(_PIECES_AT_ONCE // length, 1)
        batches += [np.array(rows[start : start + size]) for start in range(0, len(rows), size)]
    return batches


def _without_repeats(windows: Sequences) -> tuple[Sequences, list[int]]:
    """The distinct windows, and the number of each window among them.

    An explanation has many repeats, since deleting a word changes no earlier window.
    """
    number_of: dict[bytes, int] = {}
    rows, copies = list[int](), list[int]()
    bounds = zip(windows.starts.tolist(), windows.lengths.tolist(), strict=True)
    for row, (start, length) in enumerate(bounds):
        copies.append(
            number_of.setdefault(windows.ids[start : start + length].tobytes(), len(rows))
        )
        if copies[-1] == len(rows):
            rows.append(row)
    return windows[np.array(rows, np.intp)], copies
