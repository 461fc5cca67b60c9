"""No value on a command line is dropped in silence."""

import json

import pytest
import typer

from clue_tf.cli import app
from tests.helpers import run_cli

SINGLE_VALUED = [
    (verb, option.opts[0])
    for verb, command in typer.main.get_command(app).commands.items()
    for option in command.params
    if option.param_type_name == "option" and not (option.multiple or option.is_flag)
]


def test_every_flag_that_takes_one_value_refuses_two():
    assert {("train", "--test"), ("predict", "--top-k")} <= set(SINGLE_VALUED)
    for verb, flag in SINGLE_VALUED:
        result = run_cli(verb, flag, "1", f"{flag}=2")
        assert (result.code, result.out) == (2, "")
        assert f"{flag} takes one value, but was given '1', '2'" in result.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set=seed=1", "--set", "seed = 2"], "seed takes one value"),
        (["--seed=1", "--set=seed=2"], "seed takes one value"),
        (["--no-baseline", "--set=baseline=true"], "baseline takes one value"),
        (["--label-map=a=b", "--label-map=a=c"], "'a' cannot become both 'b' and 'c'"),
    ],
)
def test_a_setting_cannot_have_two_values(toy_csv, tmp_path, options, message):
    result = run_cli("train", toy_csv, "--model=tfidf-linear", "--out", tmp_path, *options)
    assert (result.code, message in result.err) == (2, True)


def test_one_value_may_be_repeated_and_lists_add_up(toy_csv, tmp_path):
    options = ["--seed=3", "--seed=3", "--set=seed=03", "--label-map=sport=games"]
    options += ["--set=label_map=fruit=food", "--model=tfidf-linear", "--out", tmp_path]
    assert run_cli("train", toy_csv, *options).code == 0
    config = json.loads((tmp_path / "config.json").read_text())
    assert (config["seed"], config["label_map"]) == (3, {"sport": "games", "fruit": "food"})
