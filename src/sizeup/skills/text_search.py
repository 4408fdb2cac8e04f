"""Scores skills against a request.

Five fields are scored by BM25, and the best few skills again by the phrases in their bodies.
The square roots are summed with fitted weights, so agreement between fields beats one strong
match. Last, every sum shrinks by how much of the request the best skill leaves unexplained.
"""

import re
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from math import log, sqrt
from zlib import crc32

from sizeup.request import reading, words

# The fields: the name; the description; its first words; both with the body; pairs of
# neighbouring words in the name and description; such pairs in the body.
NAME, DESCRIPTION, LEAD, TEXT, PHRASES, BODY_PHRASES = range(6)
WEIGHTS = (2.7, 3.3, 1.5, 12.2, 5.1, 4.5)  # `python -m benchmarks.retrieval` fits and prints these

# A posting is a skill's id and, in its low byte, how much the term marks that skill.
IMPACT_BITS = 8
MAX_IMPACT = (1 << IMPACT_BITS) - 1

_REQUEST_CHARACTERS = 6000
_RESCORED = 20  # the best skills, whose bodies are searched for the request's phrases
_HALF = 13.5  # the sum that scores 0.5
_BODY_CHARACTERS = 60_000
_LEAD_TERMS = 15
_K1 = 1.2
_REJECTED_ALTERNATIVE = r"(?:not using|instead of|rather than) [^.,;\n]*"
# What a skill says that it is not for would otherwise read as a match.
_EXCLUDING_CLAUSE = (
    r"(?i)\b(?:do not|don't|never|not) (?:use|trigger|invoke|activate|load|for|intended|when)\b"
    r".*?(?:\.\s|$)|(?<=\. )(?:For [^.]*?, (?:see|use) |Refuse |Skip ).*?(?:\.\s|$)"
)
_EXCLUDING_SECTION = (
    r"\n(?:#{1,6}|\*\*).{0,20}(?:not to use|not use|don't use|out of scope|not for).*(?:\n(?!#).*)*"
)
_EXCLUDING_LINE = r"do(?: not|n't) (?:use|trigger|invoke|activate|load) (?:this|it|for|when)\b.*"

Text = tuple[bytes, bytes, bytes]  # a skill's name, description and body, encoded
# Each skill's sum by its id, and the same for each field before roots and weights.
Ranking = tuple[list[float], list[list[float]]]


def key(field: int, term: int) -> int:
    """The 32-bit key of a term's or a pair's postings in one field.

    Most keys belong to the TEXT field, so there the term is its own key, which is quickest.
    """
    return term if field == TEXT else (term + field + 1) % 0xFFFFFFFB


class Query:
    """What a request asks about. Its first words count most; its code and its asides do not."""

    def __init__(self, text: str) -> None:
        prose = re.sub(_REJECTED_ALTERNATIVE, " ", reading.read(text).prose[:_REQUEST_CHARACTERS])
        encoded = encode(prose) or encode(text[:_REQUEST_CHARACTERS])
        terms = _singles(encoded)
        first, early = terms[:10], terms[:30]
        single = {t: 1 + log(n) + (t in first) + (t in early) for t, n in Counter(terms).items()}
        self.length = sqrt(sum(weight * weight for weight in single.values()))
        self.pairs = set(_pairs(encoded))
        # For each field that has postings, the weight of each key.
        self.fields = [{key(field, t): w for t, w in single.items()} for field in range(PHRASES)]
        self.fields.append({key(PHRASES, pair): 1.0 for pair in self.pairs})


def rank(
    asked: Query,
    postings: Mapping[int, bytes],
    stored: Callable[[int], tuple[bytes, bytes]],
    skills: int,
    last_id: int,
    weights: Sequence[float],
) -> Ranking:
    """Scores every skill, by the steps that this module's summary lists.

    `stored` gives one skill's keys and its encoded body. `skills` is how many there are.
    """
    fields = [[0.0] * (last_id + 1) for _ in WEIGHTS]
    for terms, scores in zip(asked.fields, fields, strict=False):
        for term in terms.keys() & postings.keys():
            holders = memoryview(postings[term]).cast("I")
            worth = terms[term] * _rarity(len(holders), skills) / (asked.length * MAX_IMPACT)
            for posting in holders:
                scores[posting >> IMPACT_BITS] += worth * (posting & MAX_IMPACT)
    w_name, w_about, w_lead, w_text, w_pairs, w_body_pairs = weights
    sums = [
        w_name * sqrt(name)
        + w_about * sqrt(about)
        + w_lead * sqrt(lead)
        + w_text * sqrt(text)
        + w_pairs * sqrt(pairs)
        if text
        else 0.0
        for name, about, lead, text, pairs, _ in zip(*fields, strict=True)
    ]
    best = [number for number in ordered(sums)[:_RESCORED] if sums[number]]
    if not best:
        return sums, fields

    texts = {number: stored(number) for number in best}
    shared = {number: asked.pairs.intersection(_pairs(texts[number][1])) for number in best}
    holding = Counter(pair for pairs in shared.values() for pair in pairs)
    for number, found in shared.items():
        rarity = sum(_rarity(holding[pair], len(best)) for pair in found) / asked.length
        fields[BODY_PHRASES][number] = rarity
        sums[number] += w_body_pairs * sqrt(rarity)
    single, keys = asked.fields[TEXT], texts[max(best, key=sums.__getitem__)][0]
    explained = sum(single[term] for term in single.keys() & _singles(keys))
    coverage = sqrt(explained / sum(single.values()))
    return [total * coverage for total in sums], fields


def ordered(sums: list[float]) -> list[int]:
    """Ids, best first."""
    return sorted(range(len(sums)), key=sums.__getitem__, reverse=True)


def score(total: float) -> float:
    """A sum on a scale from 0 to 1."""
    return total / (total + _HALF)


def score_beyond_chance(skills: int) -> float:
    """The score from which a match is no accident. More skills make lucky matches likelier."""
    return 0.39 + 0.016 * log(max(skills, 1))


def _rarity(holders: int, skills: int) -> float:
    """Inverse document frequency, scaled to lie between 0 and 1 in a library of any size."""
    return log((skills + 1) / (holders + 0.5)) / log(2 * skills + 2)


def without_exclusions(description: str) -> str:
    return re.sub(_EXCLUDING_CLAUSE, " ", description)


def text_of(name: str, description: str, body: str) -> Text:
    rest = re.sub(_EXCLUDING_SECTION, "", f"\n{body[:_BODY_CHARACTERS].lower()}")
    summary = without_exclusions(description)
    return encode(name), encode(summary), encode(re.sub(_EXCLUDING_LINE, "", rest))


def postings_of(
    number: int, title: bytes, summary: bytes, text: bytes
) -> tuple[list[int], list[bytes]]:
    """A skill's keys, and its posting for each, with BM25's term frequency part as the impact.

    Lengths are compared with constants, not with the library's mean, so that a change to one
    skill leaves the postings of the others right.
    """

    def posting(impact: float) -> bytes:
        return (number << IMPACT_BITS | round(impact)).to_bytes(4, sys.byteorder)

    named, lead = set(_singles(title)), set(_singles(summary)[:_LEAD_TERMS])
    keys = [key(NAME, term) for term in named] + [key(LEAD, term) for term in lead]
    marks = [posting(MAX_IMPACT / sqrt(len(named) or 1))] * len(named)
    marks += [posting(MAX_IMPACT)] * len(lead)
    for field, terms, b, usual_length in (
        (DESCRIPTION, _singles(title + summary), 0.6, 40),
        (TEXT, _singles(title + summary + text), 0.75, 900),
        (PHRASES, _pairs(title) + _pairs(summary), 0.5, 40),
    ):
        half, counts = _K1 * (1 - b + b * len(terms) / usual_length), Counter(terms)
        by_count = {n: posting(MAX_IMPACT * n / (n + half)) for n in set(counts.values())}
        keys += counts if field == TEXT else [key(field, term) for term in counts]
        marks += map(by_count.__getitem__, counts.values())
    return keys, marks


class _Codes(dict[str, bytes]):
    """Remembers each word's code, so that a large library is encoded at the speed of lookups."""

    def __missing__(self, word: str) -> bytes:
        if len(self) > 200_000:
            self.clear()
        code = b"".join([crc32(term.encode()).to_bytes(4) for term in words.terms(word)])
        self[word] = code
        return code


_CODES = _Codes()


def encode(text: str) -> bytes:
    """The terms of `text` in order, each as a four-byte hash."""
    return b"".join(map(_CODES.__getitem__, words.split(text)))


def _singles(encoded: bytes) -> list[int]:
    """Each term as a number."""
    return memoryview(encoded).cast("I").tolist()


def _pairs(encoded: bytes) -> list[int]:
    """Each two neighbouring terms as one number."""
    halves = (memoryview(part[: len(part) // 8 * 8]) for part in (encoded, encoded[4:]))
    first, second = (half.cast("Q").tolist() for half in halves)
    return first + second
