"""The scikit-learn interface."""

import logging
import os
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from clue_tf.config import Config
from clue_tf.datasets.columnar import is_frame
from clue_tf.datasets.corpus import Columns, Request, Rows
from clue_tf.datasets.structure import structured
from clue_tf.datasets.table import Table
from clue_tf.errors import ClueError, listing
from clue_tf.estimator_labels import Values, form_of, names_of
from clue_tf.files import write_bytes
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.split import Split, request_of
from clue_tf.runs.clock import Clock
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import Classifier, checked_texts, load
from clue_tf.settings import CorpusSettings, SourceSettings
from clue_tf.text.features import check_has_features
from clue_tf.training.execution import carry_out
from clue_tf.training.planning import announce, make_plan

log = logging.getLogger(__name__)


class ClueClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier that trains as `clue-tf train` does.

    Each parameter is the setting of that name in docs/reference/settings.md, and None leaves it to
    the plan.

    Args:
        model: The kind of model, such as "clue-cvae" or "tfidf-linear".
        max_size: The most bytes that the model file may take, such as "50KiB".
        vectors: The word vectors to start from. Naming any chooses the LSTM.
        num_clusters: The number of CluE's clusters.
        num_layers: The number of CluE's alignment layers.
        class_weight: "balanced", or a dictionary with a weight for each class.
        random_state: The setting `seed`.
        settings: Any other settings, such as `{"effort": "quick"}`.
        encoder: "auto", "lstm", or a pretrained encoder's id or folder.

    Attributes:
        classes_: The classes, in the order of `predict_proba`.
        metrics_: What a run folder's metrics.json would hold.
    """

    # The first release's pickles lack these attributes.
    encoder: str | None = None
    _form = Values()
    _only_column: str | None = None  # the name of X's column, if it had only one

    def __init__(
        self,
        model: str | None = None,
        *,
        max_size: int | str | None = None,
        vectors: str | None = None,
        num_clusters: int | None = None,
        num_layers: int | None = None,
        class_weight: str | dict[Any, float] | None = None,
        random_state: int | np.random.RandomState | None = None,
        settings: dict[str, Any] | None = None,
        encoder: str | None = None,
    ) -> None:
        self.model = model
        self.max_size = max_size
        self.vectors = vectors
        self.num_clusters = num_clusters
        self.num_layers = num_layers
        self.class_weight = class_weight
        self.random_state = random_state
        self.settings = settings
        self.encoder = encoder

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the model.

        Args:
            X: A list or a column of texts, or a DataFrame.
            y: The label of each text. None, NaN or "" marks a text as unlabelled. For several
                labels to a text, give a list of labels for each, or a 0/1 matrix. NaN in the
                matrix leaves that label unknown, and a row of NaN is unlabelled.
            sample_weight: How much each row counts.

        Returns:
            This estimator.
        """
        settings = self._settings()
        config = Config.from_recipe(**settings)
        if config.label_map:
            raise ClueError("label_map is for `train`. Rename the labels in y instead.")
        if config.classes:
            raise ClueError("classes is for `train`, which takes a DataFrame too.")
        if config.group_column or config.date_column:
            raise ClueError("Groups and dates are for `train`, which takes a DataFrame too.")
        if config.level_columns:
            raise ClueError("level_columns is for `train`. Give paths in y, and a level_separator.")
        form = form_of(y, config.multi_label)
        texts, columns = _texts_and_columns(X, request := request_of(config))
        values = form.read(y)
        classes, rows = _rows(texts, values, form, self._weights(values, sample_weight))
        rows = replace(rows, columns=replace(columns, multi_label=rows.columns.multi_label))
        rows = structured(rows, replace(request, columns=rows.columns))
        if not {*rows.distinct_labels()} <= {*names_of(classes)}:
            raise ClueError(
                "Write each path in y alike, with no other spaces around its separator."
            )
        corpus = Corpus(Split.of(rows, config.only(SourceSettings)), config.only(CorpusSettings))
        plan = make_plan(corpus, settings)
        announce(plan, corpus, settings)
        recorder = Recorder(clock=Clock.of(plan.time_limit))
        # The file's bytes are what a pickle keeps, since later releases promise to read them.
        self._model_file, self.metrics_ = carry_out(plan, corpus, recorder)
        self._classifier = load(self._model_file)
        self.classes_, self._form = classes, form
        is_named = is_frame(X) and X.shape[1] == 1 and isinstance(X.columns[0], str)
        self._only_column = X.columns[0] if is_named else None
        return self

    def predict(self, X: Any) -> Any:
        """Classify texts.

        Args:
            X: The texts, in the form that `fit` took.

        Returns:
            Their labels, in the form in which `fit` was given them.
        """
        check_is_fitted(self)
        return self._form.answers(self._classifier.predict(self._texts(X)), self.classes_)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Give each class a probability.

        Args:
            X: The texts, in the form that `fit` took.

        Returns:
            A row for each text, with a column for each of `classes_`.
        """
        check_is_fitted(self)
        model = self._classifier
        found = pd.DataFrame(model.predict_proba(self._texts(X)), columns=model.labels, dtype=float)
        # The model does not know a column of `y` that was 0 in every row.
        found = found.reindex(columns=names_of(self.classes_), fill_value=0.0)
        return self._form.probabilities(found.to_numpy(copy=True))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the model on labelled texts.

        Args:
            X: The texts, in the form that `fit` took.
            y: Their true labels. Unlabelled texts are left out.
            sample_weight: How much each row counts.

        Returns:
            The share of the texts whose known labels are all right.
        """
        check_is_fitted(self)
        truth, answers = self._form.read(y), self._classifier.predict(self._texts(X))
        weights = np.ones(len(truth)) if sample_weight is None else column_or_1d(sample_weight)
        check_consistent_length(truth, answers, weights)
        labelled = [row for row, values in enumerate(truth) if values is not None]
        if not labelled:
            raise ClueError("No row has a label to score against.")
        truth, answers = [truth[row] for row in labelled], [answers[row] for row in labelled]
        return float(self._form.accuracy(truth, answers, self.classes_, weights[labelled]))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as a `.clue` file, whose labels are `classes_` as strings.

        Args:
            path: The file to write.
        """
        check_is_fitted(self)
        write_bytes(Path(path).expanduser(), self._model_file)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_classifier"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    @cached_property
    def _classifier(self) -> Classifier:
        return load(self._model_file)

    def _texts(self, X: Any) -> Any:
        """`X` as the model takes it. A DataFrame must have each column that `fit` read."""
        wanted = [self._only_column] if self._only_column else self._classifier.saved.columns.text
        if not (is_frame(X) and wanted):
            return _column(X)
        place_of = {str(name).strip().casefold(): place for place, name in enumerate(X.columns)}
        if absent := [name for name in wanted if name.strip().casefold() not in place_of]:
            raise ClueError(
                f"The model was trained on the text in {listing(wanted)}, but X has no "
                f"{listing(absent)}. Its columns are {listing(map(str, X.columns))}."
            )
        if self._only_column:
            return X.iloc[:, place_of[self._only_column.strip().casefold()]]
        return X

    def _weights(self, values: list[Any], sample_weight: Any) -> Any:
        """With a dictionary of class weights, a row counts as much as its weightiest class."""
        if not isinstance(self.class_weight, dict):
            return sample_weight
        if absent := self.class_weight.keys() - {value for row in values for value in row or ()}:
            log.warning("No row has these classes of class_weight: %s.", listing(map(str, absent)))
        of_classes = [
            max((self.class_weight.get(x, 1) for x in row or ()), default=1) for row in values
        ]
        check_consistent_length(of_classes, sample_weight)
        return np.multiply(of_classes, 1 if sample_weight is None else column_or_1d(sample_weight))

    def _settings(self) -> dict[str, Any]:
        named = self.get_params()
        others, seed = named.pop("settings") or {}, named.pop("random_state")
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        # scikit-learn's seeds go up to 2**32, and ours only half as far.
        is_large = isinstance(seed, Integral) and 2**31 <= int(seed) < 2**32
        named["seed"] = int(seed) - 2**31 if is_large else seed
        if isinstance(self.class_weight, dict):
            del named["class_weight"]
        given = {key: value for key, value in named.items() if value is not None}
        return {"baseline": False} | others | given


def _column(X: Any) -> Any:
    """A table of one column, as a `ColumnTransformer` gives, counts as that column."""
    return np.asarray(X, object)[:, 0] if getattr(X, "shape", ())[1:] == (1,) else X


def _texts_and_columns(X: Any, request: Request) -> tuple[list[str], Columns]:
    asked = request.columns
    columns = Columns(
        level_separator=asked.level_separator,
        ordered=asked.ordered,
        out_of_scope_label=asked.out_of_scope_label,
        features=asked.features,
    )
    if is_frame(X := _column(X)):
        table = Table(X, request)
        texts = [text for _, text in table.texts()]
        return texts, replace(columns, field=asked.field, text=table.text_columns)
    texts = list(checked_texts(X, Columns()))
    for position, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"Text {position} is {text!r:.60}, not a string.")
        check_has_features(text, asked.features, "X")
    return texts, columns


def _rows(
    texts: list[str], values: list[Any], form: Values, sample_weight: Any
) -> tuple[NDArray[Any], Rows]:
    weights = np.ones(len(texts)) if sample_weight is None else column_or_1d(sample_weight)
    check_consistent_length(texts, values, weights)
    if not np.all(np.isfinite(weights) & (weights >= 0)):
        raise ClueError("sample_weight must hold finite numbers, none of them below zero.")
    missing = np.array([row is None for row in values], bool)
    if not any(values[row] for row in np.flatnonzero(weights > 0)):
        raise ClueError("No row has both a label and a weight above zero.")
    used = np.flatnonzero(~missing & (weights > 0))
    classes = form.classes([values[row] for row in used])
    return classes, Rows(
        [texts[row] for row in used],
        form.labels([values[row] for row in used], classes),
        Columns(multi_label=not form.task.is_exclusive or None),
        names_of(classes),
        weights=None if sample_weight is None else weights[used].tolist(),
        unlabelled=[texts[row] for row in np.flatnonzero(missing & (weights > 0))],
        task=form.task,
    )
