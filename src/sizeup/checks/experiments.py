"""Runs one step of a job on a variant of the change, as cheaply as still gives its true result."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from sizeup.checks import variants
from sizeup.checks.code_changes import File
from sizeup.checks.results import StepResult
from sizeup.checks.second_workspace import Experiment, SecondWorkspace
from sizeup.checks.steps import Job
from sizeup.workspace import objects

# Without the fix for a hang, its test hangs. So a variant gets only so many times the usual time.
SLOWDOWN, LEAST_SECONDS = 5, 60


class Way(NamedTuple):
    """Which test files are in the tree, and which of the job's checks are run."""

    tree: str
    places: tuple[int, ...]  # the last is the step in question


class Experiments:
    def __init__(
        self, root: str, work: str, files: Sequence[File], second: SecondWorkspace
    ) -> None:
        self.root, self.files, self.second = root, files, second
        self.tree = objects.tree_of(root, work)
        self.changed_tests = [file for file in files if file.has_tests and file.new is not None]
        # For each file, the job and place of a step that failed when the file was spoiled.
        self.covering: dict[str, tuple[str, int]] = {}

    @cached_property
    def narrow_tree(self) -> str:
        """The change without the test files that it leaves alone."""
        paths = [file.path for file in self.changed_tests]
        only_test_files = paths and all(file.defines_tests for file in self.changed_tests)
        return (
            variants.with_only_tests(self.root, self.tree, paths) if only_test_files else self.tree
        )

    def whole_way(self, job: Job, place: int) -> Way:
        """As the round ran it."""
        return Way(self.tree, tuple(n for n in range(place + 1) if job.steps[n].role == "check"))

    def short_ways(self, job: Job, place: int) -> Iterator[Way]:
        """The step alone, and then after the steps before it, which may build what it needs."""
        whole = self.whole_way(job, place)
        ways = dict.fromkeys([Way(self.narrow_tree, (place,)), Way(self.narrow_tree, whole.places)])
        return (way for way in ways if way != whole)

    def run(
        self, job: Job, way: Way, *, usual_seconds: float | None = None, reports: bool = True
    ) -> dict[int, StepResult]:
        timeout = None if usual_seconds is None else max(LEAST_SECONDS, SLOWDOWN * usual_seconds)
        experiment = Experiment(job.name, way.tree, way.places, reports)
        return self.second.result_of(job, experiment, timeout).steps
