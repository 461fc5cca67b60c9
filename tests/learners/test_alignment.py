"""A word aligns to the cluster of the texts that it is typical of, and the clusters have names."""

import numpy as np
import pandas as pd
import pytest

import clue_tf
from tests.helpers import FILLERS, TOPICS, toy_rows

QUICK = {"linear_path": False, "baseline": False, "final_pass": False, "cross_validate": False}


def trained(folder, **settings):
    rows = pd.DataFrame(toy_rows(), columns=["text", "label"])
    return clue_tf.load(clue_tf.train(rows, out=folder, **QUICK, **settings))


@pytest.fixture(scope="module", params=["lstm", "pretrained"])
def model(request, tmp_path_factory, topical_encoder):
    settings = {"encoder": topical_encoder, "trained_layers": 1, "max_steps": 4}
    if request.param == "lstm":
        settings = {
            "vectors": topical_encoder,
            "width": 16,
            "max_steps": 120,
            "learning_rate": 0.01,
        }
    return trained(tmp_path_factory.mktemp("aligned"), **settings)


def test_a_topics_words_align_to_the_cluster_that_is_named_after_it(model):
    right = []
    for text, label in toy_rows(30, seed=5):
        found = model.explain(text)
        names = [found.cluster_names[row] for row in found.alignments[0].argmax(axis=0)]
        pairs = zip(found.tokens, names, strict=True)
        right += [name.startswith(f"{label}:") for word, name in pairs if word in TOPICS[label]]
    assert np.mean(right) > 0.9


def test_a_word_of_every_topic_aligns_to_no_cluster_in_particular(model):
    assert model.explain(" ".join(FILLERS)).alignments.max(axis=1).mean() < 0.6


def test_a_clusters_name_has_words_of_its_topic(model):
    names = dict(name.split(": ") for name in model.explain("the").cluster_names)
    assert names.keys() == TOPICS.keys()
    for label, words in names.items():
        assert set(words.split(", ")) <= set(TOPICS[label])


def test_build_model_keeps_the_papers_head(toy_csv, encoder):
    data = clue_tf.prepare(toy_csv, encoder=encoder)
    assert clue_tf.build_model("clue-cvae", data).spec.head == "clue"
    with pytest.raises(clue_tf.ClueError, match="head=align is for"):
        clue_tf.build_model("clue-cvae", data, head="align")
