"""The routes of the labelling page."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from fastapi import HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import Field

from clue_tf.datasets.project import Change, Class, State, StorageError
from clue_tf.errors import ClueError
from clue_tf.labelling import edits
from clue_tf.labelling.session import MOST_RESULTS, Json, Session
from clue_tf.labelling.source import labelled_table
from clue_tf.serve.bodies import Body, read
from clue_tf.serve.hosts import OwnHostsOnly
from clue_tf.serve.web import PRIVATE_HEADERS, add_page, new_app

_STATUSES = {StorageError: 507, edits.ConflictError: 409}
Ids = Annotated[list[int], Field(min_length=1)]


class Action(Body):
    request: str = Field(min_length=1, max_length=64)  # the same in a repeat, which does nothing
    folder: str  # of the project that the page shows, since another may since have got its port

    def change(self, state: State) -> Change:
        raise NotImplementedError


class Answer(Action):
    texts: list[int] = Field(min_length=1, max_length=MOST_RESULTS)
    classes: list[int] = Field([])  # none if the texts are of no class
    origin: Literal["suggested", "search", "doubted", "random"]
    status: Literal["answered", "skipped"] = "answered"

    def change(self, state: State) -> Change:
        classes = self.classes if self.status == "answered" else []
        return edits.decide(state, self.texts, classes, self.origin, self.status)


class Named(Body):
    name: str = Field(max_length=200)
    description: str = Field("", max_length=100_000)


class Add(Action, Named):
    def change(self, state: State) -> Change:
        return edits.add_classes(state, [Class(self.name, self.description)])


class Describe(Action, Named):
    id: int

    def change(self, state: State) -> Change:
        return edits.describe(state, self.id, self.name, self.description)


class Merge(Action, Named):
    ids: Ids

    def change(self, state: State) -> Change:
        return edits.merge(state, self.ids, self.name)


class Split(Action):
    id: int
    parts: list[Named] = Field(min_length=2, max_length=2)

    def change(self, state: State) -> Change:
        return edits.split(state, self.id, [Class(x.name, x.description) for x in self.parts])


class Remove(Action):
    ids: Ids

    def change(self, state: State) -> Change:
        return edits.remove(state, self.ids)


class Undo(Action):
    action: int


class Train(Action):
    effort: Literal["quick", "normal", "best", "stop"]


def create_app(session: Session) -> Any:
    """Each route that changes the project answers with its overview, once the change is on disk."""
    app, project = new_app(openapi_url=None), session.project
    app.add_middleware(OwnHostsOnly, allowed=(), advice="")
    add_page(app, "clue_tf.labelling")

    @app.exception_handler(ClueError)
    async def refuse(request: Request, error: ClueError) -> Response:
        return JSONResponse({"detail": str(error)}, _STATUSES.get(type(error), 422))

    def check_texts(*numbers: int) -> None:
        if not all(0 <= number < len(project.texts) for number in numbers):
            raise HTTPException(404, "There is no such text.")

    def add_action(path: str, kind: type[Action], do: Callable[[Any], None]) -> None:
        @app.post(f"/api/{path}")
        async def act(request: Request) -> Response:
            body = await read(request, kind)
            if body.folder != session.folder:
                raise edits.ConflictError("Another project is open now. Reload the page.")
            await run_in_threadpool(do, body)
            return _json(await run_in_threadpool(session.overview))

    def answer(body: Answer) -> None:
        check_texts(*body.texts)
        if len({*body.classes}) > 1 and not project.facts["multi_label"]:
            raise ClueError("In this project, a text has one label.")
        session.change(body.request, body.change)

    def train(body: Train) -> None:
        if body.effort == "stop":
            session.run.stop()
        elif not session.run.is_running:
            session.train(body.effort)

    for kind in (Add, Describe, Merge, Split, Remove):
        add_action(kind.__name__.lower(), kind, lambda x: session.change(x.request, x.change))
    add_action("answer", Answer, answer)
    add_action("undo", Undo, lambda body: session.undo(body.request, body.action))
    add_action("train", Train, train)

    @app.get("/api/overview")
    def overview() -> Response:
        return _json(session.overview())

    @app.get("/api/question")
    def question(random: bool = False) -> Response:
        return _json({"question": session.question(wants_random=random)})

    @app.get("/api/words")
    def words(text: int, id: int) -> Response:
        check_texts(text)
        return _json(session.words_behind(text, id))

    @app.get("/api/search")
    def search(
        query: Annotated[str, Query(max_length=1000)],
        meaning: bool = False,
        unlabelled: bool = False,
    ) -> Response:
        return _json(session.search(query, by_meaning=meaning, only_unlabelled=unlabelled))

    @app.get("/api/doubted")
    def doubted() -> Response:
        return _json(session.doubted())

    @app.get("/api/estimate")
    def estimate() -> Response:
        return _json(session.estimate())

    @app.get("/api/halves")
    def halves(id: int) -> Response:
        return _json(session.halves(id))

    @app.get("/labels.csv")
    def labels() -> Response:
        # The byte-order mark tells Excel that the file is in UTF-8.
        headers = PRIVATE_HEADERS | {"Content-Disposition": 'attachment; filename="labels.csv"'}
        return Response(f"\ufeff{labelled_table(project)}", 200, headers, "text/csv")

    @app.get("/report")
    def report() -> Response:
        run = session.run.newest
        if not (run and (run / "report.html").exists()):
            raise HTTPException(404, "There is no report yet.")
        # The report states its own policy, which lets its inline script run.
        headers = PRIVATE_HEADERS | {"Content-Security-Policy": "frame-ancestors 'none'"}
        return Response((run / "report.html").read_bytes(), 200, headers, "text/html")

    return app


def _json(content: Json) -> Response:
    return JSONResponse(content, headers=PRIVATE_HEADERS)
