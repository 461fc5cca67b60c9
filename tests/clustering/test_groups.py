import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from clue_tf.clustering.groups import group_count, grouped, merged, with_clues_loss
from clue_tf.clustering.naming import (
    characteristic_terms,
    distinct_names,
    terms_of,
    without_overlaps,
)
from tests.clustering.made_up import blobs


@pytest.mark.parametrize("sizes", [[80] * 5, [300, 80, 40, 30]], ids=["even", "skewed"])
def test_it_finds_the_groups(sizes):
    space, truth, _ = blobs(sizes, spread=0.12)
    assert adjusted_rand_score(truth, grouped(space, len(sizes), seed=0)) > 0.97


def test_clues_loss_mends_a_start_that_is_half_wrong():
    space, truth, _ = blobs([80] * 4)
    rng = np.random.default_rng(0)
    start = np.where(rng.random(320) < 0.6, rng.integers(4, size=320), truth)
    assert np.mean(with_clues_loss(space, start, 4) == truth) > 0.98


@pytest.mark.parametrize(("sizes", "count"), [([30] * 20, 20), ([20, 20, 10], 3)])
def test_the_number_of_groups_follows_the_texts(sizes, count):
    assert group_count(blobs(sizes, spread=0.1)[0], seed=0) == count


def test_the_coarser_level_joins_groups_that_lie_together():
    space, truth, _ = blobs([60] * 2)
    parents = merged(space, 2 * truth + np.arange(120) % 2, 2).tolist()
    assert parents[0] == parents[1] != parents[2] == parents[3]


def names_of(*groups):
    texts = [text for group in groups for text in group]
    numbers = np.arange(len(groups)).repeat([*map(len, groups)])
    each = characteristic_terms(texts, numbers, len(groups))
    return [without_overlaps(terms, 2) for terms in each]


def test_terms_are_whole_words_and_no_stop_words_or_addresses():
    found = terms_of("I don't think you've got the card's PIN, see www.a.org or l'hôtel")
    assert found == {"think", "got", "card", "pin", "card pin", "hôtel"}


def test_names_are_neither_the_commonest_words_nor_the_rarest_in_any_script():
    german = ["wo ist die Karte"] * 9 + ["wo ist Zufall"], ["wie ist das Wetter"] * 9
    assert [terms[0] for terms in names_of(*german)] == ["karte", "wetter"]
    hindi, chinese = names_of(["मुझे किताबें 今天"] * 9, ["मुझे 今天，足球比赛"] * 9)
    assert (hindi[0], chinese[0]) == ("किताबें", "足球比赛")


def test_every_group_gets_a_name_of_its_own():
    assert distinct_names([["a", "b"], [], ["a", "b"]]) == ["a, b", "group 2", "a, b 3"]
