"""What an operator needs of `clue-tf serve`: fairness, metrics, a proxy in front, and a schema."""

import asyncio
import hashlib
import json
import logging
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from clue_tf.errors import ClueError
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.parts import SumOfParts
from clue_tf.serve.scheduling import Batcher
from tests.helpers import free_port
from tests.serve.helpers import ONE_LABEL, SEVERAL_LABELS, serving

LONG_TEXT = " ".join(f"rain{n}" for n in range(900))
LONG_REQUESTS = {"predict": {"texts": [LONG_TEXT] * 100}, "explain": {"text": LONG_TEXT}}


def batches_for(size, *requests):
    batches = []

    def predict(texts):
        batches.append("".join(texts))
        if "!" in texts:
            raise ClueError("bad")
        return [text.upper() for text in texts]

    async def ask():
        return await asyncio.gather(*(batcher([*x]) for x in requests), return_exceptions=True)

    batcher = Batcher(predict, size)
    answers = asyncio.run(ask())
    assert batcher.texts_waiting == 0
    return batches, answers


def test_concurrent_texts_share_a_batch_and_not_a_fault():
    assert batches_for(999, "a", "bc", "d") == (["abcd"], [["A"], ["B", "C"], ["D"]])
    _, (good, bad) = batches_for(999, "a", "!")
    assert (good, type(bad)) == (["A"], ClueError)


def test_requests_take_turns():
    batches, answers = batches_for(44, "abcdefgh", "xyz")  # which is room for four texts
    assert batches == ["abxy", "cdz", "efgh"]
    assert answers == [[*"ABCDEFGH"], [*"XYZ"]]


@pytest.fixture
def gate(monkeypatch):
    """It holds up all work on long texts until it is `opened`, and counts those `calls`."""
    gate, score = threading.Event(), SumOfParts.__call__
    gate.opened, gate.calls = threading.Event(), 0

    def held(self, tokens):
        if tokens.lengths.max(initial=0) > 100:
            gate.calls += 1
            gate.set()
            assert gate.opened.wait(60)
        return score(self, tokens)

    monkeypatch.setattr(SumOfParts, "__call__", held)
    yield gate
    gate.opened.set()


def sample(url, name, **labels):
    families = text_string_to_metric_families(requests.get(f"{url}/metrics").text)
    found = (each for family in families for each in family.samples if each.name == name)
    return sum(each.value for each in found if labels.items() <= each.labels.items())


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def request_left_open(url, route):
    body = json.dumps(LONG_REQUESTS[route]).encode()
    head = f"POST /{route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), 20) as connection:
        connection.sendall(head.encode() + body)
        yield connection


@pytest.mark.parametrize("route", LONG_REQUESTS)
def test_a_long_request_holds_up_no_short_one_and_ends_with_its_client(gate, route):
    with serving(SavedModel.read(ONE_LABEL)) as url, ThreadPoolExecutor(1) as pool:
        with request_left_open(url, route):
            assert gate.wait(60)
            assert requests.post(f"{url}/predict", json={"texts": ["rain"]}, timeout=30).ok
            assert requests.post(f"{url}/explain", json={"text": "rain"}, timeout=30).ok
        wait_until(lambda: sample(url, "clue_request_duration_seconds_count", status="499"))
        # This request queues behind whatever is left of the first, and has no long text itself.
        bodies = {"predict": {"texts": ["rain"] * 999}, "explain": {"text": "rain " * 80}}
        later = pool.submit(requests.post, f"{url}/{route}", json=bodies[route])
        gate.opened.set()
        assert (later.result().ok, gate.calls, sample(url, "clue_texts_waiting")) == (True, 1, 0)


def test_sigterm_ends_the_service_whatever_it_is_doing():
    program = (
        "import sys, time, clue_tf.cli as c, clue_tf.serve.app as a;"
        "a.predicted = lambda *_: (print('busy', file=sys.stderr), time.sleep(999)); c.main()"
    )
    command = [sys.executable, "-c", program, "serve", ONE_LABEL, "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://127.0.0.1:\d+", process.stderr.readline())[0]
            digest = requests.get(f"{url}/health").json()["model"]["sha256"]
            assert digest == hashlib.sha256(ONE_LABEL.read_bytes()).hexdigest()
            with request_left_open(url, "predict") as connection:
                assert process.stderr.readline() == "busy\n"
                process.send_signal(signal.SIGTERM)
                assert b" 503 " in connection.makefile("rb").readline()
            assert process.wait(60) == 0
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()


def test_the_metrics_and_the_log_count_what_was_answered_and_show_no_text(caplog):
    caplog.set_level(logging.INFO, "clue_tf.serve")
    saved = SavedModel.read(SEVERAL_LABELS)
    saved = replace(saved, confidence=replace(saved.confidence, scope=(0.5, -99)))
    with serving(saved, access_log=True) as url:
        texts = ["secret rain and snow", "rain storm plum pear", "xqzv"]
        found = requests.post(f"{url}/predict?secret", json={"texts": texts, "threshold": 0.5})
        assert requests.request("PUT", f"{url}/secret").status_code == 404
        assert requests.head(f"{url}/health").status_code == 200
        answers = found.json()["predictions"]
        given = sum("weather" in answer["labels"] for answer in answers)
        assert sample(url, "clue_labels_given_total", label="weather") == given > 0
        abstained = sum("abstained" in answer.get("note", "") for answer in answers)
        assert sample(url, "clue_abstentions_total") == abstained > 0
        assert sample(url, "clue_out_of_scope_total") > 0
        assert sample(url, "clue_texts_total") == 3
        assert sample(url, "clue_request_duration_seconds_count", route="/predict") == 1
        metrics = requests.get(f"{url}/metrics").text
    lines = [json.loads(x.getMessage()) for x in caplog.records if x.name.startswith("clue_tf")]
    assert [(line["route"], line["status"]) for line in lines[:2]] == [
        ("/predict", 200),
        ("other", 404),
    ]
    assert "secret" not in metrics + str(lines)


@pytest.mark.skipif(not shutil.which("nginx"), reason="needs nginx")
def test_it_works_behind_nginx_as_the_guide_sets_it_up(tmp_path, gate):
    guide = (Path(__file__).parents[2] / "docs/guide/shipping.md").read_text("utf-8")
    location, port = re.search(r"(?s)```nginx\n(.*?)```", guide)[1], free_port()
    with serving(SavedModel.read(ONE_LABEL), hosts=["proxy.example"]) as url:
        # This proxy has no certificate, so it only says that it has.
        location = location.replace("http://127.0.0.1:8000", url).replace("$scheme", "https")
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path {tmp_path / kind};" for kind in kinds)
        (tmp_path / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {tmp_path / 'pid'}; events {{}} http {{"
            f"access_log off; {temporary} server {{ listen 127.0.0.1:{port}; {location} }} }}"
        )
        proxy, host = f"http://127.0.0.1:{port}", {"Host": "proxy.example"}
        with subprocess.Popen(["nginx", "-e", "stderr", "-c", tmp_path / "nginx.conf"]) as nginx:
            try:
                wait_until((tmp_path / "pid").exists)
                headers = host | {"Origin": "https://proxy.example"}
                body = {"texts": ["rain"], "top_k": 1}
                padded = json.dumps(body) + " " * 2**21  # over nginx's usual limit
                direct = requests.post(f"{url}/predict", json=body).json()
                assert requests.post(f"{proxy}/predict", padded, headers=headers).json() == direct
                moved = requests.get(f"{proxy}/health/", headers=host, allow_redirects=False)
                assert moved.headers["location"] == "https://proxy.example/health"
                with request_left_open(proxy, "predict"):
                    assert gate.wait(60)
                wait_until(lambda: sample(url, "clue_request_duration_seconds_count", status="499"))
            finally:
                gate.opened.set()
                nginx.terminate()


@pytest.mark.slow
@pytest.mark.parametrize("path", [ONE_LABEL, SEVERAL_LABELS], ids=["one", "several"])
def test_schemathesis_finds_no_answer_that_the_schema_does_not_describe(tmp_path, path):
    # A schema cannot say which labels and precisions a model has, so some valid bodies are refused.
    flags = ["--exclude-checks=positive_data_acceptance", "--max-examples=25", "--seed=0"]
    refusals = "[checks.negative_data_rejection]\nexpected-statuses = [413, 422]\n"
    (tmp_path / "schemathesis.toml").write_text(refusals)
    with serving(SavedModel.read(path), "sesame") as url:
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json"]
        command += [*flags, "--header=Authorization: Bearer sesame"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
