"""`make train` on a machine whose Python will not do."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


@pytest.fixture
def machine(tmp_path):
    """A checkout, and a PATH with no Python on it."""
    for name in ("Makefile", "setup.py", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "bin").mkdir()
    for name in ("make", "sh", "uname", "touch"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    return tmp_path


def program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def python(path, minor, prelude=""):
    """It runs `-c` as that version would, and only prints any other arguments."""
    code = f"import sys; sys.version_info = (3, {minor}); {prelude}"
    program(path, f'[ "$1" = -c ] && exec {sys.executable} -c "{code}$2"; echo {path.name} "$@"')


def make(machine, *arguments):
    options = {"cwd": machine, "env": {"PATH": str(machine / "bin"), "HOME": str(machine)}}
    command = [machine / "bin" / "make", "--silent", *arguments]
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.mark.parametrize("minor", [10, 14])
def test_it_stops_with_one_command_which_mends_it(machine, minor):
    python(machine / "bin" / "python3", minor)
    done = make(machine, "train")
    assert (done.returncode, done.stdout, (machine / ".venv").exists()) == (2, "", False)
    assert "uv/install.sh | sh" in done.stderr
    program(machine / ".local" / "bin" / "uv", 'echo uv "$@"')
    assert "uv venv --seed --allow-existing --python 3.11 .venv" in make(machine, "train").stdout


def test_it_takes_another_python_that_is_there(machine):
    python(machine / "bin" / "python3", 14)
    python(machine / "bin" / "python3.12", 12)
    assert "python3.12 -m venv .venv" in make(machine, "train").stdout
    assert "python3 is not Python 3.11 to 3.13" in make(machine, "train", "PYTHON=python3").stderr


def test_debians_missing_package_is_named(machine):
    python(machine / "bin" / "python3", 12, "sys.modules['ensurepip'] = None; ")
    assert "apt install python3.12-venv" in make(machine, "train").stderr


def test_a_wrong_environment_does_not_stick(machine):
    python(machine / ".venv" / "bin" / "python", 14)
    (machine / ".venv" / "pyvenv.cfg").touch()
    assert "rm -r .venv" in make(machine, "train").stderr


def test_training_installs_no_developer_tools(machine):
    assert "dev" not in make(machine, "--dry-run", "train").stdout
    assert ".[dev,onnx]" in make(machine, "--dry-run", "test").stdout
