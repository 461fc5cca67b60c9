"""The memory guard inside a container."""

import pytest

from clue_tf.engine import memory
from clue_tf.engine.devices import check_memory
from clue_tf.errors import ClueError

LIMIT = 2**26
NO_LIMIT_IN_V1 = 2**63 - 4096


@pytest.fixture
def groups(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return write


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
