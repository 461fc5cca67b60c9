"""Getting a pretrained model from a hub on loopback: the cache, then retries, then an error."""

import hashlib
import json
import shutil
import socket
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from clue_tf.encoders.encoder import PretrainedEncoder
from clue_tf.plan.thresholds import ENGLISH_ENCODER
from clue_tf.text import hub_files
from tests.helpers import run_cli

SILENCE, HANG_UP = "silence", "hang up"
COMMIT = "a" * 40  # of every model's main branch


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        if "/resolve/" not in self.path:  # the client asks for more than files
            self.send_error(404)
            return
        hub, (revision, name) = self.server, self.path.partition("/resolve/")[2].split("/", 1)
        hub.requests.append(name)
        hub.revisions.add(revision)
        fault = hub.faults.pop(0) if hub.faults else hub.broken_files.get(name)
        if fault == SILENCE:
            self.rfile.read()  # until the client gives up
        if fault in (SILENCE, HANG_UP):
            return
        file = hub.folder / name
        status = fault or (200 if file.exists() else 404)
        body = file.read_bytes() if status == 200 else b""
        self.send_response(status)
        self.send_header("X-Repo-Commit", COMMIT if revision == "main" else revision)
        if status == 404:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header("Content-Length", str(len(body)))
        if status == 429:
            self.send_header("Retry-After", "7")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_GET = do_HEAD

    def log_message(self, *arguments):
        pass


@pytest.fixture
def pauses(monkeypatch):
    monkeypatch.setattr("time.sleep", (seconds := []).append)
    return seconds


@pytest.fixture(scope="module")
def open_servers():
    """No port is freed early, since the code remembers each address that it has once reached."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def mock_hub(encoder, tmp_path, monkeypatch, pauses, open_servers):
    """It serves the tiny encoder under every name, after one answer for each of its `faults`."""
    hub = open_servers.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    hub.folder = shutil.copytree(encoder, tmp_path / "served")
    hub.requests, hub.faults, hub.broken_files, hub.revisions = [], [], {}, set()
    url = f"http://127.0.0.1:{hub.server_port}"
    constants = {
        "ENDPOINT": url,
        "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HUB_OFFLINE": False,
    }
    for name, value in constants.items():
        monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
    threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
    yield hub
    hub.shutdown()


def dry_run(source, *options):
    return run_cli("train", source, "--dry-run", *options)


def chosen_encoder(source):
    result = dry_run(source, "--json")
    assert result.code == 0, result.err
    return json.loads(result.out)["settings"]["encoder"]


def cut_the_network(monkeypatch):
    def resolve(*arguments, **options):
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")

    monkeypatch.setattr("socket.getaddrinfo", resolve)


@pytest.mark.parametrize(("fault", "pause"), [(503, 1), (429, 7), (SILENCE, 1), (HANG_UP, 1)])
def test_one_failure_is_tried_again(mock_hub, toy_csv, monkeypatch, pauses, fault, pause):
    if fault == SILENCE:
        monkeypatch.setattr(hub_files, "TIMEOUTS", (0.1, 60))
    mock_hub.faults = [fault]
    assert chosen_encoder(toy_csv) == ENGLISH_ENCODER
    assert pauses == [pause]


@pytest.mark.parametrize("status", [503, 403])
@pytest.mark.parametrize(
    "options",
    [[], ["--encoder=lstm"], ["--max-size=4MiB", "--teacher=none"], ["--max-size=20KiB"]],
    ids=["encoder", "vectors", "candidates", "teacher"],
)
def test_a_lasting_failure_is_an_error_and_no_lesser_model(
    mock_hub, toy_csv, tmp_path, options, status
):
    mock_hub.broken_files = {"model.safetensors": status}
    result = run_cli("train", toy_csv, "--out", tmp_path / "run", *options)
    assert result.code == 2
    assert "Could not get model.safetensors" in result.err
    assert mock_hub.requests.count("model.safetensors") == (4 if status == 503 else 1)
    assert not (tmp_path / "run" / "model.clue").exists()


@pytest.mark.parametrize("in_shards", [False, True])
def test_the_cache_comes_first(mock_hub, toy_csv, in_shards):
    if in_shards:
        (mock_hub.folder / "model.safetensors").rename(mock_hub.folder / "one.safetensors")
        index = {"weight_map": {"embeddings.word_embeddings.weight": "one.safetensors"}}
        (mock_hub.folder / "model.safetensors.index.json").write_text(json.dumps(index))
    assert chosen_encoder(toy_csv) == ENGLISH_ENCODER
    mock_hub.requests.clear()
    assert chosen_encoder(toy_csv) == ENGLISH_ENCODER
    assert mock_hub.requests == []


@pytest.mark.usefixtures("mock_hub")
def test_with_no_network_it_falls_back_at_once_and_says_so(toy_csv, monkeypatch, pauses):
    cut_the_network(monkeypatch)
    assert chosen_encoder(toy_csv) == "lstm"
    for options in ([], ["--max-size=4MiB"]):
        result = dry_run(toy_csv, *options)
        assert result.code == 0, result.err
        assert "This machine is offline" in result.err
        assert ENGLISH_ENCODER not in result.out
    assert pauses == []


@pytest.mark.usefixtures("mock_hub")
def test_a_network_that_fails_between_two_files_is_an_error(toy_csv, monkeypatch):
    hub_files.hub_file(ENGLISH_ENCODER, "config.json")
    cut_the_network(monkeypatch)
    result = dry_run(toy_csv)
    assert result.code == 2
    assert "Could not get tokenizer.json" in result.err


@pytest.mark.parametrize(("status", "licence"), [(404, "not stated"), (503, "unknown")])
def test_a_card_that_did_not_arrive_is_not_one_without_a_licence(mock_hub, status, licence):
    mock_hub.broken_files = {"README.md": status}
    assert PretrainedEncoder.read(ENGLISH_ENCODER).facts["licence"] == licence


def test_a_default_encoder_comes_from_its_pinned_commit(mock_hub):
    PretrainedEncoder.read(ENGLISH_ENCODER)
    assert mock_hub.revisions == {hub_files.PINNED[ENGLISH_ENCODER]}


def test_a_later_file_comes_from_the_commit_that_the_cache_has(mock_hub):
    hub_files.hub_file("some/model", "config.json")
    mock_hub.revisions.clear()
    hub_files.hub_file("some/model", "README.md")
    assert mock_hub.revisions == {COMMIT}


def test_a_gated_model_is_told_with_how_to_get_it(mock_hub, toy_csv):
    mock_hub.broken_files = {"config.json": 401}
    result = dry_run(toy_csv, "--encoder", "some/model")
    assert (result.code, "gated or private: accept its terms" in result.err) == (2, True)
