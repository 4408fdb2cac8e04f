"""Tells when two pieces of learned text say the same thing."""

import re

from sizeup.request.words import stem
from sizeup.text import word_set

_FILLER = word_set(
    "a an and any are as at be by can do each for from has have if in into is it its of on or "
    "should so that the their then this to when which with you your always make sure must "
    "please remember also all"
)
_NEGATIONS = frozenset({"no", "not", "never", "avoid", "without", "don"})


def terms(text: str) -> frozenset[str]:
    """The words that carry meaning, without their endings."""
    return frozenset(_terms_in_order(text))


def _terms_in_order(text: str) -> list[str]:
    return [stem(word) for word in re.findall(r"\w+", text.casefold()) if word not in _FILLER]


def overlap(one: str, other: str) -> float:
    """The share of their terms that two texts have in common, from 0 to 1."""
    first, second = terms(one), terms(other)
    return 2 * len(first & second) / (len(first) + len(second) or 1)


def same_terms(one: str, other: str) -> bool:
    """Whether two texts differ only in filler words, word endings and punctuation."""
    return _terms_in_order(one) == _terms_in_order(other)


def same_note(one: str, other: str) -> bool:
    """Whether two short notes give the same advice. "Do" and "do not" never match."""
    negated = {bool(terms(text) & _NEGATIONS) for text in (one, other)}
    return one == other or (len(negated) == 1 and overlap(one, other) >= 0.78)
