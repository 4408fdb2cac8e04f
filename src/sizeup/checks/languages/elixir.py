"""Elixir, with Mix."""

from sizeup.checks.languages.language import Language, Package, Site, Usual, Versions, each_alone
from sizeup.checks.languages.suite_style import SuiteStyle
from sizeup.checks.manifests import Tree


def _install(tree: Tree, package: Package) -> str | None:
    return "mix deps.get" if tree.first(package.folder, "mix.lock") else None


def _checks(tree: Tree, package: Package) -> list[list[Usual]]:
    return each_alone(package, "mix test")


def _variables(site: Site) -> dict[str, str]:
    if "_build" in site.commands:
        return {}
    # A build among the files is removed before each job, and every dependency with it.
    return {"MIX_BUILD_ROOT": f"{site.home}/.cache"}


# ExUnit names passing tests only under --trace, which also switches off their time limits.
_SUITE = SuiteStyle(
    suffixes=(".exs", ".ex"),
    definitions=(r'^(?:test|property)[( ]\s*"((?:\\.|[^"])+)"',),
    failing_statement='raise "made to fail"',
    lines={"failed": (r" +\d+\) ((?:test|doctest|property) .+ \([A-Z][\w.]*\))$",)},
    stopped_early=r"^--max-failures reached",
    did_not_load=r"^== Compilation error in file \S+\.exs",
)

LANGUAGE = Language(
    name="elixir",
    manifests=r"mix\.exs",
    other_dependency_files=r"mix\.lock",
    builds_inner_packages=True,  # An umbrella project tests its applications.
    usual_install=_install,
    usual_checks=_checks,
    installers=r"mix (?:deps\.get|local\.(?:hex|rebar))",
    downloaders=r"mix (?:do|setup|deps\.\w+)",
    formatters={r"(mix format\b.*?) --check-formatted\b": r"\1"},
    suite=_SUITE,
    versions=Versions("elixir", ("elixir", "--short-version")),
    installs_dependencies=r"deps\.get",
    settings=r"MIX_|HEX_",
    variables=_variables,
)
