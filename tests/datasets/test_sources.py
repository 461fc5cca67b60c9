"""Named data sets, data folders and TFDS."""

import io
import zipfile
from collections import Counter

import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

from clue_tf import ClueError
from clue_tf.datasets import sources
from clue_tf.datasets.catalog import CATALOG
from clue_tf.datasets.corpus import Columns, Request
from tests.helpers import write_csv


def read(source, field="both"):
    return sources.read_training_rows(str(source), Request(Columns(field)))


@pytest.fixture
def clue_data(tmp_path, monkeypatch):
    monkeypatch.setenv("CLUE_DATA", str(tmp_path))
    return tmp_path


def test_the_sample_is_whole_balanced_and_without_repeats(caplog):
    caplog.set_level("WARNING", "clue_tf")
    train, test = read("sample"), sources.read_test_rows("sample", Request())
    assert Counter(train.labels) == dict.fromkeys(CATALOG["sample"].classes, 140)
    assert len(set(train.texts + test.texts)) == sum(CATALOG["sample"].rows.values())
    assert not caplog.text


@pytest.mark.parametrize("name", CATALOG)
def test_every_named_set_loads_from_clue_data_and_says_when_it_is_partial(name, clue_data, caplog):
    write_csv(clue_data / name / "train.csv", [(2, "Head", "body"), (1, "Other", "text")])
    rows = read(name)
    assert rows.texts == ["Head body", "Other text"]
    assert rows.labels == [CATALOG[name].classes[1], CATALOG[name].classes[0]]
    assert f"has 2 of the official {CATALOG[name].rows['train']:,} train rows" in caplog.text


@pytest.mark.parametrize(
    ("name", "written", "meant"),
    [
        ("ag_news", r"a\new day", "a new day"),
        ("yelp_review_full", r"so \"good\"\nyes", 'so "good"\nyes'),
        ("dbpedia", r"a\new day", r"a\new day"),
    ],
)
def test_each_sets_escapes_are_undone(name, written, meant, clue_data):
    write_csv(clue_data / name / "train.csv", [(1, written)])
    assert read(name).texts == [meant]


@pytest.mark.parametrize(
    ("field", "text"), [("title", "Head"), ("body", "one two"), ("both", "Head one two")]
)
def test_any_folder_in_the_layout_is_a_source(tmp_path, field, text):
    write_csv(tmp_path / "train.csv", [(2, "Head", "one", "two")])
    (tmp_path / "classes.txt").write_text("\ufeffz\r\na\r\n", encoding="utf-8")
    for source in (tmp_path, tmp_path / "train.csv"):
        rows = read(source, field)
        assert (rows.texts, rows.labels) == ([text], ["a"])
    assert sources.read_own_test_split(str(tmp_path), Request()) is None


@pytest.mark.parametrize("row", ['"1","a, b, c; d"', '1;"a, b, c; d"', "1\ta, b, c; d"])
def test_a_folders_delimiter_is_the_one_after_the_class_number(clue_data, row):
    (clue_data / "imdb").mkdir()
    (clue_data / "imdb" / "train.csv").write_text(row)
    assert read("imdb").texts == ["a, b, c; d"]


def test_a_class_number_out_of_range_is_named_by_its_line(clue_data):
    write_csv(clue_data / "imdb" / "train.csv", [(1, "fine"), (0, "zero-based")])
    with pytest.raises(ClueError, match="line 2: expected a class number from 1 to 2"):
        read("imdb")


def test_a_mistyped_name_gets_the_nearest():
    with pytest.raises(ClueError, match="nearest named sets are 'dbpedia'"):
        read("dbpeda")


def mock_tfds(**examples):
    dataset = tf.data.Dataset.from_tensor_slices(examples)
    return tfds.testing.mock_data(as_dataset_fn=lambda *_, **__: dataset)


@pytest.mark.parametrize(("field", "text"), [("title", "Head"), ("both", "Head a new body")])
def test_ag_news_comes_from_tfds_with_its_titles(field, text):
    with mock_tfds(title=["Head"], description=[r"a\new body"], label=[3]):
        rows = read("ag_news", field)
    assert (rows.texts, rows.labels) == ([text], ["Sci/Tech"])


@pytest.mark.parametrize(
    ("source", "label"),
    [("imdb", "pos"), ("yelp_review_polarity", "positive"), ("tfds:imdb_reviews:1.*.*", "pos")],
)
def test_tfds_rows_without_a_label_are_left_out(source, label):
    with mock_tfds(text=["très bien", "withheld"], label=[1, -1]):
        rows = read(source)
    assert (rows.texts, rows.labels) == (["très bien"], [label])


class ClueTestContest(tfds.core.GeneratorBasedBuilder):
    """A TFDS set that is really downloaded and prepared, and that withholds its test labels."""

    VERSION = tfds.core.Version("1.0.0")
    url = None

    def _info(self):
        features = {
            "post": tfds.features.Text(),
            "mood": tfds.features.ClassLabel(names=["a", "b"]),
        }
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, dl_manager):
        folder = dl_manager.download_and_extract(self.url)
        labels = {"train": 0, "validation": 1, "test": -1}
        return {split: self._generate_examples(folder / split, labels[split]) for split in labels}

    def _generate_examples(self, path, label):
        yield 0, {"post": path.read_text(), "mood": label}


def test_a_tfds_set_with_withheld_test_labels_is_scored_on_its_validation_split(server, capsys):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for split in ("train", "validation", "test"):
            archive.writestr(split, f"a {split} post")
    ClueTestContest.url = server.serve("/contest.zip", packed.getvalue())
    assert read("tfds:clue_test_contest").texts == ["a train post"]
    test = sources.read_test_rows("tfds:clue_test_contest", Request())
    assert (test.texts, test.labels) == (["a validation post"], ["b"])
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("tfds:imdb_review", "nearest are 'imdb_reviews'"),
        ("tfds:mnist", "text features are: none"),
        ("tfds:imdb_reviews/data_dir=x", "not a plain TFDS name"),
    ],
)
def test_a_tfds_name_that_will_not_do_is_refused(source, message):
    with mock_tfds(label=[0]), pytest.raises(ClueError, match=message):
        read(source)


def test_when_tfds_fails_the_archive_serves_or_the_error_says_what_to_do(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(tfds.core.DatasetBuilder, "download_and_prepare", offline)
    archived = write_csv(tmp_path / "train.csv", [(1, "Head", "body")])
    monkeypatch.setattr(sources, "fetch_split", lambda *_: archived)
    assert read("ag_news").labels == ["World"]
    with pytest.raises(ClueError, match=r"no route.*set CLUE_DATA"):
        read("imdb")
