"""What a request requires, and the evidence for each requirement. Nothing here runs anything."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from sizeup.checks.verification import Proof
from sizeup.pipeline.named_tests import find_tests
from sizeup.pipeline.schemas import RequirementAnswer
from sizeup.request.reading import read
from sizeup.routing.decision import RequirementKind
from sizeup.text import folded_words, some

MANY = 4  # from this many requirements, the builder tries them in combination
MANY_WORDS = 120  # stands in for that count until a model has listed them

Shown = Literal["tested", "reviewed", "prose", "open", "departed"]


class Requirement(msgspec.Struct, frozen=True):
    text: str
    kind: RequirementKind | None = None  # None until a model says, and then it counts as a change
    tests: tuple[str, ...] | None = None  # None until the builder has reported on it
    departure: str = ""


class Assessed(msgspec.Struct, frozen=True):
    """A requirement with its evidence."""

    text: str
    evidence: Shown
    tests: tuple[str, ...] = ()  # those that show it, as their runner names them
    note: str = ""  # the departure, or what there is to say where no test is named

    def describe(self) -> str:
        """The cases of a table-driven test are named once, without their parameters."""
        tests = list(dict.fromkeys(re.sub(r"(?<=\w)\[.*\]$", "", test) for test in self.tests))
        detail = some(tests, 2) or self.note
        return f"{self.text} ({detail})" if detail else self.text


def are_many(requirements: Sequence[Requirement], request: str) -> bool:
    if requirements:
        return len(requirements) >= MANY
    reading = read(request)
    return reading.items >= MANY or len(reading.words) >= MANY_WORDS


def extended(
    known: Sequence[Requirement], listed: Iterable[RequirementAnswer]
) -> list[Requirement]:
    """`known`, followed by what a planner has listed that is not among them."""
    texts = [folded_words(one.text) for one in known]
    added = [one for one in listed if one.text and folded_words(one.text) not in texts]
    return [*known, *(Requirement(one.text, one.kind) for one in added)]


def merged(
    known: Sequence[Requirement], reported: Iterable[RequirementAnswer]
) -> list[Requirement]:
    """`known`, with the builder's report taken in. That never drops or rewords a requirement."""
    result = list(known)
    for report in reported:
        index = _index_of(report, result, numbered=len(known))
        if index is None:
            index = len(result)
            result.append(Requirement(report.text or f"Requirement {report.id or index + 1}"))
        before = result[index]
        result[index] = replace(
            before,
            kind=before.kind or report.kind,
            tests=tuple(dict.fromkeys((*(before.tests or ()), *report.tests))),
            departure=before.departure if report.departure is None else report.departure,
        )
    return result


def _index_of(report: RequirementAnswer, known: list[Requirement], numbered: int) -> int | None:
    texts = [folded_words(one.text) for one in known]
    if report.text and folded_words(report.text) in texts:
        return texts.index(folded_words(report.text))
    return report.id - 1 if report.id and 0 < report.id <= numbered else None


def assess(
    requirements: Sequence[Requirement],
    proof: Proof | None,
    *,
    reviewed: bool = False,
) -> tuple[Assessed, ...]:
    """Each requirement with its evidence. `reviewed` says that a review found no gap."""
    assessed = []
    for requirement in requirements:
        if requirement.departure:
            one = Assessed(requirement.text, "departed", note=requirement.departure)
        elif not proof:
            one = Assessed(requirement.text, "open")
        elif proof.evidence == "given" and len(requirements) == 1:
            one = Assessed(requirement.text, "tested", note="by the check that you gave")
        else:
            one = _from_proof(requirement, requirements, proof)
        if reviewed and one.evidence == "open":
            one = Assessed(one.text, "reviewed")
        assessed.append(one)
    return tuple(assessed)


def _from_proof(requirement: Requirement, every: Sequence[Requirement], proof: Proof) -> Assessed:
    def still_open(why: str) -> Assessed:
        return Assessed(requirement.text, "open", note=why)

    if proof.change == "prose":
        if all(one.kind == "docs" for one in every):
            return Assessed(requirement.text, "prose")
        return still_open("only prose or comments changed")
    only_tests = proof.change == "tests" and all(one.kind == "tests" for one in every)
    if proof.change == "tests" and not only_tests:
        return still_open("only tests changed")
    if only_tests and not proof.new_tests:
        return still_open("no new test was seen to pass")
    if not (proof.fail_without or only_tests):
        return still_open("no test was found that fails without the change")
    # With one requirement, whatever shows the change shows that requirement.
    if len(every) == 1 and (requirement.tests is None or not proof.passing):
        return Assessed(requirement.text, "tested", proof.fail_without or proof.new_tests)
    if not requirement.tests:
        return still_open("no test is named for it")
    passing = find_tests(requirement.tests, proof.passing)
    if not passing:
        return still_open(f"{requirement.tests[0]} was not seen to pass")
    telling = {*proof.new_tests, *proof.fail_without}
    counted = tuple(test for test in passing if test in telling or requirement.kind == "keep")
    if not counted:
        return still_open(f"{passing[0]} passed before the change too")
    return Assessed(requirement.text, "tested", counted)
