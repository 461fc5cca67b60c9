"""Every number by which the plan decides, with where it comes from.

Times were measured on two cores of an AMD EPYC. `durations` has the speeds.
"""

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
BEST_ENGLISH_ENCODER = "sentence-transformers/all-mpnet-base-v2"  # for the best effort
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

# The data.

# Up to this many labelled rows, a holdout of a tenth is too small to choose a checkpoint or a
# threshold by, and too large a share of the rows to leave out of the final model.
FEW_ROWS = 3000
# Up to this median length in tokens, texts count as short. The CluE paper cuts titles there.
SHORT_TEXT = 20
# Up to this many words, lazy Adam and a sampled reconstruction save little time.
FEW_WORDS = 10_000
# The English encoder gets about half as many texts right in another language, so from this share
# of the rows it loses a point overall. English corpora stay under 0.4%.
SHARE_IN_OTHER_LANGUAGES = 0.02
FEWEST_IN_OTHER_LANGUAGES = 2
# With less than this share of its letters in words that the English encoder has whole, a corpus is
# not English.
ENGLISH_SHARE = 0.45

# The pretrained encoder.

# The minutes that fine-tuning may take at normal effort. They rise from the first figure to the
# second as the rows grow from half of FEW_ROWS to FEW_ROWS. With ten rows to a class, all of
# fine-tuning gains under a point, while on SST-2's 6,920 rows it gains eight.
MINUTES_WITH_FEW_ROWS = 0.65
MINUTES = 9.0
# With `time_limit`, fine-tuning gets this share of it. Any network needs some seconds to start,
# so a very short limit counts as half a minute.
SHARE_OF_TIME_LIMIT = 0.7
FEWEST_MINUTES = 0.5
# The frozen layers' states are kept in memory, and adding rows holds two copies for a moment.
MOST_STATE_BYTES = 2**31
COPIES_OF_STATES = 2
# Fine-tuning aims for this many steps, within these numbers of epochs at each effort. On three
# ten-shot sets, six epochs were 0.4 points better than four.
FINE_TUNING_STEPS = 500
FINE_TUNING_EPOCHS = {"quick": (3, 4), "normal": (3, 4), "best": (3, 6)}
# With few rows, fine-tuning goes on with the holdout's rows too, for these shares of its steps and
# of its learning rate. On three ten-shot sets, scored on their other training rows, that did as
# well as training afresh. The full rate was 0.4 points worse, and no refit 0.5.
REFIT_SHARE = 0.15
REFIT_RATE_SHARE = 0.3
# Beside an LSTM, a frozen encoder's probe is fitted to a sample of at most this many tokens.
# A probe has few weights, and gains little from more.
MOST_TOKENS_PROBED = 1_500_000
# That encoder makes a model far larger and slower, so it stays only if it lowers the holdout's loss
# by this share.
GAIN_OF_AN_OPTIONAL_PART = 0.01
# With `time_limit`, it is tried only if it takes no more than this share.
ADDED_ENCODERS_SHARE_OF_TIME = 0.3
# `audit` reads the texts with the encoder if that takes no longer than this.
AUDIT_MINUTES = 5.0

# A network that starts from word vectors.

# Many epochs suit thousands of rows, and two suit hundreds of thousands.
EPOCHS_OF_SHORT_TEXTS = 10
EPOCHS_OF_LONG_TEXTS = 6
FEWEST_EPOCHS = 2
STEPS = (150, 1500)
# An alignment layer's weights and time grow with its clusters.
MOST_CLUSTERS = 8

# Rows without a label.

# The surest share of each class gets a pseudo-label, from a sample of at most so many rows. Without
# a holdout the guesses are nearly all that a model learns from, and the sample is larger.
SHARE_OF_GUESSES = 0.8
MOST_ROWS_GUESSED = 8000
MOST_ROWS_GUESSED_WITHOUT_HOLDOUT = 20_000
MOST_LABELLED_FOR_GUESSES = 8000
# Beside named classes or rows that a model chose, fewer fair rows than this all train, since a
# score on them would say next to nothing. Some guesses then stand in for the holdout.
FEWEST_FAIR_ROWS = 50
MOST_GUESSES_HELD_OUT = 1000
# Without a holdout, the encoder stays frozen up to this many labelled rows. On Banking77, training
# its top layer on guesses gained 0.2 points.
MOST_ROWS_LEFT_FROZEN = 1000

# Distillation. The pretrained encoder takes a minute or two to label the derived texts.

MOST_UNLABELLED_TOKENS = 600_000
DERIVED_TOKENS = (60_000, 180_000)  # the more unlabelled rows there are, the fewer
MOST_OWN_WORDS = 6000
MOST_NEW_WORDS = 9000
# Under a `time_limit` shorter than this many seconds, the teacher labels fewer texts.
SECONDS_FOR_ALL_TEXTS = 1200
TEACHERS_SHARE_OF_TIME = 0.35

# A byte budget.

# With more classes, a weight for each n-gram and class would leave room for few n-grams.
MANY_CLASSES = 200
# With fewer classes, a whole vector takes no more bits than a few weights and their places.
FEWEST_CLASSES_TO_PRUNE = 20
# The LSTM's layers get this share of the bytes, which must hold at least this width.
LAYERS_SHARE = 0.3
NARROWEST_LSTM = 64
# CluE's alignment grows with its clusters, and more of them add little accuracy.
CLUSTERS_IN_A_BUDGET = 4
# No encoder fits in less than these, so none is downloaded.
SMALLEST_ENGLISH_ENCODER = 2**21
SMALLEST_MULTILINGUAL_ENCODER = 2**23
# Beside an encoder, the linear path gets at least this share of the bytes.
PATH_SHARE = 0.03
MOST_OWN_PIECES = 3000
# A network's trial takes this share of its steps, and a whole fit lowers the trial's loss by at
# least about the second share.
TRIAL_SHARE = 1 / 6
GAIN_OF_FINISHING = 0.05
