"""What `--encoder auto` chooses, with the tiny encoder standing in for both real ones."""

import pytest
from clue_tf.preparation.encoder_choice import layers_to_train, minutes, with_encoder
from clue_tf.training.candidates import candidates

import clue_tf
from clue_tf.preparation import encoder_choice
from clue_tf.preparation.corpus import Corpus
from clue_tf.text.languages import other_language, other_languages
from tests.helpers import toy_rows, write_csv


def chosen(source, searched=(), **settings):
    return with_encoder(Corpus.read(source, None, settings), searched)


@pytest.mark.usefixtures("hub")
@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "tiny"),
        ({"num_layers": 2, "model": "clue-cae", "trained_layers": 1}, "tiny"),
        ({"recipe": "paper", "encoder": "auto"}, "tiny"),
        ({"width": 20, "encoder": "auto"}, "tiny"),
        *((each, "lstm") for each in ({"recipe": "paper"}, {"vectors": "none"}, {"width": 20})),
        *((each, "lstm") for each in ({"embedding": "me"}, {"encoder": "lstm"})),
        ({"searched": ["width"]}, "lstm"),
        ({"model": "bilstm"}, "lstm"),
        ({"max_size": "9KiB", "encoder": "auto"}, "sum"),
    ],
    ids=str,
)
def test_the_choice_follows_the_settings(toy_csv, settings, expected):
    assert chosen(toy_csv, **settings).config.encoder.endswith(expected)


@pytest.mark.usefixtures("hub")
def test_another_language_gets_the_multilingual_encoder_and_prepare_gets_none(toy_csv, tmp_path):
    rows = [(text.replace("a", "ä").replace("e", "ö"), label) for text, label in toy_rows()]
    assert chosen(
        write_csv(tmp_path / "a.csv", [("text", "label"), *rows])
    ).config.encoder.endswith("many")
    assert not clue_tf.prepare(toy_csv).corpus.config.is_pretrained


def test_offline_it_says_so_and_keeps_the_lstm(toy_csv, caplog):
    assert chosen(toy_csv).config.encoder == "lstm"
    assert "Training the LSTM, since no pretrained encoder is at hand" in caplog.text


@pytest.mark.usefixtures("hub")
def test_a_larger_corpus_trains_fewer_layers_and_then_the_lstm(toy_csv, monkeypatch, caplog):
    caplog.set_level("INFO", "clue_tf")
    corpus = chosen(toy_csv)
    costs = [minutes(corpus, corpus.config, layers) for layers in range(3)]
    for layers, cost in enumerate(costs):
        monkeypatch.setattr(encoder_choice, "_ALLOWED_WITH_FEW_ROWS", 1.01 * cost)
        assert layers_to_train(corpus, corpus.config) == layers

    monkeypatch.setattr(encoder_choice, "_ALLOWED_MINUTES", 0.99 * costs[1])
    assert chosen(toy_csv).config.encoder == "lstm"
    assert "tiny would take about" in caplog.text
    monkeypatch.setattr(encoder_choice, "has_gpu", lambda: True)
    assert chosen(toy_csv).config.is_pretrained


@pytest.mark.usefixtures("hub")
def test_the_time_allowed_rises_with_the_rows(toy_csv, monkeypatch):
    corpus = chosen(toy_csv)
    monkeypatch.setattr(encoder_choice, "minutes", lambda corpus, config, layers: 1 + 3 * layers)
    layers = []
    for few_rows in (480, 320, 240):  # of which the corpus has a half, three quarters, and all
        monkeypatch.setattr(encoder_choice, "FEW_ROWS", few_rows)
        layers.append(layers_to_train(corpus, corpus.config))
    assert layers == [0, 1, 2]


def test_a_model_that_takes_no_pretrained_encoder_says_so(toy_csv, encoder):
    with pytest.raises(clue_tf.ClueError, match="a pretrained one is for CluE"):
        clue_tf.prepare(toy_csv, encoder=encoder, model="textcnn")


@pytest.mark.usefixtures("hub")
def test_states_that_would_not_fit_in_memory_are_avoided_or_refused(toy_csv, tmp_path, monkeypatch):
    monkeypatch.setattr(encoder_choice, "_MOST_CACHED_BYTES", 9999)
    assert chosen(toy_csv).config.encoder == "lstm"
    monkeypatch.setattr("clue_tf.engine.devices.usable_memory", lambda: 9999)
    with pytest.raises(clue_tf.ClueError, match=r"states may need .* --encoder lstm"):
        clue_tf.train(toy_csv, out=tmp_path / "run", encoder=encoder_choice.ENGLISH)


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
def test_a_minority_in_another_language_gets_the_multilingual_encoder(tmp_path, caplog, language):
    caplog.set_level("INFO", "clue_tf")
    source = with_rows(tmp_path, OTHER_LANGUAGES[language] * 5)
    assert chosen(source).config.encoder.endswith("many")
    assert f"About 4% of the labelled rows are not in English ({language} " in caplog.text


@pytest.mark.usefixtures("hub")
def test_the_language_of_unlabelled_rows_counts(tmp_path):
    source = with_rows(tmp_path, OTHER_LANGUAGES["de"], label="")
    assert chosen(source).config.encoder.endswith("many")


@pytest.mark.usefixtures("hub")
def test_names_typos_jargon_and_one_stray_row_keep_the_english_encoder(tmp_path):
    source = with_rows(tmp_path, [*ODD_ENGLISH, OTHER_LANGUAGES["ru"][0]])
    assert chosen(source).config.encoder.endswith("tiny")
    assert [text for text in ODD_ENGLISH if other_language(text)] == []


def test_the_sample_is_in_english():
    assert not other_languages(Corpus.read("sample", None, {}).split.train.texts)[0]


@pytest.mark.usefixtures("hub")
def test_a_budget_tries_no_english_encoder_on_mixed_languages(tmp_path):
    source = with_rows(tmp_path, OTHER_LANGUAGES["de"] * 5)
    for budget, expected in (("4MiB", []), ("9MiB", [encoder_choice.MULTILINGUAL])):
        each = candidates(Corpus.read(source, None, {"max_size": budget}))
        assert [one.config.encoder for one in each if one.config.is_pretrained] == expected


@pytest.mark.usefixtures("hub")
def test_the_english_encoder_is_kept_if_named_and_the_other_languages_are_told(tmp_path, caplog):
    source = with_rows(tmp_path, OTHER_LANGUAGES["ru"] * 5)
    assert chosen(source, encoder=encoder_choice.ENGLISH).config.encoder.endswith("tiny")
    assert "This encoder knows only English" in caplog.text
