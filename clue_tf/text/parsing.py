"""Dependency parses, from a spaCy pipeline that the user names."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from clue_tf.errors import ClueError
from clue_tf.text.sequences import Sequences


def heads(parser: str, texts: Iterable[list[str]]) -> Sequences:
    """The place of each token's head, counted from 1. A root is its own head."""
    pipeline = _pipeline(parser)
    from spacy.tokens import Doc

    parsed = pipeline.pipe(Doc(pipeline.vocab, words=tokens) for tokens in texts)
    return Sequences.from_ids([1 + token.head.i for token in text] for text in parsed)


@cache
def _pipeline(parser: str) -> Any:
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
