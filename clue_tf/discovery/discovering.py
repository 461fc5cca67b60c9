"""`discover`: from a source to its groups, and the folder that holds them."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from clue_tf.clustering.space import MOST_TEXTS, TextSpace
from clue_tf.datasets.classes import classes_file
from clue_tf.datasets.inbox import Inbox, read_inbox
from clue_tf.datasets.sources import Source
from clue_tf.discovery import folder
from clue_tf.discovery.finding import Group, check_enough, coarser, described, find_groups
from clue_tf.discovery.page import Level, report_page
from clue_tf.encoders.frozen import TextVectors
from clue_tf.model_file.saved_model import MODEL_FILE, SavedModel
from clue_tf.model_kinds import QUICK_MODEL
from clue_tf.preparation.profiling import vectors_for_texts
from clue_tf.preparation.split import request_for_texts
from clue_tf.progress import progress
from clue_tf.runtime.classifier import Classifier, load
from clue_tf.spreadsheets import csv_bytes
from clue_tf.text.sequences import Floats, Integers

_TEXTS_AT_ONCE = 8192


@dataclass(frozen=True)
class Discovery:
    """What `discover` returns.

    Attributes:
        rows: A table with each input row's `id`, `text`, `group`, `name` and `probability`.
        groups: A table with each `group`, its `name`, `size`, `words` and `typical` texts. With a
            coarser level, `coarse_group` and `coarse_name` say where the group belongs on it.
        classes: Each group's name and description, which `train` takes as `classes`.
        model: A model that assigns any text to the groups.
    """

    rows: pd.DataFrame
    groups: pd.DataFrame
    classes: dict[str, str]
    model: Classifier


def discover(
    source: Source,
    groups: int | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    encoder: str | os.PathLike[str] = "auto",
    seed: int = 0,
    **reading: Any,
) -> Discovery:
    """Find the groups among texts that have no labels, as `clue-tf discover` does.

    Args:
        source: A list of texts, or any source that `train` takes. Its labels are not read.
        groups: How many groups to find. By default the texts decide, and there is a coarser level.
        out: A folder for the tables, the classes, the model and a report. By default, nothing is
            written.
        overwrite: Whether to replace an earlier discovery in `out`.
        encoder: A Hugging Face model id or a folder. By default it follows the texts' language.
        seed: Decides the starts of the search, and the sample of a large source.
        **reading: Any of the settings `field`, `text_columns`, `id_column`, `header` and
            `encoding`.

    Returns:
        Each text's group, the groups, and their model.
    """
    path = None if out is None else Path(out).expanduser()
    if path:
        folder.check_is_free(path, overwrite=overwrite)
    inbox = read_inbox(source, request_for_texts(reading))
    sample = inbox.sample(MOST_TEXTS, seed)
    check_enough(len(sample), groups)
    tokens, vectors = vectors_for_texts(sample, os.fspath(encoder))
    space = TextSpace(vectors(tokens), tokens)
    found = find_groups(space, vectors, groups, seed)

    names = [group.name for group in found.groups]
    part = vectors.with_classes(found.kernel, found.bias, bits=None)
    content = SavedModel(QUICK_MODEL, (part,), names, vectors.tokenizer, inbox.columns).to_bytes()
    parents = None if groups else coarser(space, found)
    fine, coarse = _assigned(inbox.texts, vectors, found.probabilities, parents)
    levels = [Level(found.groups, *fine)]
    if parents is not None:
        levels.append(Level(described(space, parents[found.of_texts], vectors), *coarse))
    if path:
        files = {MODEL_FILE: content}
        for level, prefix in zip(levels, ("", "coarse-"), strict=False):
            files[f"{prefix}groups.csv"] = csv_bytes(_rows(inbox, level))
            files[f"{prefix}classes.txt"] = classes_file(_classes(level.groups)).encode()
        page = report_page(inbox.name, levels, parents, space, found.of_texts)
        folder.write(path, files | {"report.html": page.encode()}, overwrite=overwrite)
    table = _groups(levels, parents)
    return Discovery(_rows(inbox, levels[0]), table, _classes(found.groups), load(content))


def _assigned(
    texts: list[str],
    vectors: TextVectors,
    probabilities: Callable[[Floats], Floats],
    parents: Integers | None,
) -> list[tuple[Integers, Floats]]:
    """Each text's group and its probability, on the fine level and on the coarse one."""
    found = []
    with progress("Assigning the texts", len(texts)) as advance:
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            shares = probabilities(vectors.of_texts(texts[start : start + _TEXTS_AT_ONCE]))
            group = shares.argmax(axis=1)
            parent_of = np.arange(shares.shape[1]) if parents is None else parents
            of_parent = np.sum(shares * (parent_of == parent_of[group, None]), axis=1)
            found.append((group, shares.max(axis=1), parent_of[group], of_parent))
            advance(len(shares))
    columns = [np.concatenate(each) for each in zip(*found, strict=True)]
    return [(columns[0], columns[1]), (columns[2], columns[3])]


def _rows(inbox: Inbox, level: Level) -> pd.DataFrame:
    table = pd.DataFrame({"id": inbox.ids, "text": inbox.texts, "group": level.of_rows + 1})
    table["name"] = [level.groups[number].name for number in level.of_rows]
    return table.assign(probability=level.probabilities.astype(float).clip(max=1))


def _classes(groups: list[Group]) -> dict[str, str]:
    return {group.name: group.description for group in groups}


def _groups(levels: list[Level], parents: Integers | None) -> pd.DataFrame:
    table = pd.DataFrame(
        {"group": number, "name": x.name, "size": size, "words": x.terms, "typical": x.typical}
        for number, (x, size) in enumerate(zip(levels[0].groups, levels[0].sizes, strict=True), 1)
    )
    if parents is None:
        return table
    names = [levels[1].groups[parent].name for parent in parents]
    return table.assign(coarse_group=parents + 1, coarse_name=names)
