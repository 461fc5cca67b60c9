"""Dependency parses, from a spaCy pipeline that the user names."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from clue_tf.errors import ClueError
from clue_tf.text.sequences import Sequences
from clue_tf.text.tokens import Tokens


def heads(parser: str, texts: Tokens) -> Sequences:
    """The place of each token's head, counted from 1. A root is its own head."""
    pipeline = spacy_pipeline(parser)
    from spacy.tokens import Doc

    parsed = pipeline.pipe(Doc(pipeline.vocab, words=tokens) for tokens in texts)
    places = np.fromiter((1 + token.head.i for text in parsed for token in text), np.int32)
    return Sequences.of(places, texts.lengths).never_empty()


@cache
def spacy_pipeline(parser: str) -> Any:
    try:
        import spacy
    except ImportError as error:
        raise ClueError("The setting parser needs spaCy: pip install spacy") from error
    # `spacy.load` would import any package, and this name may come from a model file.
    folder = Path(parser).expanduser()
    is_installed = parser in spacy.util.get_installed_models()
    if not is_installed and not (folder / "config.cfg").is_file():
        raise ClueError(
            f"There is no spaCy pipeline {parser!r}. For English, run "
            "`python -m spacy download en_core_web_sm` and set parser=en_core_web_sm."
        )
    pipeline = spacy.load(parser if is_installed else folder, exclude=["ner", "lemmatizer"])
    if "parser" not in pipeline.pipe_names:
        raise ClueError(f"The spaCy pipeline {parser!r} has no dependency parser.")
    return pipeline
