"""Word scores, alignments and clusters, in Python and from the command."""

import json
import os
import subprocess
from itertools import product

import numpy as np
import pytest
from bs4 import BeautifulSoup
from numpy.testing import assert_allclose
from scipy.special import logit

import clue_tf
from clue_tf.runtime.deletion import Text, deletion_scores, tokens_read
from tests.helpers import PROGRAM, RELEASED, TOPICS, randomise, run_cli


@pytest.fixture(scope="module")
def model(toy_run):
    return clue_tf.load(toy_run.folder)


def untrained(data, folder, name, **settings):
    network = randomise(clue_tf.build_model(name, data, **settings))
    clue_tf.save(network, data, folder / "model.clue")
    return network, clue_tf.load(folder)


@pytest.mark.parametrize("label", [None, "fruit"])
def test_a_score_is_the_fall_in_log_odds_without_that_word(model, label):
    found = model.explain("Rain goal, rain plum", label)
    assert (found.label, found.tokens) == (
        label or "weather",
        ["rain", "goal", ",", "rain", "plum"],
    )
    without = [
        "goal, plum",
        "rain, rain plum",
        "rain goal rain plum",
        "goal, plum",
        "rain goal, rain",
    ]
    probabilities = model.predict_proba(without)[:, model.labels.index(found.label)]
    assert_allclose(found.scores, logit(found.probability) - logit(probabilities), atol=0.01)


@pytest.mark.parametrize("file", ["1/clue-me", "1/compact-me", "1/ngrams", "1/tfidf", "4/frozen"])
def test_the_word_that_gives_the_label_away_ranks_first(file):
    model = clue_tf.load(RELEASED / f"{file}.clue")
    for label, words in TOPICS.items():
        found = model.explain(f"the {words[0]} of today", label)
        assert found.tokens[found.scores.argmax()] == words[0]


def test_the_alignments_are_those_of_the_keras_layers(toy_data, tmp_path, monkeypatch):
    network, model = untrained(toy_data, tmp_path, "clue-baseline", num_layers=2, num_clusters=4)
    seen, align = [], type(network.aligns[0]).call

    def recording(layer, inputs, mask=None):
        seen.append(align(layer, inputs, mask))
        return seen[-1]

    monkeypatch.setattr(type(network.aligns[0]), "call", recording)
    words = ["the", "rain", "of", "plum", "goal"]
    network({"tokens": np.array([[toy_data.words.index(word) for word in words]], np.int32)})
    found = model.explain(" ".join(words))
    assert (found.alignments.shape, found.clusters) == ((2, 4, 5), None)
    assert_allclose(found.alignments, np.transpose(seen[-2:], (0, 2, 1)), atol=1e-5)


def test_a_compact_model_gives_each_words_cluster(toy_data, tmp_path):
    _, model = untrained(toy_data, tmp_path, "compact-me", own_words=1, num_clusters=4)
    commonest, *others = toy_data.words[2:]
    found = model.explain(" ".join([commonest, *others]))
    assert (found.alignments, found.clusters[0]) == (None, None)
    cluster_of = {word: n for n, words in model.word_clusters().items() for word in words}
    assert found.clusters[1:] == [cluster_of[word] for word in others]
    assert model.explain("").clusters == []


def test_empty_and_overlong_texts_are_explained(model):
    assert model.explain("").alignments.shape == (1, 3, 0)
    found = model.explain("the " * 299 + "rain")
    assert found.scores.shape == (300,)
    assert found.scores[-1] != 0  # only the linear path reads that far
    assert_allclose(found.alignments[0].sum(axis=0), np.arange(300) < 256, atol=1e-5)


def long_text(words):
    """Distinct words that say nothing, among which two speak for the weather and one for sport."""
    fillers = ["".join(letters) for letters in product("bcdfghjklmnp", repeat=3)][:words]
    fillers[7], fillers[-9], fillers[words // 2] = "rain", "snow", "goal"
    return fillers


@pytest.mark.parametrize("run", ["toy_run", "encoder_run"])
def test_the_words_that_matter_in_a_long_text_have_their_exact_scores(run, request):
    model, words = clue_tf.load(request.getfixturevalue(run).folder), long_text(120)
    found = model.explain(" ".join(words), "weather")
    without = [" ".join(other for other in words if other != word) for word in words]
    exact = logit(found.probability) - logit(model.predict_proba(without)[:, 2])
    telling = [words.index(word) for word in ("rain", "snow", "goal")]
    assert_allclose(found.scores[telling], exact[telling], atol=0.005)
    assert not np.allclose(found.scores, exact, atol=0.005)


def test_the_tokens_that_an_explanation_reads_grow_linearly():
    def read_for(words):
        counts = []

        def log_odds(variants):
            counts.append(len(variants.ids))
            return variants.lengths.astype(np.float32)

        deletion_scores(log_odds, Text(long_text(words)))
        assert sum(counts) == pytest.approx(tokens_read(long_text(words)), rel=0.1)
        return sum(counts)

    assert read_for(150) < 28 * 150
    assert read_for(1500) < 10.5 * read_for(150)


def test_jupyter_shows_the_words_as_text(model):
    page = BeautifulSoup(model.explain("<b>rain</b> http://a.example")._repr_html_(), "html.parser")
    assert [span.text for span in page.p.find_all(True)] == [*"<b>", "rain", *"</b>", "<url>"]


def test_the_command_gives_the_numbers_and_colours_a_terminal(toy_run, model, monkeypatch):
    found = json.loads(
        run_cli("explain", toy_run.folder, "rain plum", "--json", "--label=sport").out
    )
    expected = model.explain("rain plum", "sport")
    assert list(found) == [
        "label",
        "probability",
        "tokens",
        "scores",
        "alignments",
        "cluster_names",
    ]
    assert_allclose(found["scores"], expected.scores, atol=1e-6)
    assert_allclose(found["alignments"], expected.alignments, atol=1e-6)

    plain = run_cli("explain", toy_run.folder, "rain [red]").out
    _, of_words, of_clusters = plain.split("\n\n")
    assert [line.split()[0] for line in of_words.splitlines()[1:]] == ["rain", "[", "red", "]"]
    assert all(name in of_clusters for name in expected.cluster_names)
    assert "\x1b" not in plain
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "mrain\x1b[0m" in run_cli("explain", toy_run.folder, "rain").out


def test_case_composition_and_the_locale_do_not_change_the_tokens(toy_run):
    command = [PROGRAM, "explain", toy_run.folder, "-", "--json"]
    text, environment = "ПРИВЕТ E\u0301cole привет école".encode(), os.environ | {"LC_ALL": "C"}
    found = json.loads(subprocess.check_output(command, input=text, env=environment))
    assert found["tokens"] == ["привет", "école"] * 2


def test_a_wrong_label_or_a_list_is_refused(model):
    with pytest.raises(clue_tf.ClueError, match="nearest are 'sport'"):
        model.explain("rain", "sports")
    with pytest.raises(TypeError, match="not a string"):
        model.explain(["rain"])
