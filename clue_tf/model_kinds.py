"""The table of what `--model` can name. A new model is one module, and one row of `KINDS`.

Rows name code as "module:attribute", so that reading the table imports neither it nor TensorFlow.
"""

from typing import Any, NamedTuple

from clue_tf import recipes
from clue_tf.recipes import Recipe, Settings

DEFAULT_MODEL = "clue-cvae"
QUICK_MODEL = "frozen-encoder"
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
_LEARNERS = "clue_tf.learners."
ADDED_ENCODER = _LEARNERS + "frozen_encoder:AddedEncoder"
FEATURE_COLUMNS = _LEARNERS + "features:FeatureLearner"
_OF_LINEAR_MODELS = ("final_pass", "time_limit")


class ModelKind(NamedTuple):
    recipes: dict[str, Recipe]
    settings: tuple[str, ...]  # the keys and `settings.GROUPS` that apply, beside the common ones
    learner: str = _LEARNERS + "network:NetworkLearner"
    uses_tensorflow: bool = True
    network: str = ""  # a `models.network.Network`, if `build_model` can give it
    autoencoder: str | None = None
    needs_encoder: bool = False  # a pretrained one
    takes_guesses: bool = True  # or else it uses unlabelled rows in a way of its own
    stops_early: bool = False  # even though its learning rate decays
    embeddings: tuple[str, ...] = ("se",)
    refused: dict[str, str] = {}  # settings that would be a mistake, and what to say
    under_budget: Settings = {}  # empty if it cannot keep to `max_size`
    ngrams: "ModelKind | None" = None  # what it is with `encoder=sum`
    pretrained: "ModelKind | None" = None  # what it is with a pretrained encoder
    axes: dict[str, list[Any]] = {}  # what `tune` searches unless told otherwise
    folds: int = 5  # if it is cross-validated
    # For the plan's estimate of time: a linear model's, as a multiple of one plain fit, and a
    # network's multiplications for a token, as a multiple of its width squared.
    linear_fits: float = 0
    products_a_token: float = 10


def linear_path_for(kind: ModelKind, *, has_budget: bool) -> str:
    """The learner of the linear model whose scores are added to those of a `kind` of model."""
    if has_budget:
        return _LEARNERS + "linear_paths:BudgetPath"
    return _LEARNERS + f"linear_paths:{'CharacterPath' if kind.needs_encoder else 'SearchedPath'}"


def _both(default: Recipe, paper: Recipe, **settings: Any) -> dict[str, Recipe]:
    return {"default": default.changed(**settings), "paper": paper.changed(**settings)}


def _clue(autoencoder: str | None) -> ModelKind:
    shared: tuple[str, ...] = ("training", "encoder", "alignment")
    of_lstm: tuple[str, ...] = ("words", "embedding", "frozen_encoder")
    if autoencoder:
        shared += ("autoencoder",)
        of_lstm += ("lambda_alignment",)
    default = recipes.CLUE.changed(use_unlabelled=bool(autoencoder))
    with_lstm = ModelKind(
        _both(default, recipes.CLUE_PAPER),
        (*shared, *of_lstm),
        network="clue_tf.models.clue:CluE",
        autoencoder=autoencoder,
        embeddings=tuple(EMBEDDING_SETTINGS),
        under_budget=recipes.NETWORK_BUDGET,
        axes={"num_clusters": [*range(1, 9)], "num_layers": [*range(1, 9)]},
        products_a_token=15,
    )
    pretrained = ModelKind(
        _both(Recipe(default.settings), recipes.CLUE_PAPER, **recipes.PRETRAINED),
        (*shared, "pretrained", "fine_tuning", "min_count", "max_words"),
        learner=_LEARNERS + "fine_tuning:FineTuning",
        network="clue_tf.models.pretrained:PretrainedCluE",
        autoencoder=autoencoder,
        needs_encoder=True,
        under_budget=recipes.ENCODER_BUDGET,
        axes=with_lstm.axes,
    )
    return with_lstm._replace(pretrained=pretrained)


def _compact(embedding: str) -> ModelKind:
    default, paper = recipes.COMPACT, recipes.POSTER
    if embedding == "codes":  # they are learned from pretrained vectors
        default = default.changed(vectors="auto", width=50)
        paper = paper.changed(vectors="glove", width=50)
    shared: tuple[str, ...] = ("words", "encoder", "embedding")
    if embedding != "se":
        shared += ("num_clusters",)

    def axes(words: list[int], clusters: list[int], widths: list[int]) -> dict[str, list[Any]]:
        of_clusters = {} if embedding in ("se", "codes") else {"num_clusters": clusters}
        return {"max_words": words, **of_clusters, "width": widths}

    own_words = ["own_words"] if embedding == "me" else []
    ngrams = ModelKind(
        {},
        (*shared, *own_words, *_OF_LINEAR_MODELS, "refinements"),
        learner=_LEARNERS + "shared_vectors:SharedVectorsLearner",
        uses_tensorflow=False,
        under_budget=recipes.NGRAM_BUDGET,
        axes=axes([3000, 10_000, 100_000], [15, 63, 255], [50, 300]),
        linear_fits=9,
    )
    return ModelKind(
        _both(default, paper, embedding=embedding),
        (*shared, "training", "hidden_units"),
        network="clue_tf.models.compact:Compact",
        embeddings=(embedding,),
        refused={"word_clusters": "word_clusters is for CluE. A compact model's are num_clusters."},
        under_budget=recipes.NETWORK_BUDGET,
        ngrams=ngrams if embedding in ("se", "ce", "me") else None,
        axes=axes([1000, 3000, 10_000], [8, 32, 128], [4, 8, 16]),
    )


def reference(network: str, *settings: str, **recipe: Any) -> ModelKind:
    """A `ReferenceNetwork`, which trains in the usual way and predicts through Keras."""
    return ModelKind(
        _both(recipes.PLAIN.changed(learning_rate=1e-3), recipes.CLUE_PAPER, **recipe),
        ("words", "training", *settings),
        network=network,
        stops_early=recipe.get("rate_decay", False),
    )


def _transformer(layers: int) -> ModelKind:
    # Without a warm-up, a deep stack diverges.
    network = f"{_REFERENCE}Transformer{layers}"
    kind = reference(network, rate_decay=True, learning_rate=3e-4)
    return kind._replace(products_a_token=12 * layers)


_REFERENCE = "clue_tf.models.reference.networks:"
_OF_TEXT_GCN = ("dropout", "learning_rate", "max_steps", "patience", "time_limit")

KINDS = {
    DEFAULT_MODEL: _clue("variational"),
    "clue-cae": _clue("plain"),
    "clue-baseline": _clue(None),
    **{f"compact-{embedding}": _compact(embedding) for embedding in EMBEDDING_SETTINGS},
    "compact-pruned": ModelKind(
        _both(recipes.PLAIN, recipes.PAPER_SPLITS, **recipes.PRUNED),
        ("vectors", "label_names", *_OF_LINEAR_MODELS),
        learner=_LEARNERS + "pruned:PrunedLearner",
        uses_tensorflow=False,
        under_budget=recipes.PRUNED,
        linear_fits=5,
    ),
    QUICK_MODEL: ModelKind(
        _both(Recipe({}), recipes.PAPER_SPLITS, **recipes.FROZEN),
        ("pretrained", "linear_path", *_OF_LINEAR_MODELS),
        learner=_LEARNERS + "frozen_encoder:FrozenEncoder",
        uses_tensorflow=False,
        needs_encoder=True,
        under_budget=recipes.ENCODER_BUDGET,
        linear_fits=1,
    ),
    "textcnn": reference(_REFERENCE + "TextCnn"),
    "bilstm": reference(_REFERENCE + "BiLstm"),
    "rcnn": reference(_REFERENCE + "Rcnn"),
    "att-bilstm": reference(_REFERENCE + "AttentiveBiLstm"),
    "transformer-6": _transformer(6),
    "transformer-12": _transformer(12),
    "tmn": reference(_REFERENCE + "TopicMemoryNetwork"),
    "text-level-gcn": reference(_REFERENCE + "TextLevelGcn", "parser"),
    "text-gcn": ModelKind(
        _both(recipes.PLAIN, recipes.CLUE_PAPER, **recipes.TEXT_GCN),
        ("words", *_OF_TEXT_GCN),
        learner=_LEARNERS + "text_gcn:TextGcn",
        takes_guesses=False,
    ),
    BASELINE: ModelKind(
        _both(recipes.PLAIN.changed(final_pass=True), recipes.PAPER_SPLITS, **recipes.TFIDF),
        _OF_LINEAR_MODELS,
        learner=_LEARNERS + "tfidf:TfIdfLearner",
        uses_tensorflow=False,
        folds=10,  # a fit is quick, and with more folds each is more like the final model
        linear_fits=1,
    ),
}
