"""Reads what a step printed: the tests that it named, and what it complained of."""

import re
from collections import Counter, deque
from collections.abc import Collection
from functools import cache
from itertools import filterfalse
from typing import Literal, NamedTuple

from msgspec.structs import replace

from sizeup.checks import languages, step_script
from sizeup.checks.languages.suite_style import Outcome
from sizeup.checks.manifests import join
from sizeup.checks.results import StepResult
from sizeup.text import printable, tail

# Of a longer output, only this much of the start and of the end is read.
READ_CHARACTERS = 4_000_000
KEPT_CHARACTERS = 6000
_LONGEST_LINE = 1000
_SUMMARY_LINES = 15

_TAP: dict[Outcome, tuple[str, ...]] = {
    "skipped": (r"\s*(?:not )?ok \d+ (?:- )?(.+?) # (?i:SKIP|TODO)",),
    "failed": (r"\s*not ok \d+ (?:- )?(.+)",),
    "passed": (r"\s*ok \d+ (?:- )?(.+)",),
}
_PASSES = r"\b(\d+) (?:passed|passing)\b|^Ran (\d+) tests?\b|^\W*pass (\d+)$|^(\d+) (?:runs|tests),"
_OF_FILES = re.compile(r"Test (?:Files|Suites)")
_SOME_FAILED = r"(?m)\b[1-9]\d* (?:failed|failing)\b|^FAILED \(|^\W*fail [1-9]"
_NO_TESTS = (
    r"(?m)no tests ran|^Ran 0 tests|^No tests? (?:files )?(?:were )?(?:found|executed|to run)"
    r"|^\W*tests 0$|^\s*0 passing|no packages to test"
)
_MISSING_TOOL = r"(?m)^make.*Error 127$|: (?:line )?\d+: \S+: (?:command )?not found$"
_STOPS_AT_A_FAILURE = (
    r"(?m)(?:test|mocha|spec|phpunit)\b.* (?:-[xfb]|--exitfirst|--maxfail\S*|--?fail-?fast"
    r"|--bail\S*|--stop-on-\w+)(?!\S)|^Bail out!"
)
_TROUBLE = re.compile(r"(?i)error|fail|exception|panic|warn|:\d+[:,]|^\d+:\d+ ")
_QUOTED_CODE = re.compile(r">? *\d* *[|│]")
_FILE_NAME = re.compile(r"[\w-][\w.-]*")
_CHANGING_PARTS = re.compile(r"0x[0-9a-f]+|\d+(?:\.\d+)?(?: ?m?s\b)?|/tmp\S+|s\b|(?<=\s)\s+")
_SCRIPT_FOLDER = re.compile(rf"""(?m)(?:^|(?<=[ "']))/[^:"'\n]{{1,300}}/(?={step_script.NAME}\b)""")
_CRASH = r"(?m)^Traceback \(most|^\s+at .*:\d+:\d+\)?$|^\s+from \S+:\d+:in |^panic: "


class Printed:
    """Takes in a step's output as it comes, and keeps its start and its end."""

    def __init__(self) -> None:
        self._start: list[str] = []
        self._end: deque[str] = deque()
        self._start_size = self._end_size = 0
        self.has_gap = False

    def add(self, block: str) -> None:
        if self._start_size < READ_CHARACTERS:
            self._start.append(block)
            self._start_size += len(block)
            return
        self._end.append(block)
        self._end_size += len(block)
        while self._end_size - len(self._end[0]) >= READ_CHARACTERS:
            self._end_size -= len(self._end.popleft())
            self.has_gap = True

    def lines(self, root: str) -> list[str]:
        """The lines as they would read in any other workspace."""
        text = printable("".join([*self._start, *self._end]))
        text = text.replace(f"{root}/", "").replace(root, ".")
        text = _SCRIPT_FOLDER.sub("", text)
        return [line[:_LONGEST_LINE].rstrip() for line in text.split("\n")]


def read(
    lines: list[str], *, exit_code: int, command: str, folder: str, files: Collection[str]
) -> StepResult:
    """What a step's output and exit code say. `files` are the repository's."""
    named = _named_tests(lines, folder, files)
    ending = "\n".join(lines[-_SUMMARY_LINES:])
    # A test that passes may print anything. But `|| true` or a pipe can hide a real failure.
    hides_failure = named.failures_printed > 0 and bool(re.search(_SOME_FAILED, ending))
    passed = exit_code == 0 and not hides_failure
    said = "\n".join(named.other_lines)
    passes_counted = _passes_counted(named.other_lines)
    # Vitest names only the slow tests that pass. Such a list would make the others look unrun.
    names_passes = 2 * named.printed >= passes_counted
    unwanted = {"failed": passed, "passed": not names_passes, "skipped": False}
    result = StepResult(
        passed=passed,
        output=tail(said.strip(), KEPT_CHARACTERS),
        tests={name: one for name, one in named.tests.items() if not unwanted[one]},
        passes_counted=passes_counted,
    )
    if not result.ran_tests and re.search(_NO_TESTS, ending):
        return replace(result, found_no_tests=True)
    if passed:
        return result
    complaints, has_findings = _complaints(named.other_lines, files)
    missing = exit_code == 127 or re.search(_MISSING_TOOL, ending) or _says("missing_tool", ending)
    stops = re.search(_STOPS_AT_A_FAILURE, f"{command}\n{said[:KEPT_CHARACTERS]}")
    return replace(
        result,
        failures_printed=named.failures_printed,
        could_not_start=bool(missing) and not result.ran_tests,
        stopped_early=bool(stops) or _says("stopped_early", said),
        did_not_load=_says("did_not_load", said),
        complaints=complaints,
        has_findings=has_findings and not re.search(_CRASH, said),
    )


class _Named(NamedTuple):
    tests: dict[str, Outcome]
    printed: int  # more than there are `tests`, if some have one name
    failures_printed: int
    other_lines: list[str]  # all but those that only say that a test passed


def _named_tests(lines: list[str], folder: str, files: Collection[str]) -> _Named:
    pattern, meanings = _line_patterns()
    found: list[tuple[str, Outcome]] = []
    other_lines, place, unclosed = [], "", 0
    chatter, prefix, late_skip = map(_any_style, ("chatter", "prefix", "late_skip"))
    for line in filterfalse(chatter.match, lines):
        package = prefix.match(line)
        match = pattern.match(line[package.end() :] if package else line)
        meaning = meanings[match.lastindex - 1] if match and match.lastindex else None
        if meaning != "passed":
            other_lines.append(line)
        if not (match and match.lastindex and meaning):
            if found and found[-1][1] == "passed" and late_skip.match(line):
                found[-1] = (found[-1][0], "skipped")
            continue
        name = _from_top(match[match.lastindex], folder, files)
        if package:
            name = f"{package[package.lastindex or 0]}::{name}"
        if meaning == "heading":
            place = name
        elif meaning == "closing":
            found[unclosed:] = [(f"{name}::{test}", one) for test, one in found[unclosed:]]
            unclosed = len(found)
        else:
            found.append((f"{place}::{name}" if place and place not in name else name, meaning))
    tests: dict[str, Outcome] = {}
    for name, outcome in found:
        if tests.get(name) != "failed":  # Of two tests with one name, a failure is what counts.
            tests[name] = outcome
    failures = sum(outcome == "failed" for _, outcome in found)
    return _Named(tests, len(found), failures, other_lines)


def _from_top(name: str, folder: str, files: Collection[str]) -> str:
    """A runner names files from its own folder, which may lie deeper than the step's."""
    file, separator, test = name.partition("::")
    for spelling in (file, re.sub(r"^(?:\.\./)+", "", file)):
        if join(folder, spelling) in files:
            return join(folder, spelling) + separator + test
    return name


_Meaning = Outcome | Literal["heading", "closing"]


@cache
def _line_patterns() -> tuple[re.Pattern[str], list[_Meaning]]:
    """One pattern for every runner's lines, and what each of its groups means."""
    styles = languages.SUITE_STYLES
    rows: list[tuple[str, _Meaning]] = []
    for outcome in _TAP:  # The first that fits a line wins, and a skipped test may look passed.
        for lines in (_TAP, *(style.lines for style in styles)):
            rows += [(pattern, outcome) for pattern in lines.get(outcome, ())]
    rows += [(style.heading, "heading") for style in styles if style.heading]
    rows += [(style.closing, "closing") for style in styles if style.closing]
    return re.compile("|".join(pattern for pattern, _ in rows)), [meaning for _, meaning in rows]


def _any_style(field: str) -> re.Pattern[str]:
    """One pattern for what any ecosystem has in that field of its SuiteStyle."""
    patterns = filter(None, (getattr(style, field) for style in languages.SUITE_STYLES))
    return re.compile("|".join(patterns), re.MULTILINE)


def _says(field: str, text: str) -> bool:
    return bool(_any_style(field).search(text))


def _passes_counted(lines: list[str]) -> int:
    summaries = (line for line in lines if "pass" in line or "test" in line or "runs" in line)
    counts = (re.search(_PASSES, line) for line in summaries if not _OF_FILES.search(line))
    return sum(int(count[count.lastindex or 0][:9]) for count in counts if count)


def _complaints(lines: list[str], files: Collection[str]) -> tuple[dict[str, int], bool]:
    """The lines that tell of trouble or name a file, and whether any of them names one."""
    names = {path.rpartition("/")[2] for path in files if "." in path}
    distinct = Counter(line.strip() for line in lines if line)
    telling: Counter[str] = Counter()
    names_a_file = False
    for line, times in distinct.items():
        if _QUOTED_CODE.match(line):
            continue
        has_file = "." in line and not names.isdisjoint(_FILE_NAME.findall(line))
        if has_file or _TROUBLE.search(line):
            telling[_CHANGING_PARTS.sub("", line)] += times
            names_a_file |= has_file
    if not telling:
        telling = Counter(_CHANGING_PARTS.sub("", line) for line in lines[-_SUMMARY_LINES:])
    return dict(telling), names_a_file
