"""The JavaScript and C exports answer as Python does, from raw strings."""

import gzip
import json
import random
import select
import shutil
import subprocess
import threading
import unicodedata
import zlib
from dataclasses import replace
from functools import partial
from html.entities import html5
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import clue_tf
from clue_tf.export import exporter
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.classifier import Classifier
from clue_tf.text.tokenizer import Tokenizer
from tests.browser import new_page
from tests.helpers import FILLERS, RELEASED, TOPICS, run_cli, write_csv
from tests.text.test_tokenizer import VECTORS

HARNESSES = Path(__file__).with_name("harnesses")
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
SANITIZED = ["-g", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs node")
needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
both_formats = pytest.mark.parametrize(
    "kind", [pytest.param("js", marks=needs_node), pytest.param("c", marks=needs_cc)]
)

LINEAR = [
    *(RELEASED / "1" / f"{name}.clue" for name in ("ngrams", "ngrams-se", "ngrams-ce", "tfidf")),
    *(
        RELEASED / "2" / f"{name}.clue"
        for name in ("multi-label-ngrams", "pruned", "nearby-pairs", "sparse-tfidf", "tokenizer-2")
    ),
]
# Latin with marks, Greek, Cyrillic, Hebrew to Arabic, Indic, Thai to Tibetan, Hangul's letters,
# Cherokee, Greek with accents, signs, kana, Han, Hangul, ligatures, wide forms, maths and emoji.
BLOCKS = [
    *((0x20, 0x7F), (0xA0, 0x370), (0x300, 0x370), (0x370, 0x530), (0x590, 0x700), (0x900, 0xE00)),
    *((0xE00, 0x10A0), (0x1100, 0x1200), (0x13A0, 0x1400), (0x1E00, 0x2000), (0x2000, 0x2500)),
    *((0x3000, 0x3400), (0x4E00, 0x4F00), (0xAC00, 0xAD00), (0xFB00, 0xFE80), (0xFF00, 0xFFF0)),
    *((0x1D400, 0x1D800), (0x1F300, 0x1F700)),
]
MARKUP = [
    *("&amp;", "&ampx;", "&notit;", "&#39;", "&#x80;", "&#0;", "&#1;", "&#xD800;", "&#9999999;"),
    *("&nope;", "&", "&#;", "&fjlig;", "&lt;br&gt;", "<br>", "<BR />", "<br  >", "<url>", "_"),
    *("http://", "HTTPS://a.b/c?d", "www.", "www.x", "1", "2,500.5", ".", "๑๒", "\u0301" * 33),
]
WORDS = [*FILLERS, *(word for words in TOPICS.values() for word in words), "w7x", "w90x", "c3"]


def random_texts(count):
    rng = random.Random(0)

    def part():
        if (draw := rng.random()) < 0.5:
            return rng.choice(WORDS if draw < 0.3 else MARKUP)
        letters = map(chr, rng.choices(range(*rng.choice(BLOCKS)), k=rng.randint(1, 6)))
        # The runtimes' versions of Unicode differ in what has been assigned since Python's.
        return "".join(each for each in letters if unicodedata.category(each) != "Cn")

    return [
        "".join(part() + " " * rng.randint(0, 1) for _ in range(rng.randint(0, 14)))
        for _ in range(count)
    ]


def written(saved, kind, folder):
    folder.mkdir()
    exporter.format_named(kind).write(saved, folder)
    return folder


def in_node(folder, function, texts):
    program = f"""import * as model from {json.dumps((folder / "model.mjs").as_uri())};
    const texts = JSON.parse((await import("node:fs")).readFileSync(0, "utf8"));
    console.log(JSON.stringify(texts.map((text) => model.{function}(text))));"""
    return json.loads(
        output(["node", "--input-type=module", "-e", program], json.dumps(texts).encode())
    )


def output(command, given=b""):
    done = subprocess.run(command, input=given, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


def as_lines(texts):
    return "".join(text.replace("\n", "\t").replace("\0", "\1") + "\n" for text in texts).encode()


@both_formats
@pytest.mark.parametrize(
    "tokenizer",
    [Tokenizer(version=2), Tokenizer(True, False, frozenset({"the", "ß", "ss"}), version=1)],
    ids=["default", "every option"],
)
def test_the_tokens_are_pythons(tmp_path, kind, tokenizer):
    saved = replace(SavedModel.read(LINEAR[0]), tokenizer=tokenizer)
    saved = saved.with_first_part(max_length=9999)
    folder = written(saved, kind, tmp_path / "out")
    texts = [vector["text"] for vector in VECTORS] + random_texts(3000) + [f"&{n}" for n in html5]
    expected = [*map(tokenizer, texts)]
    if kind == "js":
        found = in_node(folder, "tokenize", texts)
    else:
        output(["cc", *STRICT, f"-I{folder}", HARNESSES / "tokens.c", "-o", tmp_path / "t", "-lm"])
        lines = output([tmp_path / "t"], as_lines(texts)).splitlines()
        found = [[*map(int, line.split())] for line in lines]
        expected = [[zlib.crc32(token.encode()) for token in tokens] for tokens in expected]
    wrong = [text for text, *both in zip(texts, found, expected, strict=True) if both[0] != both[1]]
    assert not [*map(ascii, sorted(wrong, key=len)[:3])]


@both_formats
@pytest.mark.parametrize("path", LINEAR, ids=lambda path: path.stem)
def test_each_ngram_model_agrees_with_python(tmp_path, kind, path):
    saved, texts = SavedModel.read(path), [*random_texts(300), "rain goal " * 1500]
    run = exporter.format_named(kind).load(written(saved, kind, tmp_path / "out"), tmp_path)
    expected = Classifier(saved).predict_proba(texts)
    assert len(np.unique(expected.round(3), axis=0)) > 3
    assert_allclose(run(texts), expected, atol=1e-3)


@both_formats
def test_a_linear_part_over_words_is_exported_alone(tmp_path, kind):
    saved = SavedModel.read(RELEASED / "1" / "clue-me.clue")
    replace(saved, parts=saved.parts[1:]).with_first_part(factor=1).write(tmp_path / "model.clue")
    assert exporter.export(tmp_path, kind, tmp_path / "out") < 1e-4


@both_formats
def test_unrounded_weights_and_any_labels_are_exported(tmp_path, kind):
    labels = ['a"\\ ??/ */ </script>', "日本\t語"]
    rows = [
        ("text", "label"),
        *((f"{('good', 'night')[n % 2]} {n}", labels[n % 2]) for n in range(20)),
    ]
    source = write_csv(tmp_path / "a.csv", rows)
    run = clue_tf.train(source, model="tfidf-linear", weight_bits=None, out=tmp_path / "run")
    assert "within" in run_cli("export", run, "--format", kind, "--out", tmp_path / "out").out
    if kind == "js":
        assert in_node(tmp_path / "out", "predict", ["good", "night"]) == labels
    else:
        output(["make", "--silent", "-C", tmp_path / "out"])
        lines = output([tmp_path / "out" / "classify"], b"good\r\nnight").decode().splitlines()
        assert [line.split("\t")[0] for line in lines] == [labels[0], "日本\\x09語"]


@both_formats
def test_several_labels_are_given_as_python_gives_them(tmp_path, kind):
    saved = SavedModel.read(RELEASED / "2" / "multi-label-ngrams.clue")
    folder, texts = written(saved, kind, tmp_path / "out"), ["the a", "rain snow plum pear", "goal"]
    expected = Classifier(saved).predict(texts)
    assert {0, 2} <= {*map(len, expected)}
    if kind == "js":
        assert in_node(folder, "predict", texts) == expected
        assert "Answer = string[]" in (folder / "model.d.mts").read_text()
    else:
        output(["make", "--silent", "-C", folder])
        lines = output([folder / "classify"], as_lines(texts)).decode().splitlines()
        assert [line.split()[::2] for line in lines] == expected


@needs_cc
@pytest.mark.parametrize("flags", [[], ["-U__unix__", "-U__APPLE__"]], ids=["POSIX", "plain C"])
def test_classify_answers_each_line_of_a_pipe_before_the_next_one_comes(tmp_path, flags):
    saved, program = SavedModel.read(LINEAR[0]), tmp_path / "classify"
    folder = written(saved, "c", tmp_path / "out")
    output(["cc", *STRICT, *flags, folder / "classify.c", folder / "model.c", "-o", program, "-lm"])
    texts, labels = ["rain and snow", "a plum", "goal " * 20_000], []
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as classify:
        for text in texts:
            classify.stdin.write(as_lines([text]))
            classify.stdin.flush()
            has_answered, _, _ = select.select([classify.stdout], [], [], 60)
            assert has_answered
            labels.append(classify.stdout.readline().decode().split("\t")[0])
    assert (classify.returncode, labels) == (0, Classifier(saved).predict(texts))


@needs_cc
def test_c_is_clean_on_any_bytes_and_on_several_threads(tmp_path):
    saved = SavedModel.read(RELEASED / "2" / "nearby-pairs.clue")
    folder, program = written(saved, "c", tmp_path / "out"), tmp_path / "program"
    build = ["cc", *STRICT, *SANITIZED, f"-I{folder}"]
    output([*build, "-c", folder / "model.c", "-o", library := tmp_path / "model.o"])
    output([*build, "-pthread", HARNESSES / "fuzz.c", library, "-o", program, "-lm"])
    output([program])

    rng, pieces = random.Random(0), [b" rain ", b"\xe2\x82", b"\xed\xa0\x80", b"\xf0\x9f", b"\xc0"]
    lines = [
        rng.randbytes(9).replace(b"\n", b"").join(rng.choices(pieces, k=5)) for _ in range(300)
    ]
    output([*build, folder / "classify.c", library, "-o", program, "-lm"])
    answers = output([program, "--all"], b"\n".join(lines)).splitlines()
    expected = Classifier(saved).predict_proba([line.decode(errors="replace") for line in lines])
    assert_allclose([[*map(float, each.split()[1::2])] for each in answers], expected, atol=1e-3)


@needs_cc
def test_the_c_library_neither_allocates_nor_has_state(tmp_path):
    folder = written(SavedModel.read(LINEAR[0]), "c", tmp_path / "out")
    output(["cc", *STRICT, "-O2", "-fno-pie", "-c", folder / "model.c", "-o", tmp_path / "model.o"])
    symbols = [line.split()[-2:] for line in output(["nm", tmp_path / "model.o"]).splitlines()]
    assert [b"T", b"clue_predict"] in symbols
    assert not [name for kind, name in symbols if kind in b"bBdD" or b"alloc" in name]


def test_the_module_adds_at_most_15_kib_to_the_model(tmp_path):
    module = (
        written(SavedModel.read(LINEAR[0]), "js", tmp_path / "out") / "model.mjs"
    ).read_bytes()
    assert len(gzip.compress(module, 6)) - LINEAR[0].stat().st_size <= 15 * 1024
    assert b"\nimport " not in b"\n" + module


def test_the_demo_page_classifies_in_a_browser(tmp_path):
    saved = SavedModel.read(RELEASED / "2" / "nearby-pairs.clue")
    saved = replace(saved, labels=[f"<b>{label}</b>" for label in saved.labels])
    serving = partial(SimpleHTTPRequestHandler, directory=written(saved, "js", tmp_path / "out"))
    with ThreadingHTTPServer(("127.0.0.1", 0), serving) as server, new_page() as page:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        page.fill("#text", "Rain and SNOW")
        assert page.inner_text("#answer") == "<b>weather</b>"
        for text, shown in (("", ""), ("xqzv", "(no known word)"), ("rain " * 2001, "was cut)")):
            page.fill("#text", text)
            assert page.inner_text("#answer").endswith(shown)
            assert page.locator("#ranking li").count() == (3 if text else 0)
        texts = random_texts(200)
        script = "async (texts) => texts.map((await import('./model.mjs')).predictProba)"
        assert_allclose(
            page.evaluate(script, texts), Classifier(saved).predict_proba(texts), atol=1e-3
        )
        server.shutdown()


@pytest.mark.parametrize(("kind", "missing"), [("js", "no Node"), ("c", "no C compiler")])
def test_an_export_says_when_it_could_not_be_checked(tmp_path, monkeypatch, kind, missing):
    monkeypatch.setenv("PATH", "")
    result = run_cli("export", LINEAR[0], "--format", kind, "--out", tmp_path / "out")
    assert (result.code, f"not checked, since {missing}" in result.out) == (0, True)


@pytest.mark.parametrize("kind", ["keras", pytest.param("c", marks=needs_cc)])
def test_an_export_that_disagrees_writes_nothing(tmp_path, monkeypatch, kind):
    proba = Classifier.predict_proba
    monkeypatch.setattr(Classifier, "predict_proba", lambda *given: proba(*given) + 0.002)
    result = run_cli("export", LINEAR[0], "--format", kind, "--out", tmp_path / "out")
    assert (result.code, "differs" in result.err, [*tmp_path.iterdir()]) == (2, True, [])


@pytest.mark.parametrize(("kind", "name"), [("js", "1/clue-me"), ("c", "4/linear-alone")])
def test_another_model_is_told_how_to_teach_an_ngram_model(tmp_path, kind, name):
    result = run_cli("export", RELEASED / f"{name}.clue", "--format", kind, "--out", tmp_path)
    assert "--max-size 50KiB --teacher MODEL" in result.err
    assert not [*tmp_path.iterdir()]


@both_formats
def test_the_answers_lean_towards_a_rare_class_as_in_python(tmp_path, kind):
    file = RELEASED / "3" / "class-confidence.clue"
    model, texts = clue_tf.load(file), json.loads(file.with_suffix(".json").read_bytes())["texts"]
    likeliest = np.take(model.labels, model.predict_proba(texts).argmax(axis=1)).tolist()
    assert model.predict(texts) != likeliest

    exporter.export(file, kind, folder := tmp_path / "out")
    command = [folder / "classify"]
    if kind == "c":
        subprocess.run(["make", "-C", folder], check=True)
    else:
        (script := folder / "classify.mjs").write_text("""
            import { readFileSync } from "node:fs";
            import { predict } from "./model.mjs";
            const texts = readFileSync(0, "utf8").split("\\n").slice(0, -1);
            for (const text of texts) console.log(predict(text));
        """)
        command = ["node", script]
    lines = subprocess.check_output(command, input="".join(f"{x}\n" for x in texts), text=True)
    assert [line.split("\t")[0] for line in lines.splitlines()] == model.predict(texts)
