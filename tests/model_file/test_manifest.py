"""A model file whose manifest is wrong is refused, quickly and by name."""

import json
import math
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clue_tf
from clue_tf.model_file import encodings
from tests.helpers import RELEASED

IN_NUMPY = [path for path in sorted(RELEASED.glob("*/*.clue")) if not path.match("keras*")]


def rewritten(path, change):
    """The file with its manifest changed, and a checksum that agrees."""
    content = path.read_bytes()
    (size,) = struct.unpack_from("<I", content, 6)
    change(manifest := json.loads(zlib.decompress(content[10 : 10 + size])))
    packed = encodings.pack_json(manifest)
    body = content[:6] + struct.pack("<I", len(packed)) + packed + content[10 + size : -4]
    return body + struct.pack("<I", zlib.crc32(body))


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@settings(max_examples=400)
@given(
    st.sampled_from(IN_NUMPY),
    st.randoms(),
    st.sampled_from(
        [None, -1, 0, 1, 10**12, 10**400, 0.5, math.nan, "x", "uint8", [], [3], {}, True]
    ),
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_any_wrong_value_in_a_manifest_is_refused_or_harmless(tmp_path_factory, path, rng, value):
    def change(manifest):
        holder, key = rng.choice(list(places(manifest)))
        holder[key] = value

    (wrong := tmp_path_factory.getbasetemp() / "wrong.clue").write_bytes(rewritten(path, change))
    texts = json.loads(path.with_suffix(".json").read_text("utf-8"))["texts"]
    try:
        model = clue_tf.load(wrong)
        probabilities = model.predict_proba(texts)
        assert probabilities.shape == (len(texts), len(model.labels))
        assert np.isfinite(probabilities).all()
    except clue_tf.ClueError:
        pass


def test_a_file_that_would_unpack_to_too_much_is_refused(tmp_path, monkeypatch):
    def enlarge(manifest):
        manifest["arrays"][-1][2] = [2**20, 2**20]

    (tmp_path / "model.clue").write_bytes(rewritten(IN_NUMPY[0], enlarge))
    with pytest.raises(clue_tf.ClueError, match="over the limit of 4,294,967,296"):
        clue_tf.load(tmp_path)
    monkeypatch.setattr(encodings, "LARGEST_WORD_LIST", 100)
    with pytest.raises(clue_tf.ClueError, match="over 100 bytes"):
        clue_tf.load(IN_NUMPY[0])


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("requires", ["colours"], "uses 'colours'.*Upgrade"),
        ("task", "ranking", "uses the task 'ranking'.*Upgrade"),
        ("confidence/factor", math.nan, "factor cannot be nan"),
        ("confidence/factor", -2, "factor cannot be -2"),
        ("confidence/thresholds", [7], "thresholds cannot be"),
        ("architecture/epsilon", math.nan, "epsilon cannot be nan"),
        ("architecture/epsilon", -1e-9, "epsilon cannot be"),
        ("architecture/linear_factor", math.inf, "factor cannot be inf"),
        ("architecture/network_length", -3, "max_length cannot be -3"),
        ("tokenizer/mask_numbers", 1, "mask_numbers cannot be 1"),
        ("columns/text", [5], "not a string"),
        ("arrays", [["words", "float32", [10**4000] * 3, 0]], "impossible shape"),
        ("arrays", [["words", "uint3", [0, 2**32, 2**32], 0]], "over the limit"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_value_out_of_range_is_refused(tmp_path, place, value, message):
    def change(manifest):
        part, _, key = place.rpartition("/")
        manifest.get(part, manifest)[key] = value

    (tmp_path / "model.clue").write_bytes(rewritten(RELEASED / "1" / "clue-me.clue", change))
    with pytest.raises(clue_tf.ClueError, match=message):
        clue_tf.load(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda parts: parts.clear(), "no parts"),
        (lambda parts: parts[1].update(factor=-1), "factor cannot be -1"),
        (lambda parts: parts[1].update(max_length=0), "max_length cannot be 0"),
        (lambda parts: parts.append(parts[1]), "damaged: 'keys'"),
    ],
    ids=["none", "factor", "length", "no arrays"],
)
def test_a_wrong_list_of_parts_is_refused(change, message):
    path = RELEASED / "4" / "network-and-linear.clue"
    with pytest.raises(clue_tf.ClueError, match=message):
        clue_tf.load(rewritten(path, lambda manifest: change(manifest["parts"])))
