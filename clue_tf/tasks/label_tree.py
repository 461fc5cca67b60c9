"""Each text has one class, which is a path in a tree, such as banking>transfer.

The model scores whole paths, so no answer can put a child under another parent. A node's
probability is the sum of those of the paths through it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from clue_tf.confidence import Confidence, Outcomes
from clue_tf.metrics import Scores, score
from clue_tf.tasks.abstention import Abstention
from clue_tf.tasks.single_label import SingleLabel
from clue_tf.tasks.task import Array, Candidates, Names, Record

USUAL_SEPARATOR = ">"


@dataclass(frozen=True)
class LabelTree(SingleLabel):
    separator: str = USUAL_SEPARATOR

    name = "label-tree"
    requires = ("label-tree",)

    def ancestry(self, path: str) -> list[str]:
        """The nodes from the top down to this one."""
        names = path.split(self.separator)
        return [self.separator.join(names[:depth]) for depth in range(1, len(names) + 1)]

    def candidates(
        self, probabilities: Array, classes: Names, confidence: Confidence
    ) -> list[Candidates]:
        """The answer, and then from each level above it any node that the model is surer of."""
        found = super().candidates(probabilities, classes, confidence)
        depths = [len(self.ancestry(next(iter(each)))) for each in found]
        for depth, nodes, members in reversed(self._levels(tuple(classes))):
            totals = _totals(probabilities, members, len(nodes))
            best = zip(totals.argmax(axis=1).tolist(), totals.max(axis=1).tolist(), strict=True)
            for own, own_depth, (node, total) in zip(found, depths, best, strict=True):
                if depth < own_depth and total > max(own.values()):
                    own[nodes[node]] = min(total, 1.0)
        return found

    def given(self, candidates: Candidates, threshold: float) -> list[tuple[str, float]]:
        return super().given(candidates, threshold)[:1]

    def outcomes(
        self, probabilities: Array, targets: Array, classes: Names, confidence: Confidence
    ) -> Outcomes:
        found = []
        for target, own in zip(
            targets, self.candidates(probabilities, classes, confidence), strict=True
        ):
            right, deeper = self.ancestry(classes[target]) if target >= 0 else [], -1.0
            for name, probability in own.items():
                found.append((probability, name in right, deeper))
                deeper = probability
        return Outcomes(*map(np.array, zip(*found, strict=True)))

    def abstention(
        self,
        labels: Iterable[str],
        candidates: Sequence[Mapping[str, float]],
        in_scope: Sequence[bool],
        least: float = 0,
    ) -> Abstention:
        truth = [*map(self.ancestry, labels)]
        return Abstention(truth, candidates, in_scope, least, are_fallbacks=True)

    def evaluate(
        self, labels: Names, probabilities: Array, classes: Names, confidence: Confidence
    ) -> Scores:
        """A level's scores are over the rows whose true path reaches it."""
        scores = super().evaluate(labels, probabilities, classes, confidence)
        answers = self.answers(probabilities, classes, confidence)
        truths, scores["levels"] = [*map(self.ancestry, labels)], []
        for depth in range(1, max(map(len, truths)) + 1):
            rows = [row for row, path in enumerate(truths) if len(path) >= depth]
            of_classes = np.array([self.ancestry(name)[:depth][-1] for name in classes])
            nodes, members = np.unique(of_classes, return_inverse=True)
            given = members[self.targets([answers[row] for row in rows], classes)]
            sureness = _totals(probabilities[rows], members, len(nodes))[range(len(rows)), given]
            truth = [truths[row][depth - 1] for row in rows]
            scores["levels"].append(score(truth, nodes[given].tolist(), sureness, nodes.tolist()))
        return scores

    def records(
        self, labels: Names, probabilities: Array, classes: Names, confidence: Confidence
    ) -> Iterator[Record]:
        records = super().records(labels, probabilities, classes, confidence)
        candidates = self.candidates(probabilities, classes, confidence)
        for record, own in zip(records, candidates, strict=True):
            yield record | {"fallbacks": {x: round(own[x], 6) for x in [*own][1:]}}

    def recorded_fallbacks(self, record: Record) -> Candidates:
        return record["fallbacks"]

    @lru_cache(maxsize=4)  # noqa: B019 (a task is tiny, so keeping one does no harm)
    def _levels(self, classes: tuple[str, ...]) -> list[tuple[int, list[str], Array]]:
        """Each level that has parents: its depth, its nodes, and each class's node there or -1."""
        paths, levels = [*map(self.ancestry, classes)], []
        for depth in range(1, max(map(len, paths))):
            own = [path[depth - 1] if len(path) >= depth else None for path in paths]
            nodes = sorted({*filter(None, own)})
            levels.append((depth, nodes, self.targets(own, nodes)))  # type: ignore[arg-type]
        return levels


def _totals(probabilities: Array, members: Array, nodes: int) -> Array:
    """Each node's probability, given the node of each class."""
    return probabilities @ (members[:, None] == np.arange(nodes)).astype(probabilities.dtype)
