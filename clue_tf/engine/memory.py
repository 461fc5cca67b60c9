"""How much memory this process may use, which in a container is less than the machine has."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def usable_memory() -> int:
    return min([psutil.virtual_memory().total, *_cgroup_limits()])


def _cgroup_limits() -> Iterator[int]:
    """The limits of this process's control group and of those above it, which all apply.

    A container often has its own group mounted as the root, while its path is still the host's.
    Going up to the root finds that one too.
    """
    for line in _text_of(_OWN_GROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # version 2
            root, name = _GROUPS, "memory.max"
        elif "memory" in controllers.split(","):
            root, name = _GROUPS / "memory", "memory.limit_in_bytes"
        else:
            continue
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            limit = _text_of(root / folder / name).strip()
            if limit.isdecimal():  # and not "max"
                yield int(limit)


def _text_of(file: Path) -> str:
    try:
        return file.read_text("utf-8", "surrogateescape")
    except OSError:  # only Linux has these files, and not for every group
        return ""
