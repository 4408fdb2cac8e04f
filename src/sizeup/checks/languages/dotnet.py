"""C# and F#, with the .NET SDK."""

import shlex

from sizeup.checks.languages.language import Language, Package, Site, Usual, Versions
from sizeup.checks.languages.suite_style import SuiteStyle
from sizeup.checks.manifests import Tree


def _checks(tree: Tree, package: Package) -> list[list[Usual]]:
    solutions = [name for name in tree.under(package.folder) if name.endswith((".sln", ".slnx"))]
    target = shlex.quote(next((n for n in solutions if "/" not in n), package.manifest))
    commands = (f"dotnet build {target}", f"dotnet test {target} --no-build")
    return [[Usual(command, package.folder) for command in commands]]


def _variables(site: Site) -> dict[str, str]:
    return {"MSBUILDDISABLENODEREUSE": "1"}  # The user's build servers are outside the sandbox.


_SUITE = SuiteStyle(
    suffixes=(".cs",),
    definitions=(r"\[(?:Fact|Theory|Test|TestMethod)\b[^;]{0,300}?\b(?:void|Task) (\w+)\(",),
    shares_helpers=True,
    report_arguments={r"^dotnet test(?!.* --(?: |$))": "--logger trx"},
    report_files=("**/TestResults/*.trx",),
    did_not_load=r"error CS\d+",
)

LANGUAGE = Language(
    name="dotnet",
    manifests=r".+\.(?:slnx?|[cf]sproj)",
    other_dependency_files=r"packages\.lock\.json|Directory\.\w+\.props|(?i:nuget\.config)",
    builds_inner_packages=True,
    usual_checks=_checks,
    installers=r"dotnet (?:tool )?restore",
    downloaders=r"dotnet",
    unlisted_downloaders=r"dotnet",
    formatters={r"(dotnet format\b.*?) --verify-no-changes\b": r"\1"},
    versions=Versions("dotnet", ("dotnet", "--version"), significant_parts=1),
    variables=_variables,
    suite=_SUITE,
)
