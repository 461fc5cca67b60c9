import numpy as np
import pytest
from scipy.special import log_softmax

from clue_tf.models.contrast import Contrast, slots_of

CLASSES = np.array([1, 0, 1, 2, 1, 0])


def unit_vectors(rows, seed):
    vectors = np.random.default_rng(seed).normal(size=(rows, 5)).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.fixture
def contrast():
    layer = Contrast(classes=3, width=5, weight=1)
    layer.remember(unit_vectors(6, seed=0), slots_of(CLASSES))
    return layer


def test_the_loss_is_the_supervised_contrastive_one_and_is_zero_for_a_text_alone(contrast):
    kept, new = unit_vectors(6, seed=0), unit_vectors(2, seed=1)
    logs = log_softmax(kept[1:] @ new[0] / 0.1)
    expected = [-logs[CLASSES[1:] == 1].mean(), 0]
    assert np.array(contrast(new, slots_of(CLASSES)[[0, 3]])) == pytest.approx(expected, abs=1e-4)


def test_the_memory_keeps_each_texts_latest_vector_until_it_is_told_to_forget(contrast):
    new, slots = unit_vectors(1, seed=1), slots_of(CLASSES)
    contrast(new, slots[:1])
    assert (contrast.memory.numpy()[slots] == [*new, *unit_vectors(6, seed=0)[1:]]).all()
    contrast.forget()
    assert not contrast.memory.numpy().any()


def test_a_large_class_never_takes_the_slots_of_another():
    classes = np.repeat([0, 1], 50)
    slots = slots_of(classes)
    assert not set(slots[:50]) & set(slots[50:])
