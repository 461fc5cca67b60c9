"""The commands of docs/guide/shipping.md run as they are written."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.helpers import PROGRAM, free_port

PAGE = (Path(__file__).parents[2] / "docs/guide/shipping.md").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.skipif(not all(map(shutil.which, ("curl", "node", "cc"))), reason="needs all three")
def test_the_page_takes_a_model_to_http_javascript_and_c(tmp_path):
    (tmp_path / "own.c").write_text(re.search(r"(?s)```c\n(.*?)```", PAGE)[1])
    blocks = [
        *re.findall(r"(?s)```sh\n(.*?)```", PAGE),
        "cc -Ismall-c own.c small-c/model.c -lm\n./a.out",
    ]
    environment = os.environ | {"PATH": f"{Path(PROGRAM).parent}:{os.environ['PATH']}"}
    outputs = [
        subprocess.run(
            ["sh", "-ec", block.replace("8000", str(free_port()))],
            cwd=tmp_path,
            env=environment,
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        ).stdout
        for block in blocks
    ]
    _, served, in_node, classified, own = outputs
    label = own.strip()
    assert f'"label": "{label}"' in served
    assert f"\n{label} [" in in_node
    assert f"\n{label}\t0." in classified
