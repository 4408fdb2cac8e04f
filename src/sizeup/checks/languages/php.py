"""PHP, with Composer."""

from collections.abc import Sequence

from sizeup.checks.languages.language import Language, Package, Usual, Versions, each_alone
from sizeup.checks.languages.suite_style import ScriptCall, SuiteStyle
from sizeup.checks.manifests import Tree
from sizeup.records import at, table

# For each kind of check: the names of its script, and the command of each package that does it.
_KINDS: tuple[tuple[tuple[str, ...], dict[str, str]], ...] = (
    (("lint", "cs", "cs-check"), {}),
    (
        ("analyse", "analyze", "phpstan", "psalm"),
        {"phpstan/phpstan": "phpstan analyse", "vimeo/psalm": "psalm"},
    ),
    (("test", "tests"), {"pestphp/pest": "pest", "phpunit/phpunit": "phpunit"}),
)


def _install(tree: Tree, package: Package) -> str | None:
    return "composer install --no-interaction --no-progress"


def _checks(tree: Tree, package: Package) -> list[list[Usual]]:
    manifest = tree.data(package.folder, "composer.json")
    scripts = table(manifest, "scripts")
    required = table(manifest, "require") | table(manifest, "require-dev")
    commands = []
    for names, tools in _KINDS:
        choices = [f"composer {name}" for name in names if name in scripts]
        choices += [f"vendor/bin/{line}" for name, line in tools.items() if name in required]
        commands += choices[:1]
    return each_alone(package, *commands)


def _called_script(tree: Tree, folder: str, words: Sequence[str]) -> ScriptCall | None:
    name = next((word for word in words[1:] if word not in ("run", "run-script")), "")
    script = at(tree.data(folder, "composer.json"), "scripts", name)
    if words[0] != "composer" or not isinstance(script, str):
        return None
    return ScriptCall(script, "" if "--" in words else " --")


_SUITE = SuiteStyle(
    suffixes=(".php",),
    definitions=(r"\bfunction (test\w+)\(", r"#\[Test\][^;]{0,300}?\bfunction (\w+)\("),
    report_arguments={
        r"^(?!.*--log-junit)(?:.*[ /])?(?:phpunit|pest)(?!\S)": "--log-junit {}/junit.xml"
    },
    called_script=_called_script,
)

LANGUAGE = Language(
    name="php",
    manifests=r"composer\.json",
    other_dependency_files=r"composer\.lock",
    usual_install=_install,
    usual_checks=_checks,
    installers=r"composer (?:install|update|i)",
    formatters={r"(php-cs-fixer fix\b.*?) --dry-run\b": r"\1", r"(pint\b.*?) --test\b": r"\1"},
    versions=Versions("php", ("php", "--version")),
    settings="COMPOSER",
    can_copy=lambda site: True,
    reads_source=lambda site: True,  # The autoloader's map of classes is made from it.
    suite=_SUITE,
)
