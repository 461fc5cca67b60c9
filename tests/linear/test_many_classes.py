"""With many classes, the linear models hold their weights sparse."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import random_array

import clue_tf
from clue_tf.linear.sparse import MANY_CLASSES, sparse_arrays
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime import ngrams
from tests.helpers import TINY, run_cli, write_csv

CLASSES = MANY_CLASSES + 10
QUICK = {"baseline": False, "cross_validate": False}


def write_rows(path, several, rows=5 * CLASSES):
    """A text has each of its classes' own words, among common ones."""
    rng, table = random.Random(path.name), [("text", "label")]
    for row in range(rows):
        own = {row % CLASSES, *rng.sample(range(CLASSES), several)}
        words = [*(f"w{n}x" for n in own), *(f"c{n}" for n in rng.sample(range(30), 3))]
        table.append((" ".join(rng.sample(words, len(words))), json.dumps([*map(str, own)])))
    return write_csv(path, table)


def trained(folder, several, **settings):
    data, test = write_rows(folder / "a.csv", several), write_rows(folder / "b.csv", several, 200)
    run = clue_tf.train(data, test=test, out=folder / "run", **QUICK, **settings)
    return json.loads((run / "metrics.json").read_text()), SavedModel.read(run / "model.clue")


@pytest.mark.parametrize("several", [0, 1])
@pytest.mark.parametrize(
    "settings",
    [
        {"model": "tfidf-linear"},
        {"max_size": "5KiB"},
        pytest.param(TINY | {"max_steps": 2}, marks=pytest.mark.slow),
    ],
    ids=["tfidf-linear", "budget", "linear path"],
)
def test_each_class_is_learned_from_its_own_word(tmp_path, settings, several):
    metrics, saved = trained(tmp_path, several, **settings)
    assert metrics["test_accuracy"] > 0.9
    assert "sparse-weights" in saved.requires
    if "max_size" in settings:
        assert 0.7 * 5120 < metrics["model_bytes"] <= 5120
        model = clue_tf.load(tmp_path / "run")
        assert model.labels[model.explain("w7x").clusters[0]] == "7"
        assert any(f"w{model.labels[at]}x" in words for at, words in model.word_clusters().items())
        assert run_cli("info", tmp_path / "run").code == 0
        assert (
            run_cli("export", tmp_path / "run", "--format=keras", "--out", tmp_path / "k").code == 0
        )
        with pytest.raises(clue_tf.ClueError, match="do not match"):
            clue_tf.load(
                replace(
                    saved.with_first_part(
                        weights=saved.parts[0].weights | {"classes.bias": np.zeros(9)}
                    ),
                    labels=saved.labels[:9],
                    confidence=type(saved.confidence)(),
                ).to_bytes()
            )


def test_an_impossible_budget_names_one_that_works(tmp_path):
    with pytest.raises(clue_tf.ClueError, match="does not fit") as refusal:
        trained(tmp_path, 1, max_size=500)
    smallest = int(str(refusal.value).split()[-1].rstrip("."))
    assert trained(tmp_path, 1, max_size=smallest)[0]["model_bytes"] <= smallest


def test_a_sparse_kernel_scores_as_the_dense_one():
    # It takes a million terms, which is more than either kernel adds at once.
    options = {"format": "csr", "dtype": np.float32, "rng": np.random.default_rng(0)}
    matrix = random_array((400, 70), density=0.2, **options)
    sparse = ngrams.kernel_of(sparse_arrays(matrix, np.zeros(70)) | {"keys": np.arange(400)})
    features = random_array((600, 400), density=0.3, **options).tocoo()
    for kernel in (sparse, ngrams.DenseKernel(sparse.dense())):
        kernel.add_to(scores := np.zeros((600, 70), np.float32), *features.coords, features.data)
        assert_allclose(scores, (features @ matrix).toarray(), rtol=1e-5)
