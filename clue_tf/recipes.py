"""Where each recipe differs from the settings' defaults, which are CluE's `default` recipe."""

from typing import Any, NamedTuple, Self

Settings = dict[str, Any]

# (data set, short texts?): where the CluE paper cuts at neither 20 nor 200 tokens.
PAPER_LENGTHS = {("yahoo_answers", True): 28, ("ag_news", False): 120, ("dbpedia", False): 120}
NGRAM_LENGTH = 2000  # tokens that the linear models read
ENCODER_LENGTH = 4096  # pieces that a pretrained encoder reads, which are some 3,000 words
VECTOR_WIDTH = 300


class Recipe(NamedTuple):
    settings: Settings
    for_long_texts: Settings = {}
    for_dataset: dict[str, Settings] = {}  # only a paper's recipe has any
    for_few_words: Settings = {}

    def changed(self, **settings: Any) -> Self:
        return self._replace(settings=self.settings | settings)

    def for_data(self, dataset: str, long_texts: bool, few_words: bool) -> Settings:
        by_length = self.for_long_texts if long_texts else {}
        by_words = self.for_few_words if few_words else {}
        return self.settings | by_length | by_words | self.for_dataset.get(dataset, {})


# On long texts the linear path does most of the work, and a step's time grows with width².
CLUE = Recipe({}, {"width": 128, "dropout": 0.2, "word_dropout": 0.1, "learning_rate": 5e-3})
# A network trained in the usual way, with none of what the default CluE adds.
PLAIN = Recipe({}).changed(
    use_unlabelled=False,
    linear_path=False,
    unseen_words=False,
    weight_bits=None,
    rate_decay=False,
    max_steps=10_000,
    final_pass=False,
)
PAPER_SPLITS = PLAIN.changed(
    max_holdout_rows=None, holdout_by="shuffle", favour_rare_classes=False
)._replace(for_dataset={"imdb": {"split": "80-20"}, "yahoo_answers": {"split": "80-20"}})
EXACT: Settings = {"lazy_adam": False, "reconstruction_samples": None}
CLUE_PAPER = PAPER_SPLITS._replace(for_few_words=EXACT).changed(
    mask_numbers=True,
    keep_punctuation=False,
    min_count=4,
    max_words=None,
    max_length=None,
    batch_size=None,
    vectors="glove",
    num_layers=3,
    alpha=1.0,
    centroid_init="kmeans",
    reconstruction="squared",
    lambda_kl=1.0,
    lambda_alignment=0.0,
    learning_rate=1e-3,
    dropout=0.2,
    word_dropout=0.0,
    patience=30,
    calibrate=False,
)
COMPACT = PLAIN.changed(
    max_words=3000,
    vectors="none",
    width=8,
    num_clusters=32,
    dropout=0.0,
    word_dropout=0.0,
    clip_norm=10.0,
    lazy_adam=False,
)
POSTER = COMPACT._replace(for_dataset={"imdb": {"max_holdout_rows": 2000}}).changed(
    max_holdout_rows=5000,
    holdout_by="shuffle",
    max_length=400,
    batch_size=20,
    learning_rate=1e-3,
    pointer_rate_factor=1.0,
    max_steps=None,
    patience=40,
    calibrate=False,
    favour_rare_classes=False,
)

# These go over either recipe.
PRETRAINED: Settings = {
    "vectors": "none",
    "max_length": ENCODER_LENGTH,
    "batch_size": 32,
    "dropout": 0.4,
    "word_dropout": 0.15,
    "learning_rate": 2e-3,
    "rate_decay": True,
    "clip_norm": 1.0,
    "max_steps": None,
}
FROZEN: Settings = {
    "vectors": "none",
    "max_length": ENCODER_LENGTH,
    "linear_path": True,
    "final_pass": True,
    "weight_bits": 8,
}
TFIDF: Settings = {"vectors": "none", "max_length": NGRAM_LENGTH, "weight_bits": 16}
PRUNED: Settings = {"vectors": "auto", "max_length": NGRAM_LENGTH, "final_pass": True}
TEXT_GCN: Settings = {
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
}
NETWORK_BUDGET = {"max_words": 100_000, "weight_bits": 8, "linear_path": False, "final_pass": False}
ENCODER_BUDGET = {"max_words": 100_000}
NGRAM_BUDGET = {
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
