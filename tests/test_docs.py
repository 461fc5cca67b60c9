"""The docs' links lead somewhere, and so do the docs' paths that the package names."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted((ROOT / "docs").rglob("*.md")),
    *sorted((ROOT / "notebooks").glob("*.ipynb")),
]
SOURCE_SUFFIXES = {".py", ".c", ".h", ".js", ".mjs", ".mts", ".html"}


def without_code_blocks(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def anchors(page):
    """The anchors that GitHub gives the page's headings."""
    headings = re.findall(r"(?m)^#+ (.+)$", without_code_blocks(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_relative_link_resolves(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", without_code_blocks(page))
    assert [link for link in links if not resolves(link, page)] == []


def test_every_page_that_the_package_names_exists():
    named = {
        link
        for source in (ROOT / "clue_tf").rglob("*")
        if source.suffix in SOURCE_SUFFIXES
        for link in re.findall(r"\bdocs/[\w/-]+\.\w+(?:#[\w-]+)?", source.read_text("utf-8"))
    }
    assert named
    assert [link for link in named if not resolves(link, ROOT / "README.md")] == []


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    pages = [page.relative_to(ROOT).as_posix() for page in (ROOT / "docs").rglob("*.md")]
    assert [page for page in pages if f"]({page})" not in readme] == []
