"""Finds out which of the change's new tests ran."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from sizeup.checks import code_changes, defined_tests, variants
from sizeup.checks.code_changes import File
from sizeup.checks.defined_tests import names_test
from sizeup.checks.experiments import Experiments, Way
from sizeup.checks.judging import JudgedStep


@dataclass
class NewTestRuns:
    passed: list[str] = field(default_factory=list)  # as the runner names them, if it does
    # These are by file.
    skipped: dict[str, list[str]] = field(default_factory=dict)
    not_run: dict[str, list[str]] = field(default_factory=dict)


def find(
    experiments: Experiments, steps: Sequence[JudgedStep], fail_without: Sequence[str]
) -> NewTestRuns:
    """`steps` are the checks of the round."""
    found = NewTestRuns()
    for file, tests in code_changes.new_tests(experiments.files).items():
        reported = _reported_for(file, steps)
        if not any(one.result.passes for one in steps):  # The runner names only what fails.
            ran = [name for name in fail_without if name not in {t.name for t in tests}]
            reported |= dict.fromkeys(ran, "passed")
        unnamed = []
        for test in tests:
            outcomes = {name: one for name, one in reported.items() if names_test(name, test.name)}
            if passed := [name for name, outcome in outcomes.items() if outcome == "passed"]:
                found.passed += passed
            elif outcomes:
                found.skipped.setdefault(file.path, []).append(test.name)
            else:
                unnamed.append(test.name)
        if not unnamed:
            continue
        # pytest names only the file of a skipped test, which may have begun before it was skipped.
        if reported.get(file.path) == "skipped":
            found.skipped.setdefault(file.path, []).extend(unnamed)
        elif _has_display_names(file, reported) or _fail_when_made_to(
            experiments, steps, file, unnamed
        ):
            found.passed += unnamed
        else:
            found.not_run[file.path] = unnamed
    return found


def _reported_for(file: File, steps: Sequence[JudgedStep]) -> dict[str, str]:
    """The tests that may be this file's: all but those that a runner puts in another file."""
    return {
        name: outcome
        for one in steps
        for name, outcome in one.result.tests.items()
        if not is_in_other_file(name, file)
    }


def is_in_other_file(reported: str, file: File) -> bool:
    place = reported.partition("::")[0]
    # Rust reports a unit test under the crate's first file.
    names_a_file = place.endswith(f".{file.suffix}") and file.role == "test"
    return names_a_file and os.path.basename(place) != os.path.basename(file.path)


def _has_display_names(file: File, reported: dict[str, str]) -> bool:
    """Whether the file's class passed tests under names that are not in its source."""
    if not file.style:
        return False
    owner = os.path.basename(file.path).partition(".")[0]
    defined = [test.name for test in defined_tests.tests_in(file.style, file.new or "")]
    return any(
        outcome == "passed" and not any(names_test(name, test) for test in defined)
        for name, outcome in reported.items()
        if name.partition("::")[0].rpartition(".")[2].partition("$")[0] == owner
    )


def _fail_when_made_to(
    experiments: Experiments, steps: Sequence[JudgedStep], file: File, names: list[str]
) -> bool:
    """For a runner that does not name them: whether a step fails once those tests must."""
    text = file.style and defined_tests.made_to_fail(file.style, file.new or "", names)
    runners = [one for one in steps if one.result.ran_tests] or steps
    # A compiled test is opened by the step that builds it, and not by the one that runs it.
    jobs = {one.job.name for one in steps if one.result.may_have_read(file.path)}
    for one in (one for one in runners if one.job.name in jobs):
        if not text:  # All that can be said is that a runner that names no test took the file.
            if not one.result.passes:
                return True
            continue
        whole = experiments.whole_way(one.job, one.place)
        for way in (*experiments.short_ways(one.job, one.place), whole):
            if way == whole or _is_as_usual(experiments, one, way):
                tree = variants.with_texts(experiments.root, way.tree, {file: text})
                if not _is_as_usual(experiments, one, way._replace(tree=tree)):
                    return True
                break
    return False


def _is_as_usual(experiments: Experiments, one: JudgedStep, way: Way) -> bool:
    result = experiments.run(one.job, way, usual_seconds=one.result.seconds).get(one.place)
    if not result or result.passed:
        return True
    return bool(result.failures) and set(result.failures) <= set(one.result.failures)
