"""An answer's note says what the model could not read: a text's end, or its language."""

import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest
import requests

from clue_tf.model_file.saved_model import SavedModel
from tests import tiny_encoder
from tests.helpers import RELEASED, run_cli
from tests.plan.test_encoder_choice import ODD_ENGLISH, OTHER_LANGUAGES
from tests.serve.test_serve import serving

CUT, NOT_ENGLISH = "text was cut", "not in English"
PRETRAINED = RELEASED / "2" / "pretrained.clue"
ENGLISH_WORDS = ["because", "should", "people", "without", "already", "yesterday"]
FOREIGN = [text for texts in OTHER_LANGUAGES.values() for text in texts]


def have_note(note, model, texts, tmp_path):
    """For each text, after checking that CSV, JSON Lines and the service agree."""
    (file := tmp_path / "texts.txt").write_text("".join(f"{text}\n" for text in texts), "utf-8")
    table = csv.DictReader(io.StringIO(run_cli("predict", model, file).out))
    lines = map(json.loads, run_cli("predict", model, file, "--format=jsonl").out.splitlines())
    with serving(SavedModel.read(model)) as url:
        served = requests.post(f"{url}/predict", json={"texts": texts}).json()["predictions"]
    first, *others = (
        [note in row.get("note", "") for row in each] for each in (table, lines, served)
    )
    assert others == [first, first]
    return first


def with_vocabulary(words, tmp_path):
    """A stored model, whose encoder has `words` in place of some of its own."""
    saved = SavedModel.read(PRETRAINED)
    tokenizer = json.loads(saved.parts[0].weights["encoder.tokenizer"].tobytes())
    vocabulary = tokenizer["model"]["vocab"]
    for own, word in zip(tiny_encoder.FILLERS, words, strict=False):
        vocabulary[word] = vocabulary.pop(own)
    content = np.frombuffer(json.dumps(tokenizer).encode(), np.uint8)
    saved = saved.with_first_part(weights=saved.parts[0].weights | {"encoder.tokenizer": content})
    saved.write(file := tmp_path / "model.clue")
    return file


@pytest.mark.parametrize(
    "file", ["1/clue-default.clue", "1/compact.clue", "2/budget-network.clue", "2/pruned.clue"]
)
def test_a_text_that_goes_on_past_the_last_word_read_is_noted(file, tmp_path):
    most = SavedModel.read(RELEASED / file).parts[0].max_length
    texts = ["rain " * words for words in (1, most, most + 1, 3000)]
    assert have_note(CUT, RELEASED / file, texts, tmp_path) == [False, False, True, True]


def test_an_encoder_counts_pieces_and_not_words(tmp_path):
    most = SavedModel.read(PRETRAINED).parts[0].max_length - 2  # beside [CLS] and [SEP]
    texts = ["rain " * most, "rain " * (most + 1), "z" * most, "z" * (most + 1)]
    assert have_note(CUT, PRETRAINED, texts, tmp_path) == [False, True, False, True]


def test_an_english_encoder_notes_other_languages_and_not_odd_english(tmp_path):
    model, english = with_vocabulary(ENGLISH_WORDS, tmp_path), [*ODD_ENGLISH, "rain again today"]
    found = have_note(NOT_ENGLISH, model, FOREIGN + english, tmp_path)
    assert found == [True] * len(FOREIGN) + [False] * len(english)


def test_other_models_note_no_language(tmp_path):
    multilingual = with_vocabulary([*ENGLISH_WORDS, "siempre", "porque", "ahora"], tmp_path)
    for model in (multilingual, RELEASED / "2" / "pruned.clue"):
        assert not any(have_note(NOT_ENGLISH, model, FOREIGN, tmp_path))


def test_a_light_install_still_notes_another_script(tmp_path):
    program = (
        "import sys; sys.modules.update(py3langid=None, threadpoolctl=None);"
        "import clue_tf.cli; clue_tf.cli.main()"
    )
    command = [sys.executable, "-c", program, "predict", with_vocabulary(ENGLISH_WORDS, tmp_path)]
    texts = f"{OTHER_LANGUAGES['ru'][0]}\n{OTHER_LANGUAGES['de'][0]}\n"
    done = subprocess.run(command, input=texts, capture_output=True, encoding="utf-8", check=True)
    assert [NOT_ENGLISH in line for line in done.stdout.splitlines()[1:]] == [True, False]
