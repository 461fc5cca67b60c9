"""Keeping a number of one row, such as a phone number, out of a linear model."""

from clue_tf.text.tokens import Tokens
from clue_tf.text.vocabulary import words_in_many_texts


def without_rare_numbers(tokens: Tokens) -> Tokens:
    """The texts without the numbers that only one of them has.

    A model that stores whole hashes would give such a number away to whoever tries all numbers, or
    follows the hashes of its runs of digits. One row teaches little about it in any case.
    """
    numbers = {word for word in tokens.words if _is_number(word)}
    rare = numbers and numbers - words_in_many_texts(tokens, fewest=2)
    if not rare or len(rare) == len(tokens.words):  # a model needs at least one word
        return tokens
    return tokens.replaced(Tokens.of([] if word in rare else [word] for word in tokens.words))


def _is_number(word: str) -> bool:
    return word.replace(".", "").replace(",", "").isdecimal()
