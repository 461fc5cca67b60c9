"""Downloads, against a server on the loopback address."""

import hashlib
import io
import socket
import tarfile
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from clue_tf import ClueError, downloads
from clue_tf.datasets.catalog import CATALOG
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sources import read_test_rows, read_training_rows
from clue_tf.text.vectors import glove, load_vectors
from tests.helpers import write_csv

PAGE = b"<!doctype html><title>Sign in to use this network</title>"
ROWS = {"train": 2, "test": 1}


def tgz(**files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"some_csv/{name}.csv")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


ARCHIVE = tgz(train=b'1,"Acme","A firm."\n14,"Emma","A novel."\n', test=b'3,"Bo","A poet."\n')
DIGEST = hashlib.sha256(ARCHIVE).hexdigest()

# What the server sends, and the length that it promises.
FAULTS = {
    "connection broken off": lambda good: (good[: len(good) // 2], len(good)),
    "file cut short": lambda good: (good[: len(good) // 2], None),
    "web page": lambda good: (PAGE, None),
    "empty": lambda good: (b"", None),
}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(downloads.time, "sleep", lambda _: None)


def publish(monkeypatch, name, **changes):
    monkeypatch.setitem(CATALOG, name, replace(CATALOG[name], rows=ROWS, **changes))


@pytest.mark.parametrize("name", ["dbpedia", "yahoo_answers", "amazon_review_full"])
def test_an_archive_is_downloaded_once(name, server, monkeypatch, capsys):
    archive = tgz(train=b'1,"Acme","A firm."\n2,"Emma","A novel."\n', test=b'3,"Bo","A poet."\n')
    digest = CATALOG[name].sha256 and hashlib.sha256(archive).hexdigest()
    publish(monkeypatch, name, archive=server.serve("/data.tgz", archive), sha256=digest)
    assert read_training_rows(name, Request()).texts == ["Acme A firm.", "Emma A novel."]
    assert read_test_rows(name, Request()).labels == [CATALOG[name].classes[2]]
    assert server.requests == ["/data.tgz"]
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("sha256", [DIGEST, None], ids=["checksum", "row counts"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_archive_is_not_kept_and_the_next_try_works(
    fault, sha256, server, cache, monkeypatch
):
    url = server.serve("/data.tgz", *FAULTS[fault](ARCHIVE))
    publish(monkeypatch, "dbpedia", archive=url, sha256=sha256)
    with pytest.raises(ClueError, match=r"folder named dbpedia, and set CLUE_DATA"):
        read_training_rows("dbpedia", Request())
    assert not list(cache.iterdir())

    server.serve("/data.tgz", ARCHIVE)
    assert read_training_rows("dbpedia", Request()).labels == ["Company", "WrittenWork"]


@pytest.mark.parametrize(
    ("served", "sha256", "message"),
    [
        (None, None, "404"),
        (tgz(train=b"1,a\n", test=b"1,b\n"), None, "1 train rows, not 2"),
        (tgz(train=b"1,a\n2,b\n"), None, "0 test rows"),
        (tgz(train=b"1,a\n2,b\n", test=b"1,c\n"), DIGEST, "checksum"),
    ],
    ids=["missing", "too few rows", "no test file", "other content"],
)
def test_the_wrong_archive_is_refused(served, sha256, message, server, cache, monkeypatch):
    url = server.serve("/data.tgz", served) if served else server.url("/data.tgz")
    publish(monkeypatch, "dbpedia", archive=url, sha256=sha256)
    with pytest.raises(ClueError, match=message):
        read_training_rows("dbpedia", Request())
    assert not list(cache.iterdir())


@pytest.mark.parametrize("fault", FAULTS)
def test_r8_is_converted_from_its_text_files(fault, server, cache, monkeypatch):
    good = b"earn\tprofits are up\nship\tthe port is shut\n"
    publish(
        monkeypatch,
        "r8",
        split_files=server.url("/{}.txt"),
        split_sha256={"train": hashlib.sha256(good).hexdigest()},
    )
    server.serve("/train.txt", *FAULTS[fault](good))
    with pytest.raises(ClueError, match="CLUE_DATA"):
        read_training_rows("r8", Request())
    assert not list(cache.iterdir())

    server.serve("/train.txt", good)
    rows = read_training_rows("r8", Request())
    assert (rows.texts, rows.labels) == (["profits are up", "the port is shut"], ["earn", "ship"])


@pytest.mark.parametrize("fault", FAULTS)
def test_glove_is_downloaded_and_checked(fault, server, cache, monkeypatch):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("glove.6B.50d.txt", "cat 9 9\n")
        archive.writestr("glove.6B.300d.txt", "cat 1 2 3\n")
    good = packed.getvalue()
    monkeypatch.setattr(glove, "URL", server.serve("/glove.zip", *FAULTS[fault](good)))
    monkeypatch.setattr(glove, "SHA256", hashlib.sha256(good).hexdigest())
    with pytest.raises(ClueError, match=r"--vectors path/to/glove\.6B\.300d\.txt"):
        load_vectors("glove", ["cat"], np.ones(1), 300)
    assert not list(cache.iterdir())

    server.serve("/glove.zip", good)
    assert load_vectors("glove", ["cat"], np.ones(1), 300).matrix.tolist() == [[1, 2, 3]]


def test_a_download_that_breaks_off_is_tried_again(server, monkeypatch):
    url = server.serve("/data.tgz", ARCHIVE[:9], len(ARCHIVE))
    publish(monkeypatch, "dbpedia", archive=url, sha256=DIGEST)
    monkeypatch.setattr(downloads.time, "sleep", lambda _: server.serve("/data.tgz", ARCHIVE))
    assert (len(read_training_rows("dbpedia", Request())), len(server.requests)) == (2, 2)


def test_a_server_that_never_answers_is_given_up(monkeypatch):
    monkeypatch.setattr(downloads, "SECONDS_OF_SILENCE", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        publish(monkeypatch, "dbpedia", archive=f"http://127.0.0.1:{silent.getsockname()[1]}/")
        with pytest.raises(ClueError, match="timed out"):
            read_training_rows("dbpedia", Request())


def test_a_cached_archive_comes_before_tfds(cache, monkeypatch):
    write_csv(cache / "ag_news" / "train.csv", [(1, "Head", "body")])
    monkeypatch.setattr("clue_tf.datasets.sources.read_tfds", pytest.fail)
    assert read_training_rows("ag_news", Request()).texts == ["Head body"]


def test_every_download_with_a_published_digest_has_it():
    unchecked = [
        name
        for name, each in CATALOG.items()
        if (each.archive and not each.sha256) or (each.split_files and len(each.split_sha256) < 2)
    ]
    assert unchecked == ["amazon_review_full"]
