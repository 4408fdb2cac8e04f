"""Go modules."""

import os

from sizeup.checks.languages.language import Language, Package, Site, Usual, Versions
from sizeup.checks.manifests import Tree


def _install(tree: Tree, package: Package) -> str | None:
    return "go mod download" if tree.text(package.folder, "go.sum").strip() else None


def _checks(tree: Tree, package: Package) -> list[list[Usual]]:
    # `go test` also builds the packages that have no tests.
    return [[Usual("go test ./...", package.folder)]]


def _variables(site: Site) -> dict[str, str]:
    # Go replays a cached pass, and does not see what a test's child process reads.
    flags = f"{os.environ.get('GOFLAGS', '')} -count=1".strip()
    return {"GOFLAGS": flags, "GOBIN": f"{site.home}/bin", "PATH": f"{site.home}/bin"}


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
    settings="GO",
    variables=_variables,
)
