"""What sizeup needs to know of an ecosystem. Each module beside this one fills in a `Language`."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sizeup import process
from sizeup.checks.languages.suite_style import SuiteStyle
from sizeup.checks.manifests import Tree, join
from sizeup.checks.steps import CiStep, Job


class Package(NamedTuple):
    language: str
    folder: str
    manifest: str  # its file's name, or "" for source files that have none
    members: tuple[str, ...] = ()  # the folders of the packages that are installed with it

    @property
    def source(self) -> str:
        """Where its usual commands are said to come from."""
        return join(self.folder, self.manifest) if self.manifest else "the test files"


class Usual(NamedTuple):
    """A command that checks a package."""

    command: str
    folder: str


class Site(NamedTuple):
    """Where one language's packages are installed for a job."""

    tree: Tree  # the workspace's files
    checkout: Tree  # the user's own
    packages: list[Package]  # those of this language
    job: Job
    steps: tuple[CiStep, ...]  # the job's set-up steps that install here
    settings: dict[str, str]  # the job's variables that the language's installers obey
    from_ci: bool  # whether the job names all that it needs, as one that CI runs must
    program: str | None  # the version of the tool that CI names, if the machine has it
    home: str  # a folder outside the tree, for what CI would install on its machine
    run: Callable[[Sequence[str], str], process.Exit]  # runs a program in a folder of the tree

    @property
    def commands(self) -> str:
        """Every command of the job, to search in."""
        return "\n".join(step.command for step in self.job.steps)


class Versions(NamedTuple):
    """How to find the version of a tool that CI names."""

    tool: str  # as in `Job.versions`
    command: tuple[str, ...]  # prints the version
    # Patterns for the folders that hold the program. A version stands in each one's path.
    folders: tuple[str, ...] = ()
    significant_parts: int = 2  # of its number: any Python 3.12.x will do for 3.12.1


class Language(NamedTuple):
    name: str

    # Finding packages. The strings are regular expressions for a file's name.
    manifests: str  # these make a folder a package
    other_dependency_files: str = ""  # these also decide what is installed, as a lock file does
    # Patterns for the folders of the packages that are installed with the one in a folder.
    members: Callable[[Tree, str], list[str]] = lambda tree, folder: []
    builds_inner_packages: bool = False
    # Source files that make the top of a repository a package, though it has no manifest.
    loose_files: Callable[[Tree], list[str]] = lambda tree: []

    # What to run where the project has no CI. Each inner list runs in order, as one job.
    usual_install: Callable[[Tree, Package], str | None] = lambda tree, package: None
    usual_checks: Callable[[Tree, Package], list[list[Usual]]] = lambda tree, package: []

    # Knowing commands. The strings are regular expressions for how a command starts.
    installers: str = ""  # these only install
    downloaders: str = ""  # these do other work, and fetch what they lack for it
    unlisted_downloaders: str = ""  # those of them that cannot be asked where they fetch from
    # For each format check, the replacement that makes it write instead.
    formatters: Mapping[str, str] = {}
    # The text of the project's own script that a command calls in a folder, if it calls one.
    script: Callable[[Tree, str, str], str | None] = lambda tree, folder, command: None

    suite: SuiteStyle = SuiteStyle()

    # Installing. The strings are regular expressions.
    versions: Versions | None = None
    one_install_for_each_job: bool = False  # whatever the folders in which its steps run
    installs_dependencies: str = ""  # found in a step that installs more than tools
    # A command that only installs the newest version of one program, which is the group.
    installs_tool: str = "(?!)"
    # For each command that needs a newer tool than many machines have, the line that gets it.
    upgrades: Mapping[str, str] = {}
    settings: str = "(?!)"  # the names of the variables that installers obey
    # The files after whose change an install may be repeated without being removed first.
    source_files: str = "(?!)"
    # What keeps the job's tools apart from the user's. Its PATH goes in front of theirs.
    variables: Callable[[Site], dict[str, str]] = lambda site: {}
    prepare: Callable[[Site], None] | None = None  # fills the empty `home` before any step runs
    # What `prepare` takes from the machine: each thing's name, and its present state.
    draws_on: Callable[[Site], dict[str, str]] = lambda site: {}
    # Whether a copy of another workspace's install will do. It holds nothing of the home folder.
    can_copy: Callable[[Site], bool] = lambda site: False
    # Puts the user's packages in place of a step, if they are just what it would install.
    borrow: Callable[[Site, CiStep], bool] = lambda site, step: False
    # The same for a step that could not reach its index. It is given a way to run the step again.
    stand_in: Callable[[Site, CiStep, Callable[[], bool]], bool] = lambda site, step, again: False
    # Whether installing may read more than the dependency files. It is asked only on a system
    # that cannot show what a step reads.
    reads_source: Callable[[Site], bool] = lambda site: False


def each_alone(package: Package, *commands: str) -> list[list[Usual]]:
    """Commands that do not rest on one another."""
    return [[Usual(command, package.folder)] for command in commands]
