"""A C library of two files: the runtime's sources, with the model's data compiled in."""

import re
import shutil
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from clue_tf.export.exporter import Format, Runner
from clue_tf.export.linear_model import LinearModel, Stored, output_of, runtime_file
from clue_tf.export.unicode_tables import properties, unicode_tables
from clue_tf.model_file.encodings import packed_bits, to_levels
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.ngrams import vector_rows

_INCLUDE = re.compile(r'(?m)^#include "(?!model\.h)(.+)"\n')
_BITS_OF_FLOATS = 22  # for an array that its file does not round


class CLibrary(Format):
    needs = "C compiler"

    def write(self, saved: SavedModel, folder: Path) -> None:
        model = LinearModel(saved)
        generated = {"sizes.h": _sizes(saved, model), "data.h": _data(saved, model)}

        def included(match: re.Match[str]) -> str:
            return generated.get(match[1]) or runtime_file("c", match[1])

        for name in ("model.h", "model.c", "classify.c", "Makefile"):
            (folder / name).write_bytes(_INCLUDE.sub(included, runtime_file("c", name)).encode())

    def load(self, folder: Path, scratch: Path) -> Runner | None:
        if not (compiler := next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None)):
            return None
        program, sources = scratch / "classify", [folder / "classify.c", folder / "model.c"]
        output_of([compiler, "-std=c99", "-O1", "-o", program, *sources, "-lm"])

        def run(texts: list[str]) -> np.ndarray:
            lines = "".join(text.replace("\n", "\t") + "\n" for text in texts).encode()
            answers = output_of([program, "--all"], lines).splitlines()
            return np.array([[*map(float, answer.split(b"\t")[1::2])] for answer in answers])

        return run


def _sizes(saved: SavedModel, model: LinearModel) -> str:
    keys = len(model.arrays["keys"].values)
    return _macros(
        CLUE_LABELS=len(saved.labels),
        CLUE_MULTI_LABEL=int(not saved.task.is_exclusive),
        CLUE_KEYS=keys,
        CLUE_MOST_FOUND=min(keys, saved.max_length * (3 + model.window)),
    )


def _data(saved: SavedModel, model: LinearModel) -> str:
    tokenizer, confidence, classes = saved.tokenizer, saved.confidence, len(saved.labels)
    centre, width = confidence.link or (0, 1)
    macros = _macros(
        TOKENIZER_VERSION=tokenizer.version,
        MASK_NUMBERS=int(tokenizer.mask_numbers),
        KEEP_PUNCTUATION=int(tokenizer.keep_punctuation),
        MAX_LENGTH=f"{min(saved.max_length, 2**32 - 1)}u",
        BUCKETS=f"UINT64_C({model.buckets})",
        WINDOW=model.window,
        WIDTH=model.width,
        FACTOR=_float(confidence.factor),
        HAS_LINK=int(bool(confidence.link)),
        LINK_CENTRE=f"({_float(centre)})",
        LINK_WIDTH=_float(width),
    )
    crcs = [zlib.crc32(bytes([byte]), 2**32 - 1) ^ (2**32 - 1) for byte in range(256)]
    plain = [
        _array("const char *const clue_labels", [*map(_string, saved.labels)], 1),
        _array("const float clue_thresholds", [*map(_float, model.thresholds)]),
        _array("static const uint32_t crc_table", [*map(hex, crcs)]),
        _array("static const uint8_t ascii_properties", [*map(str, properties()[:128])], 24),
    ]
    stop_words = sorted(zlib.crc32(word.encode()) for word in tokenizer.stop_words)
    numbers = unicode_tables() | _places(model) | {"stop_words": stop_words}
    angles = np.arange(4 * classes if model.is_cosine else 0) * np.pi / (2 * classes)
    values = dict.fromkeys(("clusters", "idf"), Stored("float32", np.empty(0))) | model.arrays
    values["cosines"] = Stored("float32", np.cos(angles))
    values["shifts"] = Stored("float32", np.array(confidence.shifts))
    values["decision_weights"] = Stored("float32", np.array(confidence.decision_weights))
    packed = [_packed(name, each) for name, each in numbers.items()]
    for name in ("weights", "clusters", "idf", "bias", "cosines", "shifts", "decision_weights"):
        encoding, array = values[name]
        bits = int(encoding[6:]) if encoding.startswith("linear") else _BITS_OF_FLOATS
        lowest, step, levels = to_levels(array.astype(float), bits)
        packed.append(_packed(name, levels, bits, lowest, step))
    return "\n".join(["/* The model, and Unicode's tables. */\n", macros, *plain, *packed])


def _places(model: LinearModel) -> dict[str, Sequence[int] | np.ndarray]:
    """The indexes that lead from a bucket to its key, and on to its weights, without a search.

    A bucket's high bits are its slot, and there are about as many slots as keys.
    """
    arrays = {name: stored.values for name, stored in model.arrays.items()}
    keys, none = arrays["keys"].astype(np.int64), np.empty(0, int)
    low_bits = min((model.buckets // len(keys)).bit_length(), 32)
    slots = np.arange(((model.buckets - 1) >> low_bits) + 2)
    rows, columns = np.divmod(arrays.get("cells", none), model.width)
    shared = len(arrays.get("clusters", none)) // model.width
    return {
        "slot_starts": np.searchsorted(keys >> low_bits, slots),
        # The last number is no key. It sets the array's bits, by which the runtime finds a slot.
        "key_lows": np.r_[keys, -1] & (2**low_bits - 1),
        "rows": vector_rows(arrays.get("pointers", none), shared),
        "row_starts": np.searchsorted(rows, np.arange(len(keys) + 1)) if len(rows) else none,
        "columns": columns,
    }


def _packed(
    name: str,
    numbers: Sequence[int] | np.ndarray,
    bits: int = 0,
    lowest: float = 0,
    step: float = 1,
) -> str:
    """The C source of a `packed` array of packed.h, whose values are lowest + step × number."""
    bits = bits or int(np.max(numbers, initial=1)).bit_length()
    content = packed_bits(np.asarray(numbers, np.int64), bits)
    words = np.frombuffer(content + bytes(8 - len(content) % 4), "<u4")
    fields = f"{name}_words, {len(numbers)}, {bits}, {_float(lowest)}, {_float(step)}"
    array = _array(f"static const uint32_t {name}_words", [*map(hex, words.tolist())])
    return f"{array}static const packed {name} = {{{fields}}};\n"


def _array(declaration: str, items: list[str], a_line: int = 8) -> str:
    lines = (", ".join(items[at : at + a_line]) for at in range(0, len(items), a_line))
    return f"{declaration}[{len(items)}] = {{\n    " + ",\n    ".join(lines) + "\n};\n"


def _macros(**values: object) -> str:
    return "".join(f"#define {name} {value}\n" for name, value in values.items())


def _float(value: float) -> str:
    return f"{value:.9e}f"


def _string(text: str) -> str:
    """In octal, no character can end the string, start a comment or form a trigraph."""
    escaped = re.sub(rb"[^\w .-]", lambda match: b"\\%03o" % match[0][0], text.encode())
    return f'"{escaped.decode()}"'


C = CLibrary()
