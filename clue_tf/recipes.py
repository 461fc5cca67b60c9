"""Where each recipe differs from `Config`'s defaults, which are CluE's `default` recipe."""

from typing import Any

# (data set, short texts?): where the CluE paper cuts at neither 20 nor 200 tokens.
PAPER_LENGTHS = {("yahoo_answers", True): 28, ("ag_news", False): 120, ("dbpedia", False): 120}
SUMMING_MODELS = ("compact-se", "compact-ce", "compact-me")


BASELINE = "tfidf-linear"
NGRAM_LENGTH = 2000  # tokens that the linear models read
VECTOR_WIDTH = 300

# A network trained in the usual way, with none of what the default CluE adds.
_PLAIN = {
    "use_unlabelled": False,
    "linear_path": False,
    "unseen_words": False,
    "weight_bits": None,
    "rate_decay": False,
    "max_steps": 10_000,
    "final_pass": False,
}
# On long texts the linear path does most of the work, and a step's time grows with width².
_NARROW = {"width": 128, "dropout": 0.2, "word_dropout": 0.1, "learning_rate": 5e-3}
_WARMED_UP = {"rate_decay": True, "learning_rate": 3e-4}  # without that, a deep one diverges
_OF_THEIR_PAPERS: dict[str, dict[str, Any]] = {
    "transformer-6": _WARMED_UP,
    "transformer-12": _WARMED_UP,
    "text-gcn": {
        "drop_stop_words": True,
        "keep_punctuation": False,
        "min_count": 5,
        "max_length": NGRAM_LENGTH,
        "use_unlabelled": True,
        "vectors": "none",
        "width": 200,
        "dropout": 0.5,
        "learning_rate": 0.02,
        "max_steps": 200,
        "patience": 10,
    },
}


def recipe_settings(recipe: str, model: str, dataset: str, long_texts: bool) -> dict[str, Any]:
    if model == BASELINE:
        return _baseline(recipe, dataset)
    if model.startswith("compact-"):
        embedding = model.removeprefix("compact-")
        return _poster(embedding, dataset) if recipe == "paper" else _compact(embedding)
    if not model.startswith("clue-"):
        shared = _clue_paper(dataset) if recipe == "paper" else _PLAIN | {"learning_rate": 1e-3}
        return shared | _OF_THEIR_PAPERS.get(model, {})
    if recipe == "paper":
        return _clue_paper(dataset)
    return {"use_unlabelled": model != "clue-baseline"} | (_NARROW if long_texts else {})


def budget_settings(recipe: str, model: str, encoder: str | None) -> dict[str, Any]:
    """What changes under `max_size`. `encoder` is the one that the user named, if any."""
    sums = encoder == "sum" if encoder else recipe == "default"
    if not (sums and model in SUMMING_MODELS):
        return {"max_words": 100_000, "weight_bits": 8, "linear_path": False, "final_pass": False}
    return {
        "encoder": "sum",
        "max_words": 100_000,
        "max_length": NGRAM_LENGTH,
        "vectors": "auto",
        "width": VECTOR_WIDTH,
        "num_clusters": None,
        "own_words": None,
        "calibrate": True,
        "final_pass": True,
    }


def _baseline(recipe: str, dataset: str) -> dict[str, Any]:
    own = {"vectors": "none", "max_length": NGRAM_LENGTH, "weight_bits": 16}
    if recipe == "default":
        return _PLAIN | own | {"final_pass": True}
    paper = _clue_paper(dataset)
    return _PLAIN | own | {key: paper[key] for key in ("split", "max_holdout_rows")}


def _clue_paper(dataset: str) -> dict[str, Any]:
    return _PLAIN | {
        "split": "80-20" if dataset in ("imdb", "yahoo_answers") else "official",
        "max_holdout_rows": None,
        "mask_numbers": True,
        "keep_punctuation": False,
        "min_count": 4,
        "max_words": None,
        "max_length": None,
        "batch_size": None,
        "vectors": "glove",
        "width": 300,
        "num_layers": 3,
        "alpha": 1.0,
        "centroid_init": "kmeans",
        "reconstruction": "squared",
        "lambda_cluster": 1.0,
        "lambda_kl": 1.0,
        "learning_rate": 1e-3,
        "dropout": 0.2,
        "word_dropout": 0.0,
        "patience": 30,
        "calibrate": False,
    }


def _compact(embedding: str) -> dict[str, Any]:
    return _PLAIN | {
        "embedding": embedding,
        "max_words": 3000,
        "vectors": "auto" if embedding == "codes" else "none",
        "width": 50 if embedding == "codes" else 8,
        "num_clusters": 32,
        "dropout": 0.0,
        "word_dropout": 0.0,
        "learning_rate": 3e-3,
        "clip_norm": 10.0,
        "lazy_adam": False,
    }


def _poster(embedding: str, dataset: str) -> dict[str, Any]:
    return _compact(embedding) | {
        "max_holdout_rows": 2000 if dataset == "imdb" else 5000,
        "max_length": 400,
        "batch_size": 20,
        "vectors": "glove" if embedding == "codes" else "none",
        "learning_rate": 1e-3,
        "pointer_rate_factor": 1.0,
        "max_steps": None,
        "patience": 40,
        "calibrate": False,
    }
