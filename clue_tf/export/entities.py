"""HTML's entities as the tokenizer decodes them, for the runtimes that have no such table."""

import html
from collections import defaultdict
from html.entities import html5


def renumbered() -> dict[int, str]:
    """The numeric entities that stand for another character, or for nothing."""
    noncharacters = [
        *range(0xFDD0, 0xFDF0),
        *(n << 16 | last for n in range(17) for last in (0xFFFE, 0xFFFF)),
    ]
    decoded = {code: html.unescape(f"&#{code};") for code in [*range(0xA0), *noncharacters]}
    return {code: text for code, text in decoded.items() if text != chr(code)}


def compact_table() -> str:
    """The named ones in a form that compresses well. `namedEntities` in tokenizer.mjs reads it."""
    spellings = defaultdict(list)
    for name, text in html5.items():
        if name.endswith(";"):
            spellings[text].append(name[:-1] + "!" * (name[:-1] in html5))
    entries, last = [], 0
    for text in sorted(spellings):
        rise, last = ord(text[0]) - last, ord(text[0])
        second = "".join(f"+{ord(each)}" for each in text[1:])
        names = " ".join(sorted(spellings[text], key=str.lower))
        entries.append(f"{'' if rise == 1 else rise}{second}{names}")
    return ",".join(entries)
