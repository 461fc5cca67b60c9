"""The experiments reach into the package, so a change there must not break their imports."""

import ast
from importlib import import_module
from pathlib import Path

SCRIPTS = sorted((Path(__file__).parents[2] / "experiments").glob("*.py"))


def is_there(module, name):
    try:
        return hasattr(import_module(module), name) or bool(import_module(f"{module}.{name}"))
    except ModuleNotFoundError:
        return False


def test_every_name_that_an_experiment_imports_from_the_package_exists():
    imported = {
        (node.module, alias.name)
        for script in SCRIPTS
        for node in ast.walk(ast.parse(script.read_text("utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("clue_tf")
        for alias in node.names
    }
    assert imported
    assert [each for each in sorted(imported) if not is_there(*each)] == []
