"""Commands that follow on from a run, in a form that can be pasted into a shell."""

from pathlib import Path
from typing import Any

from clue_tf.datasets.catalog import CATALOG

Settings = dict[str, Any]


def sources_of(config: Settings) -> list[str] | None:
    """A run's sources. None if one cannot be read again, such as a DataFrame or a pipe."""
    sources = config["source"].split(" + ")
    exist = all(each in CATALOG or Path(each).expanduser().exists() for each in sources)
    return sources if exist else None


def audit_words(config: Settings) -> list[str] | None:
    """What follows `clue-tf` to audit a run's rows."""
    sources = sources_of(config)
    return sources and ["audit", *sources, *reading_flags(config)]


def reading_flags(config: Settings) -> list[str]:
    """The flags that read a source as a run did, given its settings."""
    flags = [f"--text-column={name}" for name in config.get("text_columns", ())]
    labels = config.get("label_column") or []
    flags += [f"--label-column={x}" for x in ([labels] if isinstance(labels, str) else labels)]
    flags += [f"--label-map={old}={new}" for old, new in (config.get("label_map") or {}).items()]
    flags += [f"--level-column={name}" for name in config.get("level_columns", ())]
    for key in ("field", "id_column", "label_separator", "out_of_scope_label", "encoding"):
        if config.get(key) not in (None, "", "both", "utf-8"):
            flags.append(f"--{key.replace('_', '-')}={config[key]}")
    switches = {
        "--multi-label": config.get("multi_label"),
        "--empty-is-unlabelled": config.get("empty_is_unlabelled"),
        "--no-header": not config.get("header", True),
    }
    return flags + [flag for flag, is_on in switches.items() if is_on]
