"""`clue-tf info`"""

from collections import Counter
from typing import TYPE_CHECKING

from clue_tf.cli import options
from clue_tf.cli.tables import print_table
from clue_tf.terminal import size

if TYPE_CHECKING:
    from clue_tf.model_file.saved_model import Part

_WORDS_SHOWN = 10


def _described(part: "Part") -> str:
    values = part.architecture | {"max_length": part.max_length, "factor": part.factor}
    return f"{part.kind} ({', '.join(f'{key}={value}' for key, value in values.items())})"


def info(model: options.Model) -> None:
    """Show a model's architecture, labels, bytes and clusters, and how it was trained."""
    from clue_tf.model_file.saved_model import bytes_by_part, model_path
    from clue_tf.runs.provenance import training_facts
    from clue_tf.runtime.classifier import open_model
    from clue_tf.runtime.embeddings import poster_megabytes
    from clue_tf.text.vocabulary import FIRST_WORD

    saved, classifier = open_model(model)
    parts = bytes_by_part(model_path(model))
    weights = saved.parts[0].weights
    columns, hashed = saved.columns, "keys" in weights
    known = "n-grams" if hashed else "words"
    others = ("keys", "tokenizer")
    parameters = {
        f"{name} of part {number}" if number else name: array
        for number, part in enumerate(saved.parts)
        for name, array in part.weights.items()
        if not name.endswith(others)
    }
    embedding, whole = poster_megabytes(parameters)
    poster_size = f"{whole:.3f} MB, of which the embedding is {embedding:.3f}"
    facts = {
        "model": saved.model,
        "task": saved.task.name,
        "size": f"{size(sum(parts.values()))}, format version {saved.format_version}",
        "architecture": " + ".join(map(_described, saved.parts)),
        "parameters": f"{sum(array.size for array in parameters.values()):,}",
        "size by Chen and Gimpel's count": poster_size if embedding else "",
        known: f"{len(weights.get('keys', saved.vocabulary.words)):,}",
        "maximum length": f"{saved.max_length:,} tokens",
        "field": columns.field,
        "text columns": ", ".join(columns.text),
        "label column": columns.label or ", ".join(columns.label_columns),
        **training_facts(model_path(model), saved.task.measure),
        "labels": ", ".join(saved.labels),
    }
    print_table(["", ""], [fact for fact in facts.items() if fact[1]], numbers=range(0))

    print()
    print_table(["part", "bytes"], [(part, f"{n:,}") for part, n in parts.items()], range(1, 2))
    if members := classifier.word_clusters():
        # The pointers also count the n-grams and rare words that the file does not spell out.
        pointers = weights.get("words.pointers")
        first = 0 if hashed else FIRST_WORD
        sizes = Counter(() if pointers is None else pointers[first:].tolist())
        rows = [
            (str(at), f"{sizes[at] or len(words):,}", " ".join(words[:_WORDS_SHOWN]))
            for at, words in members.items()
        ]
        print()
        print_table(["cluster", known if sizes else "words", "most frequent words"], rows, range(2))
