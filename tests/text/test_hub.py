"""Getting a pretrained model from a hub on loopback: the cache, then retries, then an error."""

import hashlib
import json
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from clue_tf.preparation.encoder_choice import ENGLISH, with_encoder
from clue_tf.training.candidates import candidates

import clue_tf
from clue_tf.encoders.encoder import PretrainedEncoder
from clue_tf.preparation.corpus import Corpus
from clue_tf.text import hub_files
from tests.helpers import run_cli

SILENCE, HANG_UP = "silence", "hang up"


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        if "/resolve/" not in self.path:  # the client asks for more than files
            self.send_error(404)
            return
        hub, name = self.server, self.path.rpartition("/")[2]
        hub.requests.append(name)
        fault = hub.faults.pop(0) if hub.faults else hub.broken_files.get(name)
        if fault == SILENCE:
            self.rfile.read()  # until the client gives up
        if fault in (SILENCE, HANG_UP):
            return
        file = hub.folder / name
        status = fault or (200 if file.exists() else 404)
        body = file.read_bytes() if status == 200 else b""
        self.send_response(status)
        self.send_header("X-Repo-Commit", "a" * 40)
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


@pytest.fixture
def mock_hub(encoder, tmp_path, monkeypatch, pauses):
    """It serves the tiny encoder under every name, after one answer for each of its `faults`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as hub:
        hub.folder = shutil.copytree(encoder, tmp_path / "served")
        hub.requests, hub.faults, hub.broken_files = [], [], {}
        url = f"http://127.0.0.1:{hub.server_port}"
        constants = {
            "ENDPOINT": url,
            "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": False,
        }
        for name, value in constants.items():
            monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
        monkeypatch.setattr(hub_files, "_hubs_reached", set(), raising=False)
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        yield hub
        hub.shutdown()


def chosen_encoder(source):
    return with_encoder(Corpus.read(source, None, {})).config.encoder


def cut_the_network(monkeypatch):
    def resolve(*arguments, **options):
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")

    monkeypatch.setattr("socket.getaddrinfo", resolve)


@pytest.mark.parametrize(("fault", "pause"), [(503, 1), (429, 7), (SILENCE, 1), (HANG_UP, 1)])
def test_one_failure_is_tried_again(mock_hub, toy_csv, monkeypatch, pauses, fault, pause):
    if fault == SILENCE:
        monkeypatch.setattr(hub_files, "_TIMEOUTS", (0.1, 60), raising=False)
    mock_hub.faults = [fault]
    assert chosen_encoder(toy_csv) == ENGLISH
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
    assert chosen_encoder(toy_csv) == ENGLISH
    mock_hub.requests.clear()
    assert chosen_encoder(toy_csv) == ENGLISH
    assert mock_hub.requests == []


@pytest.mark.usefixtures("mock_hub")
def test_with_no_network_it_falls_back_at_once_and_says_so(toy_csv, monkeypatch, pauses, caplog):
    cut_the_network(monkeypatch)
    assert chosen_encoder(toy_csv) == "lstm"
    assert "Training the LSTM" in caplog.text
    each = candidates(Corpus.read(toy_csv, None, {"max_size": "4MiB"}))
    assert not any(corpus.config.is_pretrained for corpus in each)
    assert "No pretrained encoder is tried, since this machine is offline" in caplog.text
    assert pauses == []


@pytest.mark.usefixtures("mock_hub")
def test_a_network_that_fails_between_two_files_is_an_error(toy_csv, monkeypatch):
    hub_files.hub_file(ENGLISH, "config.json")
    cut_the_network(monkeypatch)
    with pytest.raises(clue_tf.ClueError, match=r"Could not get tokenizer\.json"):
        chosen_encoder(toy_csv)


@pytest.mark.parametrize(("status", "licence"), [(404, "not stated"), (503, "unknown")])
def test_a_card_that_did_not_arrive_is_not_one_without_a_licence(mock_hub, status, licence):
    mock_hub.broken_files = {"README.md": status}
    assert PretrainedEncoder.read(ENGLISH).facts["licence"] == licence
