import numpy as np
import pytest

from clue_tf.clustering.choosing import typical_texts
from clue_tf.clustering.guessing import Guesser
from clue_tf.clustering.space import TextSpace
from clue_tf.runtime.formulas import unit_length
from clue_tf.text.tokens import Tokens
from tests.clustering.made_up import WIDTH, blobs


def guessed(space, names, labelled=(), truth=()):
    rows, classes = np.array(labelled, int), len(names)
    targets = np.eye(classes, dtype=np.float32)[np.array(truth, int)[rows]]
    guesser = Guesser(space, names.astype(np.float32), Tokens.of([[]] * classes), rows, targets)
    return guesser.probabilities().argmax(axis=1)


def vague(centres):
    """Each name leans towards the next class."""
    return unit_length(centres + np.roll(centres, 1, axis=0) * 0.75)


@pytest.mark.parametrize("sizes", [[150] * 4, [500, 60, 25, 15]], ids=["even", "skewed"])
def test_the_texts_improve_on_the_nearest_name(sizes):
    space, truth, centres = blobs(sizes)
    nearest = (space.vectors @ vague(centres).T).argmax(axis=1)
    assert np.mean(nearest == truth) < 0.9
    assert np.mean(guessed(space, vague(centres)) == truth) > 0.97


def test_classes_that_cut_across_the_groups_stay_with_their_names():
    """The blobs are topics, and the classes are two faint moods within each."""
    space, _, _ = blobs([150] * 4)
    truth, names = np.arange(600) % 2, np.eye(WIDTH)[-2:]
    space = TextSpace(unit_length(space.vectors + 0.25 * names[truth]).astype("f4"), space.tokens)
    nearest = np.mean((space.vectors @ names.T).argmax(axis=1) == truth)
    assert np.mean(guessed(space, names) == truth) >= nearest - 0.01


def test_a_few_labels_overrule_wrong_names_and_stand_in_for_missing_ones():
    space, truth, centres = blobs([100] * 3)
    labelled = np.arange(0, 300, 20)
    for names in (centres[[1, 2, 0]], 0 * centres):
        assert np.mean(guessed(space, names, labelled, truth) == truth) > 0.95


def test_a_class_without_rows_gets_its_texts_beside_classes_that_have_many():
    space, truth, centres = blobs([100] * 4)
    found = guessed(space, vague(centres), np.arange(0, 300, 3), truth)
    assert np.mean(found[truth == 3] == 3) > 0.9


def test_the_first_texts_to_label_come_from_every_group_and_the_doubted_ones_first():
    space, truth, _ = blobs([200, 100, 50, 50])
    chosen = typical_texts(space, np.ones(400), 8, classes=4)
    assert (len({*chosen}), {*truth[chosen]}) == (8, {0, 1, 2, 3})
    assert truth[typical_texts(space, 1.0 * (truth == 2), 4, classes=4)[0]] == 2
