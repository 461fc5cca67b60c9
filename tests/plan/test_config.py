import re
from pathlib import Path

import pytest

from clue_tf import ClueError
from clue_tf.config import Config
from clue_tf.model_kinds import KINDS
from clue_tf.plan.planner import plan
from clue_tf.settings import GROUPS
from clue_tf.training.planning import warn_of_unused
from tests.plan.profiles import profile, settings_of


def fitted(dataset, median_length, **settings):
    facts = profile(11_112, median_length, classes=20, dataset=dataset)
    return plan(facts, {"encoder": "lstm"} | settings).candidates[0].config


def test_the_paper_recipe_has_the_papers_settings():
    config = fitted("r8", 60, recipe="paper")
    assert (config.width, config.num_layers, config.num_clusters) == (300, 3, 20)
    assert (config.vectors, config.dropout, config.min_count) == ("glove", 0.2, 4)
    assert (config.max_length, config.batch_size, config.patience) == (200, 512, 30)


@pytest.mark.parametrize(
    ("dataset", "field", "length", "batch"),
    [
        ("ag_news", "title", 20, 64),
        ("dbpedia", "body", 120, 512),
        ("yahoo_answers", "title", 28, 64),
    ],
)
def test_the_paper_recipe_cuts_texts_where_the_paper_does(dataset, field, length, batch):
    config = fitted(dataset, 40, recipe="paper", field=field)
    assert (config.max_length, config.batch_size) == (length, batch)


@pytest.mark.parametrize("settings", [{}, {"max_length": "auto"}])
def test_the_default_recipe_ignores_the_name_of_the_data(settings):
    named = [fitted(name, 40, **settings) for name in ("dbpedia", "imdb", "mine")]
    assert named[0] == named[1] == named[2]


def test_long_texts_get_a_narrower_network_unless_the_user_or_the_paper_says_otherwise():
    choices = ({}, {"width": 200}, {"recipe": "paper"})
    assert [Config.from_recipe("", True, **each).width for each in choices] == [128, 200, 300]
    assert Config.from_recipe("", False).width == 300


def test_the_paper_recipe_of_a_compact_model_is_the_posters():
    config = fitted("imdb", 200, recipe="paper", model="compact-me")
    assert (config.embedding, config.split, config.max_holdout_rows) == ("me", "official", 2000)
    assert (config.batch_size, config.max_steps, config.clip_norm) == (20, 5000, 10)
    assert (config.vectors, config.dropout, config.pointer_rate_factor) == ("none", 0, 1)


@pytest.mark.parametrize(
    ("setting", "message"), [({"embedding": "me"}, "compact-me"), ({"word_clusters": 9}, "num_clu")]
)
def test_clues_embedding_settings_are_refused_for_a_compact_model(setting, message):
    with pytest.raises(ClueError, match=message):
        Config.from_recipe(model="compact-ce", **setting)


@pytest.mark.parametrize(
    ("settings", "unused"),
    [
        ({"hidden_units": 9, "num_layers": 2}, "'hidden_units'"),
        ({"own_words": 9, "embedding": "ce", "temperature": 2}, "'own_words'"),
        ({"model": "clue-baseline", "lambda_kl": 0, "dropout": 0}, "'lambda_kl'"),
        ({"max_size": 9999, "dropout": 0, "own_words": 9, "score": "dot"}, "'dropout', 'score'"),
        ({"model": "tfidf-linear", "patience": 9, "max_length": 9}, "'patience'"),
    ],
)
def test_a_setting_that_does_not_apply_is_named(settings, unused, caplog):
    warn_of_unused(plan(profile(), settings), settings)
    assert caplog.messages[0].endswith(f": {unused}.")


def test_every_setting_applies_to_some_model_and_every_kind_names_real_ones():
    configs = [Config.from_recipe(model=name) for name in KINDS] + [
        Config.from_recipe(**each)
        for each in ({"max_size": 9}, {"encoder": "a/b"}, {"embedding": "ce"})
    ]
    assert [key for key in Config.model_fields if not any(c.takes(key) for c in configs)] == []
    assert set().union(*GROUPS.values()) <= {*Config.model_fields}
    assert {name for c in configs for name in c.kind.settings} <= {*Config.model_fields, *GROUPS}


def test_values_can_be_typed_as_text():
    config = Config().changed(num_layers="2", xla="true", time_limit="1.5m", max_words="none")
    assert (config.num_layers, config.xla, config.time_limit) == (2, True, 90)
    assert config.max_words is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_layer": 2}, "Unknown setting 'num_layer'. The nearest are 'num_layers'"),
        ({"dropout": "1.5"}, "dropout cannot be '1.5'"),
        ({"learning_rate": "nan"}, "learning_rate cannot be"),
        ({"score": "cosine"}, "'dot', 'general' or 'concat'"),
        ({"time_limit": "soon"}, "such as 90s"),
        ({"num_layers": "none"}, "num_layers cannot be 'none'"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(ClueError, match=message):
        Config().changed(**settings)


def test_the_manual_lists_exactly_the_settings():
    manual = (Path(__file__).parents[2] / "docs/reference/settings.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^\| `(\w+)` \|", manual, re.M)) == sorted(Config.model_fields)


@pytest.mark.parametrize(
    ("settings", "words", "expected"),
    [
        ({"recipe": "paper"}, 10_000, (False, None)),
        ({"recipe": "paper"}, 10_001, (True, 512)),
        ({"recipe": "paper", "lazy_adam": True}, 10_000, (True, None)),
        ({}, 10_000, (True, 512)),
    ],
)
def test_the_papers_recipe_is_exact_with_few_words(settings, words, expected):
    found = settings_of(profile(words=words), **settings)
    assert (found["lazy_adam"], found["reconstruction_samples"]) == expected
