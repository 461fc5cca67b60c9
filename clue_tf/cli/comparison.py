"""What `clue-tf evaluate --against` prints."""

import json
from typing import Any

from clue_tf.cli.tables import print_table
from clue_tf.cli.writers import cell_of
from clue_tf.comparison import is_beyond_chance
from clue_tf.metrics import MEASURES
from clue_tf.metrics.estimates import Estimate
from clue_tf.review.comparing import Comparison

_FLIPS_SHOWN, _CHARACTERS_SHOWN = 20, 70


def print_comparison(found: Comparison, *, as_json: bool) -> None:
    difference, flipped = found.score - found.other_score, found.flipped
    if as_json:
        tables = {name: getattr(found, name).to_dict("records") for name in ("classes", "flipped")}
        print(json.dumps(found._asdict() | {"difference": difference} | tables, indent=2))
        return
    by_class: Any = found.classes.to_dict("records")
    classes = []
    for each in by_class:
        ours, theirs = Estimate.of(each, "f1"), Estimate.of(each, "other_f1")
        change = ours.less(theirs).points("+")
        classes.append([each["label"], f"{each['rows']:,}", str(ours), str(theirs), change])
    print_table(["class", "rows", "F1", "the other's", "change"], classes, range(1, 5))
    if len(flipped):
        print()
        shown = flipped.groupby("outcome", sort=False).head(_FLIPS_SHOWN // 2)[:_FLIPS_SHOWN]
        shown = shown.assign(text=[" ".join(x.split())[:_CHARACTERS_SHOWN] for x in shown["text"]])
        rows = ([*map(cell_of, row)] for row in shown.itertuples(index=False))
        print_table(["id", "text", "label", "answer", "the other's", "outcome"], rows, range(0))
    counts = flipped["outcome"].value_counts()
    print(
        f"\n{len(flipped):,} answers differ: {counts.get('better', 0):,} are better and "
        f"{counts.get('worse', 0):,} worse. --json lists them all."
    )
    low, high = found.interval
    verdict = (
        f"It is {'better' if low > 0 else 'worse'}"
        if is_beyond_chance(low, high)
        else "That may be chance"
    )
    ours = Estimate(found.score, *found.score_interval)
    theirs = Estimate(found.other_score, *found.other_score_interval)
    lead = Estimate(difference, low, high)
    print(
        f"On {found.rows:,} rows, its {MEASURES[found.measure]} is {ours} and the other's "
        f"{theirs}: {lead.points('+')} points ({lead.interval('+')}). {verdict}."
    )
