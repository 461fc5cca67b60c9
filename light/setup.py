"""`pip install ./light` installs clue_tf with only what prediction and serving need."""

from pathlib import Path
from runpy import run_path

from setuptools import setup

whole = run_path(str(Path(__file__).absolute().parents[1] / "setup.py"))
setup(
    **whole["PACKAGE"],
    install_requires=whole["TO_PREDICT"],
    package_dir={"clue_tf": "../clue_tf"},
)
