"""Go modules."""

import os
import re

from sizeup.checks.languages.language import Language, Package, Site, Usual, Versions
from sizeup.checks.languages.suite_style import SuiteStyle
from sizeup.checks.manifests import Tree
from sizeup.checks.steps import CiStep


def _install(tree: Tree, package: Package) -> str | None:
    if tree.first(package.folder, "vendor/modules.txt"):
        return None
    return "go mod download" if tree.text(package.folder, "go.sum").strip() else None


def _checks(tree: Tree, package: Package) -> list[list[Usual]]:
    # `go test` also builds the packages that have no tests.
    return [[Usual("go test ./...", package.folder)]]


def _variables(site: Site) -> dict[str, str]:
    # Go replays a cached pass, and does not see what a test's child process reads.
    flags = f"{os.environ.get('GOFLAGS', '')} -count=1".strip()
    return {"GOFLAGS": flags, "GOBIN": f"{site.home}/bin", "PATH": f"{site.home}/bin"}


def _has_that_version(site: Site, step: CiStep) -> bool:
    """Building a linter takes minutes, so the user's is taken if it has CI's version."""
    named = re.fullmatch(r"go install \S+/(golangci-lint|staticcheck)@v?([\d.]+)", step.command)
    if not named:
        return False
    said = site.run(["env", named[1], "--version"], "").output
    return bool(re.search(rf"(?<!\S)v?{re.escape(named[2])}(?!\d)", said))


_SUITE = SuiteStyle(
    suffixes=(".go",),
    definitions=(r"^func (?:\(.*?\) )?((?:Test|Fuzz)(?!Main\b)\w*)\(",),
    failing_statement='defer panic("made to fail")',
    shares_helpers=True,
    report_variables={"GOFLAGS": "-v"},
    lines={
        "skipped": (r"\s*--- SKIP: (\S+)",),
        "failed": (r"\s*--- FAIL: (\S+)", r"FAIL\s(\S+ \[\w+ failed\])"),
        "passed": (r"\s*--- PASS: (\S+)",),
    },
    closing=r"(?:ok|FAIL) *\t(\S+)\t",
    chatter=r"=== (?:RUN|PAUSE|CONT|NAME) ",
    stopped_early=r"^panic: ",
    did_not_load=r"^FAIL\s\S+ \[\w+ failed\]",
)

LANGUAGE = Language(
    name="go",
    manifests=r"go\.mod",
    other_dependency_files=r"go\.sum|go\.work(?:\.sum)?",
    usual_install=_install,
    usual_checks=_checks,
    installers=r"go mod download|go install(?: -\S+)* \S+@\S+",
    downloaders=r"go (?:build|test|vet|run|mod|get|install|generate|tool|list)|golangci-lint",
    formatters={r".*\b(gofmt|gofumpt|goimports)((?: -s)?) -[ld]\b.*": r"\1\2 -w ."},
    versions=Versions("go", ("go", "version"), ("~/sdk/go*/bin", "/usr/lib/go-*/bin")),
    installs_dependencies="go mod download",
    installs_tool=r"go install \S+/([\w-]+)@latest",
    settings="GO",
    variables=_variables,
    borrow=_has_that_version,
    suite=_SUITE,
)
