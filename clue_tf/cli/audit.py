"""`clue-tf audit`"""

import logging

from typer import Context

from clue_tf.cli import options, training_options

log = logging.getLogger(__name__)


def audit(
    context: Context,
    source: options.Source,
    id_column: options.IdColumn = None,
    field: options.Field = None,
    text_columns: options.TextColumns = None,
    label_column: options.LabelColumn = None,
    label_separator: options.LabelSeparator = None,
    empty_is_unlabelled: options.EmptyIsUnlabelled = False,
    label_map: options.LabelMap = None,
    no_header: options.NoHeader = False,
    encoding: options.Encoding = None,
    multi_label: training_options.MultiLabel = False,
    encoder: training_options.Encoder = None,
    seed: training_options.Seed = None,
    assignments: training_options.Assignments = None,
) -> None:
    """List the rows as CSV, those first whose labels are likeliest to be wrong."""
    from clue_tf.cli.writers import cell_of, check_output_is_no_input, print_csv
    from clue_tf.errors import listing
    from clue_tf.review import auditing

    flags = {"multi_label": multi_label or None, "encoder": encoder, "seed": seed}
    settings = training_options.settings(assignments, **options.reading(context.params), **flags)
    check_output_is_no_input(source)
    found = auditing.audit(source, **settings)
    print_csv(found.rows)
    for text, ids, labels in found.conflicts.itertuples(index=False):
        each = ", ".join(
            f"{cell_of(label)} ({id_})" for id_, label in zip(ids, labels, strict=True)
        )
        log.info("Duplicates disagree: %s is %s", listing([text]), each)
    for label, other, rows, share in found.overlaps.itertuples(index=False):
        confused = f"{rows:,} rows, or {share:.0%} of theirs, seem to be of the other"
        log.info("Classes overlap: in %s and %s, %s", label, other, confused)
