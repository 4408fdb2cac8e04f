"""C and C++, with CMake."""

import re

from sizeup.checks.languages.language import Language, Package, Usual
from sizeup.checks.languages.suite_style import SuiteStyle
from sizeup.checks.manifests import Tree

_BUILD = "build/checks"
_HAS_TESTS = r"(?i)enable_testing|include\s*\(\s*CTest|add_subdirectory\s*\(\s*test"


def _checks(tree: Tree, package: Package) -> list[list[Usual]]:
    text = tree.text(package.folder, "CMakeLists.txt")
    declared = sorted(set(re.findall(r"(?i)option\s*\(\s*(\w+)", text)))
    for_tests = [name for name in declared if re.search(r"(BUILD|ENABLE)_TEST(S|ING)?$", name)]
    options = "".join(f" -D{name}=ON" for name in for_tests)
    commands = [f"cmake -S . -B {_BUILD}{options} && cmake --build {_BUILD} -j 4"]
    if re.search(_HAS_TESTS, text):
        commands.append(f"ctest --test-dir {_BUILD} --output-on-failure")
    return [[Usual(command, package.folder) for command in commands]]


_CTEST = r" *\d+/\d+ Test +#\d+: (\S+) \.*"
_SUITE = SuiteStyle(
    lines={
        "skipped": (rf"{_CTEST}\*+(?:Skipped|Not Run \(Disabled)",),
        "failed": (rf"{_CTEST}(?:\*|Subprocess)",),
        "passed": (rf"{_CTEST} +Passed",),
    },
)

LANGUAGE = Language(
    name="cmake",
    manifests=r"CMakeLists\.txt",
    builds_inner_packages=True,
    usual_checks=_checks,
    formatters={r"(clang-format\b.*?) (?:--dry-run|-n)\b": r"\1 -i"},
    suite=_SUITE,
)
