"""`clue-tf audit`"""

import logging

from clue_tf.cli import options, training_options
from clue_tf.errors import listing

log = logging.getLogger(__name__)


@options.with_reading(options.TEXT_FLAGS | options.LABEL_FLAGS | {"id_column": options.IdColumn})
def audit(
    source: options.Source,
    multi_label: training_options.MultiLabel = False,
    encoder: training_options.Encoder = None,
    seed: training_options.Seed = None,
    assignments: training_options.Assignments = None,
    *,
    reading: options.Settings,
) -> None:
    """List the rows as CSV, those first whose labels are likeliest to be wrong."""
    from clue_tf.cli.writers import cell_of, check_output_is_no_input, print_csv
    from clue_tf.review import auditing

    flags = {"multi_label": multi_label or None, "encoder": encoder, "seed": seed}
    settings = training_options.settings(assignments, **reading, **flags)
    check_output_is_no_input(source)
    found = auditing.audit(source, **settings)
    print_csv(found.rows)
    for text, ids, labels in found.conflicts.itertuples(index=False):
        each = (f"{cell_of(label)} ({id_})" for id_, label in zip(ids, labels, strict=True))
        log.info("Duplicates disagree: %s is %s", listing([text]), ", ".join(each))
    for label, other, rows, share in found.overlaps.itertuples(index=False):
        confused = f"{rows:,} rows, or {share:.0%} of theirs, seem to be of the other"
        log.info("Classes overlap: in %s and %s, %s", label, other, confused)
