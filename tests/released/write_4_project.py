"""Write the fixture of a labelling project, with every kind of decision.

python -m tests.released.write_4_project tests/released/4/project
"""

import sys
from pathlib import Path

from clue_tf.datasets.project import Change, Class, Project
from clue_tf.labelling import edits
from tests.helpers import TOPICS, toy_rows


def write(folder):
    folder.mkdir()
    facts = {"encoder": "auto", "source": "inbox.csv", "reading": {}, "multi_label": False}
    project = Project(folder, facts | {"field": "both", "text_columns": ["text"]})
    project.add_texts([text for text, _ in toy_rows(12)], Change("Read the source"), {})
    classes = [Class(name, " ".join(words[:2]), (name,)) for name, words in TOPICS.items()]
    project.apply(edits.add_classes(project.state, [*classes, Class("mistaken")]))
    for text, origin in enumerate(["file", "suggested", "search", "doubted", "random"]):
        project.apply(
            edits.decide(project.state, [text], [1 + text % 3], origin), f"request {text}"
        )
    project.apply(edits.decide(project.state, [5], [], "suggested"))
    project.apply(edits.decide(project.state, [6], [], "suggested", "skipped"))
    project.apply(edits.decide(project.state, [7], [4], "suggested"))
    project.apply(edits.remove(project.state, [4]))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
