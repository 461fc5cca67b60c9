"""The table of what `--model` can name. A new model is one module, and one row of `KINDS`.

Rows name code as "module:attribute", so that reading the table imports neither it nor TensorFlow.
"""

from typing import Any, NamedTuple

from clue_tf import recipes
from clue_tf.recipes import Recipe, Settings

BASELINE = "tfidf-linear"  # which every other model is compared with

BUILT_IN_ENCODERS = ("lstm", "gru", "rnn", "sum")  # any other names a pretrained one
_GUMBEL = ("word_clusters", "temperature", "anneal_rate", "min_temperature", "pointer_rate_factor")
EMBEDDING_SETTINGS = {
    "se": ("unseen_words", "cluster_table"),
    "ce": _GUMBEL,
    "cae": _GUMBEL,
    "me": (*_GUMBEL, "own_words"),
    "codes": ("word_clusters", "num_codebooks"),
}


class ModelKind(NamedTuple):
    part_kind: str  # a key of `runtime.parts.PART_KINDS`
    recipes: dict[str, Recipe]
    settings: tuple[str, ...]  # the keys and `settings.GROUPS` that apply, beside the common ones
    method: str = "clue_tf.methods.network:fit"
    trial: str = "clue_tf.methods.network:trial"  # a quick fit, if `max_size` may choose it
    uses_tensorflow: bool = True
    network: str | None = None  # a `models.network.Network`, if `build_model` can give it
    spec: Settings = {}  # that network's values that are no settings
    stops_early: bool = False  # even though its learning rate decays
    embeddings: tuple[str, ...] = ("se",)
    refused: dict[str, str] = {}  # settings that would be a mistake, and what to say
    under_budget: Settings = {}  # empty if it cannot keep to `max_size`
    summing: "ModelKind | None" = None  # what it is with `encoder=sum`
    pretrained: "ModelKind | None" = None  # what it is with a pretrained encoder
    epochs: tuple[int, int, int] | None = None  # the fewest, the most, and the steps to aim for
    axes: dict[str, list[Any]] = {}  # what `tune` searches unless told otherwise


def _both(default: Recipe, paper: Recipe, **settings: Any) -> dict[str, Recipe]:
    return {"default": default.changed(**settings), "paper": paper.changed(**settings)}


def _clue(autoencoder: str | None) -> ModelKind:
    shared = ("training", "encoder", "alignment", *["autoencoder"] * bool(autoencoder))
    axes = {"num_clusters": [*range(1, 9)], "num_layers": [*range(1, 9)]}
    default = recipes.CLUE.changed(use_unlabelled=bool(autoencoder))
    pretrained = ModelKind(
        "pretrained",
        _both(Recipe(default.settings), recipes.CLUE_PAPER, **recipes.PRETRAINED),
        (*shared, "fine_tuning", "min_count", "max_words"),
        method="clue_tf.methods.fine_tuning:fit",
        network="clue_tf.models.pretrained:PretrainedCluE",
        spec={"autoencoder": autoencoder},
        under_budget={"max_words": 100_000},
        epochs=(3, 6, 500),
        axes=axes,
    )
    return ModelKind(
        "clue",
        _both(default, recipes.CLUE_PAPER),
        (*shared, "words", "embedding"),
        network="clue_tf.models.clue:CluE",
        spec={"autoencoder": autoencoder},
        embeddings=tuple(EMBEDDING_SETTINGS),
        under_budget=recipes.NETWORK_BUDGET,
        pretrained=pretrained,
        axes=axes,
    )


def _compact(embedding: str) -> ModelKind:
    default, paper = recipes.COMPACT, recipes.POSTER
    if embedding == "codes":  # they are learned from pretrained vectors
        default = default.changed(vectors="auto", width=50)
        paper = paper.changed(vectors="glove", width=50)
    shared = ("words", "encoder", "embedding", *["num_clusters"] * (embedding != "se"))

    def axes(words: list[int], clusters: list[int], widths: list[int]) -> dict[str, list[Any]]:
        of_clusters = {} if embedding in ("se", "codes") else {"num_clusters": clusters}
        return {"max_words": words, **of_clusters, "width": widths}

    summing = ModelKind(
        "ngrams",
        {},
        (
            *shared,
            "refinements",
            "time_limit",
            "final_pass",
            "use_unlabelled",
            *["own_words"] * (embedding == "me"),
        ),
        method="clue_tf.methods.ngram_sum:fit",
        trial="clue_tf.methods.ngram_sum:trial",
        uses_tensorflow=False,
        under_budget=recipes.SUM_BUDGET,
        axes=axes([3000, 10_000, 100_000], [15, 63, 255], [50, 300]),
    )
    return ModelKind(
        "compact",
        _both(default, paper, embedding=embedding),
        (*shared, "training", "hidden_units"),
        network="clue_tf.models.compact:Compact",
        embeddings=(embedding,),
        refused={"word_clusters": "word_clusters is for CluE. A compact model's are num_clusters."},
        under_budget=recipes.NETWORK_BUDGET,
        summing=summing if embedding in ("se", "ce", "me") else None,
        axes=axes([1000, 3000, 10_000], [8, 32, 128], [4, 8, 16]),
    )


def reference(network: str, *settings: str, **recipe: Any) -> ModelKind:
    """A `ReferenceNetwork`, which trains in the usual way and predicts through Keras."""
    return ModelKind(
        "keras",
        _both(recipes.PLAIN.changed(learning_rate=1e-3), recipes.CLUE_PAPER, **recipe),
        ("words", "training", *settings),
        network=network,
        stops_early=recipe.get("rate_decay", False),
    )


_REFERENCE = "clue_tf.models.reference."
_WARMED_UP: Settings = {"rate_decay": True, "learning_rate": 3e-4}  # or a deep stack diverges

KINDS = {
    "clue-cvae": _clue("variational"),
    "clue-cae": _clue("plain"),
    "clue-baseline": _clue(None),
    **{f"compact-{embedding}": _compact(embedding) for embedding in EMBEDDING_SETTINGS},
    "compact-pruned": ModelKind(
        "pruned",
        _both(recipes.PLAIN, recipes.PAPER_SPLITS, **recipes.PRUNED),
        ("vectors", "label_names", "use_unlabelled", "final_pass", "time_limit"),
        method="clue_tf.methods.pruned_sum:fit",
        trial="clue_tf.methods.pruned_sum:trial",
        uses_tensorflow=False,
        under_budget=recipes.PRUNED,
    ),
    "textcnn": reference(_REFERENCE + "convolutional:TextCnn"),
    "bilstm": reference(_REFERENCE + "recurrent:BiLstm"),
    "rcnn": reference(_REFERENCE + "recurrent:Rcnn"),
    "att-bilstm": reference(_REFERENCE + "recurrent:AttentiveBiLstm"),
    "transformer-6": reference(_REFERENCE + "transformer:Transformer6", **_WARMED_UP),
    "transformer-12": reference(_REFERENCE + "transformer:Transformer12", **_WARMED_UP),
    "tmn": reference(_REFERENCE + "topic_memory:TopicMemoryNetwork"),
    "text-level-gcn": reference(_REFERENCE + "graph:TextLevelGcn", "parser"),
    "text-gcn": ModelKind(
        "seen-texts",
        _both(recipes.PLAIN, recipes.CLUE_PAPER, **recipes.TEXT_GCN),
        (
            "words",
            "use_unlabelled",
            "dropout",
            "learning_rate",
            "max_steps",
            "patience",
            "time_limit",
        ),
        method="clue_tf.methods.text_gcn:fit",
    ),
    BASELINE: ModelKind(
        "tfidf",
        _both(recipes.PLAIN.changed(final_pass=True), recipes.PAPER_SPLITS, **recipes.TFIDF),
        ("final_pass", "time_limit"),
        method="clue_tf.methods.tfidf:fit",
        uses_tensorflow=False,
    ),
}
