"""The report on the groups, with a map of the texts."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.manifold import TSNE

from clue_tf.clustering.space import TextSpace
from clue_tf.discovery.finding import Group
from clue_tf.pages import template
from clue_tf.text.sequences import Floats, Integers

_POINTS = 1200
_WIDTH, _HEIGHT, _MARGIN = 1000, 620, 30
_LINE, _LETTER = 17, 7.5  # the height of a name on the map, and the width of each of its letters
_COLOURS = 12  # that groups.css has


class Level(NamedTuple):
    """Groups, and for each row of the source its group's number and probability."""

    groups: list[Group]
    of_rows: Integers
    probabilities: Floats

    @property
    def sizes(self) -> list[int]:
        return np.bincount(self.of_rows, minlength=len(self.groups)).tolist()


def report_page(
    name: str, levels: list[Level], parents: Integers | None, space: TextSpace, of_texts: Integers
) -> str:
    """`of_texts` has the group of each text in the space, and `parents` each group's coarse one."""
    fine = levels[0]
    colours: Integers = np.arange(len(fine.groups))
    if parents is not None and len(fine.groups) > _COLOURS:
        colours = parents
    places = _places(space)
    shown = of_texts[: len(places)]
    points = zip(places.tolist(), shown.tolist(), space.tokens.texts, strict=False)
    return template("clue_tf.discovery", "groups.html").render(
        name=name,
        fine=fine,
        sizes=fine.sizes,
        sections=_sections(levels, parents),
        doubtful=float(np.mean(fine.probabilities < 0.5)),
        colours=(colours % _COLOURS).tolist(),
        points=[*points],
        names=_names_on_map(fine.groups, places, shown),
        width=_WIDTH,
        height=_HEIGHT,
    )


def _sections(levels: list[Level], parents: Integers | None) -> list[dict[str, Any]]:
    if parents is None:
        return [{"name": "", "members": range(len(levels[0].groups))}]
    coarse = levels[1]
    return [
        {"name": group.name, "size": size, "members": np.flatnonzero(parents == number).tolist()}
        for number, (group, size) in enumerate(zip(coarse.groups, coarse.sizes, strict=True))
    ]


def _places(space: TextSpace) -> Floats:
    """Of the first texts, which are a random sample."""
    vectors = space.smoothed_components[:_POINTS]
    perplexity = min(30, len(vectors) / 4)
    places = TSNE(perplexity=perplexity, max_iter=500, random_state=0).fit_transform(vectors)
    shares = (places - places.min(axis=0)) / (np.ptp(places, axis=0) + 1e-9)
    return (_MARGIN + shares.astype(float) * (_WIDTH - 2 * _MARGIN, _HEIGHT - 2 * _MARGIN)).round(1)


def _names_on_map(groups: list[Group], places: Floats, of_places: Integers) -> list[Any]:
    """(x, y, number, words) for each group whose words would cover no larger group's."""
    names: list[tuple[float, float, int, str]] = []
    for number in np.unique(of_places).tolist():
        own = places[of_places == number]
        x, y = own[np.abs(own[:, None] - own).sum(axis=(1, 2)).argmin()].tolist()
        words = groups[number].name.split(", ")[0]
        reach = _LETTER * len(words) / 2
        x = min(max(x, reach), _WIDTH - reach)
        if all(
            abs(y - other_y) > _LINE or abs(x - other_x) > reach + _LETTER * len(other) / 2
            for other_x, other_y, _, other in names
        ):
            names.append((x, y, number, words))
    return names
