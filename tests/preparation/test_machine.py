"""The memory that a container allows, and which machine of several is the chief."""

import json
from pathlib import Path

import pytest

from clue_tf.errors import ClueError
from clue_tf.preparation.machine import check_memory, is_chief

LIMIT = 2**26
NO_LIMIT_IN_V1 = 2**63 - 4096


@pytest.fixture
def groups(monkeypatch):
    """Give Linux's files of control groups this content. "own" is /proc/self/cgroup."""

    def pretend(files):
        def read_text(path, *_):
            name = path.as_posix().replace("/proc/self/cgroup", "own")
            if (name := name.removeprefix("/sys/fs/cgroup/")) not in files:
                raise FileNotFoundError(path)
            return f"{files[name]}\n"

        monkeypatch.setattr(Path, "read_text", read_text)

    return pretend


@pytest.mark.parametrize(
    "files",
    [
        {"own": "0::/", "memory.max": LIMIT},
        {"own": "0::/pod/job", "pod/job/memory.max": "max", "pod/memory.max": LIMIT},
        {"own": "5:cpu:/\n4:memory:/docker/abc\n0::/", "memory/memory.limit_in_bytes": LIMIT},
        {
            "own": "4:memory:/job",
            "memory/job/memory.limit_in_bytes": LIMIT,
            "memory/memory.limit_in_bytes": NO_LIMIT_IN_V1,
        },
    ],
    ids=["v2", "v2 parent", "v1 mounted as the root", "v1"],
)
def test_a_control_groups_limit_is_obeyed(groups, files):
    groups(files)
    check_memory("It", LIMIT, "")
    with pytest.raises(ClueError, match="machine has 64"):
        check_memory("It", LIMIT + 1, "")


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"own": "0::/", "memory.max": "max"},
        {"own": "4:memory:/", "memory/memory.limit_in_bytes": NO_LIMIT_IN_V1},
    ],
    ids=["no groups", "v2", "v1"],
)
def test_without_a_limit_the_machines_memory_counts(groups, files):
    groups(files)
    check_memory("It", LIMIT + 1, "")
    with pytest.raises(ClueError, match="may need"):
        check_memory("It", 2**60, "")


@pytest.mark.parametrize(
    ("cluster", "kind", "chief"),
    [
        (["worker"], "worker", True),
        (["chief", "worker"], "worker", False),
        (["chief"], "chief", True),
    ],
)
def test_the_chief_is_the_named_one_or_the_first_worker(cluster, kind, chief, monkeypatch):
    addresses = {name: ["127.0.0.1:1"] for name in cluster}
    monkeypatch.setenv(
        "TF_CONFIG", json.dumps({"cluster": addresses, "task": {"type": kind, "index": 0}})
    )
    assert is_chief() is chief
    monkeypatch.setenv(
        "TF_CONFIG", json.dumps({"cluster": addresses, "task": {"type": kind, "index": 1}})
    )
    with pytest.raises(ClueError, match="Cannot use TF_CONFIG"):
        is_chief()
