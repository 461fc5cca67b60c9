"""`clue-tf datasets`"""

from clue_tf.cli.tables import print_table


def datasets() -> None:
    """List the named data sets, with their sizes and sources."""
    from clue_tf.datasets.catalog import CATALOG
    from clue_tf.datasets.sources import local_copy

    rows = []
    for name, named in CATALOG.items():
        if local_copy(name):
            origin = "CLUE_DATA"
        elif named.tfds:
            origin = "TFDS"
        else:
            origin = "download" if named.archive or named.split_files else "built in"
        counts = (len(named.classes), named.rows["train"], named.rows["test"])
        rows.append([name, *(f"{count:,}" for count in counts), origin, named.about])
    print_table(["name", "classes", "train", "test", "from", "about"], rows, numbers=range(1, 4))
