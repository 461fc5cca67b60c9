"""Time `clue-tf serve` under concurrent single texts beside `model.predict`, and watch its memory.

    python -m experiments.serve_speed MODEL SOURCE [--requests 20000]

The clients run on the same cores. The two take turns, so a busy machine slows both.
"""

import argparse
import asyncio
import json
import re
import socket
import subprocess
import time
from itertools import cycle, islice

import numpy as np
import psutil

import clue_tf
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sources import read_test_rows
from experiments.process import PROGRAM
from experiments.report import keep_table

CLIENTS, ROUNDS = 32, 5
HEAD = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"


async def ask(port: int, texts: list[str]) -> None:
    """Plain sockets, since an HTTP library would take more of the cores than the server does."""
    bodies = (json.dumps({"texts": [text]}).encode() for text in texts)

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for body in bodies:
            writer.write(HEAD % len(body) + body)
            answer = await reader.readuntil(b"\r\n\r\n")
            assert answer.startswith(b"HTTP/1.1 200"), answer
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", answer)[1]))
        writer.close()

    await asyncio.gather(*(client() for _ in range(min(CLIENTS, len(texts)))))


def a_second(work, texts: list[str]) -> float:
    start = time.perf_counter()
    work(texts)
    return len(texts) / (time.perf_counter() - start)


def beside_long_request(port: int, texts: list[str], server: subprocess.Popen) -> dict[str, str]:
    """How long short requests take meanwhile, and how long SIGTERM then does."""
    long_texts = [" ".join(islice(cycle(texts), n, n + 200))[:4000] for n in range(1000)]
    body, waits = json.dumps({"texts": long_texts}).encode(), []
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(HEAD % len(body) + body)
        for text in texts[:100]:
            waits.append(1000 / a_second(lambda one: asyncio.run(ask(port, one)), [text]))
            time.sleep(0.03)
        start = time.perf_counter()
        server.terminate()
        server.wait()
    return {
        "Beside a long request, ms": f"{np.median(waits):.0f} (at most {max(waits):.0f})",
        "SIGTERM, s": f"{time.perf_counter() - start:.1f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("source")
    parser.add_argument("--requests", type=int, default=20_000)
    arguments = parser.parse_args()
    texts, model = read_test_rows(arguments.source, Request()).texts, clue_tf.load(arguments.model)
    asked = [*islice(cycle(texts), arguments.requests // ROUNDS)]
    command, direct, served, memory = [PROGRAM, "serve", arguments.model, "--port=0"], [], [], []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r"127\.0\.0\.1:(\d+)", server.stderr.readline())[1])
            for _ in range(ROUNDS):
                direct.append(a_second(model.predict, texts))
                served.append(a_second(lambda texts: asyncio.run(ask(port, texts)), asked))
                memory.append(psutil.Process(server.pid).memory_info().rss / 2**20)
            beside = beside_long_request(port, texts, server)
        finally:
            server.terminate()
    row = {
        "Model": model.saved.model,
        "`model.predict`, texts a second": f"{np.median(direct):,.0f}",
        "Served": f"{np.median(served):,.0f}",
        "Share": f"{np.median(np.divide(served, direct)):.0%}",
        "MiB, first and last": f"{memory[0]:.0f}, {memory[-1]:.0f}",
    }
    keep_table("serve-speed", [row | beside])


if __name__ == "__main__":
    main()
