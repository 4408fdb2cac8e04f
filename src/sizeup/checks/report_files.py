"""Reads the reports that test runners write: JUnit's XML, TRX, and Jest's and RSpec's JSON."""

import glob
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from xml.etree import ElementTree

from sizeup.checks import languages
from sizeup.checks.languages.suite_style import Outcome
from sizeup.checks.manifests import Tree, items
from sizeup.records import at

MOST_BYTES = 200_000_000

_Test = tuple[str, str, Outcome]  # its file or class, its name and how it fared


def read(tree: Tree, folder: str, report_folder: str, since: float) -> dict[str, Outcome]:
    """The tests in the reports that were asked for, and in those written unasked after `since`."""
    tests: dict[str, Outcome] = {}
    for path in _reports(tree, folder, report_folder):
        if not os.path.isfile(path):
            continue
        if os.path.getmtime(path) < since or os.path.getsize(path) > MOST_BYTES:
            continue
        # Where a report is broken, the runner's output and exit code still tell.
        with suppress(ValueError, RecursionError, ElementTree.ParseError):
            for place, name, outcome in _json(path) if path.endswith(".json") else _xml(path):
                key = "::".join(filter(None, (_from_top(tree.root, folder, place), name)))
                if tests.get(key) != "failed":
                    tests[key] = outcome
    return tests


def _reports(tree: Tree, folder: str, report_folder: str) -> Iterator[str]:
    yield from glob.glob(f"{glob.escape(report_folder)}/*")
    inside = glob.escape(os.path.join(tree.root, folder))
    for style in languages.SUITE_STYLES:
        if style.report_files and any(path.endswith(style.suffixes) for path in tree.files):
            for pattern in style.report_files:
                yield from glob.glob(f"{inside}/{pattern}", recursive=True)


def _from_top(root: str, folder: str, place: str) -> str:
    """A file's path from the top of the repository. A class's name stays as it is."""
    if "/" not in place:
        return place
    full = os.path.realpath(os.path.join(root, folder, place))
    return os.path.relpath(full, os.path.realpath(root))


def _xml(path: str) -> Iterator[_Test]:
    document = ElementTree.parse(path)
    for case in document.iter("testcase"):
        tags = {child.tag for child in case}
        outcome: Outcome = "skipped" if "skipped" in tags else "passed"
        if tags & {"failure", "error"}:
            outcome = "failed"
        yield case.get("file") or case.get("classname", ""), case.get("name", ""), outcome
    for result in document.iterfind(".//{*}UnitTestResult"):
        method, bracket, arguments = result.get("testName", "").partition("(")
        owner, _, name = method.rpartition(".")
        yield owner, name + bracket + arguments, _outcome(result.get("outcome"))


def _json(path: str) -> Iterator[_Test]:
    with open(path, encoding="utf-8", errors="replace") as file:
        report = json.load(file)
    for suite in items(at(report, "testResults")):
        place, tests = str(at(suite, "name")), items(at(suite, "assertionResults"))
        for test in tests:
            yield place, str(at(test, "fullName")).strip(), _outcome(at(test, "status"))
        if at(suite, "status") == "failed" and all(at(t, "status") != "failed" for t in tests):
            yield place, "", "failed"  # The file could not be loaded.
    for example in items(at(report, "examples")):
        name = str(at(example, "full_description"))
        yield str(at(example, "file_path")), name, _outcome(at(example, "status"))


def _outcome(word: object) -> Outcome:
    known: dict[str, Outcome] = {"passed": "passed", "failed": "failed", "error": "failed"}
    return known.get(str(word).lower(), "skipped")
