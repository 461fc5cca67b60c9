"""Every released function, argument, flag and setting keeps working."""

import json
import shlex
from pathlib import Path

import pytest

from tests.helpers import RELEASED, run_cli, toy_rows, write_csv
from tests.released import write

INTERFACE = json.loads((RELEASED / "1" / "interface.json").read_text("utf-8"))

_READING = "--field=both --text-column=words --label-column=kind --encoding=utf-16"
_TRAINING = (
    f"rows.csv --test=rows.csv {_READING} --model=compact-se --recipe=default --vectors=none "
    "--seed=1 --max-size=1KiB --max-rows=50 --no-baseline --set=refinements=1 --time-limit=0.001s"
)
# Each command, and a part of what it prints.
COMMANDS = {
    f"train {_TRAINING} --out=run": "Test accuracy",
    f"train {_TRAINING} --out=run --overwrite": "Saved run",
    f"train {_TRAINING} --out=run --resume": "Saved run",
    f"tune {_TRAINING} --set=time_limit=0.001 --out=search --search=max_words=9,20 "
    "--method=random --max-trials=1": "The best of the trials",
    f"evaluate run rows.csv {_READING} --threshold=0.4 --json": '"threshold": 0.4',
    "evaluate run rows.csv --encoding=utf-16 --min-precision=0.5": "coverage",
    "predict run rows.csv --top-k=2 --id-column=kind --format=jsonl --threshold=1 --field=both "
    "--text-column=words --encoding=utf-16": '"id": "fruit"',
    "predict run rows.csv --encoding=utf-16 --min-precision=0.5": "text,label,probability",
    "explain run 'some rain' --label=sport --json": '"label": "sport"',
    "report run --time-limit=1s": "report.html",
    "export run --format=keras --out=exported": "Wrote exported",
    "info run": "compact-se",
    "datasets": "dbpedia",
}
# A value for each setting, other than its default wherever one run can take that.
SETTINGS = {
    **{"recipe": "paper", "field": "body", "text_columns": ["words"], "label_column": "kind"},
    **{"encoding": "utf-16", "split": "80-20", "max_rows": 60, "holdout": 0.3, "min_count": 2},
    **{"max_holdout_rows": 9, "mask_numbers": False, "keep_punctuation": True, "max_words": 15},
    **{"drop_stop_words": True, "max_length": 7, "tfidf_scale": "raw", "batch_size": 8},
    **{"use_unlabelled": True, "parser": None, "class_weight": "balanced", "model": "clue-cae"},
    **{"seed": 3, "vectors": "none", "width": 6, "num_clusters": 2, "num_layers": 1, "alpha": 2},
    **{"score": "general", "centroid_init": "gmm", "reconstruction": "multinomial"},
    **{"dropout": 0.3, "word_dropout": 0.2, "lambda_cluster": 0.5, "lambda_kl": 0.3},
    **{"lambda_reconstruction": 0.4, "linear_path": True, "unseen_words": True},
    **{"embedding": "me", "word_clusters": 3, "own_words": 2, "num_codebooks": 2},
    **{"temperature": 0.7, "anneal_rate": 0.01, "min_temperature": 0.2, "encoder": "lstm"},
    **{"hidden_units": 5, "max_size": None, "weight_bits": 9, "refinements": 2, "patience": 4},
    **{"learning_rate": 0.01, "rate_decay": True, "pointer_rate_factor": 2, "clip_norm": 3},
    **{"max_steps": 2, "eval_every": 1, "select_by": "macro_f1", "calibrate": True},
    **{"final_pass": True, "baseline": False, "time_limit": 900, "checkpoint_every": 30},
    **{"lazy_adam": False, "reconstruction_samples": 4, "precision": "float32", "xla": False},
    **{"replicas": 1},
}


@pytest.fixture
def rows_csv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_csv(Path("rows.csv"), [("words", "kind"), *toy_rows(90)])
    path.write_text(path.read_text("utf-8"), "utf-16")


@pytest.mark.parametrize("name", INTERFACE["python"])
def test_a_released_call_still_fits(name):
    now, then = write.parameters(write.public_callables()[name]), INTERFACE["python"][name]
    required = {each[0] for each in then if each[2] is None}  # which may since have got a default
    now = [[name, kind, None if name in required else default] for name, kind, default in now]
    by_position = [each for each in then if each[1].startswith("POSITIONAL")]
    assert now[: len(by_position)] == by_position
    assert not [each for each in then if each not in now]
    assert all(default is not None for *_, default in (each for each in now if each not in then))


@pytest.mark.parametrize("verb", INTERFACE["command"])
def test_a_released_flag_keeps_its_default_and_its_choices(verb):
    now = write.flags()[verb]
    if verb == "predict":  # The format follows --out. Without that it is CSV, as COMMANDS checks.
        now["--format"][1] = "csv"
    for flag, (required, default, *choices) in INTERFACE["command"][verb].items():
        assert (now[flag][0] <= required, now[flag][1]) == (True, default), flag
        assert set(choices) <= set(now.pop(flag)[2:]), flag
    assert not any(required for required, *_ in now.values())


@pytest.mark.usefixtures("rows_csv")
def test_every_released_flag_runs():
    used = set()
    for command, printed in COMMANDS.items():
        verb, *words = shlex.split(command)
        result = run_cli(verb, *words)
        assert (result.code, printed in result.out) == (0, True), (command, result.err)
        used |= {(verb, word.partition("=")[0]) for word in words}
    released = {(verb, flag) for verb, flags in INTERFACE["command"].items() for flag in flags}
    assert {(verb, flag) for verb, flag in released if flag.startswith("--")} <= used


@pytest.mark.usefixtures("rows_csv")
def test_every_released_setting_is_taken_and_recorded():
    assert set(SETTINGS) == set(INTERFACE["settings"])
    typed = SETTINGS | {"text_columns": "words"}
    options = [f"--set={key}={str(value).lower()}" for key, value in typed.items()]
    result = run_cli("train", "rows.csv", "--out=run", *options)
    assert result.code == 0, result.err
    recorded = json.loads(Path("run/config.json").read_text("utf-8"))
    assert {key: recorded[key] for key in SETTINGS} == SETTINGS
