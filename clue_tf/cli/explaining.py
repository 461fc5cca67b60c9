"""The verbs that show why a model answers as it does: `explain` and `report`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from clue_tf.cli import options
from clue_tf.cli.tables import print_table
from clue_tf.errors import ClueError
from clue_tf.files import STANDARD_INPUT, read_lines
from clue_tf.report.deadline import Deadline
from clue_tf.terminal import printable, seconds_in
from clue_tf.text.features import TextWithFeatures, check_has_features

if TYPE_CHECKING:
    from clue_tf.runtime.explanation import Explanation


def explain(
    model: options.Model,
    text: Annotated[str, Argument(metavar="TEXT", help="One text. - is all of standard input.")],
    label: Annotated[
        str | None,
        Option(metavar="NAME", help="The label to explain. By default, the predicted one."),
    ] = None,
    features: Annotated[
        list[str] | None,
        Option("--feature", metavar="NAME=VALUE", help="A feature column's cell. Repeatable."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the numbers as JSON.")] = False,
) -> None:
    """Score each word of a text for or against a label."""
    from clue_tf.runtime.classifier import load
    from clue_tf.runtime.explanation import as_record

    classifier = load(model)
    text = "".join(read_lines(STANDARD_INPUT)) if text == "-" else text
    cells = dict(each.partition("=")[::2] for each in features or ())
    row = TextWithFeatures.of(text, cells, "The text")
    check_has_features(row, classifier.feature_columns, "Without --feature NAME=VALUE, the text")
    found = classifier.explain(row, label)
    if as_json:
        print(json.dumps(as_record(found)))
        return
    print(printable(f"{found.label} ({found.probability:.1%})\n"))
    _print_coloured(found)
    _print_numbers(found)


def _print_coloured(found: "Explanation") -> None:
    from rich.console import Console
    from rich.text import Text

    from clue_tf.runtime.explanation import shades

    if not (console := Console(highlight=False)).is_terminal:
        return
    words = (
        Text(printable(token), "#000000 on rgb({},{},{})".format(*colour))
        for token, colour in zip(found.tokens, shades(found.scores), strict=True)
    )
    console.print(Text(" ").join(words), "\nBlue is for the label, orange against it.\n", sep="\n")


def _print_numbers(found: "Explanation") -> None:
    columns = {"word": found.tokens, "score": [f"{score:+.2f}" for score in found.scores]}
    if found.clusters is not None:
        columns["cluster"] = ["" if at is None else str(at) for at in found.clusters]
    for number, layer in enumerate(() if found.alignments is None else found.alignments):
        columns[f"layer {number}: cluster (share)"] = [
            f"{shares.argmax()} ({shares.max():.2f})" if shares.any() else "" for shares in layer.T
        ]
    print_table(list(columns), zip(*columns.values(), strict=True), range(1, len(columns)))
    if found.cluster_names:
        print()
        rows = [(str(number), name) for number, name in enumerate(found.cluster_names)]
        print_table(["cluster", "its texts and their words"], rows, range(1))
    if found.features:
        print()
        rows = [(name, f"{score:+.2f}") for name, score in found.features.items()]
        print_table(["column", "score"], rows, range(1, 2))


def report(
    run: Annotated[Path, Argument(metavar="RUN", help="A run folder.")],
    time_limit: Annotated[
        str,
        Option(metavar="TIME", help="Finish in about this long, with fewer plots and word scores."),
    ] = "60s",
) -> None:
    """Write a run's figures, plots and mistakes to report.html."""
    try:
        deadline = Deadline(None if time_limit in ("none", "auto") else seconds_in(time_limit))
    except ValueError as error:
        raise ClueError(f"--time-limit cannot be {time_limit!r}: {error}.") from None
    # These imports take a second or two, which count towards the limit.
    import matplotlib

    from clue_tf.report.page import write_report

    matplotlib.use("svg")
    print(printable(str(write_report(run, deadline))))
