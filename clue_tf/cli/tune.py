"""`clue-tf tune`"""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from clue_tf.cli import options, training_options
from clue_tf.cli.summary import summarise
from clue_tf.terminal import printable


class Method(StrEnum):
    grid = "grid"
    random = "random"
    bayesian = "bayesian"
    hyperband = "hyperband"


def tune(
    source: options.Source,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="The search's folder, to start or resume. By default in runs/."),
    ] = None,
    axes: Annotated[
        list[str] | None,
        Option(
            "--search", metavar="KEY=VALUES", help="An axis, as A,B,C or LOW..HIGH. Repeatable."
        ),
    ] = None,
    method: Annotated[Method, Option(help="How the trials are chosen.")] = Method.grid,
    max_trials: Annotated[
        int | None, Option(min=1, metavar="N", help="By default 20 for random and bayesian.")
    ] = None,
    time_limit: Annotated[
        str | None, Option(metavar="TIME", help="Start no trial after this long, such as 2h.")
    ] = None,
    test: training_options.Test = None,
    validation: training_options.Validation = None,
    model: training_options.Model = None,
    recipe: training_options.Recipe = None,
    field: options.Field = None,
    text_columns: options.TextColumns = None,
    label_column: options.LabelColumn = None,
    id_column: options.IdColumn = None,
    group_column: training_options.GroupColumn = None,
    date_column: training_options.DateColumn = None,
    multi_label: training_options.MultiLabel = False,
    label_separator: options.LabelSeparator = None,
    empty_is_unlabelled: options.EmptyIsUnlabelled = False,
    label_map: options.LabelMap = None,
    no_header: options.NoHeader = False,
    encoding: options.Encoding = None,
    vectors: training_options.Vectors = None,
    encoder: training_options.Encoder = None,
    seed: training_options.Seed = None,
    max_size: training_options.MaxSize = None,
    teacher: training_options.Teacher = None,
    max_rows: training_options.MaxRows = None,
    no_baseline: training_options.NoBaseline = False,
    assignments: training_options.Assignments = None,
) -> None:
    """Search for the best settings, and train them."""
    from clue_tf.config import Config
    from clue_tf.datasets.sources import name_of, short_name
    from clue_tf.engine.interrupts import on_interrupt, stop_now
    from clue_tf.engine.machines import claim_devices
    from clue_tf.preparation.corpus import Corpus
    from clue_tf.preparation.encoder_choice import with_encoder
    from clue_tf.runs.inputs import earlier_choices
    from clue_tf.runs.recorder import Recorder
    from clue_tf.startup import start_tensorflow
    from clue_tf.training.teachers import with_teacher
    from clue_tf.tuning.space import search_space

    settings = training_options.settings(
        assignments,
        model=model,
        recipe=recipe,
        field=field and field.value,
        text_columns=text_columns or None,
        label_column=label_column or None,
        id_column=id_column,
        group_column=group_column,
        date_column=date_column,
        multi_label=multi_label or None,
        label_separator=label_separator,
        empty_is_unlabelled=empty_is_unlabelled or None,
        label_map=label_map or None,
        header=False if no_header else None,
        encoding=encoding,
        vectors=vectors,
        encoder=encoder,
        seed=seed,
        max_size=max_size,
        teacher=teacher,
        max_rows=max_rows,
        baseline=False if no_baseline else None,
    )
    space = search_space(Config.from_recipe(**settings), settings, axes or [])
    seconds = Config().changed(time_limit=time_limit).time_limit
    out = (out or Path("runs", f"{short_name(name_of(source))}-search")).expanduser()
    claim_devices(settings)
    corpus = Corpus.read(source, test, earlier_choices(out / "search.json") | settings, validation)
    corpus = corpus if "encoder" in space else with_encoder(corpus, space)
    corpus.config.warn_of_unused([*settings, *space])
    corpus = with_teacher(corpus, Recorder(), is_wanted=False)
    corpus.warn_of_unused_rows()
    start_tensorflow()
    from clue_tf.tuning.search import search

    try:
        with on_interrupt(stop_now):
            best = search(corpus, space, out, method, max_trials, seconds)
    except KeyboardInterrupt:
        print("\nStopped. The same command goes on from the finished trials.", file=sys.stderr)
        raise Exit(130) from None
    if best:
        flags = " ".join(f"--set {key}={value}" for key, value in best["values"].items())
        print(printable(f"The best of the trials in {out / 'trials.csv'}: {flags}"))
        summarise(out)
