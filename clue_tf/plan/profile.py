"""The facts that a plan is made from. `preparation.profiling` finds them."""

from dataclasses import dataclass, field

from clue_tf.settings import Group


class Machine(Group):
    cores: int = 2
    gpus: int = 0
    memory: int = 2**33  # bytes
    is_one_of_several: bool = False  # whether TF_CONFIG spreads the run over machines


@dataclass(frozen=True)
class Texts:
    """How many texts there are, and how long they are."""

    count: int = 0
    lengths: tuple[int, ...] = ()  # in tokens, of a sample

    def mean_length(self, max_length: int) -> float:
        """Of the texts once they are cut at `max_length`."""
        return sum(min(each, max_length) for each in self.lengths) / max(len(self.lengths), 1)

    def tokens(self, max_length: int) -> float:
        return self.count * self.mean_length(max_length)


@dataclass(frozen=True)
class EncoderFacts:
    depth: int
    width: int
    window: int  # the most pieces that it reads at once
    pieces: Texts  # the training texts, with their lengths in this encoder's pieces
    # The rest tells what it takes in a file, and is looked up only under a byte budget.
    table_rows: int = 0
    usual_slice: int = 1
    table_bytes: dict[int, int] = field(default_factory=dict)  # for each `table_slice`
    tokenizer_bytes: int = 0
    kernel_shapes: tuple[tuple[int, ...], ...] = ()  # of one layer
    vector_bytes: int = 0  # of one layer's other arrays
    outer_bytes: int = 0  # of the arrays outside the layers, other than the table and the positions
    vector_width: int = 0  # of a text's vector
    pieces_used: int = 0  # by the training texts


@dataclass(frozen=True)
class Profile:
    train: Texts
    holdout_rows: int  # none if too few rows are a fair sample
    classes: int
    words: int  # in the training texts
    median_length: float
    test_rows: int = 0
    unlabelled_rows: int = 0
    names_classes: bool = False  # whether the user listed them
    dataset: str = ""  # only the papers' recipes read the name
    measure: str = "accuracy"  # the task's main score
    classes_compete: bool = True  # whether a text has exactly one
    has_own_holdout: bool = False  # whether it is the newest rows, `validation` or all fair rows
    new_rows: int | None = None  # after a warm start, those that the earlier network has not seen
    teacher_may_know_holdout: bool = False  # of a teacher that the user has named
    # What a file takes for the labels with their calibration, and for the vocabulary.
    label_bytes: int = 0
    vocabulary_bytes: int = 0
    other_languages: str = ""  # a sentence on the rows that are not in English, if there are many
    # These two are None if the plan does not need them, or if the machine is offline.
    english_share: float | None = None  # of the letters, in words that the English encoder knows
    encoder: EncoderFacts | None = None  # of the one that `planner.wanted_encoder` names
    best_encoder: EncoderFacts | None = None  # looked up only if `planner.wants_best_encoder`
    uses_best_encoder: bool = False  # whether `encoder` is that one
    machine: Machine = field(default_factory=Machine)

    @property
    def labelled_rows(self) -> int:
        return self.train.count + self.holdout_rows
