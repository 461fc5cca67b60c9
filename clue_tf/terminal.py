"""Text that a user types at a terminal or reads there."""

import re

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_SECONDS_IN_UNIT = {"": 1, "s": 1, "m": 60, "h": 3600}


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey. Line feeds stay."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def size(count: int) -> str:
    """A number of bytes in KiB or MiB."""
    return f"{count / 2**20:.1f} MiB" if count >= 2**20 else f"{count / 2**10:.1f} KiB"


def seconds_in(duration: str, *, may_be_zero: bool = False) -> float:
    """Read a duration such as "90s", "10m" or "1.5h". A bare number is in seconds."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([smh]?)", duration.strip().lower())
    if not match or not (may_be_zero or float(match[1])):
        raise ValueError("write a duration such as 90s, 10m or 1.5h")
    return float(match[1]) * _SECONDS_IN_UNIT[match[2]]


def version_line() -> str:
    from importlib.metadata import version

    return f"clue-tf {version('clue_tf')}"
