"""What sizeup needs to know of an ecosystem. Each module beside this one fills in a `Language`."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sizeup import process
from sizeup.checks.manifests import Tree
from sizeup.checks.steps import CiStep, Job


class Package(NamedTuple):
    language: str
    folder: str
    manifest: str  # its file's name, or "" for source files that have none
    members: tuple[str, ...] = ()  # the folders of the packages that are installed with it


class Usual(NamedTuple):
    """A command that checks a package."""

    command: str
    folder: str


class Site(NamedTuple):
    """Where one language's packages are installed for a job."""

    tree: Tree  # the workspace's files
    checkout: Tree  # the user's own
    job: Job
    steps: tuple[CiStep, ...]  # the job's set-up steps that install here
    home: str  # a folder outside the tree, for what CI would install on its machine
    from_ci: bool  # whether the job says all that it needs, as one that CI runs must
    path: str  # where programs are looked for
    run: Callable[[Sequence[str]], process.Exit]  # runs a program in the workspace's sandbox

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
    # For each format check, the replacement that makes it write instead.
    formatters: Mapping[str, str] = {}
    # The text of the project's own script that a command calls in a folder, if it calls one.
    script: Callable[[Tree, str, str], str | None] = lambda tree, folder, command: None

    # Installing
    versions: Versions | None = None
    one_install_for_each_job: bool = False  # whatever the folders in which its steps run
    # Its PATH names only the folders that go in front.
    variables: Callable[[Site], dict[str, str]] = lambda site: {}
    # Fills the empty `home` before any step runs.
    prepare: Callable[[Site], None] = lambda site: None
    # Puts the user's packages in place, if they are just what the step would install.
    borrow: Callable[[Site, CiStep], bool] = lambda site, step: False
    # The same for a step that could not reach its index. Here it is enough that they fit.
    stand_in: Callable[[Site, CiStep], bool] = lambda site, step: False
    # Whether installing may read more than the dependency files. It is asked only on a system
    # that cannot show what a step reads.
    reads_source: Callable[[Site], bool] = lambda site: False


def each_alone(package: Package, *commands: str) -> list[list[Usual]]:
    """Commands that do not rest on one another."""
    return [[Usual(command, package.folder)] for command in commands]
