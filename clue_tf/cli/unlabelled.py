"""The verbs that start from texts without labels: `discover` and `label`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from clue_tf.cli import options, training_options
from clue_tf.cli.summary import command_line, print_next_steps
from clue_tf.cli.tables import print_table
from clue_tf.terminal import printable

_GROUPS_SHOWN = 15

Encoder = Annotated[
    str,
    Option(metavar="NAME", help="A Hugging Face model id or its folder. auto goes by language."),
]


@options.with_reading(options.TEXT_FLAGS | {"id_column": options.IdColumn})
def discover(
    source: options.Source,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the groups and the report.")],
    groups: Annotated[
        int | None, Option(metavar="N", help="How many to find. By default the texts decide.")
    ] = None,
    encoder: Encoder = "auto",
    seed: training_options.Seed = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the groups in --out.")] = False,
    *,
    reading: options.Settings,
) -> None:
    """Find the groups among texts that have no labels."""
    from clue_tf.discovery import discovering
    from clue_tf.runs.commands import reading_flags

    paths = [*map(Path, source)]
    found = discovering.discover(
        paths, groups, out=out, overwrite=overwrite, encoder=encoder, seed=seed or 0, **reading
    ).groups
    largest = f" These are the {_GROUPS_SHOWN} largest:" if len(found) > _GROUPS_SHOWN else ""
    print(f"\nFound {len(found):,} groups among {found['size'].sum():,} texts.{largest}\n")
    rows = found[["group", "size", "name"]].head(_GROUPS_SHOWN).itertuples(index=False)
    cells = ([str(number), f"{size:,}", name] for number, size, name in rows)
    print_table(["group", "texts", "name"], cells, range(2))
    print(printable(f"\nSaved each text's group in {out / 'groups.csv'}."))

    # A named data set has labels of its own, which `train` would read.
    is_own = all(path.expanduser().exists() for path in paths)
    texts = [*source, *reading_flags(reading)] if is_own else [str(out / "groups.csv")]
    print_next_steps(
        [
            f"Read the groups and their typical texts in {out / 'report.html'}.",
            f"Edit {out / 'classes.txt'} until it has the classes that you need, and train:\n"
            f"    {command_line('train', *texts, '--classes', out / 'classes.txt')}",
            f"Or shape them in a browser, and label some texts:\n"
            f"    {command_line('label', *texts, '--classes', out / 'classes.txt')}",
        ]
    )


@options.with_reading(
    options.TEXT_FLAGS | options.LABEL_FLAGS | {"multi_label": training_options.MultiLabel}
)
def label(
    source: Annotated[
        str, Argument(metavar="SOURCE", help="Texts, with any labels, or a project's folder.")
    ],
    classes: Annotated[
        Path | None, Option(metavar="FILE", help="The classes to start from, as for train.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The project's folder. By default in labels/.")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8100,
    encoder: Annotated[
        str | None, Option(metavar="NAME", help="A Hugging Face model id or its folder.")
    ] = None,
    *,
    reading: options.Settings,
) -> None:
    """Label texts in a browser, with suggestions that learn from each answer."""
    from clue_tf.labelling import server

    server.label(source, out=out, port=port, classes=classes, encoder=encoder, reading=reading)
