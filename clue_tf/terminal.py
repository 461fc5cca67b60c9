"""Showing sizes, and users' text without letting it act as a command."""

import re

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey. Line feeds stay."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def size(count: int) -> str:
    return f"{count / 2**20:.1f} MiB" if count >= 2**20 else f"{count / 2**10:.1f} KiB"


def version_line() -> str:
    from importlib.metadata import version

    return f"clue-tf {version('clue_tf')}"
