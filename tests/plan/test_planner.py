"""What the plan decides, on made-up profiles."""

from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from clue_tf import ClueError
from clue_tf.config import Config
from clue_tf.plan.plan import Plan
from clue_tf.plan.planner import plan, wanted_encoder, wants_best_encoder
from clue_tf.plan.thresholds import BEST_ENGLISH_ENCODER, ENGLISH_ENCODER, MULTILINGUAL_ENCODER
from tests.plan.profiles import names_of, profile, settings_of

ENCODER, LSTM = "clue-cvae with encoder", "clue-cvae with lstm"
LARGE = profile(rows=100_000, length=40)
OFFLINE = profile(english_share=None, encoder=None)
GERMAN = "About 40% of the labelled rows are not in English (de 40%)."

PROFILES = st.builds(
    profile,
    rows=st.sampled_from([40, 840, 2500, 9000, 40_000, 500_000]),
    length=st.sampled_from([6, 14, 60, 400]),
    classes=st.sampled_from([2, 6, 77, 400]),
    cores=st.sampled_from([1, 2, 32]),
    gpus=st.sampled_from([0, 0, 1, 2]),
    unlabelled_rows=st.sampled_from([0, 0, 5000]),
    other_languages=st.sampled_from(["", "", GERMAN]),
    has_own_holdout=st.booleans(),
)
REQUESTS = st.sampled_from(
    [
        {},
        {"effort": "quick"},
        {"effort": "best"},
        {"time_limit": "2m"},
        {"recipe": "paper"},
        {"width": 300},
        {"embedding": "me"},
        {"teacher": "runs/large"},
        *({"model": name} for name in ("clue-baseline", "compact-cae", "tmn", "tfidf-linear")),
        *({"max_size": size} for size in ("50KiB", "1MiB", "5MiB", "9MiB", "40MiB")),
        {"max_size": "50KiB", "effort": "quick"},
        {"max_size": "9MiB", "effort": "quick"},
        {"max_size": "9MiB", "model": "clue-cae"},
        {"max_size": "9MiB", "encoder": ENGLISH_ENCODER},
        {"max_size": "100KiB", "model": "clue-cvae"},
    ]
)


def decisions(found):
    """All that a plan decides. Its reasons say who named what, and so may differ."""

    def of(model):
        stages = model.model_dump(exclude={"config", "reasons", "untaught"})
        return stages | {"settings": model.settings}

    models = [*found.candidates, found.teacher, found.baseline]
    return found.settings, found.distillation, [model and of(model) for model in models]


def planned_or_refused(facts, request):
    try:
        return plan(facts, request)
    except ClueError:
        return None


@settings(max_examples=40)
@given(PROFILES, REQUESTS)
@example(profile(), {})
@example(LARGE, {})
@example(OFFLINE, {})
@example(OFFLINE, {"effort": "quick"})
@example(profile(), {"max_size": "5MiB"})
def test_naming_any_setting_at_its_planned_value_leaves_the_plan_the_same(facts, request):
    if not (first := planned_or_refused(facts, request)):
        return
    for key, value in first.settings.items():
        assert decisions(plan(facts, request | {key: value})) == decisions(first), key
    assert decisions(plan(facts, first.settings)) == decisions(first)


@settings(max_examples=30)
@given(
    PROFILES,
    st.sampled_from([{}, {"effort": "quick"}, {"max_size": "50KiB"}, {"max_size": "9MiB"}]),
    st.sampled_from(
        [
            *({"batch_size": 2}, {"batch_size": 512}, {"max_steps": 1}, {"max_steps": 10**6}),
            *({"trained_layers": 0}, {"max_length": 8}, {"num_clusters": 3}, {"dropout": 0}),
            *({"final_pass": False}, {"num_layers": 0}, {"refinements": 1}, {"seed": 3}),
        ]
    ),
)
def test_no_other_setting_changes_the_kind_of_model(facts, request, setting):
    assert set(names_of(facts, **request | setting)) == set(names_of(facts, **request))


@given(PROFILES, REQUESTS)
def test_a_plan_is_stored_whole(facts, request):
    if found := planned_or_refused(facts, request):
        assert Plan.model_validate_json(found.model_dump_json()) == found


def test_the_settings_of_a_plan_give_it_again_on_another_machine():
    small, large = profile(rows=9000), profile(rows=9000, cores=32, gpus=1)
    assert settings_of(small) != settings_of(large)
    assert settings_of(large, **settings_of(small)) == settings_of(small)


def test_every_setting_is_shown_and_every_decided_one_has_a_reason():
    found = plan(profile(), {"seed": 4})
    assert found.settings.keys() == Config.model_fields.keys()
    assert (found.settings["batch_size"], found.settings["hidden_units"]) == (32, "auto")
    decided = {"model", "encoder", "trained_layers", "max_steps", "num_clusters", "xla", "seed"}
    assert decided <= found.reasons.keys()
    assert len(found.lines()) <= 7


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ({}, ENCODER),
        ({"num_layers": 2, "trained_layers": 1, "batch_size": 64}, ENCODER),
        ({"recipe": "paper", "encoder": "auto"}, ENCODER),
        ({"width": 20, "encoder": "auto"}, ENCODER),
        ({"vectors": "auto"}, ENCODER),
        ({"recipe": "paper"}, LSTM),
        ({"vectors": "none"}, LSTM),
        ({"embedding": "me"}, LSTM),
        ({"encoder": "lstm"}, LSTM),
        ({"model": "bilstm"}, "bilstm"),
        ({"effort": "quick"}, "frozen-encoder with encoder"),
    ],
    ids=str,
)
def test_the_model_follows_the_request(request_, expected):
    assert names_of(profile(), **request_) == [expected]


def test_a_setting_of_the_lstm_is_given_as_the_reason_for_it():
    found = plan(profile(), {"width": 300})
    assert "since only the LSTM has the setting 'width'" in found.reasons["encoder"]
    assert any(found.reasons["encoder"] in line for line in found.lines())


def test_more_rows_train_fewer_layers_and_then_the_lstm():
    layers = [settings_of(profile(rows))["trained_layers"] for rows in (4000, 12_000, 20_000)]
    assert layers[0] > layers[1] > layers[2] > 0
    found = plan(LARGE, {})
    assert found.candidates[0].config.encoder == "lstm"
    assert "would take about" in found.reasons["encoder"]


@pytest.mark.parametrize(
    ("request_", "added"),
    [
        ({}, ENGLISH_ENCODER),
        ({"frozen_encoder": "none"}, "none"),
        ({"encoder": "lstm"}, "none"),
        ({"time_limit": 60}, "none"),
    ],
)
def test_a_large_corpus_gets_a_frozen_encoder_beside_the_lstm(request_, added):
    assert plan(LARGE, request_).candidates[0].config.frozen_encoder == added


def test_more_cores_or_a_gpu_train_more_layers():
    machines = ({"cores": 2}, {"cores": 8}, {"gpus": 1})
    layers = [settings_of(profile(30_000, **each))["trained_layers"] for each in machines]
    assert layers[0] < layers[1] < layers[2] == 6
    assert [settings_of(profile(gpus=n))["xla"] for n in (0, 1, 2)] == [False, True, False]


def test_the_best_effort_keeps_the_encoder_trains_all_of_it_and_says_how_long():
    best = plan(LARGE, {"effort": "best"})
    assert (best.settings["encoder"], best.settings["trained_layers"]) == (ENGLISH_ENCODER, 6)
    assert best.seconds > 5 * plan(LARGE, {}).seconds
    assert "should take about" in best.lines()[-1]


def test_a_time_limit_bounds_any_effort():
    limited = settings_of(profile(9000), effort="best", time_limit="6m")
    assert limited["trained_layers"] < settings_of(profile(9000))["trained_layers"]


def with_best(facts):
    return replace(facts, best_encoder=replace(facts.encoder, depth=12, width=768))


def test_the_best_effort_takes_the_larger_encoder_if_the_machine_has_room_for_it():
    found = settings_of(with_best(profile()), effort="best")
    assert (found["encoder"], found["trained_layers"]) == (BEST_ENGLISH_ENCODER, 12)
    assert (
        settings_of(with_best(profile(memory=2**26)), effort="best")["encoder"] == ENGLISH_ENCODER
    )


@pytest.mark.parametrize("rows", [1000, 9000])
@pytest.mark.parametrize("size", ["50KiB", "8MiB", "40MiB"])
def test_under_a_budget_the_larger_encoder_teaches_the_smaller_models(rows, size):
    found = plan(with_best(profile(rows)), {"effort": "best", "max_size": size})
    assert found.teacher.config.encoder == BEST_ENGLISH_ENCODER
    assert BEST_ENGLISH_ENCODER not in [each.config.encoder for each in found.candidates]


@pytest.mark.parametrize(
    ("request_", "facts", "wanted"),
    [
        ({"effort": "best"}, {}, True),
        ({"effort": "best", "max_size": "50KiB"}, {}, True),
        ({}, {}, False),
        ({"effort": "best"}, {"english_share": 0.1}, False),
        ({"effort": "best", "encoder": "lstm"}, {}, False),
        ({"effort": "best", "max_size": "50KiB", "teacher": "none"}, {}, False),
    ],
)
def test_the_larger_encoder_is_downloaded_only_if_it_may_be_used(request_, facts, wanted):
    assert wants_best_encoder(profile(**facts), request_) == wanted


def test_the_head_only_aligns_unless_the_papers_layers_are_asked_for():
    assert settings_of(profile())["head"] == "align"
    for request in ({"num_layers": 2}, {"score": "general"}, {"model": "clue-baseline"}):
        assert settings_of(profile(), **request)["head"] == "clue"
        with pytest.raises(ClueError, match="head=align needs"):
            plan(profile(), request | {"head": "align"})


def test_only_few_rows_get_a_refit_and_it_is_brief():
    few = plan(profile(), {}).candidates[0]
    assert 0 < few.refit_steps < few.config.max_steps / 3
    assert plan(profile(9000), {}).candidates[0].refit_steps == 0


@pytest.mark.parametrize("size", [None, "50KiB", "40MiB"])
@pytest.mark.parametrize("facts", [profile(), LARGE, OFFLINE], ids=["small", "large", "offline"])
def test_the_quick_effort_plans_nothing_that_needs_tensorflow(facts, size):
    found = plan(facts, {"effort": "quick", "max_size": size})
    models = filter(None, [*found.candidates, found.teacher, found.baseline])
    assert not any(model.uses_tensorflow for model in models)


@pytest.mark.parametrize("request_", [{"model": "clue-cae"}, {"width": 9}, {"encoder": "lstm"}])
def test_the_quick_effort_refuses_what_needs_tensorflow(request_):
    with pytest.raises(ClueError, match=r"quick|pretrained encoder"):
        plan(profile(), {"effort": "quick"} | request_)


def test_offline_the_plan_does_without_what_is_pretrained():
    assert (settings_of(OFFLINE)["encoder"], settings_of(OFFLINE)["vectors"]) == ("lstm", "none")
    assert names_of(OFFLINE, effort="quick") == ["tfidf-linear"]
    with pytest.raises(ClueError, match="offline"):
        plan(OFFLINE, {"model": "frozen-encoder"})


def test_states_that_would_not_fit_in_memory_are_avoided_or_refused():
    facts = profile(rows=100_000, length=40, gpus=1, memory=2**32)
    assert names_of(facts) == names_of(facts, effort="best") == [LSTM]
    with pytest.raises(ClueError, match=r"states may need .* --encoder lstm"):
        plan(facts, {"encoder": ENGLISH_ENCODER})


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ({"max_size": "50KiB"}, ["compact-me"]),
        ({"max_size": "1MiB"}, ["compact-me", LSTM]),
        ({"max_size": "5MiB"}, ["compact-me", LSTM, ENCODER]),
        ({"max_size": "5MiB", "batch_size": 64}, ["compact-me", LSTM, ENCODER]),
        ({"max_size": "5MiB", "vectors": "none"}, ["compact-me", LSTM]),
        ({"max_size": "5MiB", "model": "clue-cvae"}, [LSTM, ENCODER]),
        ({"max_size": "5MiB", "model": "clue-cvae", "encoder": "lstm"}, [LSTM]),
        ({"max_size": "5MiB", "model": "compact-me"}, ["compact-me"]),
        ({"max_size": "5MiB", "encoder": "gru"}, ["compact-me with gru"]),
        ({"max_size": "5MiB", "recipe": "paper"}, ["compact-me with lstm"]),
    ],
    ids=str,
)
def test_the_candidates_follow_the_budget(request_, expected):
    assert names_of(profile(), teacher="none", **request_) == expected


def test_a_named_setting_reaches_the_candidates_that_have_it():
    found = plan(profile(), {"max_size": "5MiB", "batch_size": 64, "teacher": "none"})
    assert [each.settings.get("batch_size") for each in found.candidates] == [None, 64, 64]


def test_many_classes_bring_in_the_pruned_model():
    each = [names_of(profile(9000, classes=n), max_size="50KiB") for n in (19, 20, 201)]
    assert each == [["compact-me"], ["compact-pruned", "compact-me"], ["compact-pruned"]]


@pytest.mark.parametrize(
    ("facts", "request_", "teaches"),
    [
        (profile(), {}, True),
        (profile(9000), {}, False),
        (profile(9000, unlabelled_rows=5), {}, True),
        (profile(9000, unlabelled_rows=5), {"use_unlabelled": False}, False),
        (profile(), {"teacher": "none"}, False),
        (profile(), {"max_size": "40MiB"}, False),
        (OFFLINE, {}, False),
    ],
)
def test_a_budget_gets_a_teacher_where_that_knows_more(facts, request_, teaches):
    found = plan(facts, {"max_size": "50KiB"} | request_)
    assert (found.teacher is not None, "teacher" in found.reasons) == (teaches, True)
    assert {each.is_taught for each in found.candidates} == {False, teaches}


def test_a_smaller_budget_keeps_fewer_bits_and_layers_and_too_small_a_one_is_refused():
    def shape(size):
        found = settings_of(profile(), max_size=size, encoder=ENGLISH_ENCODER)
        return found["encoder_layers"], found["weight_bits"]

    assert [shape(size) for size in ("40MiB", "9MiB", "5MiB")] == [(6, 8), (6, 4), (3, 4)]
    with pytest.raises(ClueError, match="smallest budget that works") as refusal:
        shape("1MiB")
    assert shape(refusal.value.smallest) == (1, 4)


@pytest.mark.parametrize(
    ("facts", "request_", "expected"),
    [
        (profile(other_languages=GERMAN), {}, MULTILINGUAL_ENCODER),
        (profile(english_share=0.2), {}, MULTILINGUAL_ENCODER),
        (profile(), {"vectors": "none"}, None),
        (profile(), {"model": "tfidf-linear"}, None),
        (profile(9000), {"max_size": "1MiB"}, None),
        (profile(9000), {"max_size": "4MiB"}, ENGLISH_ENCODER),
        (profile(9000, other_languages=GERMAN), {"max_size": "4MiB"}, None),
        (profile(9000, other_languages=GERMAN), {"max_size": "9MiB"}, MULTILINGUAL_ENCODER),
    ],
)
def test_only_an_encoder_that_may_serve_is_fetched(facts, request_, expected):
    assert wanted_encoder(facts, request_) == expected
