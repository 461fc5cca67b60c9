"""Text classification sets from TensorFlow Datasets."""

import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from typing import Any

from clue_tf.datasets.corpus import Columns, Request, Rows, join
from clue_tf.errors import ClueError, listing, nearest
from clue_tf.startup import start_tensorflow

# Test labels are often withheld, and then the validation split is the one that can be scored.
_SPLITS = {"train": ("train",), "test": ("test", "validation")}


class UnavailableError(ClueError):
    """TFDS could not download or prepare the data."""


def read_tfds(name: str, split: str, request: Request, classes: Sequence[str] = ()) -> Rows | None:
    """Read the labelled rows of one split, if it has any. `classes` replace TFDS's own names."""
    builder = _builder(name)
    asked, trained = request.columns, request.trained_on
    if trained and asked.field == trained.field and not (asked.text or asked.label):
        names = filter(None, (*trained.text, trained.label))
        if all(each in builder.info.features for each in names):
            asked = replace(asked, text=trained.text, label=trained.label)
    text, label = _features(name, builder, asked)
    classes = classes or builder.info.features[label].names
    _prepare(name, builder)
    for candidate in _SPLITS[split]:
        if builder.info.splits and candidate not in builder.info.splits:  # TFDS's mock lists none
            continue
        texts, labels = [], []
        examples = builder.as_dataset(split=candidate).map(
            lambda example: ([example[key] for key in text], example[label])
        )
        for batch, numbers in examples.batch(1024).as_numpy_iterator():
            for cells, number in zip(batch, numbers, strict=True):
                if number >= 0:  # -1 is a label that was withheld
                    parts = [cell.decode(errors="replace").strip() for cell in cells]
                    texts.append(join(parts) if asked.text else request.select_field(name, parts))
                    labels.append(classes[number])
        if texts:
            return Rows(texts, labels, asked, classes, layout="TFDS")
    return None


def _builder(name: str) -> Any:
    # A namespace or an argument such as data_dir= would send TFDS to Google Cloud.
    if not re.fullmatch(r"\w+(/[\w.-]+)?(:[\d.*]+)?", name):
        raise ClueError(f"{name!r} is not a plain TFDS name, such as imdb_reviews or glue/sst2.")
    start_tensorflow()
    import tensorflow_datasets as tfds

    known = tfds.list_builders(with_community_datasets=False)
    base = re.split("[/:]", name)[0]
    try:
        return tfds.builder(name, try_gcs=False)
    except (ValueError, AssertionError) as error:
        if base not in known:
            raise ClueError(
                f"TFDS has no {base!r}. The nearest are {nearest(base, known)}."
            ) from None
        raise ClueError(f"TFDS cannot open {name}: {error}") from error


def _features(name: str, builder: Any, columns: Columns) -> tuple[list[str], str]:
    """Return the names of the text features, title first, and of the label."""
    import tensorflow_datasets as tfds

    features = builder.info.features
    features = dict(features.items()) if isinstance(features, tfds.features.FeaturesDict) else {}
    texts = [key for key, value in features.items() if isinstance(value, tfds.features.Text)]
    labels = [key for key, value in features.items() if isinstance(value, tfds.features.ClassLabel)]
    supervised = list(builder.info.supervised_keys or ())
    if columns.label_columns:
        raise ClueError(f"tfds:{name} has one label to a text. Give --label-column only once.")
    asked_label = [columns.label] if columns.label else []
    [label] = _choose(name, "label", labels, asked_label, supervised)
    text = _choose(name, "text", texts, list(columns.text), supervised)
    if not columns.text and "title" in texts and "title" not in text:
        text.insert(0, "title")  # the supervised pair leaves it out
    return text, label


def _choose(
    name: str, kind: str, features: list[str], asked: list[str], supervised: list[Any]
) -> list[str]:
    """Return the features asked for, else the supervised one, else the only one."""
    if asked:
        if set(asked) <= set(features):
            return asked
    elif len(usual := [key for key in features if key in supervised] or features) == 1:
        return usual
    raise ClueError(
        f"Name the {kind} of tfds:{name} with --{kind}-column. "
        f"Its {kind} features are: {listing(features) or 'none'}."
    )


def _prepare(name: str, builder: Any) -> None:
    import tensorflow_datasets as tfds

    try:
        with redirect_stdout(sys.stderr):  # TFDS prints its progress
            builder.download_and_prepare(
                download_config=tfds.download.DownloadConfig(try_download_gcs=False)
            )
    except Exception as error:  # each builder fails in its own way
        reason = str(error).strip().split("\n")[0].rstrip(".")
        raise UnavailableError(f"TFDS could not prepare {name} ({reason}).") from error
