"""Where each recipe differs from `Config`'s defaults, which are CluE's `default` recipe."""

from typing import Any

# (data set, short texts?): where the CluE paper cuts at neither 20 nor 200 tokens.
PAPER_LENGTHS = {("yahoo_answers", True): 28, ("ag_news", False): 120, ("dbpedia", False): 120}
SUMMING_MODELS = ("compact-se", "compact-ce", "compact-me")


def recipe_settings(recipe: str, model: str, dataset: str) -> dict[str, Any]:
    if model.startswith("compact-"):
        embedding = model.removeprefix("compact-")
        return _poster(embedding, dataset) if recipe == "paper" else _compact(embedding)
    return _clue_paper(dataset) if recipe == "paper" else {}


def budget_settings(recipe: str, model: str, encoder: str | None) -> dict[str, Any]:
    """What changes under `max_size`. `encoder` is the one that the user named, if any."""
    sums = encoder == "sum" if encoder else recipe == "default"
    if not (sums and model in SUMMING_MODELS):
        return {"max_words": 100_000, "weight_bits": 8}
    return {
        "encoder": "sum",
        "max_words": 100_000,
        "max_length": 2000,
        "vectors": "auto",
        "width": 300,
        "num_clusters": None,
        "own_words": None,
    }


def _clue_paper(dataset: str) -> dict[str, Any]:
    return {
        "split": "80-20" if dataset in ("imdb", "yahoo_answers") else "official",
        "max_holdout_rows": None,
        "mask_numbers": True,
        "keep_punctuation": False,
        "min_count": 4,
        "max_words": None,
        "max_length": None,
        "batch_size": None,
        "vectors": "glove",
        "num_layers": 3,
        "dropout": 0.2,
        "word_dropout": 0.0,
        "patience": 30,
    }


def _compact(embedding: str) -> dict[str, Any]:
    return {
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
    }
