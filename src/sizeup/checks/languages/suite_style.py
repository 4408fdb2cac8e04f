"""How an ecosystem's tests are written, and how its runners tell of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from sizeup.checks.manifests import Tree

Outcome = Literal["passed", "failed", "skipped"]


class ScriptCall(NamedTuple):
    """A command that starts a script from the project's manifest."""

    script: str
    separator: str = ""  # what must stand before arguments that are meant for the script


class SuiteStyle(NamedTuple):
    # In source files. Each pattern fits the start of a test, and its last group is the name.
    suffixes: tuple[str, ...] = ()
    definitions: tuple[str, ...] = ()
    failing_statement: str = ""  # makes a test fail when it is put first in its body
    inline_tests: str = ""  # a pattern for the tests that stand in a file of code
    shares_helpers: bool = False  # the test files of one folder are compiled together

    # Asking for a report. `{}` stands for a folder to write it in.
    report_variables: Mapping[str, str] = {}  # added to the end of each variable's value
    report_arguments: Mapping[str, str] = {}  # by a pattern for the runner's command
    called_script: Callable[[Tree, str, Sequence[str]], ScriptCall | None] | None = None
    report_files: tuple[str, ...] = ()  # globs for the reports that a runner writes unasked

    # In a runner's output. The one group of each pattern is a test's name, or a file's.
    lines: Mapping[Outcome, tuple[str, ...]] = {}
    prefix: str = ""  # what a runner of many packages puts before a line; it names the package
    heading: str = ""  # names the file whose tests follow
    closing: str = ""  # names the package whose tests came before
    chatter: str = ""  # a line that only our request for a report brings; it has no group
    late_skip: str = ""  # says that the test named on an earlier line was skipped; it has no group
    stopped_early: str = ""  # the runner did not get to every test
    # The same, for a runner of many packages. It is given the step's folder and its output.
    left_packages_out: Callable[[Tree, str, str], bool] | None = None
    did_not_load: str = ""  # a test file could not be imported or compiled
    missing_tool: str = ""  # the runner itself is not installed
