"""How experiments print their results, and keep those that the docs show."""

import json
import os
import platform
import re
from pathlib import Path
from statistics import mean

from clue_tf.errors import counted

TABLES = Path(__file__).with_name("results") / "tables"
DOCS = Path(__file__).parents[1] / "docs"
RESULTS = DOCS / "reference" / "results.md"
PAGES = (RESULTS, DOCS / "papers" / "cluster-embeddings.md")  # those with generated tables


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    about = cpuinfo.read_text() if cpuinfo.exists() else ""
    name = found[1] if (found := re.search(r"model name\s*: (.*)", about)) else platform.machine()
    if "avx2" in about and "avx512" not in about:
        name += " without AVX-512"
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return f"{name}, {counted(cores, 'core')}"


def markdown_table(rows: list[dict[str, str]]) -> str:
    """A row may lack a figure that has not been measured."""
    header = list(dict.fromkeys(key for row in rows for key in row))
    lines = [header, ["---"] * len(header), *([row.get(key, "") for key in header] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def keep_table(name: str, rows: list[dict[str, str]]) -> None:
    """Print the rows. If a page shows this table, merge them into its file and rewrite the page."""
    print(f"{name}; {hardware()}\n\n{markdown_table(rows)}\n", flush=True)
    pages = [page for page in PAGES if f"<!-- table {name} -->" in page.read_text("utf-8")]
    if not pages:
        return
    file = TABLES / f"{name}.json"
    earlier = json.loads(file.read_text("utf-8")) if file.exists() else []
    merged = {next(iter(row.values())): row for row in earlier}
    merged |= {next(iter(row.values())): row | {"hardware": hardware()} for row in rows}
    lines = ",\n".join(json.dumps(row, ensure_ascii=False) for row in merged.values())
    file.write_text(f"[\n{lines}\n]\n", "utf-8")
    for page in pages:
        page.write_text(with_kept_tables(page.read_text("utf-8")), "utf-8")


def with_kept_tables(page: str) -> str:
    def table(match: re.Match[str]) -> str:
        file = TABLES / f"{match[1]}.json"
        if not file.exists():
            return f"<!-- table {match[1]} -->\n<!-- end -->"
        rows = json.loads(file.read_text("utf-8"))
        machines = "; ".join(sorted({row.pop("hardware") for row in rows}))
        return f"<!-- table {match[1]} -->\n{markdown_table(rows)}\n\nOn {machines}.\n<!-- end -->"

    return re.sub(r"(?s)<!-- table (\S+) -->.*?<!-- end -->", table, page)


def percent(values: list[float], *, each: bool = False, digits: int = 2) -> str:
    listed = f" ({', '.join(f'{100 * value:.2f}' for value in values)})"
    return f"{100 * mean(values):.{digits}f}{listed if each and len(values) > 1 else ''}"
