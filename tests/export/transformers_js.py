"""Running a folder in the stock Transformers.js, in Node and in Chromium."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

# `make install-js` puts them here.
MODULES = Path(sys.prefix, "js", "node_modules")

_IN_BATCHES = """
  const found = [];
  for (let at = 0; at < texts.length; at += 32) {
    found.push(...(await classify(texts.slice(at, at + 32), { top_k: null })));
  }
"""
_IN_NODE = f"""
  import {{ readFileSync }} from "node:fs";
  import {{ env, pipeline }} from "@huggingface/transformers";
  env.allowRemoteModels = false;
  const texts = JSON.parse(readFileSync(0, "utf8"));
  const classify = await pipeline("text-classification", process.argv[1]);
  {_IN_BATCHES}
  console.log(JSON.stringify(found));
"""
# The demo page has imported the same module, and has set it up to stay offline.
_IN_PAGE = f"""async (texts) => {{
  const library = "./node_modules/@huggingface/transformers/dist/transformers.min.js";
  const {{ pipeline }} = await import(new URL(library, location.href));
  const classify = await pipeline("text-classification", new URL(".", location.href).pathname);
  {_IN_BATCHES}
  return found;
}}"""


def in_node(folder, texts):
    """For each text, every label with its score, the highest first."""
    command = ["node", "--input-type=module", "--eval", _IN_NODE, folder]
    options = {"input": json.dumps(texts), "text": True, "stdout": subprocess.PIPE}
    return json.loads(subprocess.run(command, cwd=MODULES.parent, check=True, **options).stdout)


def in_page(page, texts):
    return page.evaluate(_IN_PAGE, texts)


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextmanager
def served(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()
