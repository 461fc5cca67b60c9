"""`make test-dockerfile` follows the Dockerfile in a new environment, and queries its service."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

ROOT = Path(__file__).parents[1]
MODEL = ROOT / "tests" / "released" / "2" / "pretrained.clue"

steps = dict(re.findall(r"(?m)^([A-Z]+) (.*)$", (ROOT / "Dockerfile").read_text()))
with tempfile.TemporaryDirectory() as temporary:
    context, programs = Path(temporary, "source"), Path(temporary, "python", "bin")
    for name in re.findall(r"(?m)^!(.*)$", (ROOT / ".dockerignore").read_text()):
        (context / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, context / name)
    subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
    environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(steps["RUN"], shell=True, cwd=context, env=environment, check=True)
    shutil.rmtree(context)
    assert not [*programs.parent.glob("lib/*/site-packages/tensorflow*")]
    subprocess.run([programs / "pip", "check"], check=True)

    def run(*arguments):
        subprocess.run(
            [programs / "clue-tf", *arguments], input=b"rain\n", cwd=temporary, check=True
        )

    run("predict", MODEL, "--workers=2", "--out=answers.parquet")
    run("export", MODEL, "--format=transformers", "--out=export")
    replaced = {"/model.clue": MODEL, "0.0.0.0": "127.0.0.1"}
    command = [*(replaced.get(word, word) for word in json.loads(steps["CMD"])), "--port=0"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://127.0.0.1:\d+", server.stderr.readline())[0]
            get = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
            [answer] = json.load(get(f"{url}/predict", b'{"texts": ["rain"]}'))["predictions"]
            assert f'{{label="{answer["label"]}"}} 1.0' in get(f"{url}/metrics").read().decode()
            assert b"<html" in get(url).read()
        finally:
            server.terminate()
print("The Dockerfile's steps give a working service.")
