"""Each network keeps its answers in its file, and passes them on in a warm start."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import clue_tf
from clue_tf.learners.warm_start import take_over_weights
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runs.recorder import Recorder
from clue_tf.runs.warm_start import read_start
from clue_tf.text.vocabulary import FIRST_WORD
from tests.helpers import TINY, every_network, randomise, toy_rows
from tests.training.helpers import table_of

ROWS = [(f"{text} x{n}a x{n}b", label) for n, (text, label) in enumerate(toy_rows(90))]
# transformer-12 differs from transformer-6 only in depth.
NETWORKS = [each for each in every_network() if each.values != ("transformer-12",)]


@pytest.fixture(scope="module")
def data():
    """Each text has two rare words."""
    return clue_tf.prepare(table_of(ROWS), **TINY)


@pytest.fixture(scope="module")
def grown():
    """Its new class is the first in the alphabet and has the commonest word, so all ids move."""
    cars = [(f"wheel wheel wheel wheel {'brake ' * 9}n{n}", "car") for n in range(30)]
    return clue_tf.prepare(table_of(ROWS + cars), **TINY)


@pytest.mark.parametrize("name", NETWORKS)
def test_its_file_and_a_warm_start_answer_as_it_does(data, grown, toy_run, tmp_path, name):
    sizes = {"own_words": 40, "num_clusters": 3, "num_codebooks": 2}
    network = randomise(clue_tf.build_model(name, data, **sizes))
    clue_tf.save(network, data, tmp_path / "model.clue")
    assert not [x for x in SavedModel.read(tmp_path / "model.clue").vocabulary.words if "x" in x]
    ids = np.arange(FIRST_WORD, len(data.words))
    ids = ids[: len(ids) // 3 * 3].reshape(-1, 3)
    texts = [" ".join(data.words[id_] for id_ in row) for row in ids]
    answers = np.array(network({"tokens": ids}))
    assert_allclose(clue_tf.load(tmp_path).predict_proba(texts), answers, atol=2e-3)

    Recorder(tmp_path).write_network(network)
    later = clue_tf.build_model(name, grown, **sizes)
    take_over_weights(later, grown.corpus, replace(read_start(toy_run.folder, {}), folder=tmp_path))
    common = ["apple", "the", "rain", "goal"]
    then, now = (np.array([[*map(each.words.index, common)]]) for each in (data, grown))
    assert (then != now).all()
    of_old_classes = np.array(later({"tokens": now}))[0, 1:]
    # A new word changes the softmax over all words in tmn's memory.
    tolerance = 0.02 if name == "tmn" else 1e-5
    expected = np.array(network({"tokens": then}))[0]
    assert_allclose(of_old_classes / of_old_classes.sum(), expected, atol=tolerance)
