"""`--feature-column`"""

import json
import pickle
import zlib

import numpy as np
import pandas as pd
import pytest
import requests

import clue_tf
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.text.features import number_in
from tests.browser import new_page
from tests.helpers import TINY, metrics_of, run_cli, tagged_rows, toy_rows
from tests.serve.helpers import serving

COLUMNS = ["tier", "amount", "urgent", "noise"]
FLAGS = [f"--feature-column={name}" for name in COLUMNS]
ROW = {"text": "the plum", "tier": "Gold", "amount": 1, "urgent": False, "noise": 1}


def tickets(rows=360, seed=0):
    """The text gives the topic, and only the columns tell a large ticket from a small one."""
    rng, (texts, topics) = np.random.default_rng(seed), zip(*toy_rows(rows, seed), strict=True)
    is_large = rng.random(rows) < 0.5

    def mostly():
        return is_large ^ (rng.random(rows) < 0.1)

    return pd.DataFrame(
        {
            "text": texts,
            "tier": np.where(mostly(), rng.choice(["Gold", " gold"], rows), "Basic"),
            "amount": [f"${x:,.2f}" for x in rng.uniform(0, 900, rows) + 1000 * mostly()],
            "urgent": np.where(mostly(), rng.choice(["yes", "TRUE"], rows), "No"),
            "noise": rng.integers(0, 9, rows),
            "label": np.where(is_large, "large ", "small ") + np.array(topics, object),
        }
    )


def trained(folder, table, *flags):
    table.to_csv(folder / "train.csv", index=False)
    return run_cli(
        "train", folder / "train.csv", "--model=tfidf-linear", "--out", folder / "run", *flags
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("tickets"), tickets()
    table.loc[:3, "tier"], table.loc[4:8, "amount"] = "Zyxwv Ltd", "n/a"
    tickets(150, seed=1).to_csv(folder / "test.csv", index=False)
    result = trained(folder, table, *FLAGS, "--test", folder / "test.csv")
    assert result.code == 0, result.err
    return folder / "run"


@pytest.mark.parametrize(
    ("cell", "point", "number"),
    [
        *(("1,250.5", ".", 1250.5), ("1.250,5 €", ".", 1250.5), ("1,250", ".", 1250)),
        *(("1,250", ",", 1.25), ("3.5", ",", 3.5), ("-$12", ".", -12), ("(3)", ".", -3)),
        *(("1\u202f000", ".", 1000), ("40 %", ".", 40), ("1E3", ".", 1000), ("0,125", ".", 0.125)),
        *((cell, ".", None) for cell in ("inf", "1e999", "1.2.3", "12 kg", "e5", "$", "1-2")),
    ],
)
def test_a_number_is_read_as_people_type_it(cell, point, number):
    assert number_in(cell, point) == number


def test_a_category_is_the_same_however_it_is_typed(run):
    rows = [ROW | {"tier": tier} for tier in ("Gold", " GOLD ", "gold.", "basic")]
    *same, other = clue_tf.load(run).predict_proba(rows).tolist()
    assert same[0] == same[1] == same[2] != other


def test_the_columns_are_learned_and_a_rare_category_stays_out_of_the_file(run):
    metrics = metrics_of(run)
    assert metrics["test_accuracy"] > 0.85  # the text alone gets half
    kinds = {"tier": "category", "amount": "number", "urgent": "boolean", "noise": "unused"}
    assert metrics["features"] == kinds
    content = (run / "model.clue").read_bytes()
    manifest = zlib.decompressobj().decompress(content[10:]).lower()
    assert (b"gold" in manifest, b"zyxwv" in manifest) == (True, False)


def test_the_columns_reach_every_way_to_predict(run, tmp_path):
    model, test = clue_tf.load(run), run.with_name("test.csv")
    frame = pd.read_csv(test)
    expected = [json.loads(x)["predicted"] for x in (run / "test.jsonl").read_text().splitlines()]
    rows = frame.to_dict("records")
    assert model.predict(frame) == pickle.loads(pickle.dumps(model)).predict(rows) == expected
    assert run_cli("predict", run, test, "--out", tmp_path / "a.csv", "--workers=2").code == 0
    assert pd.read_csv(tmp_path / "a.csv")["label"].tolist() == expected
    scores = json.loads(run_cli("evaluate", run, test, "--json").out)
    assert scores["accuracy"] == metrics_of(run)["test_accuracy"]
    assert run_cli("suggest", run, test, "--count=3").code == run_cli("info", run).code == 0
    with serving(SavedModel.read(run / "model.clue")) as url:
        body = {"texts": frame["text"].tolist(), "features": rows}
        found = requests.post(f"{url}/predict", json=body).json()["predictions"]
        assert [each["label"] for each in found] == expected
        refusal = requests.post(f"{url}/predict", json={"texts": ["a"]})
        assert (refusal.status_code, "'tier'" in refusal.text) == (422, True)


def test_the_page_of_the_service_asks_for_the_columns(run):
    with serving(SavedModel.read(run / "model.clue")) as url, new_page() as page:
        page.goto(url)
        page.get_by_label("amount").fill("1,900")
        page.fill("#text", "a plum")
        page.click("button.main")
        page.locator("#feature-scores .for").wait_for()
        assert page.inner_text("#status") == "large fruit"


def test_an_explanation_and_the_report_have_the_columns(run):
    found = clue_tf.load(run).explain(ROW, "large fruit")
    assert found.features["tier"] > 0 == found.features["noise"] > found.features["amount"]
    assert found.tokens[found.scores.argmax()] == "plum"
    flags = [f"--feature={name}={ROW[name]}" for name in COLUMNS]
    printed = run_cli("explain", run, "the plum", *flags, "--label=large fruit", "--json").out
    assert json.loads(printed)["features"] == found.features
    assert run_cli("report", run).code == 0
    page = (run / "report.html").read_text("utf-8")
    assert ("<td>boolean</td>" in page, '"urgent: ' in page) == (True, True)


def test_a_missing_value_is_fine_and_a_missing_column_is_named(run, tmp_path):
    model = clue_tf.load(run)
    unknown = ROW | {"tier": "Platinum", "amount": None, "urgent": ""}
    assert model.predict([unknown])[0].endswith("fruit")
    with pytest.raises(clue_tf.ClueError, match="no column named 'amount'"):
        model.predict(pd.DataFrame([ROW]).drop(columns="amount"))
    with pytest.raises(clue_tf.ClueError, match="lacks the columns 'tier', 'amount'"):
        model.predict(["the plum"])
    with pytest.raises(clue_tf.ClueError, match="row 2, has 'lots' in 'amount'"):
        model.predict([ROW, ROW | {"amount": "lots"}])
    result = run_cli("export", run, "--format=transformers", "--out", tmp_path / "out")
    assert (result.code, "'tier', 'amount'" in result.err) == (2, True)


def test_text_in_a_column_of_numbers_is_named_before_any_training(tmp_path):
    table = tickets(90)
    table.loc[16, "amount"] = "ask Sam"
    result = trained(tmp_path, table, *FLAGS, "--dry-run")
    assert (result.code, "train.csv, row 17, has 'ask Sam' in 'amount'" in result.err) == (2, True)


def test_an_id_and_a_column_that_gives_the_label_away_are_warned_of(tmp_path):
    table = tickets(120).sort_values("label")
    table = table.assign(number=range(500, 620), queue="to " + table["label"])
    flags = [f"--feature-column={name}" for name in ("number", "queue", "tier")]
    warnings = [x for x in trained(tmp_path, table, *flags).err.splitlines() if "Warning" in x]
    assert len(warnings) == 2
    assert "'number' seems to be an id" in warnings[0]
    assert "'queue' alone gives the label away" in warnings[1]
    assert metrics_of(tmp_path / "run")["features"]["number"] == "unused"


def test_the_estimator_takes_columns_beside_a_network():
    table, test = tickets(), tickets(90, seed=1)
    settings = TINY | {"feature_columns": COLUMNS}
    estimator = clue_tf.ClueClassifier(settings=settings).fit(
        table.drop(columns="label"), table["label"]
    )
    assert estimator.score(test, test["label"]) > 0.85


@pytest.mark.parametrize("column", ["flag", "noise"])
def test_several_labels_take_columns_too(tmp_path, column):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(tagged_rows(300), columns=["text", "labels"])
    table = table.assign(flag=rng.random(300) < 0.4, noise=rng.random(300))
    table["labels"] = [
        x + ["vip"] * flag for x, flag in zip(table["labels"], table["flag"], strict=True)
    ]
    run = clue_tf.train(table, model="tfidf-linear", feature_columns=column, out=tmp_path)
    scores = metrics_of(run)["cross_validated"]["classes"]
    assert (scores["fruit"]["f1"] > 0.9, scores["vip"]["f1"] > 0.9) == (True, column == "flag")


def test_a_run_does_not_resume_with_other_cells(run, tmp_path):
    table = tickets(90)
    trained(tmp_path, table, *FLAGS)
    table.loc[0, "tier"] = "Silver"
    assert "other data" in trained(tmp_path, table, *FLAGS, "--resume").err
