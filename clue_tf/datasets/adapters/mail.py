"""E-mail, as its decoded subject and body: one message a file, or an mbox of many."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clue_tf.datasets.cells import well_formed
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Row, Sheet
from clue_tf.errors import ClueError
from clue_tf.files import content_suffix, open_bytes
from clue_tf.limits import LARGEST_MAIL

_HEADERS = re.compile(rb"(?:From .*\n)?(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+)++")
# A text that merely quotes a mail has its From and its Subject, but none of these.
_OF_TRANSPORT = re.compile(rb"(?im)^(message-id|mime-version|received|content-type):")
# The line that starts a message in an mbox: From, the sender, and a date.
_SEPARATOR = re.compile(rb"From \S+ +\w{3} \w{3} +\d+ \d\d:\d\d")


def is_mine(path: Path, request: Request) -> bool:
    """Mail is known by its suffix or, since the files of a Maildir have none, by its headers."""
    if content_suffix(path) in (".eml", ".mbox"):
        return True
    if not path.is_file():
        return False
    with open_bytes(path) as stream:
        found = _HEADERS.match(stream.read(2**16).removeprefix(codecs.BOM_UTF8))
    return bool(found and _OF_TRANSPORT.search(found[0]) and re.search(rb"(?im)^from:", found[0]))


def read(path: Path, request: Request) -> Sheet:
    rows = (_row(path, message, request.encoding) for message in _messages(path))
    return Sheet(str(path), "mail", ["id", "subject", "body"], rows, has_whole_text=True)


def _messages(path: Path) -> Iterator[bytes]:
    """`mailbox` is not used, since it opens the file for writing and cannot unpack it."""
    lines, size, is_mbox = list[bytes](), 0, None
    with open_bytes(path) as stream:
        while line := stream.readline(LARGEST_MAIL + 1):
            if is_mbox is None:
                line = line.removeprefix(codecs.BOM_UTF8)
                if not line.strip():
                    continue
                is_mbox = line.startswith(b"From ") and content_suffix(path) != ".eml"
            if is_mbox and lines and _SEPARATOR.match(line):
                yield b"".join(lines)
                lines, size = [], 0
            if (size := size + len(line)) > LARGEST_MAIL:
                raise ClueError(f"A message in {path} is over the limit of {LARGEST_MAIL:,} bytes.")
            lines.append(line[1:] if is_mbox and line.startswith(b">From ") else line)
    yield b"".join(lines)


def _row(path: Path, content: bytes, encoding: str) -> Row:
    from email import message_from_bytes, policy

    try:
        message: Any = message_from_bytes(content, policy=policy.default)
        number = next((x for key, x in message.raw_items() if key.lower() == "message-id"), "")
        subject, body = str(message.get("subject", "")), message.get_body(("plain", "html"))
        text = "" if body is None else _text_of(body, encoding)
    except (ValueError, LookupError, AttributeError, RecursionError) as error:
        raise ClueError(f"Cannot read {path} as mail: {error}.") from error
    return [well_formed(number), well_formed(subject), text]


def _text_of(part: Any, encoding: str) -> str:
    """As in a mail program, a byte that is wrong for the stated charset is replaced."""
    charset = part.get_content_charset() or encoding
    try:
        codecs.lookup(charset)
    except LookupError:  # such as "unknown-8bit", which states nothing
        charset = encoding
    if transfer := part.get("content-transfer-encoding"):
        part.replace_header("content-transfer-encoding", transfer.strip())
    text = part.get_payload(decode=True).decode(charset, errors="replace").replace("\r\n", "\n")
    if part.get_content_subtype() != "html":
        return text
    from bs4 import BeautifulSoup

    page = BeautifulSoup(f"<div>{text}</div>", "html.parser")
    for hidden in page(["title", "style", "script"]):
        hidden.extract()
    for block in page(["p", "div", "br", "li", "td", "th", "h1", "h2", "h3", "h4", "blockquote"]):
        block.insert_before(" ")
        block.insert_after(" ")
    return " ".join(page.get_text().split())
