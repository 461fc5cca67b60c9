"""Text GCN's graph of words and texts (Yao, Mao and Luo), kept sparse."""

import numpy as np
from scipy.sparse import block_array, csr_array, diags_array, eye_array

from clue_tf.text.sequences import Sequences
from clue_tf.text.vocabulary import FIRST_WORD

WINDOW = 20
_WINDOWS_AT_ONCE = 200_000


def corpus_graph(texts: Sequences, words: int) -> csr_array:
    """The normalised adjacency of the texts, then the `words` ids. Unknown words are left out."""
    ids = texts.end_to_end()
    text_of_token = np.repeat(np.arange(len(texts)), texts.lengths)[ids >= FIRST_WORD]
    ids, lengths = ids[ids >= FIRST_WORD], np.bincount(text_of_token, minlength=len(texts))
    counts = csr_array((np.ones(len(ids), np.float32), (text_of_token, ids)), (len(texts), words))
    idf = np.log(len(texts) / np.bincount(counts.indices, minlength=words).clip(min=1))
    tfidf = counts @ diags_array(idf.astype(np.float32))
    pmi = _positive_pmi(Sequences.of(ids, lengths), words)
    graph = block_array([[None, tfidf], [tfidf.T, pmi]], format="csr")
    graph += eye_array(graph.shape[0], dtype=np.float32)
    scaling = diags_array(graph.sum(axis=1) ** -0.5)
    return csr_array(scaling @ graph @ scaling)


def most_edges(texts: Sequences, words: int) -> int:
    """An upper bound on the graph's edges, from the texts' lengths alone."""
    pairs = int((texts.lengths * np.minimum(texts.lengths - 1, 2 * (WINDOW - 1))).sum())
    return min(pairs, words**2) + 2 * int(texts.lengths.sum()) + len(texts) + words


def _positive_pmi(texts: Sequences, words: int) -> csr_array:
    """The pointwise mutual information of words in sliding windows, where it is positive."""
    in_each_text = np.maximum(texts.lengths - WINDOW + 1, texts.lengths > 0)
    shifts = np.repeat(texts.starts - (in_each_text.cumsum() - in_each_text), in_each_text)
    sizes = np.repeat(np.minimum(texts.lengths, WINDOW), in_each_text)
    windows = Sequences(texts.ids, np.arange(len(sizes)) + shifts, sizes)

    together = csr_array((words, words), dtype=np.float32)
    for start in range(0, len(windows), _WINDOWS_AT_ONCE):
        part = windows[start : start + _WINDOWS_AT_ONCE]
        cells = (np.repeat(np.arange(len(part)), part.lengths), part.end_to_end())
        holds = csr_array((np.ones(len(cells[0]), np.float32), cells), (len(part), words)).sign()
        together += holds.T @ holds
    alone, pairs = together.diagonal(), together.tocoo()
    pmi = np.log(pairs.data * len(windows) / alone[pairs.row] / alone[pairs.col])
    kept = (pmi > 0) & (pairs.row != pairs.col)
    return csr_array((pmi[kept], (pairs.row[kept], pairs.col[kept])), together.shape)
