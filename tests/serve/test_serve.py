"""`clue-tf serve`, on loopback."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import requests

from clue_tf import limits
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.serve.hosts import host_name
from clue_tf.serve.server import exposure, hosts_to_answer
from clue_tf.text.tokenizer import Tokenizer
from tests.browser import new_page
from tests.helpers import run_cli
from tests.serve.helpers import ONE_LABEL, SEVERAL_LABELS, serving

TEXTS = ["rain and snow", "", "xqzv", "a plum in the rain ☃"]


@pytest.fixture(scope="module")
def url():
    with serving(SavedModel.read(ONE_LABEL)) as url:
        yield url


@pytest.mark.parametrize("path", [ONE_LABEL, SEVERAL_LABELS], ids=["one", "several"])
@pytest.mark.parametrize(
    "options", [{}, {"top_k": 9, "threshold": 0.8}, {"min_precision": 0.5}], ids=str
)
def test_the_answers_are_those_of_the_commands(tmp_path, path, options):
    (file := tmp_path / "texts.txt").write_text("".join(f"{text}\n" for text in TEXTS), "utf-8")
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    lines = run_cli("predict", path, file, "--format=jsonl", *flags).out.splitlines()
    with serving(SavedModel.read(path)) as url:
        answer = requests.post(f"{url}/predict", json={"texts": TEXTS} | options).json()
        explained = requests.post(f"{url}/explain", json={"text": TEXTS[3]}).json()
        assert requests.post(f"{url}/predict", json={"texts": []}).json() == {"predictions": []}

    def rounded(text):  # another batch may change a last digit
        return json.loads(text, parse_float=lambda number: round(float(number), 3))

    assert rounded(json.dumps(answer)) == {"predictions": [*map(rounded, lines)]}
    assert explained == json.loads(run_cli("explain", path, TEXTS[3], "--json").out)


@pytest.mark.parametrize(
    ("route", "body", "status", "cause"),
    [
        ("predict", b"", 422, "Invalid JSON"),
        ("predict", b'{"texts": ["\xff"]}', 422, "Invalid JSON"),
        ("predict", b"[" * 9999, 422, "recursion limit"),
        ("predict", {"texts": "secret"}, 422, "texts: Input should be a valid array"),
        ("predict", {"texts": ["secret", 1]}, 422, "texts.1: Input should be a valid string"),
        ("predict", {"texts": [], "topk": 1}, 422, "topk: Extra inputs"),
        ("predict", {"texts": [], "threshold": 80}, 422, "threshold: Input should be less"),
        ("predict", {"texts": [], "threshold": 0.5, "min_precision": 0.5}, 422, "only one"),
        ("predict", {"texts": [], "min_precision": 1}, 422, "does not show a precision"),
        ("predict", {"texts": ["secret"] * 1001}, 413, "at most 1000 items"),
        ("explain", {"text": "secret" * 2000}, 413, "at most 10000 characters"),
        ("explain", {"text": "secret", "label": "fruits"}, 422, "The nearest are 'fruit'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_refused_with_its_cause(url, route, body, status, cause):
    answer = requests.post(f"{url}/{route}", body if isinstance(body, bytes) else json.dumps(body))
    assert answer.status_code == status
    assert cause in answer.json()["detail"]
    assert "secret" not in answer.text


@pytest.mark.parametrize(
    "body",
    [
        b'{"texts": ["rain \\ud83d\\ude00 snow\\ud83d"]}',
        b'{"texts": ["\\ude00rain \\ud83d\\ude00 snow"]}',
        '{"texts": ["rain 😀 snow\ud83d"]}'.encode(errors="surrogatepass"),
        '{"texts": ["\ufeffrain 😀 snow"]}'.encode("utf-8-sig"),
        '{"texts": ["rain 😀 snow"]}'.encode("utf-16"),
    ],
    ids=["first half", "second half", "half as bytes", "marks", "utf-16"],
)
def test_half_an_emoji_or_a_byte_order_mark_changes_no_answer(url, body):
    clean = requests.post(f"{url}/predict", json={"texts": ["rain 😀 snow"]})
    assert requests.post(f"{url}/predict", body).json() == clean.json()
    assert requests.post(f"{url}/explain", json={"text": "rain\ud83d"}).json()["tokens"] == ["rain"]


@pytest.mark.parametrize(
    ("headers", "by_default", "with_the_proxy_named"),
    [
        ({}, 200, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200, 200),
        ({"Host": "[::1]:9000"}, 200, 200),
        ({"Host": "other.example:8000", "Origin": "http://other.example:8000"}, 403, 403),
        ({"Host": "localhost.other.example"}, 403, 403),
        ({"Host": "[::1"}, 403, 403),
        ({"Origin": "https://other.example"}, 403, 403),
        ({"Origin": "http://localhost:1"}, 403, 403),
        ({"Origin": "null"}, 403, 403),
        ({"Host": "proxy.example", "Origin": "https://proxy.example"}, 403, 200),
        ({"Origin": "https://proxy.example:8443"}, 403, 200),
    ],
    ids=str,
)
def test_a_foreign_host_or_origin_is_refused(url, headers, by_default, with_the_proxy_named):
    def status(url):
        return requests.post(f"{url}/predict", '{"texts": ["a"]}', headers=headers).status_code

    with serving(SavedModel.read(ONE_LABEL), hosts=[host_name("Proxy.example:443")]) as proxied:
        assert (status(url), status(proxied)) == (by_default, with_the_proxy_named)


def test_beyond_loopback_any_host_is_answered_unless_some_are_named():
    assert hosts_to_answer("0.0.0.0", "0.0.0.0", []) is None
    assert hosts_to_answer("0.0.0.0", "0.0.0.0", ["proxy.example"]) == ["proxy.example"]
    assert hosts_to_answer("Laptop", "127.0.1.1", []) == ["laptop"]


def test_a_pattern_is_no_host_to_allow():
    result = run_cli("serve", ONE_LABEL, "--allow-host", "*.example")
    assert (result.code, "one host's name" in result.err) == (2, True)


def first_line(url, request):
    with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), 20) as connection:
        connection.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\n" + request)
        return connection.makefile("rb").readline()


def test_a_body_that_is_too_large_or_too_slow_is_not_waited_for(url, monkeypatch):
    assert b" 413 " in first_line(url, b"Content-Length: 9999999999\r\n\r\n")
    monkeypatch.setattr(limits, "LARGEST_REQUEST", 9)
    assert b" 413 " in first_line(url, b"Transfer-Encoding: chunked\r\n\r\na\r\n0123456789\r\n")
    monkeypatch.setattr(limits, "SECONDS_FOR_A_BODY", 0.01)
    assert b" 408 " in first_line(url, b"Content-Length: 5\r\n\r\n{")


@pytest.mark.parametrize(
    ("limit", "route", "body"),
    [
        ("MOST_REQUESTS_WAITING", "predict", {"texts": ["a"]}),
        ("MOST_TEXTS_WAITING", "predict", {"texts": ["a"]}),
        ("MOST_EXPLANATIONS_WAITING", "explain", {"text": "a"}),
    ],
)
def test_a_busy_service_refuses_more_and_stays_healthy(monkeypatch, limit, route, body):
    monkeypatch.setattr(limits, limit, 1)
    entered, released, of_texts = threading.Event(), threading.Event(), Tokenizer.of_texts

    def held(*arguments):
        entered.set()
        assert released.wait(60)
        return of_texts(*arguments)

    monkeypatch.setattr(Tokenizer, "of_texts", held)
    with serving(SavedModel.read(ONE_LABEL)) as url, ThreadPoolExecutor(1) as pool:
        first = pool.submit(requests.post, f"{url}/{route}", json=body)
        assert entered.wait(60)
        second, health = requests.post(f"{url}/{route}", json=body), requests.get(f"{url}/health")
        released.set()
        assert [each.status_code for each in (second, health, first.result())] == [503, 200, 200]
        assert requests.post(f"{url}/{route}", json=body).ok


def test_a_token_guards_the_model_and_not_the_health_check():
    with serving(SavedModel.read(ONE_LABEL), "sesame") as url:
        for route, body in (("predict", {"texts": ["a"]}), ("explain", {"text": "a"})):
            given = ("", "Bearer wrong", "Basic sesame", "Bearer é", "bearer sesame")
            answers = (
                requests.post(f"{url}/{route}", json=body, headers={"Authorization": each})
                for each in given
            )
            assert [answer.status_code for answer in answers] == [401] * 4 + [200]
        assert requests.get(f"{url}/health").ok
        assert requests.get(f"{url}/metrics").status_code == 401
        described = requests.get(f"{url}/openapi.json").json()
    assert described["paths"].keys() == {"/predict", "/explain", "/health", "/metrics"}
    assert "min_precision" in json.dumps(described["paths"]["/predict"]["post"]["requestBody"])
    assert described["components"]["securitySchemes"]["token"]["scheme"] == "bearer"


def test_listening_beyond_loopback_without_a_token_is_warned_of():
    assert "CLUE_TOKEN" in exposure("0.0.0.0", "")
    assert not any([exposure("0.0.0.0", "sesame"), exposure("127.0.0.1", ""), exposure("::1", "")])


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run_cli("serve", ONE_LABEL, "--port", taken.getsockname()[1])
    assert (result.code, "Cannot listen on 127.0.0.1" in result.err) == (2, True)


def test_sigterm_finishes_a_request_and_no_text_is_logged_or_tensorflow_needed():
    program = "import sys; sys.modules['tensorflow'] = None; import clue_tf.cli as c; c.main()"
    command = [sys.executable, "-c", program, "serve", ONE_LABEL, "--port=0"]
    command += ["--allow-host=proxy.example"]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=os.environ | {"CLUE_TOKEN": "t"}, **streams) as process:
        try:
            url, port = re.search(r"(http://127.0.0.1:(\d+))", process.stdout.readline()).groups()
            assert requests.post(f"{url}/predict?secret", "secret").status_code == 401
            body = b'{"texts": ["secret rain"]}'
            with socket.create_connection(("127.0.0.1", int(port)), 20) as connection:
                head = (
                    "POST /predict HTTP/1.1\r\nHost: proxy.example\r\nAuthorization: Bearer t\r\n"
                )
                head += f"Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n"
                connection.sendall(head.encode())
                assert b" 100 " in (answer := connection.makefile("rb")).readline()
                process.send_signal(signal.SIGTERM)
                time.sleep(0.5)  # so that the body comes after the signal has been seen
                connection.sendall(body)
                assert b'"label": "weather"' in answer.read()
            assert process.wait(20) == 0
            assert "secret" not in process.stdout.read()
        finally:
            process.kill()


def test_the_page_works_by_keyboard_on_a_phone_and_right_to_left():
    saved = SavedModel.read(ONE_LABEL)
    saved = replace(saved, labels=[f"<img src=x>{label * 9}" for label in saved.labels])
    with serving(saved, "sésame") as url, new_page(viewport={"width": 320, "height": 640}) as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(url)
        page.keyboard.type("مطر rain snow <b>\n")
        page.get_by_text("Enter the token.").wait_for()
        page.keyboard.type("sésame\n")
        page.locator(".word").first.wait_for()
        assert page.inner_text("#status") == page.inner_text("#explained") == saved.labels[2]

        words = page.locator(".word")
        assert words.all_inner_texts() == ["مطر", "rain", "snow", "<", "b", ">"]
        assert words.nth(0).bounding_box()["x"] > words.nth(1).bounding_box()["x"]
        assert float(words.nth(1).get_attribute("title")) > 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 320

        for key in ("Tab", "Tab", "Tab", "Enter"):  # past the button, to the second label
            page.keyboard.press(key)
        page.locator("#labels li:nth-child(2) [aria-pressed=true]").wait_for()
        assert page.inner_text("#explained") != saved.labels[2]
        assert page.locator("img").count() == 0
        assert all(each.startswith(url) for each in asked)

        page.route("**/predict", lambda route: route.abort())
        for text, problem in ((" ", "Type a text first."), ("rain", "service does not answer")):
            page.fill("#text", text)
            page.keyboard.press("Enter")
            page.get_by_text(problem).wait_for()
            assert (page.inner_text("#status"), page.locator("#labels li").count()) == ("", 0)
        page.unroute("**/predict")
        page.keyboard.press("Enter")
        page.locator("#labels li").first.wait_for()
        assert page.inner_text("#problem") == ""
