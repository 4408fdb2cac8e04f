"""Decides which of a reviewer's findings are gaps. Only a gap sends the builder back to work."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from sizeup.pipeline.schemas import Finding
from sizeup.pipeline.state import Reproduction
from sizeup.text import folded_words, head, one_line

MAX_GAPS = 20  # for one round of fixes
QUOTED_SHARE = 0.7  # of a quote's pairs of words must be in its source; models trim as they quote


class Tried(NamedTuple):
    """What came of running a reproduction."""

    failed: bool
    output: str = ""
    could_start: bool = True


class Sorted(NamedTuple):
    gaps: list[str]
    reproductions: list[Reproduction]
    notes: list[str]


def sort(
    findings: Sequence[Finding],
    quotable: Sequence[str],
    attempt: Callable[[str], Tried],
    *,
    take_on_trust: bool,
) -> Sorted:
    """`take_on_trust` is for a program that may not know of reproductions and quotes."""
    trusted = take_on_trust and not any(one.reproduction or one.quote for one in findings)
    result = Sorted([], [], [])
    for finding in findings:
        problem = head(f"{finding.file}: " * bool(finding.file) + finding.problem, 2000)
        if len(result.gaps) >= MAX_GAPS:
            result.notes.append(f"The reviewer remarked: {problem} (It was not tried.)")
            continue
        tried = attempt(finding.reproduction) if finding.reproduction else None
        if finding.reproduction and tried and tried.failed and tried.could_start:
            result.gaps.append(problem)
            result.reproductions.append(Reproduction(problem, finding.reproduction, tried.output))
        elif finding.quote and is_quoted(finding.quote, quotable):
            result.gaps.append(f'{problem} (Asked: "{one_line(finding.quote, 300)}")')
        elif trusted:
            result.gaps.append(problem)
        else:
            result.notes.append(f"The reviewer remarked: {problem}{_why_no_gap(tried)}")
    return result


def _why_no_gap(tried: Tried | None) -> str:
    if not tried:
        return ""
    return " (Its reproduction passed.)" if tried.could_start else " (Its reproduction cannot run.)"


def is_quoted(quote: str, sources: Sequence[str]) -> bool:
    words = folded_words(quote)
    if len(words) < 2:
        return bool(words) and any(words == folded_words(source) for source in sources)
    pairs = set(pairwise(words))
    return any(
        len(pairs.intersection(pairwise(folded_words(source)))) >= QUOTED_SHARE * len(pairs)
        for source in sources
    )
