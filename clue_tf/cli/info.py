"""The verbs that describe a model or the named data sets: `info` and `datasets`."""

from collections import Counter

from clue_tf.cli import options
from clue_tf.cli.tables import print_table
from clue_tf.model_file.saved_model import Part, SavedModel, bytes_by_part, model_path
from clue_tf.runs.verdicts import training_facts
from clue_tf.terminal import size
from clue_tf.text.vocabulary import FIRST_WORD

_WORDS_SHOWN = 10


def info(model: options.Model) -> None:
    """Show a model's architecture, labels, bytes and clusters, and how it was trained."""
    from clue_tf.runtime.classifier import open_model

    saved, classifier = open_model(model)
    sizes, columns = bytes_by_part(model_path(model)), saved.columns
    facts = {
        "model": saved.model,
        "task": saved.task.name,
        "size": f"{size(sum(sizes.values()))}, format version {saved.format_version}",
        "architecture": " + ".join(map(_described, saved.parts)),
        **_counts(saved),
        "maximum length": f"{saved.max_length:,} tokens",
        "field": columns.field,
        "text columns": ", ".join(columns.text),
        "label column": columns.label or ", ".join(columns.label_columns + columns.level_columns),
        "feature columns": ", ".join(saved.features),
        "out-of-scope label": columns.out_of_scope_label or "",
        **training_facts(model_path(model), saved.task.measure),
        "labels": ", ".join(saved.labels),
    }
    print_table(["", ""], [(name, fact) for name, fact in facts.items() if fact], range(0))
    print()
    print_table(["part", "bytes"], [(part, f"{n:,}") for part, n in sizes.items()], range(1, 2))
    if members := classifier.word_clusters():
        print()
        _print_clusters(saved.parts[0], members)


def _described(part: Part) -> str:
    values = part.architecture | {"max_length": part.max_length, "factor": part.factor}
    values.pop("columns", None)  # which list every category
    return f"{part.kind} ({', '.join(f'{key}={value}' for key, value in values.items())})"


def _counts(saved: SavedModel) -> dict[str, str]:
    """How many parameters the model has, and how many words or n-grams it knows."""
    from clue_tf.runtime.embeddings import poster_megabytes

    parameters = {
        f"{name} of part {number}" if number else name: array
        for number, part in enumerate(saved.parts)
        for name, array in part.weights.items()
        if not name.endswith(("keys", "tokenizer"))
    }
    counts = {"parameters": f"{sum(array.size for array in parameters.values()):,}"}
    embedding, whole = poster_megabytes(parameters)
    if embedding:
        megabytes = f"{whole:.3f} MB, of which the embedding is {embedding:.3f}"
        counts["size by Chen and Gimpel's count"] = megabytes
    if "keys" in saved.parts[0].weights:
        counts["n-grams"] = f"{len(saved.parts[0].weights['keys']):,}"
    elif saved.vocabulary.words:
        counts["words"] = f"{len(saved.vocabulary.words):,}"
    return counts


def _print_clusters(part: Part, members: dict[int, list[str]]) -> None:
    # The pointers also count the n-grams and rare words that the file does not spell out.
    pointers = part.weights["words.pointers"].tolist() if "words.pointers" in part.weights else []
    counts_ngrams = bool(pointers) and "keys" in part.weights
    sizes = Counter(pointers if counts_ngrams else pointers[FIRST_WORD:])
    rows = [
        (str(at), f"{sizes[at] or len(words):,}", " ".join(words[:_WORDS_SHOWN]))
        for at, words in members.items()
    ]
    header = ["cluster", "n-grams" if counts_ngrams else "words", "most frequent words"]
    print_table(header, rows, range(2))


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
