"""All that is particular to an ecosystem. To add one, write its module and list it here."""

import posixpath
import re
from fnmatch import fnmatchcase
from functools import lru_cache

from sizeup.checks import shell
from sizeup.checks.languages import cmake, dotnet, elixir, go, jvm, node, php, python, ruby, rust
from sizeup.checks.languages.language import Language, Package
from sizeup.checks.languages.suite_style import SuiteStyle
from sizeup.checks.manifests import Tree, holds, join, upwards
from sizeup.checks.steps import CiStep, Job
from sizeup.text import word_set

LANGUAGES = {
    module.LANGUAGE.name: module.LANGUAGE
    for module in (python, node, go, rust, jvm, cmake, ruby, php, dotnet, elixir)
}
SUITE_STYLES = [language.suite for language in LANGUAGES.values()]

# A manifest in one of these folders is a sample or a tool, unless a workspace lists it.
_NOT_PACKAGES = word_set(
    "node_modules vendor third_party fixtures __fixtures__ testdata test tests __tests__ "
    "example examples samples template templates docs doc benchmarks benches fuzz "
    "playground playgrounds"
)
# What may stand beside an installer, in a step that still only installs.
_HARMLESS = re.compile(
    r"(?:cd|pushd|popd|mkdir|set|echo|true|test -[def]|which|ls|pwd)(?: |$)"
    r"|(?:source|\.) \S+/activate$|\S+ (?:--version|-V)$|(?:node|npm|yarn) -v$|go version$"
)


@lru_cache(maxsize=1)
def packages(tree: Tree) -> list[Package]:
    """Every package that is installed and checked by itself, outer ones first."""
    found = [package for language in LANGUAGES.values() for package in _packages(tree, language)]
    # Projects in other languages often carry a few scripts, so this is the last resort.
    if all(package.folder for package in found):
        found += [
            Package(language.name, "", "")
            for language in LANGUAGES.values()
            if any(
                not any(holds(package.folder, path) for package in found)
                for path in language.loose_files(tree)
            )
        ]
    return sorted(found, key=lambda package: len(list(upwards(package.folder))))


def _packages(tree: Tree, language: Language) -> list[Package]:
    manifest = re.compile(language.manifests)
    paths = [path for path in tree.files if manifest.fullmatch(path.rpartition("/")[2])]
    found: dict[str, Package] = {}
    for path in sorted(paths, key=lambda path: path.count("/")):
        folder, name = posixpath.split(path)
        around = [found[above] for above in upwards(folder) if above in found]
        if folder in found or (around and language.builds_inner_packages):
            continue
        if outer := next((one for one in around if _is_member(tree, one, folder)), None):
            members = tuple(dict.fromkeys([*outer.members, folder]))
            found[outer.folder] = outer._replace(members=members)
        elif not any(part in _NOT_PACKAGES or part[:1] == "." for part in folder.split("/")):
            found[folder] = Package(language.name, folder, name)
    return list(found.values())


def _is_member(tree: Tree, outer: Package, folder: str) -> bool:
    matching = []
    for pattern in LANGUAGES[outer.language].members(tree, outer.folder):
        full = join(outer.folder, pattern.lstrip("!"))
        if fnmatchcase(folder, full) and ("**" in full or full.count("/") == folder.count("/")):
            matching.append(pattern)
    return bool(matching) and not any(pattern.startswith("!") for pattern in matching)


def dependency_files(tree: Tree, language: Language) -> list[str]:
    """The manifests, lock files and installer settings of a language."""
    names = re.compile(f"{language.manifests}|{language.other_dependency_files}")
    return [path for path in tree.files if names.fullmatch(path.rpartition("/")[2])]


def setup_steps(tree: Tree) -> list[CiStep]:
    """What installs every package, where the project does not say."""
    return [step for package in packages(tree) for step in _setup_steps(tree, package)]


def _setup_steps(tree: Tree, package: Package) -> list[CiStep]:
    command = LANGUAGES[package.language].usual_install(tree, package)
    if not command:
        return []
    return [CiStep(command=command, folder=package.folder, source=package.source, role="setup")]


def usual_jobs(tree: Tree) -> list[Job]:
    """Each package's own scripts and usual checks. Each job starts with that package's set-up."""
    jobs = []
    for package in packages(tree):
        setup = _setup_steps(tree, package)
        for commands in LANGUAGES[package.language].usual_checks(tree, package):
            steps = [
                CiStep(command=command, folder=folder, source=package.source)
                for command, folder in commands
            ]
            jobs.append(Job(name=str(steps[-1]), steps=(*setup, *steps)))
    return jobs


def is_install(command: str) -> bool:
    """Whether a step installs packages, and does nothing else."""
    return bool(installed_by(command))


def installed_by(command: str) -> list[Language]:
    """The languages whose packages a step installs. None, if it also does anything else."""
    if re.search(r"GITHUB_(?:ENV|PATH|OUTPUT)", command):  # Later steps need it to have run.
        return []
    found: dict[str, Language] = {}
    for line in map(" ".join, shell.commands(command)):
        own = {name: one for name, one in LANGUAGES.items() if _starts(one.installers, line)}
        if not own and not _HARMLESS.match(line):
            return []
        found |= own
    return list(found.values())


def _starts(pattern: str, line: str) -> bool:
    return bool(pattern and re.match(rf"(?:\S*/)?(?:{pattern})(?= |$)", line))


def installs_dependencies(command: str) -> bool:
    """Whether a set-up step installs the project's dependencies, and not only a tool."""
    return any(re.search(one.installs_dependencies, command) for one in installed_by(command))


def tool_installed_by(command: str) -> str | None:
    """The program of a step that only installs one, in no particular version."""
    matches = (re.fullmatch(one.installs_tool, command.strip()) for one in LANGUAGES.values())
    return next((match[1] for match in matches if match), None)


def upgrades_for(command: str) -> list[str]:
    """The lines that bring this machine's tools up to what the command expects of CI's."""
    return [
        line
        for language in LANGUAGES.values()
        for pattern, line in language.upgrades.items()
        if re.search(pattern, command)
    ]


def needs_any_host(command: str) -> bool:
    """Whether a step names a program whose downloads the sandbox cannot tell from other traffic."""
    patterns = "|".join(filter(None, (one.unlisted_downloaders for one in LANGUAGES.values())))
    return _names(patterns, command)


def left_packages_out(tree: Tree, folder: str, lines: list[str]) -> bool:
    """Whether a failed step's output shows that its runner did not get to every package."""
    output = "\n".join(lines)
    judges = filter(None, (style.left_packages_out for style in SUITE_STYLES))
    return any(judge(tree, folder, output) for judge in judges)


def _names_an_installer(command: str, language: Language) -> bool:
    return _names("|".join(filter(None, (language.installers, language.downloaders))), command)


def _names(patterns: str, command: str) -> bool:
    return bool(patterns and re.search(rf"(?m)(?<![\w.-])(?:{patterns})(?![\w-])", command))


def used_by(job: Job, tree: Tree) -> list[Language]:
    """The languages whose tools a job may start."""
    commands = "\n".join(step.command for step in job.steps)
    named = [one for one in LANGUAGES.values() if _names_an_installer(commands, one)]
    in_project = {package.language for package in packages(tree)}
    return [one for one in LANGUAGES.values() if one in named or one.name in in_project]


def formatter_for(command: str, tree: Tree | None = None, folder: str = "") -> str | None:
    """The command that mends what a failed format check names, to run in the same folder.

    It may rewrite any file that the check reads. With `tree`, package scripts are known too.
    """
    scripts = [one.script(tree, folder, command) for one in LANGUAGES.values() if tree]
    for text in (command, *filter(None, scripts)):
        if re.search(r"\b(?:cd|pushd) ", text):
            continue
        for line in re.split(r"&&|\|\||[;\n]", text):
            for language in LANGUAGES.values():
                for check, mend in language.formatters.items():
                    mended, count = re.subn(check, mend, line.strip(), count=1)
                    if count:
                        return mended
    return None


def suite_style(path: str) -> SuiteStyle | None:
    """How tests are written in the language of a source file."""
    return next((style for style in SUITE_STYLES if path.endswith(style.suffixes)), None)
