"""Finds the tests that an agent names among those that a runner reported.

One test has many spellings: `tests/test_cart.py::CartTest::test_total`,
`test_total (tests.test_cart.CartTest)`, `cart.test.ts > total > adds prices`, `CartTest#total`.
So names are compared by their words, and the test's own name has to be there whole.
"""

import re
from collections.abc import Iterator, Sequence

_WORD = r"[^\W_]+"
# Where a name passes from a file, class or group to what is inside it.
_INTO = r"::|#|\s[>›»]\s|:\s|[./](?=\w{5,}(?:[.\[(]\S*)?$)"
# What a table-driven test's title leaves to be filled in.
_PLACEHOLDER = r"%[a-z#]|\$\{[^}]*\}|\$\w+|\*"
# After a test's own name come only its parameters or its class, in brackets or after a colon.
_END = r"(?:\W*$|\s?[\[(]|:\s)"


def find_tests(names: Sequence[str], reported: Sequence[str]) -> list[str]:
    found: list[str] = []
    for name in names:
        matches = (_matching(spelling, reported) for spelling in _spellings(name))
        found += next(filter(None, matches), [])
    return list(dict.fromkeys(found))


def _spellings(name: str) -> Iterator[str]:
    """The whole name, and then the same with less and less of the place that holds the test."""
    for whole in dict.fromkeys((name, re.sub(r"\s?(?:\[.*\]|\([^()]*\))$", "", name))):
        yield whole
        yield from (whole[found.end() :] for found in re.finditer(_INTO, whole))


def _matching(spelling: str, reported: Sequence[str]) -> list[str]:
    pieces = [re.findall(_WORD, piece) for piece in re.split(_PLACEHOLDER, spelling.lower())[:4]]
    words = [word for piece in pieces for word in piece]
    if not words:
        return []
    pattern = ".*".join(r"[\W_]*".join(piece) for piece in pieces)
    whole_name = re.compile(rf"(?<!\w){pattern}{_END}")
    longest = max(words, key=len)  # a quick test first, since a suite can have very many
    return [
        test for test in reported if longest in (low := test.lower()) and whole_name.search(low)
    ]
