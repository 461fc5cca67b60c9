"""Each tool's and format's own shapes give the plain rows, to training and to prediction alike."""

import csv
import gzip
import io
import json
import zipfile
from email.message import EmailMessage

import pandas as pd
import pyarrow as pa
import pytest
from openpyxl import Workbook
from pyarrow import parquet

import clue_tf
from clue_tf.datasets.adapters import documents, yaml_file
from clue_tf.datasets.corpus import Columns, Request
from clue_tf.datasets.sources import read_test_rows, read_training_rows
from clue_tf.datasets.texts import read_texts
from tests.helpers import RELEASED, run_cli, toy_rows, write_csv

ROWS = sorted(toy_rows(12), key=lambda row: row[1])
CLASSES = ["fruit", "sport", "weather"]
NEW = "nobody has read this"
MODEL = RELEASED / "1" / "tfidf.clue"


def read(source, encoding="utf-8", **columns):
    return read_training_rows(source, Request(Columns(**columns), encoding))


def pairs(rows):
    return [*zip(rows.texts, rows.labels, strict=True)]


def texts_of(path):
    return [text for _, text in read_texts(path, Request(), [])]


def saved(folder, objects, suffix="jsonl"):
    path = folder / f"export.{suffix}"
    if suffix == "jsonl":
        path.write_text("".join(json.dumps(each) + "\r\n" for each in objects), "utf-8-sig")
    elif suffix == "json":
        path.write_text(json.dumps(objects, indent=1))
    elif suffix == "csv":
        pd.DataFrame(objects).to_csv(path, index=False)
    else:
        pd.DataFrame(objects).to_parquet(path)
    return path


def chosen(label, question="topic", kind="choices"):
    return {"from_name": question, "to_name": "text", "type": kind, "value": {kind: [label]}}


def studio_task(text, label, *more):
    return {
        "id": 1,
        "data": {"text": text, "label": "imported"},
        "annotations": [{"result": [chosen(label), *more] if label else []}],
        "predictions": [{"result": [chosen("guessed")]}],
    }


def studio_row(text, label):
    numbers = {"id": text, "annotator": 1, "annotation_id": 7, "lead_time": 2.5}
    return {"text": text, "desk": label, "created_at": "2026-01-01", **numbers}


def argilla(text, label):
    return {
        "fields": {"text": text},
        "metadata": {"label": "imported"},
        "suggestions": {"desk": {"value": "guessed", "score": 0.9}},
        "responses": {"desk": [{"value": label or "drafted", "user_id": "u"}]},
        "status": "completed" if label else "pending",
    }


def argilla_flat(text, label):
    return {
        "text": text,
        "label.responses": [label or "drafted", "dropped"],
        "label.responses.status": ["submitted" if label else "draft", "discarded"],
        "label.suggestion": "guessed",
    }


def chat(text, label):
    turns = [("system", "Sort it."), ("user", "an example"), ("assistant", "shown"), ("user", text)]
    turns += [("assistant", label)] if label else []
    return {"messages": [{"role": role, "content": content} for role, content in turns]}


def prodigy_choice(text, label):
    options = [{"id": name, "text": name.title()} for name in CLASSES]
    answer = {"accept": [label or "fruit"], "answer": "accept" if label else "ignore"}
    return {"text": text, "label": "imported", "options": options, **answer}


def cats(label):
    return {name: float(name == label) for name in CLASSES} if label else {}


# Each makes a row of a text and its label, which is None if nobody has given one.
TOOLS = {
    "doccano": lambda t, c: {"id": 1, "text": t, "label": [c] if c else [], "Comments": []},
    "early doccano": lambda t, c: {"id": 1, "data": t, "label": [c] if c else []},
    "spaCy": lambda t, c: {"text": t, "cats": cats(c), "category": "imported"},
    "Label Studio": studio_task,
    "Label Studio's rows": studio_row,
    "Prodigy's options": prodigy_choice,
    "Prodigy's yes or no": lambda t, c: {
        **{"text": t, "label": c or "fruit", "answer": "accept" if c else "reject"}
    },
    "Argilla": argilla,
    "flat Argilla": argilla_flat,
    "Argilla 1": lambda t, c: {
        "fields": {"text": t},
        "responses": [
            {"values": {"desk": {"value": c or "x"}}, "status": "submitted" if c else "draft"}
        ],
    },
    "flat Argilla 1": lambda t, c: {
        "text": t,
        "desk": [{"user_id": "u", "value": c, "status": "submitted"}] if c else [],
        **{"desk-suggestion": "guessed", "desk-suggestion-metadata": {"score": 0.5}},
    },
    "Argilla's first records": lambda t, c: {
        **{"text": t, "inputs": {"text": t}, "annotation": c, "annotation_agent": "me"},
        **{"prediction": [{"label": "guessed", "score": 1.0}], "prediction_agent": "model"},
    },
    "chat": chat,
    "ShareGPT": lambda t, c: {
        "conversations": [{"from": "human", "value": t}, {"from": "gpt", "value": c or ""}]
    },
    "chat in parts": lambda t, c: {
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": t}]},
            {"role": "assistant", "content": [{"text": json.dumps({"desk": c}) if c else ""}]},
        ]
    },
}


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "parquet"])
@pytest.mark.parametrize("tool", TOOLS)
def test_a_half_finished_export_in_any_format(tmp_path, tool, suffix):
    if (tool, suffix) == ("early doccano", "csv"):
        pytest.skip("it could be any table")
    path = saved(tmp_path, [TOOLS[tool](*row) for row in [*ROWS, (NEW, None)]], suffix)
    rows = read(path)
    assert (pairs(rows), rows.unlabelled) == (ROWS, [NEW])
    assert pairs(read_test_rows(path, Request().like(rows.columns, CLASSES))) == ROWS
    assert texts_of(path) == [*rows.texts, NEW]


def test_every_verb_reads_an_export(tmp_path):
    path, run = saved(tmp_path, [argilla(*row) for row in toy_rows(60)]), tmp_path / "run"
    assert run_cli("train", path, "--model=tfidf-linear", "--out", run).code == 0
    assert json.loads(run_cli("evaluate", run, path, "--json").out)["accuracy"] == 1
    assert len(run_cli("audit", path, "--encoder=lstm").out.splitlines()) == 61
    path = saved(tmp_path, [chat(NEW, None)])
    assert NEW in run_cli("predict", run, path).out
    assert NEW in run_cli("suggest", run, path).out


def test_two_questions_are_not_pooled(tmp_path):
    span = {"from_name": "part", "value": {"start": 0, "end": 2, "choices": ["x"]}}
    studio = [studio_task(*row, chosen("calm", "mood"), span) for row in ROWS]
    flat = [studio_row(*row) | {"mood": "calm"} for row in ROWS]
    records = [argilla(*row) for row in ROWS]
    for record in records:
        record["responses"]["mood"] = [{"value": "calm"}]
    for objects, name in ((studio, "topic"), (flat, "desk"), (records, "desk")):
        with pytest.raises(clue_tf.ClueError, match=f"'{name}', 'mood'.*--label-column"):
            read(path := saved(tmp_path, objects))
        rows = read(path, label=name)
        assert pairs(rows) == pairs(read_test_rows(path, Request().like(rows.columns))) == ROWS


def test_a_sole_question_is_also_called_label(tmp_path):
    path = saved(tmp_path, [studio_task(*row) for row in ROWS])
    assert pairs(read(path, label="label")) == pairs(read(path, multi_label=False)) == ROWS
    assert pairs(read_test_rows(path, Request().like(Columns(label="label")))) == ROWS


def test_a_taxonomys_paths_are_labels(tmp_path):
    path = ["news", "sport"]
    task = studio_task("a goal", None)
    task["annotations"] = [{"result": [chosen(path, kind="taxonomy")]}]
    flat = studio_row("a goal", json.dumps([{"taxonomy": [path]}]))
    assert read(saved(tmp_path, [task])).labels == ["news>sport"]
    assert read(saved(tmp_path, [flat], "csv"), label="desk").labels == ["news>sport"]


def test_annotators_rows_about_one_text_are_merged(tmp_path):
    several = json.dumps({"choices": ["a", "b"]})
    opinions = [("agreed", "a"), ("agreed", "a"), ("disputed", "a"), ("disputed", "b")]
    objects = [studio_row(*row) for row in [*opinions, ("both", several), ("plain", "b")]]
    rows = read(saved(tmp_path, objects, "csv"))
    assert pairs(rows) == [("agreed", ("a",)), ("both", ("a", "b")), ("plain", ("b",))]
    assert rows.unlabelled == ["disputed"]


def test_the_annotator_is_never_taken_for_the_label(tmp_path):
    path = saved(tmp_path, [studio_row(f"text {n}", f"class {n}") for n in range(4)])
    with pytest.raises(clue_tf.ClueError, match="--label-column"):
        read(path)


def test_a_conversation_with_a_label_of_its_own(tmp_path):
    path = saved(tmp_path, [chat(text, "Noted.") | {"desk": label} for text, label in ROWS])
    rows, whole = read(path, label="desk"), [(f"an example\n{t}", c) for t, c in ROWS]
    assert pairs(rows) == pairs(read_test_rows(path, Request().like(rows.columns))) == whole


def test_doccano_with_several_labels(tmp_path):
    cells = {"one": "C#", "two": "C##Java", "none": ""}
    objects = [{"id": 1, "text": x, "label": cell, "Comments": ""} for x, cell in cells.items()]
    path = saved(tmp_path, objects, "csv")
    assert read(path).labels == [("C#",), ("C#", "Java"), ()]
    assert read(path, empty_is_unlabelled=True).unlabelled == ["none"]


def test_prodigys_verdict_on_a_column_of_any_name(tmp_path):
    answers = ["accept", "reject"] * 6
    objects = [{"text": t, "desk": c, "answer": x} for (t, c), x in zip(ROWS, answers, strict=True)]
    assert pairs(read(saved(tmp_path, objects), label="desk")) == ROWS[::2]
    assert read(saved(tmp_path, objects), label="answer").labels == answers


def marked(text):
    first, second, rest = text.split(" ", 2)
    return f'[{first}](thing) [{second}]{{"entity": "thing", "role": "x"}} {rest}'


def rasa_yaml():
    lines = ['version: "3.1"', "nlu:", "- synonym: pear", "  examples: |", "    - pears"]
    for number, (text, label) in enumerate(ROWS):
        lines += [f"- intent: {label}"]
        listed = ["  examples:", "  - text: |", f"      {marked(text)}"]
        lines += listed if number % 2 else ["  examples: |", f"    - {marked(text)}"]
    return "\n".join(lines)


def arff(sparse):
    head = "% made by hand\n@RELATION 'my rows'\n@attribute said string\n"
    head += "@attribute @@class@@ {fruit, sport, 'weather'}\n@DATA\n"
    if sparse:
        return head + "".join(f'{{0 "{t}"{"" if c == "fruit" else f", 1 {c}"}}}\n' for t, c in ROWS)
    return head + "".join(f"'{text}', {label}, {{2}} % weighted\n" for text, label in ROWS)


def survey(*headings):
    rows = [(f"R_{number}", *row) for number, row in enumerate(ROWS)]
    return "".join(",".join(row) + "\n" for row in [*headings, *rows])


IMPORT_IDS = ['"{""ImportId"":""QID1""}"'] * 3
FILES = {
    "nlu.yml": rasa_yaml(),
    "nlu.md": "".join(f"## intent:{c}\n- {marked(t)} <!-- seen -->\n" for t, c in ROWS),
    "nlu.json": json.dumps(
        {"rasa_nlu_data": {"common_examples": [{"text": t, "intent": c} for t, c in ROWS]}}
    ),
    "objects.yaml": "".join(f"- text: {text}\n  label: {label}\n" for text, label in ROWS),
    "pairs.json": json.dumps([[text, {"cats": cats(label)}] for text, label in ROWS]),
    "paragraphs.json": json.dumps(
        [{"paragraphs": [{"raw": t, "cats": [{"label": c, "value": 1}]} for t, c in ROWS]}]
    ),
    "dense.arff": arff(sparse=False),
    "sparse.txt": arff(sparse=True),
    "commented.txt": "".join(f"__label__{c} {t} __comment__is it so\n" for t, c in ROWS),
    "qualtrics.csv": survey(("ResponseId", "Q1", "Q2"), ("Response ID", "Why", "Who"), IMPORT_IDS),
    "two-rows.csv": survey(("ResponseId", "Q1", "Q2"), ("Response ID", "Say more", "Which")),
    "monkey.csv": survey(("Respondent ID", "Why", "Who"), ("", "Open-Ended Response", "Response")),
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", FILES)
def test_other_files(tmp_path, name, line_end):
    (path := tmp_path / name).write_text(FILES[name], "utf-8-sig", newline=line_end)
    assert pairs(read(path)) == ROWS
    if not name.endswith(".csv"):
        assert texts_of(path) == [text for text, _ in ROWS]


def test_a_rasa_projects_folder_and_intents_that_yaml_could_take_for_values(tmp_path):
    intents = "".join(f"- intent: {x}\n  examples: |\n    - say {x}\n" for x in ("no", "01"))
    (tmp_path / "nlu.yml").write_text(f"nlu:\n{intents}")
    (tmp_path / "stories.yml").write_text("version: '3.1'\nstories:\n- story: hello\n")
    assert read(tmp_path).labels == read(tmp_path / "*.yml").labels == ["no", "01"]


ALIASES = "".join(f"k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * 9)}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.yml", f"k0: &k0 word\n{ALIASES}", "counting its aliases"),
        ("a.yml", "[" * 5000, "nest"),
        ("a.yml", "nlu:\n- intent: a\n examples: b", "line 3, is not YAML"),
        ("a.yml", "nlu: [{intent: a, examples: [[b]]}]", "as Rasa does"),
        ("a.yml", "!!python/object/apply:os.getcwd []", "is empty"),
        (
            "a.arff",
            "@relation r\n@attribute text string\n@attribute c {a}\n@data\n'open",
            "line 5: a quote",
        ),
        (
            "a.arff",
            "@relation r\n@attribute text string\n@attribute c {a}\n@data\na",
            "line 5: expected 2",
        ),
        ("a.json", '[{"data": {"text": "a"}, "annotations": [3]}]', "not as Label Studio writes"),
    ],
    ids=range(8),
)
def test_a_damaged_file_gets_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(clue_tf.ClueError, match=message):
        read(tmp_path / name)


@pytest.mark.parametrize("name", ["a.json", "a.json.gz", "a.yml"])
def test_an_oversized_document_is_refused_before_it_is_read(tmp_path, monkeypatch, name):
    monkeypatch.setattr(documents, "LARGEST_JSON", 20_000)
    monkeypatch.setattr(yaml_file, "LARGEST_YAML", 20_000)
    # Reading on would come to the byte that is not UTF-8.
    content = b"[\n" + b"\n{},\n" + b" " * 10_000 + b"\xff" * 10_000
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    with pytest.raises(clue_tf.ClueError, match="over the limit of 20,000 bytes"):
        read(tmp_path / name)
    rows = [{"text": text, "label": label} for text, label in ROWS * 40]
    assert len(read(saved(tmp_path, rows))) == 480


@pytest.mark.parametrize("key", ["label", "desk"])
def test_a_key_that_first_appears_late(tmp_path, key):
    objects = [
        *({"text": f"row {n}"} for n in range(1500)),
        *({"text": t, key: c} for t, c in ROWS),
    ]
    assert pairs(read(saved(tmp_path, objects))) == ROWS


def test_a_column_that_is_filled_late_is_still_a_rival(tmp_path):
    rows = [*((f"row {n}", "web", "") for n in range(1500)), *((t, "web", c) for t, c in ROWS)]
    with pytest.raises(clue_tf.ClueError, match="--label-column"):
        read(write_csv(tmp_path / "a.csv", [("text", "channel", "desk"), *rows]))


def test_half_an_emoji_and_a_byte_order_mark_come_back_exactly(tmp_path):
    texts = ["rain \ud83d", "\ufeffrain"]
    path = saved(tmp_path, [{"\ufefftext": text, "label": "a\ud83d"} for text in texts])
    out = run_cli("predict", MODEL, path, "--format=jsonl").out
    assert [json.loads(line)["text"] for line in out.encode().splitlines()] == texts
    assert "rain \ufffd," in run_cli("predict", MODEL, path).out
    assert "rain \ufffd," in run_cli("suggest", MODEL, path).out
    assert pairs(read(path))[0] == ("rain \ufffd", "a\ufffd")


def save_to_disk(folder, rows):
    features = {"label": {"names": CLASSES, "_type": "ClassLabel"}}
    columns = {"text": [text for text, _ in rows], "label": [CLASSES.index(c) for _, c in rows]}
    table = pa.table(
        columns, metadata={"huggingface": json.dumps({"info": {"features": features}})}
    )
    folder.mkdir(parents=True, exist_ok=True)
    shards = {"data-0.arrow": table[:2], "data-1.arrow": table[2:], "cache-1.arrow": table}
    for name, shard in shards.items():
        with pa.ipc.new_stream(folder / name, table.schema) as writer:
            writer.write(shard)
    files = [{"filename": name} for name in shards if name.startswith("data")]
    (folder / "state.json").write_text(json.dumps({"_data_files": files}))
    (folder / "dataset_info.json").write_text(json.dumps({"features": features}))
    return folder


def test_hugging_faces_folders(tmp_path):
    alone = save_to_disk(tmp_path / "alone", ROWS)
    assert pairs(read(alone)) == pairs(read_test_rows(alone, Request())) == ROWS
    assert texts_of(alone) == [text for text, _ in ROWS]
    save_to_disk(tmp_path / "both" / "train", ROWS[:9])
    save_to_disk(tmp_path / "both" / "test", ROWS[9:])
    (tmp_path / "both" / "dataset_dict.json").write_text("{}")
    assert pairs(read(tmp_path / "both")) == ROWS[:9]
    assert pairs(read_test_rows(tmp_path / "both", Request())) == ROWS[9:]
    assert "splits 'test', 'train'" in run_cli("predict", MODEL, tmp_path / "both").err


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_a_folder_of_parts_is_one_table(tmp_path, suffix):
    for number in range(2):
        objects = [{"text": text, "label": label} for text, label in ROWS[6 * number :][:6]]
        saved(tmp_path, objects, suffix).rename(tmp_path / f"part-{number}.{suffix}")
    for name in ("_SUCCESS", f".part-0.{suffix}.crc", f"part-2.{suffix}"):
        (tmp_path / name).touch()
    assert pairs(read(tmp_path)) == ROWS
    answers = [*csv.DictReader(io.StringIO(run_cli("predict", MODEL, tmp_path).out))]
    assert [(row.get("id"), row["text"]) for row in answers] == [(None, t) for t, _ in ROWS]


def test_partitions_are_columns_and_test_files_do_not_train(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["text", "label"])
    frame.to_parquet(tmp_path / "hive", partition_cols=["label"])
    assert pairs(read(tmp_path / "hive")) == ROWS
    (data := tmp_path / "hub" / "data").mkdir(parents=True)
    (data.parent / "README.md").write_text("A card")
    frame[:9].to_parquet(data / "train-00000-of-00001.parquet")
    frame[9:].to_parquet(data / "test-00000-of-00001.parquet")
    assert pairs(read(data.parent)) == ROWS[:9]
    assert pairs(read_test_rows(data.parent, Request())) == ROWS[9:]


def test_a_bad_byte_in_parquet_is_named_by_its_row(tmp_path):
    texts = pa.array([b"fine", b"caf\xe9", b"also fine"]).view(pa.string())
    parquet.write_table(
        pa.table({"text": texts, "label": [*"aba"]}), path := tmp_path / "a.parquet"
    )
    with pytest.raises(clue_tf.ClueError, match=r"row 2, is not utf-8.*--encoding"):
        read(path)
    assert read(path, "cp1252").texts == ["fine", "café", "also fine"]


def mail(subject, body, kind="plain"):
    message = EmailMessage()
    message["From"], message["Subject"] = "someone@example.com", subject
    message.set_content(body, subtype=kind, charset="cp1252", cte="base64")
    message.add_attachment("not a part of the text", filename="notes.txt")
    return message.as_bytes()


def test_mail_gives_its_subject_and_body(tmp_path):
    page = "<style>p {}</style><p>Where is</p><p>my <b>par</b>cel</p>"
    separator = b"From someone@example.com Thu Jan  1 00:00:00 2026\n"
    files = {
        "bills/1.eml": mail("Café", "Charged twice – again").replace(b"\n", b"\r\n"),
        "bills/2.txt": b"From: me\nSubject: a quotation\n\nstays whole",
        "parcels/cur/17000.host": mail("Late", page, "html"),
        "parcels/old.mbox": separator + mail("One", "first") + separator + mail("Two", "second"),
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    texts = ["Café Charged twice – again", files["bills/2.txt"].decode(), "Late Where is my parcel"]
    assert read(tmp_path).texts == texts_of(tmp_path) == [*texts, "One first", "Two second"]
    assert texts_of(tmp_path / "bills" / "1.eml") == texts[:1]
    assert read(tmp_path, field="body").texts[-2:] == ["first", "second"]


def test_a_merged_cell_holds_for_its_rows(tmp_path):
    book = Workbook()
    for row in [("A title",), ("label", "text"), *(row[::-1] for row in ROWS), (None, NEW)]:
        book.active.append(row)
    for cells in ("A1:B1", "A3:A6", "A7:A10", "A11:A14"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    rows = read(tmp_path / "a.xlsx")
    assert (pairs(rows), rows.unlabelled) == (ROWS, [NEW])


@pytest.mark.parametrize(
    ("value", "is_calculated", "text"),
    [(b"", False, "=> rain"), (b"0", False, "=> rain"), (b"0", True, "0"), (b"7", True, "7")],
)
def test_a_formula_with_no_saved_value_is_its_text(tmp_path, value, is_calculated, text):
    pd.DataFrame({"text": ["=> rain"], "label": ["a"]}).to_excel(written := io.BytesIO())
    with zipfile.ZipFile(written) as old, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as new:
        for name in old.namelist():
            content = old.read(name).replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
            content = content.replace(b"<v></v>", b"<v>%s</v>" % value)
            new.writestr(
                name, content.replace(b'fullCalcOnLoad="1"', b"") if is_calculated else content
            )
    assert read(tmp_path / "a.xlsx").texts == [text]


def test_rows_that_stray_quotes_would_join_stay_apart(tmp_path):
    lines = ["id,text", '1,"it broke', "2,too slow", '3,a screen of 12"', "4,fine"]
    (path := tmp_path / "a.csv").write_text("\n".join(lines))
    assert texts_of(path) == ['"it broke', "too slow", 'a screen of 12"', "fine"]
    lines = ["text,label", '"it broke,a', "too slow,b", 'a screen of 12",b', "fine,a"]
    path.write_text("\r\n".join(lines))
    assert read(path).labels == [*"abba"]
    path.write_text("\n".join([*lines, '"red, ripe",a']))
    with pytest.raises(clue_tf.ClueError, match="line 2: a stray quote seems to join 3 rows"):
        read(path)


def test_joined_rows_are_refused_after_a_spreadsheet_has_saved_them(tmp_path):
    (path := tmp_path / "a.csv").write_text('label;text\na;fine\nb;"it broke,a\nslow,b\nlate"\n')
    with pytest.raises(clue_tf.ClueError, match="line 3: a stray quote seems to join 3 rows"):
        read(path)


def test_a_letter_with_a_comma_in_each_line_is_one_text(tmp_path):
    rows = [("Hello,\nit broke, again\nBest,\nAnn", "a"), ("Dear all,\nthanks", "b"), ("fine", "")]
    assert pairs(read(write_csv(tmp_path / "a.csv", [("text", "label"), *rows]))) == rows[:2]
