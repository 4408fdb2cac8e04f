"""How a step fared, and how a job did."""

import msgspec

from sizeup.checks.languages.suite_style import Outcome


class StepResult(msgspec.Struct, frozen=True, kw_only=True):
    passed: bool
    output: str = ""  # its end
    log: str = ""  # the file that holds all of it
    seconds: float = 0
    timed_out: bool = False
    could_not_start: bool = False  # its program is not installed
    withheld: str = ""  # what the sandbox kept from it, and the setting that admits that
    asked_for_report: bool = False  # sizeup added an argument or a variable

    # By "FILE::NAME", or by name alone where the runner gives no file.
    tests: dict[str, Outcome] = {}
    failures_printed: int = 0  # tells apart two failing tests that have one name
    passes_counted: int = 0  # by the runner's own summary
    found_no_tests: bool = False
    stopped_early: bool = False
    left_packages_out: bool = False  # a runner of many packages did not get to them all
    did_not_load: bool = False  # a test file could not be imported or compiled

    # The lines that tell of trouble, without their numbers, and how often each was printed.
    complaints: dict[str, int] = {}
    has_findings: bool = False  # some of them point into files, as a linter's do

    opened: frozenset[str] | None = None  # the tracked files that it read, if that is known
    used_git: bool = False

    @property
    def failures(self) -> tuple[str, ...]:
        return tuple(name for name, outcome in self.tests.items() if outcome == "failed")

    @property
    def passes(self) -> tuple[str, ...]:
        return tuple(name for name, outcome in self.tests.items() if outcome == "passed")

    @property
    def ran_tests(self) -> bool:
        return bool(self.passes_counted or self.passes or self.failures)

    def may_have_read(self, path: str) -> bool:
        return self.opened is None or path in self.opened


class JobResult(msgspec.Struct, frozen=True, kw_only=True):
    steps: dict[int, StepResult] = {}  # by their place in the job; one that did not run is absent
    finished: float = 0  # when, by the clock
    written: tuple[str, ...] = ()  # the files that it left changed
    interrupted: bool = False
    missing_service: str = ""  # why the job could not begin

    @property
    def passed(self) -> bool:
        ran = not (self.interrupted or self.missing_service)
        return ran and all(step.passed for step in self.steps.values())
