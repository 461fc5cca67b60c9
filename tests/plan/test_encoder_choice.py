"""Which encoder real rows get, with the tiny encoder standing in for both real ones."""

import pytest

import clue_tf
from clue_tf.plan import thresholds
from clue_tf.text.languages import other_language, other_languages
from clue_tf.training.planning import read_corpus
from clue_tf.training.run import dry_run
from tests.helpers import toy_rows, write_csv


def chosen(source, **settings):
    return dry_run(source, settings).settings["encoder"]


@pytest.mark.usefixtures("hub")
def test_another_language_gets_the_multilingual_encoder_and_prepare_gets_none(toy_csv, tmp_path):
    rows = [(text.replace("a", "ä").replace("e", "ö"), label) for text, label in toy_rows()]
    assert chosen(write_csv(tmp_path / "a.csv", [("text", "label"), *rows])).endswith("many")
    assert chosen(toy_csv).endswith("tiny")
    assert not clue_tf.prepare(toy_csv).corpus.has_encoder


def test_offline_it_says_so_and_keeps_the_lstm(toy_csv, caplog):
    assert chosen(toy_csv) == "lstm"
    assert "This machine is offline" in caplog.text
    with pytest.raises(clue_tf.ClueError, match="Could not get"):
        chosen(toy_csv, encoder=thresholds.ENGLISH_ENCODER)


def test_a_model_that_takes_no_pretrained_encoder_says_so(toy_csv, encoder):
    with pytest.raises(clue_tf.ClueError, match="a pretrained one is for CluE"):
        clue_tf.prepare(toy_csv, encoder=encoder, model="textcnn")


OTHER_LANGUAGES = {
    "de": ["Morgen regnet es den ganzen Tag", "Wir haben das Spiel leider verloren"],
    "es": ["Mañana va a llover todo el día", "Quiero comprar unas manzanas"],
    "ru": ["Завтра весь день будет дождь", "Мы проиграли этот матч"],
    "zh": ["明天会下一整天的雨", "我们的iPhone没电了"],
}
ODD_ENGLISH = [
    *(
        "Zbigniew Wiśniewski",
        "São João da Madeira",
        "wher is teh appel",
        "ok",
        "thx",
        "¯\\_(ツ)_/¯",
    ),
    *("Quercus robur", "sudo apt-get install libssl-dev", "ERR_CONN_RESET 0x80070005", "😀😀"),
    *("The Café de Flore in Saint-Germain-des-Prés", "https://example.org/de/ueber-uns/die-firma"),
    *("Sochi (Russian: Сочи) is a city by the sea", "PLZ CALL ME ASAP", "5 μm ± 2 μm", ""),
]


def with_rows(tmp_path, texts, label="weather"):
    rows = [*toy_rows(), *((f"{text} {n}", label) for n, text in enumerate(texts))]
    return write_csv(tmp_path / "mixed.csv", [("text", "label"), *rows])


@pytest.mark.usefixtures("hub")
@pytest.mark.parametrize("language", OTHER_LANGUAGES)
def test_a_minority_in_another_language_gets_the_multilingual_encoder(tmp_path, language):
    source = with_rows(tmp_path, OTHER_LANGUAGES[language] * 5)
    plan = dry_run(source, {})
    assert plan.settings["encoder"].endswith("many")
    assert f"4% of the labelled rows are not in English ({language} " in plan.reasons["encoder"]


@pytest.mark.usefixtures("hub")
def test_the_language_of_unlabelled_rows_counts(tmp_path):
    source = with_rows(tmp_path, OTHER_LANGUAGES["de"], label="")
    assert chosen(source).endswith("many")


@pytest.mark.usefixtures("hub")
def test_names_typos_jargon_and_one_stray_row_keep_the_english_encoder(tmp_path):
    source = with_rows(tmp_path, [*ODD_ENGLISH, OTHER_LANGUAGES["ru"][0]])
    assert chosen(source).endswith("tiny")
    assert [text for text in ODD_ENGLISH if other_language(text)] == []


def test_the_sample_is_in_english():
    assert not other_languages(read_corpus("sample", {}).split.train.texts)[0]


@pytest.mark.usefixtures("hub")
def test_the_english_encoder_is_kept_if_named_and_the_other_languages_are_told(tmp_path, caplog):
    source = with_rows(tmp_path, OTHER_LANGUAGES["ru"] * 5)
    assert chosen(source, encoder=thresholds.ENGLISH_ENCODER).endswith("tiny")
    assert "This encoder knows only English" in caplog.text
