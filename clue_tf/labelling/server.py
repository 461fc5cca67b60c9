"""`label`: opening a project, and serving its page until a signal asks to stop."""

import logging
import sys
import webbrowser
from contextlib import closing
from pathlib import Path
from typing import Any

from clue_tf.datasets.classes import read_classes
from clue_tf.datasets.project import Change, Project, is_project
from clue_tf.datasets.sources import short_name
from clue_tf.errors import ClueError
from clue_tf.labelling.app import create_app
from clue_tf.labelling.session import Session
from clue_tf.labelling.source import opened
from clue_tf.runs.folder import locked
from clue_tf.serve.web import listening, server_for

log = logging.getLogger(__name__)

_LOOPBACK = "127.0.0.1"


def label(
    source: str,
    *,
    out: Path | None,
    port: int,
    classes: Path | None,
    encoder: str | None,
    reading: dict[str, Any],
) -> None:
    """`source` may also be a project's folder, which is then opened as it is."""
    path = Path(source).expanduser()
    folder = path if is_project(path) else (out or Path("labels", short_name(source))).expanduser()
    named = read_classes(classes) if classes else {}
    if path.is_dir() and folder != path and folder.resolve().is_relative_to(path.resolve()):
        raise ClueError(f"The project would be inside its source, {source}. Choose another --out.")
    with locked(folder, user="`clue-tf label`"), listening(_LOOPBACK, port) as listener:
        if named and is_project(folder):
            log.warning("%s has its own classes by now, so --classes is not read again.", folder)
        project = Project(folder) if folder == path else opened(folder, source, reading, named)
        if encoder:
            own = Path(encoder).expanduser()
            name = str(own.absolute()) if own.is_dir() else encoder
            project.add_texts([], Change("Chose the encoder"), {"encoder": name})
        with closing(Session(project)) as session:
            server = server_for(create_app(session))
            address = f"http://{_LOOPBACK}:{listener.getsockname()[1]}"
            log.info("Label at %s. Each answer is saved in %s. Ctrl-C stops it.", address, folder)
            if sys.stderr.isatty():
                webbrowser.open(address)
            server.run([listener])
