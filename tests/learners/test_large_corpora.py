"""What the linear models do with a large corpus, shown on a small one that is taken for large."""

import numpy as np
import pytest

import clue_tf
from clue_tf.learners import linear_paths, shared_vectors
from clue_tf.learners.linear_paths import SearchedPath
from clue_tf.linear.sampling import within_memory
from clue_tf.runs.recorder import Recorder
from clue_tf.settings import NgramSettings
from tests.training.helpers import NGRAMS, corpus_for, table_of

# Only a model that saw a row can tell its class from its one word.
NAMED_ROWS = table_of((f"w{n}", "abc"[n % 3]) for n in range(300))


def test_the_path_chooses_on_a_sample_and_then_sees_every_row(monkeypatch):
    monkeypatch.setattr(linear_paths, "search_share", lambda rows: 0.15)
    corpus = corpus_for(NAMED_ROWS)
    path = SearchedPath(corpus, NgramSettings(vectors="none", character_ngrams=False))
    scores = path.scores(path.fit(corpus.train, Recorder()), corpus.train.tokens)
    assert (scores.argmax(axis=1) == corpus.train.targets).all()


def test_so_does_the_ngram_model(tmp_path, monkeypatch):
    monkeypatch.setattr(shared_vectors, "search_share", lambda rows: 0.15)
    settings = NGRAMS | {"max_size": "6KiB", "final_pass": False}
    model = clue_tf.load(clue_tf.train(NAMED_ROWS, out=tmp_path, **settings))
    rows = corpus_for(NAMED_ROWS).split.train
    assert np.mean(np.array(model.predict(rows.texts)) == rows.labels) > 0.97


def test_rows_past_the_bound_on_memory_are_left_out_with_a_warning(caplog):
    rows = corpus_for(NAMED_ROWS).train
    assert len(within_memory(rows, seed=0, most_tokens=90)) == pytest.approx(90, abs=1)
    assert "sees 33% of the rows" in caplog.text


def test_runs_of_characters_come_from_a_sample(monkeypatch):
    monkeypatch.setattr(linear_paths, "MANY_CLASSES", 2)
    corpus = corpus_for(NAMED_ROWS)

    def keys():
        path = SearchedPath(corpus, NgramSettings(vectors="none"))
        return len(path.fit(corpus.train, Recorder()).weights["keys"])

    from_all = keys()
    monkeypatch.setattr(linear_paths, "MOST_CHARACTERS", 100)
    assert keys() < from_all / 2
