"""An open project, as the page sees it and changes it."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from clue_tf.clustering.groups import k_means
from clue_tf.clustering.space import TextSpace
from clue_tf.datasets.project import Change, Class, Project, State
from clue_tf.discovery.finding import described
from clue_tf.errors import ClueError
from clue_tf.labelling import checks, edits
from clue_tf.labelling.assistant import Assistant
from clue_tf.labelling.background_run import BackgroundRun
from clue_tf.labelling.live_model import LiveModel
from clue_tf.labelling.questions import next_question
from clue_tf.plan.thresholds import FEWEST_FAIR_ROWS
from clue_tf.runtime.deletion import Text, deletion_scores
from clue_tf.runtime.explanation import scored_pieces
from clue_tf.tasks import SINGLE_LABEL
from clue_tf.text.sequences import Floats
from clue_tf.text.tokenizer import normalise
from clue_tf.text.tokens import Tokens

Json = dict[str, Any]

MOST_RESULTS = 200
_SUGGESTIONS = 5
_LONGEST_SHOWN, _LONGEST_LISTED = 20_000, 600  # characters
_TOKENS_EXPLAINED = 200
_FEWEST_TEXTS_TO_SPLIT = 10


class Session:
    def __init__(self, project: Project) -> None:
        self.project, self._writing = project, Lock()
        self.folder = str(project.folder.resolve())
        self.assistant = Assistant(project, self._add_groups)
        self.run = BackgroundRun(project.folder)

    def close(self) -> None:
        self.run.stop()
        self.assistant.stop()

    def change(self, request: str, make: Callable[[State], Change]) -> None:
        """Do an action once, however often its request is repeated."""
        with self._writing:
            if not self.project.has_done(request):
                self.project.apply(make(self.project.state), request)
        self.assistant.notify()

    def undo(self, request: str, action: int) -> None:
        with self._writing:
            if not self.project.has_done(request):
                if (self.project.state.last_action or [None])[0] != action:
                    raise edits.ConflictError(
                        "Another tab has changed more, so nothing was undone."
                    )
                self.project.undo(request)
        self.assistant.notify()

    def overview(self) -> Json:
        project, assistant = self.project, self.assistant
        state, model, progress = project.state, assistant.model, assistant.progress
        answers = state.answers().values()
        labelled = Counter(number for each in answers for number in each.classes)
        shares: dict[int, float] = {}
        if model:
            firsts = np.bincount(model.probabilities.argmax(axis=1), minlength=len(model.classes))
            shares = dict(zip(model.classes, (firsts / firsts.sum()).tolist(), strict=True))
        return {
            "name": Path(project.facts["source"]).name,
            "folder": self.folder,
            "multi_label": project.facts["multi_label"],
            "version": state.version,
            "learned_version": model and model.state.version,
            "texts": len(project.texts),
            "answered": len(answers),
            "skipped": sum(each.status == "skipped" for each in state.decisions.values()),
            "fair": sum(x.origin in ("random", "file") and bool(x.classes) for x in answers),
            "fair_needed": FEWEST_FAIR_ROWS,
            "classes": [
                {"id": key, "name": x.name, "description": x.description}
                | {"labelled": labelled[key], "guessed_share": shares.get(key)}
                for key, x in state.classes.items()
            ],
            "last_action": state.last_action,
            "progress": progress and progress._asdict(),
            "problem": assistant.problem,
            "training": self.run.status(),
        }

    def question(self, *, wants_random: bool) -> Json | None:
        state, ranking = self.project.state, self.assistant.ranking
        asked = next_question(state, self.assistant.drawn, ranking, wants_random=wants_random)
        if not asked:
            return None
        found = self._shown(asked.text, _LONGEST_SHOWN) | {"is_random": asked.is_random}
        return found | {"suggestions": [] if asked.is_random else self._suggestions(asked.text)}

    def words_behind(self, text: int, number: int) -> Json:
        """A text in pieces, with how far each word speaks for a class."""
        model, encoder = self._model(), self.assistant.encoder
        assert encoder
        if number not in model.classes:
            raise edits.ConflictError("The model does not know that class yet.")
        written = self.project.texts[text][:_LONGEST_SHOWN]
        read = Text.as_written(written, encoder.tokenizer, _TOKENS_EXPLAINED)

        def log_odds(variants: Tokens) -> Floats:
            scores = model.scores(encoder.of_texts(variants.texts, keep=False))
            return SINGLE_LABEL.log_odds(scores, model.classes.index(number))

        scores = deletion_scores(log_odds, read)
        return {"pieces": scored_pieces(written, encoder.tokenizer, read.tokens, scores)}

    def search(self, query: str, *, by_meaning: bool, only_unlabelled: bool) -> Json:
        answers = self.project.state.answers()
        if by_meaning:
            if not (encoder := self.assistant.encoder):
                raise ClueError("Searching by meaning needs the encoder, which is not ready.")
            nearness = self.assistant.vectors @ encoder.of_texts([query], keep=False)[0]
            found = np.argsort(-nearness, kind="stable")[: np.count_nonzero(nearness)].tolist()
        else:
            words = normalise(query).split()
            texts = enumerate(self._searched)
            found = [number for number, text in texts if all(word in text for word in words)]
        found = [text for text in found if not (only_unlabelled and text in answers)]
        listed = [self._shown(text, _LONGEST_LISTED) for text in islice(found, MOST_RESULTS)]
        return {"results": listed, "count": None if by_meaning else len(found)}

    def doubted(self) -> Json:
        found = checks.doubted(self._model())
        return {"results": [self._shown(x["number"], _LONGEST_LISTED) | x for x in found]}

    def estimate(self) -> Json:
        return checks.estimate(self._model())

    def halves(self, number: int) -> Json:
        """Two classes into which one might be split, from the texts that it is guessed for."""
        model, encoder = self._model(), self.assistant.encoder
        assert encoder
        rows = np.flatnonzero(np.take(model.classes, model.probabilities.argmax(axis=1)) == number)
        if len(rows) < _FEWEST_TEXTS_TO_SPLIT:
            return {"parts": []}
        whole = model.guesser.space
        space = TextSpace(whole.vectors[rows], whole.tokens.take(rows))
        groups = described(space, k_means(space.centred, 2, seed=0, starts=3), encoder)
        return {"parts": [{"name": x.name, "description": x.description} for x in groups]}

    def train(self, effort: str) -> None:
        if len(self.project.state.classes) < 2:
            raise ClueError("Training needs at least two classes.")
        self.run.start([f"--effort={effort}", f"--encoder={self.project.facts['encoder']}"])

    def _add_groups(self, groups: list[Class]) -> None:
        with self._writing:
            if not self.project.state.newest_class:  # or else the user has begun to name their own
                change = edits.add_classes(self.project.state, groups)
                self.project.apply(Change(f"Found {len(groups)} groups", change.classes))

    def _model(self) -> LiveModel:
        if model := self.assistant.model:
            return model
        raise ClueError("This needs the suggestions, which need two classes and a moment's work.")

    def _suggestions(self, text: int) -> list[Json]:
        if not (model := self.assistant.model):
            return []
        shares, classes = (
            model.probabilities_of(text, self.assistant.vector_of(text)),
            model.classes,
        )
        # The model may be a moment behind, and still have a class that is gone.
        order = (n for n in np.argsort(-shares) if classes[n] in self.project.state.classes)
        return [{"id": classes[n], "share": float(shares[n])} for n in islice(order, _SUGGESTIONS)]

    def _shown(self, number: int, longest: int) -> Json:
        text, decision = self.project.texts[number], self.project.state.decisions.get(number)
        found: Json = {"number": number, "text": text[:longest], "is_cut": len(text) > longest}
        if decision and decision.status == "answered":
            found |= {"classes": decision.classes, "origin": decision.origin}
        return found

    @cached_property
    def _searched(self) -> list[str]:
        return [*map(normalise, self.project.texts)]
