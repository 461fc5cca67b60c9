"""`clue-tf label` as a process of its own, in a real browser."""

import csv
import os
import re
import resource
import subprocess
from contextlib import contextmanager

import pytest
import requests
from playwright.sync_api import expect

import clue_tf
from clue_tf.datasets.project import Project
from tests.browser import new_page
from tests.helpers import PROGRAM, TOPICS, toy_rows, write_csv

TRUTH = dict(toy_rows(300))
KEYS = dict(zip(TOPICS, "qwe", strict=True))
MARKUP = "<img src=x onerror=alert(1)> مطر rain snow"
expect.set_options(timeout=30_000)


class Server:
    def __init__(self, folder, encoder, flags):
        self.folder, self.port, self._flags = folder, 0, [f"--encoder={encoder}", *flags]
        write_csv(folder / "inbox.csv", [["text"], *([text] for text in (*TRUTH, MARKUP))])
        (folder / "classes.txt").write_text("\n".join(TOPICS))

    def start(self):
        command = [PROGRAM, "label", "inbox.csv", f"--port={self.port}", *self._flags]
        environment = os.environ | {"CLUE_VECTOR_CACHE_SIZE": "0"}
        self.process = subprocess.Popen(
            command, cwd=self.folder, env=environment, stderr=subprocess.PIPE, text=True
        )
        found = (re.search(r"at http://127.0.0.1:(\d+)", line) for line in self.process.stderr)
        self.port = int(next(filter(None, found))[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def labels(self):
        rows = Project(self.folder / "labels" / "inbox").rows()
        return dict(zip(rows.texts, rows.labels, strict=True))


@pytest.fixture
def labelling(tmp_path, topical_encoder):
    """Starts a server, and opens its page. Nothing may be asked of any other address."""

    @contextmanager
    def labelling(*flags, **options):
        server, asked = Server(tmp_path, topical_encoder, flags), []
        source = (tmp_path / "inbox.csv").read_bytes()
        server.start()
        try:
            with new_page(**options) as page:
                page.on("request", lambda request: asked.append(request.url))
                page.goto(server.url)
                yield server, page
        finally:
            server.kill()
        assert all(url.startswith(server.url) for url in asked)
        assert (tmp_path / "inbox.csv").read_bytes() == source

    return labelling


def shown_text(page):
    expect(page.locator("#text")).to_be_visible()
    return page.text_content("#text")


def answer(page, *keys):
    """Press the keys, or else the one of the true label, and wait for the next text."""
    text = shown_text(page)
    for key in keys or [KEYS[TRUTH.get(text, "weather")]]:
        page.keyboard.press(key)
    expect(page.locator("#text")).not_to_have_text(text)
    return text


def test_from_an_unlabelled_file_to_a_model(labelling, tmp_path):
    with labelling() as (server, page):
        cards = page.locator("#class-list li")
        expect(cards).to_have_count(11)
        for box in cards.locator("input").all()[:2]:
            box.check()
        page.click("#merge")
        page.keyboard.type("joined\n")
        expect(cards).to_have_count(10)
        page.get_by_role("button", name="Split joined").click()
        page.get_by_label("Name of part 2").fill("other half")
        page.keyboard.press("Enter")
        expect(cards).to_have_count(11)
        page.check("#tick-classes")
        page.click("#remove")
        for count, name in enumerate(TOPICS):
            expect(cards).to_have_count(count)
            page.click("#add")
            page.keyboard.type(f"{name}\n")
        page.click("#add")
        page.keyboard.type("Fruit\n")
        expect(page.locator("#dialog-problem")).to_contain_text("There is a class 'Fruit' already")
        page.keyboard.press("Escape")
        expect(cards.filter(has_text=re.compile("weather.*guessed for [23]"))).to_have_count(1)

        page.click("#start")
        expect(page.locator("#text .word.for").first).to_be_visible()
        skipped, undone = answer(page, "s"), answer(page, "x")
        page.keyboard.press("z")
        expect(page.locator("#text")).to_have_text(undone)
        given = [answer(page) for _ in range(9)]
        wrong = shown_text(page)
        answer(page, next(key for name, key in KEYS.items() if name != TRUTH[wrong]))
        page.check("#only-random")
        expect(page.locator("#suggestions li")).to_have_count(0)
        given += [answer(page) for _ in range(50)]
        assert (skipped in given, len({*given})) == (False, 59)

        page.get_by_role("link", name="Check").click()
        doubt = page.locator("#doubts li", has_text=wrong)
        doubt.get_by_role("button", name=f"Change to {TRUTH[wrong]}").click()
        expect(doubt).to_have_count(0)
        page.get_by_role("link", name="Accuracy").click()
        expect(page.locator("#estimate")).to_contain_text("% of 50 random texts")

        page.get_by_role("link", name="Search").click()
        page.fill("#query", "RAIN frost")
        page.keyboard.press("Enter")
        expect(page.locator("#found")).to_contain_text("with those words")
        found = page.locator("#results .written").all_text_contents()
        page.check("#tick-results")
        page.select_option("#bulk-class", label="weather")
        page.click("#label-ticked")
        expect(page.locator("#found")).to_have_text("0 texts with those words.")
        page.select_option("#by", "meaning")
        page.fill("#query", MARKUP)
        page.uncheck("#unlabelled")
        page.get_by_role("button", name="Search").click()
        expect(page.locator("#results .written").first).to_have_text(MARKUP)
        assert (len(found) > 3, page.locator("img").count()) == (True, 0)
        expected = {text: TRUTH.get(text, "weather") for text in (*given, wrong, *found)}
        assert server.labels() == expected

        page.get_by_role("link", name="Model").click()
        with page.expect_download() as download:
            page.click("#download")
        with download.value.path().open(encoding="utf-8-sig", newline="") as file:
            assert {x["text"]: x["label"] for x in csv.DictReader(file) if x["label"]} == expected
        with page.expect_popup(timeout=120_000) as report:
            page.click("#train")
        expect(report.value.locator("#verdict")).to_contain_text("on 50 holdout rows")
        model = clue_tf.load(page.inner_text("#outcome code"))
        assert model.predict(["apple pear", "goal race"]) == ["fruit", "sport"]


def test_whatever_goes_wrong_no_answer_is_lost_or_doubled(labelling):
    with labelling("--classes=classes.txt") as (server, page):
        problem, expected = page.locator("#problem"), {}

        def check_saved(text, label):
            expect(page.locator("#text")).not_to_have_text(text)
            expected[text] = label
            assert server.labels() == expected
            expect(page.locator("#counts")).to_contain_text(f"{len(expected)} of")

        page.click("#start")
        text = shown_text(page)
        page.reload()
        expect(page.locator("#text")).to_have_text(text)

        # Two tabs show the same text, and the first answer stands.
        other = page.context.browser.new_page()
        other.goto(f"{server.url}/#label")
        assert answer(other, "q") == text
        other.close()
        page.keyboard.press("w")
        expect(problem).to_contain_text("labelled in another tab")
        check_saved(text, "fruit")

        # The disk is full.
        text, unlimited = shown_text(page), resource.RLIM_INFINITY
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, unlimited))
        page.keyboard.press("w")
        expect(problem).to_contain_text("That was not saved")
        assert (shown_text(page), server.labels()) == (text, expected)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        page.keyboard.press("e")
        check_saved(text, "weather")

        # The answer is saved, but the reply is lost. The page is reloaded before it hears more.
        text = shown_text(page)
        page.route("**/api/answer", lambda route: (route.fetch(), route.abort()))
        page.keyboard.press("q")
        expect(problem).to_contain_text("Your last action is kept here")
        page.reload()
        page.unroute_all(behavior="ignoreErrors")
        expect(page.locator("#text")).to_be_visible()
        check_saved(text, "fruit")
        expect(problem).to_be_hidden()
        page.keyboard.press("z")  # one undo is enough, since the answer was saved once
        expect(page.locator("#counts")).to_contain_text("2 of")
        del expected[text]
        page.reload()

        # The server is killed, and an answer waits for the next one.
        text = shown_text(page)
        server.kill()
        expect(problem).to_contain_text("All your answers are saved")
        page.keyboard.press("w")
        expect(problem).to_contain_text("Your last action is kept here")
        server.start()
        expect(page.locator("#counts")).to_contain_text("3 of")
        check_saved(text, "sport")

        for header in ({"Host": "example.org"}, {"Origin": "http://example.org"}):
            assert requests.get(f"{server.url}/api/overview", headers=header).status_code == 403
        stale = {"request": "a", "folder": "another", "name": "new"}
        assert requests.post(f"{server.url}/api/add", json=stale).status_code == 409


def test_one_hand_gives_several_of_150_labels_on_a_narrow_screen(labelling, tmp_path):
    (tmp_path / "many.txt").write_text("\n".join(f"قسم class {n}" for n in range(150)))
    flags, narrow = ("--classes=many.txt", "--multi-label"), {"width": 340, "height": 640}
    with labelling(*flags, viewport=narrow) as (server, page):
        page.click("#start")
        first = answer(page, "q", "q", "h", "a", "w", "q", "w", "q", "Space")
        second = answer(page, "/", *"149", "Enter", "Space")
        assert server.labels() == {
            first: ("قسم class 0", "قسم class 146"),
            second: ("قسم class 149",),
        }
        for view in ("classes", "label", "search", "doubted", "accuracy", "model"):
            page.goto(f"{server.url}/#{view}")
            expect(page.locator(f"#{view}-view")).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= 340
