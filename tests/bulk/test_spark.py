"""`clue_tf.spark_udf`, on a Spark cluster whose executors are other processes."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import clue_tf
from tests.helpers import RELEASED, toy_rows

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("java"), reason="needs Java")]


@pytest.fixture
def spark(tmp_path, monkeypatch):
    import pyspark
    from pyspark.sql import SparkSession

    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
    monkeypatch.setenv("SPARK_SCALA_VERSION", "2.13")
    # The executors write their logs below this, so it is a folder of links to the real one.
    (home := tmp_path / "spark").mkdir()
    for path in Path(pyspark.__file__).parent.iterdir():
        (home / path.name).symlink_to(path)
    monkeypatch.setenv("SPARK_HOME", str(home))
    builder = SparkSession.builder.master("local-cluster[2,1,1024]")
    with builder.config("spark.ui.enabled", "false").getOrCreate() as session:
        yield session


def test_executors_answer_as_the_model_does_and_load_it_once(spark, tmp_path):
    from pyspark.sql.functions import pandas_udf

    texts = [text for text, _ in toy_rows(40)] + [None]
    table = spark.createDataFrame([*enumerate(texts)], "n int, text string").repartition(6)
    copy = Path(shutil.copy(RELEASED / "2" / "pretrained.clue", tmp_path))
    one, several = clue_tf.load(copy), clue_tf.load(RELEASED / "2" / "multi-label-ngrams.clue")
    label = clue_tf.spark_udf(copy)
    copy.unlink()  # An executor on another machine would not have the file.

    @pandas_udf("string")
    def worker(labels):
        from clue_tf.bulk import spark as module

        loaded = sorted(map(id, module._loaded.values()))
        return labels.map(lambda _: f"{os.getpid()} {'tensorflow' in sys.modules} {loaded}")

    answers = table.select(
        "n",
        label("text").alias("one"),
        label("text", "text").alias("joined"),
        clue_tf.spark_udf(one, threshold=1)("text").alias("unsure"),
        clue_tf.spark_udf(several)("text").alias("several"),
        worker("text").alias("worker"),
    )
    rows, texts = sorted(answers.collect()), [text or "" for text in texts]
    assert [row.one.label for row in rows] == one.predict(texts)
    found = [row.joined.probability for row in rows]
    expected = one.predict_proba([f"{text} {text}".strip() for text in texts]).max(axis=1)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert {(row.unsure.label, row.unsure.note[:9]) for row in rows} == {(None, "abstained")}
    assert [row.several.labels for row in rows] == several.predict(texts)

    workers = {row.worker for row in rows}
    processes = {each.split()[0] for each in workers}
    assert len(workers) == len(processes) < 6
    assert str(os.getpid()) not in processes
    assert not any("True" in each or "[]" in each for each in workers)
