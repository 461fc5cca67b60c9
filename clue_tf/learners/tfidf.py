"""`tfidf-linear`, the baseline."""

from clue_tf.learners.learner import LinearLearner, encodings_for, name_of
from clue_tf.linear.tfidf_svm import TfIdfSvm
from clue_tf.model_file.saved_model import Part
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.runs.recorder import Recorder
from clue_tf.settings import LearnerSettings


class TfIdfLearner(LinearLearner[LearnerSettings]):
    def __init__(self, corpus: Corpus, settings: LearnerSettings) -> None:
        super().__init__(corpus, settings)
        self._svm = TfIdfSvm(corpus.max_length, settings.seed)

    def refit(self, rows: Examples, recorder: Recorder, corpus: Corpus) -> Part:
        weights = recorder.kept(f"svm {name_of(rows)}", lambda: self._svm.fit(rows))
        encodings = encodings_for(weights, self.settings.weight_bits)
        return Part("tfidf", {}, weights, self.corpus.max_length, encodings)
