"""About how long each stage takes.

The estimates follow from the profile alone and never from a clock, so that a plan repeats. The
speeds are cautious ones for two cores of an AMD EPYC, which one idle core also about reaches.
"""

from clue_tf.config import Config
from clue_tf.model_kinds import QUICK_MODEL
from clue_tf.plan import thresholds
from clue_tf.plan.profile import EncoderFacts, Machine, Profile
from clue_tf.recipes import ENCODER_LENGTH, NGRAM_LENGTH
from clue_tf.settings import Group

# The unit of an encoder's work is running one layer of width 384 on one piece.
_UNITS_A_SECOND = 20_000
_SPEED_UP_OF_INT8 = 3
_UNITS_TO_TRAIN_A_LAYER = 3.5
_UNITS_TO_TRAIN_THE_HEAD = 2.5
_UNITS_TO_ALIGN = 0.5
# Other networks are timed by their multiplications, and by each number of a token's vector.
_PRODUCTS_A_SECOND = 5e10
_FEWEST_PRODUCTS_A_TOKEN = 12_000
_SECONDS_A_VECTOR_NUMBER = 5e-8
_SECONDS_A_STEP = 0.008
_SECONDS_TO_SCORE_A_TOKEN = 5e-6
_SECONDS_TO_GUESS_A_ROW = 5e-4
_SECONDS_TO_START_KERAS = 10
# These two are assumed, since only one and two cores have been measured. A batch is too small to
# keep many cores busy, so four times the cores count as twice as fast.
_GPU_SPEED_UP = 30
_EXPONENT_OF_CORES = 0.5

_FROZEN = Config.from_recipe(model=QUICK_MODEL)
_HOLDOUT_PASSES = 3
_FITS_OF_A_PATH = 3  # with its search


class Durations(Group):
    """The seconds of one model's stages."""

    network: float = 0
    linear: float = 0
    folds: float = 0
    refit: float = 0
    scoring: float = 0

    @property
    def total(self) -> float:
        return self.network + self.linear + self.folds + self.refit + self.scoring


def durations_of(profile: Profile, config: Config, refit_steps: int, has_folds: bool) -> Durations:
    kind, length = config.kind, config.max_length or NGRAM_LENGTH
    a_fit = linear_seconds(profile.train.count, profile.train.tokens(NGRAM_LENGTH), profile.classes)
    linear_fits = kind.linear_fits + (_FITS_OF_A_PATH if config.has_linear_path else 0)
    network = _SECONDS_TO_START_KERAS if kind.uses_tensorflow else 0.0
    refit = a_fit if linear_fits else 0.0
    mean_length = profile.train.mean_length(length)
    a_scored_text = _SECONDS_TO_SCORE_A_TOKEN * mean_length
    if config.is_pretrained:
        layers, steps = config.trained_layers or 0, config.max_steps or 0
        network += encoding_seconds(profile, config)
        if kind.network:
            network += tuning_seconds(profile, config, layers, steps)
            refit += tuning_seconds(profile, config, layers, refit_steps)
        a_scored_text += _seconds_to_encode(profile, config)
    elif kind.uses_tensorflow:
        products = max(kind.products_a_token * config.width**2, _FEWEST_PRODUCTS_A_TOKEN)
        forwards = products / _PRODUCTS_A_SECOND
        a_token = 3 * forwards + _SECONDS_A_VECTOR_NUMBER * config.width
        a_batch = (config.batch_size or 0) * mean_length * a_token / _speed(profile.machine)
        network += (config.max_steps or 0) * (_SECONDS_A_STEP + a_batch)
        a_scored_text += 2 * forwards * mean_length
    scoring = a_scored_text * (_HOLDOUT_PASSES * profile.holdout_rows + profile.test_rows)
    probing = 0.0
    if config.adds_frozen_encoder:
        probing, of_scored_rows = added_encoder_seconds(profile)
        scoring += of_scored_rows
    return Durations(
        network=network,
        linear=linear_fits * a_fit + probing,
        folds=kind.folds * a_fit if has_folds else 0,
        refit=refit if config.final_pass else 0,
        scoring=scoring,
    )


def linear_seconds(rows: int, tokens: float, classes: int) -> float:
    """One fit of a linear model over n-grams. It takes one core, however many there are."""
    weights = min(tokens / 4 * classes, 5e6)
    return 1e-6 * (tokens * (1.3 + 0.05 * classes) + weights + 0.4 * rows * classes)


def encoding_seconds(profile: Profile, config: Config) -> float:
    """Running the frozen encoder over the rows that train."""
    texts = profile.labelled_rows + profile.holdout_rows
    if config.use_unlabelled:
        texts += min(profile.unlabelled_rows, thresholds.MOST_ROWS_GUESSED)
    # A network also needs the states after its frozen layers, which take a pass of their own.
    passes = 2 if config.kind.network else 1
    return passes * texts * _seconds_to_encode(profile, config)


def added_encoder_seconds(profile: Profile) -> tuple[float, float]:
    """Running a frozen encoder beside an LSTM: over its probe's rows, and over the scored rows."""
    share = min(thresholds.MOST_TOKENS_PROBED / (1 + profile.train.tokens(ENCODER_LENGTH)), 1)
    a_text = _seconds_to_encode(profile, _FROZEN)
    return share * profile.train.count * a_text, (profile.holdout_rows + profile.test_rows) * a_text


def guessing_seconds(profile: Profile, rows: int, encodes: bool) -> float:
    """Guessing the labels of so many rows, and running the encoder over them if it `encodes`."""
    a_row = _SECONDS_TO_GUESS_A_ROW + (_seconds_to_encode(profile, _FROZEN) if encodes else 0)
    return rows * a_row


def tuning_seconds(profile: Profile, config: Config, layers: int, steps: int) -> float:
    """So many steps of fine-tuning the encoder's top `layers`."""
    units = _UNITS_TO_TRAIN_A_LAYER * layers
    units += _UNITS_TO_ALIGN if config.head == "align" else _UNITS_TO_TRAIN_THE_HEAD
    return steps * (config.batch_size or 0) * units * _seconds_a_layer(profile, config)


def state_bytes(profile: Profile, config: Config) -> int:
    """The memory that the frozen layers' states take, at two bytes a number."""
    assert profile.encoder
    pieces = profile.labelled_rows * _mean_pieces(profile.encoder, config)
    return int(2 * profile.encoder.width * pieces)


def in_words(seconds: float) -> str:
    if seconds < 95:
        return f"about {max(round(seconds, -1), 10):.0f} seconds"
    if seconds < 2 * 3600:
        return f"about {seconds / 60:.0f} minutes"
    return f"about {seconds / 3600:.0f} hours"


def _seconds_to_encode(profile: Profile, config: Config) -> float:
    """Running the whole frozen encoder on one text. That never uses a GPU."""
    a_layer = _seconds_a_layer(profile, config, on_gpu=False)
    return _depth(profile, config) * a_layer / (_SPEED_UP_OF_INT8 if config.weight_bits else 1)


def _seconds_a_layer(profile: Profile, config: Config, on_gpu: bool = True) -> float:
    """Running one of the encoder's layers on one text."""
    assert profile.encoder
    units = _mean_pieces(profile.encoder, config) * (profile.encoder.width / 384) ** 2
    return units / _UNITS_A_SECOND / _speed(profile.machine, on_gpu)


def _mean_pieces(encoder: EncoderFacts, config: Config) -> float:
    return encoder.pieces.mean_length(config.max_length or ENCODER_LENGTH)


def _depth(profile: Profile, config: Config) -> int:
    assert profile.encoder
    return min(config.encoder_layers or profile.encoder.depth, profile.encoder.depth)


def _speed(machine: Machine, on_gpu: bool = True) -> float:
    """As a multiple of that of two cores."""
    if on_gpu and machine.gpus:
        return _GPU_SPEED_UP
    return max(machine.cores / 2, 1) ** _EXPONENT_OF_CORES
