"""Recognises kinds of short, typed request whose size the estimator misjudges.

It learnt from issues and trackers, where "size-10 is too small" and "review my commit" are rare.
"""

from itertools import pairwise

from sizeup.request.reading import NAME, Reading
from sizeup.request.vocabulary import CREATE, FILLER, RESHAPE
from sizeup.request.words import word_lists

SHORT = 30  # words

_WORDS = word_lists(__file__, "rule_words.toml", "short")
_LAYERS = word_lists(__file__, "rule_words.toml", "layers")


def is_adjustment(reading: Reading) -> bool:
    """Whether it only changes a value, or how big something is or where it stands on a screen."""
    said = reading.words
    written = [ask for ask in reading.asks if not ask.implied]
    if len(said) > SHORT or len(written) > 1:
        return False
    if written and written[0].verb in CREATE - {"make", "set"} | RESHAPE:
        return written[0].verb == "move" and not _WORDS["positions"].isdisjoint(said)
    # In "too small", "more padding" and "a bit narrower", the second word is the measure.
    degrees = [word for before, word in pairwise(said) if before in _WORDS["by"]]
    return not _WORDS["measures"].isdisjoint(degrees) or _swaps_a_value(said)


def _swaps_a_value(said: tuple[str, ...]) -> bool:
    """Whether it ends on one of two like values, as in "30 not 10" or "gap-2, try gap-4"."""

    def family(word: str) -> str:
        word = word.removeprefix(NAME)
        if word[:1].isdigit() and word.isalnum():
            return "number"
        stem, dash, _ = word.partition("-")
        return stem if dash else ""

    last = family(said[-1]) if said else ""
    return bool(last) and any(family(word) == last and word != said[-1] for word in said)


def layers_crossed(reading: Reading) -> list[str]:
    """The layers of an application that a short request for something new lists, if several."""
    said = reading.words
    is_new = any(ask.verb in CREATE and not ask.implied for ask in reading.opening)
    if len(said) > 2 * SHORT or reading.report or not is_new or not lists_more(reading):
        return []
    named = [layer for layer, marks in _LAYERS.items() if not marks.isdisjoint(said)]
    return named if len(named) > 1 else []


def lists_more(reading: Reading) -> bool:
    """Whether a list of further things follows its asks, as in "add a flag, shown first, ..."."""
    in_asks = sum(1 + len(ask.words) for ask in reading.asks)
    listed = any(mark in reading.prose for mark in (", ", ": ", " and "))
    return listed and (len(reading.words) - in_asks > 3 or "and" in reading.words)


def is_about_work_done(reading: Reading) -> bool:
    """Whether it opens by asking to look at or hand in commits, so no search can find its files."""
    if len(reading.words) > SHORT or not reading.opening:
        return False
    first, (opening_word, *rest) = reading.opening[0], reading.words
    if opening_word in _WORDS["git_commands"]:
        return not rest or rest[0] in FILLER | _WORDS["git_things"]  # not "push notifications"
    about_git = not _WORDS["git_things"].isdisjoint(first.thing[-1:] + first.words[-1:])
    return first.verb in _WORDS["looking"] and about_git
