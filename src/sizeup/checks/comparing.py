"""Compares a failing step with the same step on the base."""

import os
import re
from collections import Counter
from collections.abc import Collection, Mapping
from enum import Enum

from msgspec.structs import replace

from sizeup.checks.ci import purposes
from sizeup.checks.defined_tests import names_test
from sizeup.checks.results import StepResult
from sizeup.request import Request

# What a request may call the checks.
_WORDS_FOR_TESTS = r"tests?|test suite|specs|pytest"
_WORDS_FOR_LINTERS = r"lint(?:er|ing)?|type ?checks?|mypy"
# A bare "check" or "build" counts only as "the build", not as "the null check".
_WORDS_FOR_ANY = r"checks|ci|(?:(?<=the )|(?<=failing )|(?<=broken ))(?:build|check)"
_PHRASE_END = (
    r"(?=\s*(?:$|[,;:!\n]|\.(?!\w))|\s+(?:in|on|for|that|which|and|so|after|fail\w*|errors?)\b)"
)
_ASKS_FOR_A_PASS = (
    rf"\b(?:fix|repair|mend)\s+(?:\w+\s+){{0,2}}?(?<!in the )(?<!in )CHECKS{_PHRASE_END}"
    r"|\b(?:failing|broken|red)\s+(?:\w+\s+)?CHECKS\b"
    r"|\b(?:make|get)\s+(?:\S+\s+){0,5}?CHECKS\s+(?:\S+\s+){0,3}?(?:pass|green|passing)\b"
    r"|\bCHECKS\s+(?:(?:is|are|keeps?)\s+)?(?:fails?|failing|broken|red)\b"
)
# Sentences that set an old failure aside, ask that nothing breaks, or ask for a new test.
_NOT_ABOUT_OLD_FAILURES = (
    r"(?i)\b(?:ignore|unrelated|never mind|leave|don't|do not|regardless"
    r"|still pass|continue to pass|(?:write|add|with) (?:an? )?(?:new )?failing)\b"
)
_TEST_NAME = r"\b[Tt]est[_A-Z]\w+"
_READ_OF_REQUEST = 20_000


class Comparison(Enum):
    WORSE = "it fails in a way that it did not"
    SAME_TESTS = "the same tests ran, and no other failed"
    SAME_FINDINGS = "it names files, as a linter does, and has found nothing new"
    SAME_ERROR = "it only packages, read all the changed code, and ends with the same error"
    UNCLEAR = "it fails as before, but may not have got as far as the change"


def compare(before: StepResult | None, after: StepResult, moved: Mapping[str, str]) -> Comparison:
    """`after` has failed. `moved` gives the new path of each file that the change renamed."""
    if before is None or before.passed or (after.timed_out and not before.timed_out):
        return Comparison.WORSE
    if after.failures:
        return _compare_tests(before, after, moved)
    if before.failures:  # It no longer gets as far as the tests.
        return Comparison.WORSE
    if not (before.has_findings or after.has_findings or after.did_not_load):
        return Comparison.UNCLEAR  # A crash may be worded differently each time.
    known: Counter[str] = Counter()
    for line, times in before.complaints.items():
        known[line] += times
        if (renamed := after_moves(line, moved)) != line:
            known[renamed] += times
    if not Counter(after.complaints) <= known:
        return Comparison.WORSE
    is_partial = after.stopped_early or after.did_not_load or after.left_packages_out
    if after.has_findings and not is_partial:
        return Comparison.SAME_FINDINGS
    return Comparison.UNCLEAR


def _compare_tests(before: StepResult, after: StepResult, moved: Mapping[str, str]) -> Comparison:
    if not set(after.failures) <= set(old_failures(before, moved)):
        return Comparison.WORSE
    if after.failures_printed > before.failures_printed:
        return Comparison.WORSE
    if after.stopped_early:
        return Comparison.UNCLEAR if before.stopped_early else Comparison.WORSE
    # Timing decides which packages a runner leaves out, so that is never held against the change.
    if before.left_packages_out or after.left_packages_out:
        return Comparison.UNCLEAR
    if lost_tests(before, after, moved) or not (after.passes or after.passes_counted):
        return Comparison.UNCLEAR
    if not (before.passes and after.passes) and after.passes_counted < before.passes_counted:
        return Comparison.UNCLEAR
    return Comparison.SAME_TESTS


def has_same_error(before: StepResult, after: StepResult, changed: Collection[str]) -> bool:
    """Whether the step was seen to read each of `changed`, and has the same complaints."""
    if before.timed_out or after.timed_out:
        return False
    read_it_all = bool(changed) and set(changed) <= (after.opened or set())
    return read_it_all and bool(after.complaints) and after.complaints == before.complaints


def old_failures(before: StepResult, moved: Mapping[str, str]) -> list[str]:
    return [after_moves(test, moved) for test in before.failures]


def without_passes_of(result: StepResult, names: Collection[str]) -> StepResult:
    """`result` as if the tests with these names in their source had not been there to pass."""
    gone = {test for test in result.passes if any(names_test(test, name) for name in names)}
    tests = {test: outcome for test, outcome in result.tests.items() if test not in gone}
    return replace(result, tests=tests)


def lost_tests(before: StepResult, after: StepResult, moved: Mapping[str, str]) -> list[str]:
    """The tests that passed on the base, and did not run with the change."""
    if not after.passes:  # Its runner names only the failures.
        return []
    passed = (after_moves(test, moved) for test in before.passes)
    return sorted(test for test in passed if after.tests.get(test) != "passed")


def after_moves(text: str, moved: Mapping[str, str]) -> str:
    """Runners name a file by its path, by its module, or by a class of its name."""
    for old, new in moved.items():
        was, now = (os.path.splitext(path)[0].split("/") for path in (old, new))
        if was[-1] not in text:
            continue
        for start in range(len(was)):
            for separator in "/.":
                pattern = rf"(?<![\w/]){re.escape(separator.join(was[start:]))}(?=[.:)])"
                text = re.sub(pattern, separator.join(now[start:]).replace("\\", "\\\\"), text)
    return text


def is_the_task(request: Request | None, command: str, result: StepResult) -> bool:
    """Whether the request is to make this failing step pass, so that its age is no excuse."""
    if request is None:
        return False
    sentences = re.split(r"(?<=[.!?;])\s+", request.text[:_READ_OF_REQUEST])
    asked = [one for one in sentences if not re.search(_NOT_ABOUT_OLD_FAILURES, one)]
    if named := set(re.findall(_TEST_NAME, " ".join(asked))):
        failing = re.findall(_TEST_NAME, " ".join(result.failures))
        return not named.isdisjoint(failing)
    words = [_WORDS_FOR_ANY]
    if result.ran_tests or not purposes.is_only_static(command):
        words.append(_WORDS_FOR_TESTS)
    if not result.failures:
        words.append(_WORDS_FOR_LINTERS)
    pattern = _ASKS_FOR_A_PASS.replace("CHECKS", f"(?:{'|'.join(words)})")
    return any(re.search(pattern, sentence.lower()) for sentence in asked)
