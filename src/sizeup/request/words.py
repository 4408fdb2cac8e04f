"""Turns code and prose into words and search terms, so that `totalPrices` meets "total price"."""

import os
import re
import tomllib
from functools import cache, lru_cache
from itertools import groupby, pairwise
from typing import Any
from unicodedata import normalize

from Stemmer import Stemmer

_SPACED = bytes(b if b > 127 or chr(b).isalnum() or chr(b) == "_" else 32 for b in range(256))
_PART = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_LONGEST = 64
_FIRST_UNSPACED = "\u2e80"  # Scripts from here on put no spaces between words.
_FOREIGN_STEM = 7  # letters kept of a word that is not English


@cache
def _toml(path: str) -> dict[str, Any]:
    with open(path, "rb") as file:
        return tomllib.load(file)


def word_lists(beside: str, name: str, table: str = "") -> dict[str, frozenset[str]]:
    """Reads the TOML file `name` beside the module `beside`, or one table of that file.

    Each value is a string of words between spaces.
    """
    found = _toml(os.path.join(os.path.dirname(beside), name))
    lists = found[table] if table else found
    return {key: frozenset(text.split()) for key, text in lists.items() if isinstance(text, str)}


_STOP = word_lists(__file__, "vocabulary.toml")["stop"]


def split(text: str) -> list[str]:
    """The words and identifiers of `text` in order, as written. Only ASCII marks separate them."""
    return text.encode(errors="replace").translate(_SPACED).decode().split()


def lowered(text: str) -> list[str]:
    """Every word of `text` in lower case, unstemmed. Unspaced scripts give overlapping pairs."""
    found = split(normalize("NFKC", text).lower().replace("_", " "))
    if text.isascii():
        return found
    return [piece for word in found for piece in ([word] if word.isascii() else _pieces(word))]


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """The Snowball stem of an English word in lower case."""
    # A Stemmer must not be shared between threads, and takes a microsecond to make.
    return str(Stemmer("english", 0).stemWord(word))


def stems(text: str) -> list[str]:
    """The search terms of `text`, in order."""
    return [term for word in split(text) for term in terms(word)]


@lru_cache(maxsize=200_000)
def terms(word: str) -> tuple[str, ...]:
    """The stem of each part of one word from `split`. If it has several, the whole comes first.

    Stop words, single letters and numbers other than status codes give none.
    """
    if not word.isascii():
        pieces = _pieces(normalize("NFKC", word[: 4 * _LONGEST]))
        return tuple(term for piece in pieces for term in _terms_of_piece(piece))
    if len(word) > _LONGEST or word[:1].isdigit():
        return (word,) if len(word) == 3 and word.isdigit() else ()
    if word.isalpha() and word[1:].islower():  # as most are, so it has one part
        return () if word.lower() in _STOP else (stem(word.lower()),)
    parts = [part.lower() for part in _PART.findall(word)]
    found = [stem(part) for part in parts if len(part) > 1 and part not in _STOP]
    whole = "".join(parts)
    return (stem(whole), *found) if len(parts) > 1 and len(whole) > 2 else tuple(found)


def _terms_of_piece(piece: str) -> tuple[str, ...]:
    if piece.isascii():
        return terms(piece)
    long_enough = len(piece) > 2 or piece >= _FIRST_UNSPACED
    return (piece.casefold()[:_FOREIGN_STEM],) if long_enough else ()


def _pieces(word: str) -> list[str]:
    """Cuts at any script's punctuation, and an unspaced script into pairs of characters."""
    found: list[str] = []
    for script, letters in groupby(word, _script):
        run = "".join(letters)
        if script == "unspaced" and len(run) > 1:
            found += map("".join, pairwise(run))
        elif script:
            found.append(run)
    return found


def _script(letter: str) -> str:
    if not (letter.isalnum() or letter == "_"):
        return ""
    return "unspaced" if letter >= _FIRST_UNSPACED else "spaced"
