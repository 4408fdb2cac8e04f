"""Installs a workspace's dependencies, and keeps them as a fresh clone would have them."""

import os
import re
import shutil
import threading
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

import msgspec

from sizeup import process, record_files
from sizeup.checks import ecosystems, python_env
from sizeup.checks.detection import Check, Detector, find
from sizeup.checks.ecosystems import ECOSYSTEMS, Package
from sizeup.checks.manifests import Tree, holds, join
from sizeup.config.settings import Settings
from sizeup.errors import SizeupError
from sizeup.text import one_line, tail
from sizeup.workspace.files import remove, within
from sizeup.workspace.pool import Slot
from sizeup.workspace.run_workspace import Workspace

_MOST_UNASKED = 6  # installs that are made before any change says which are needed
_INSTALLED_IN = {"node": "node_modules", "php": "vendor"}
# What tools cache and generate among the installed packages, while they run.
_WRITTEN_BY_TOOLS = re.compile(r"__pycache__|.*\.(?:tsbuildinfo|log)|\.(?!(?:bin|pnpm|bun)$).*")
_UNATTENDED = {
    "CI": "true",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "UV_COMPILE_BYTECODE": "1",
    "YARN_ENABLE_IMMUTABLE_INSTALLS": "false",
    "PYTHONPATH": "",
}


class _Unit(NamedTuple):
    """What one installer is responsible for: a package, or a workspace of several."""

    ecosystem: str  # "" for the commands of the `setup` setting
    folder: str
    packages: Sequence[Package]
    checks: Sequence[Check] = ()  # those whose tools it must install


class _Install(msgspec.Struct, frozen=True):
    inputs: int  # a digest of the files that decided what was installed
    contents: int  # a digest of what was installed
    outputs: tuple[str, ...] = ()  # the untracked paths that it made
    failed_in: str | None = None  # the run in which a second try would be no use
    works: bool = False  # whether these inputs were ever installed without an error


class _Installs(msgspec.Struct, frozen=True):
    version: Literal[1] = 1
    tree: str = ""
    units: dict[str, _Install] = {}


def prepare(
    workspace: Workspace,
    settings: Settings,
    process_dir: str | None = None,
    log: str | None = None,
    stop: threading.Event | None = None,
    changed: Sequence[str] | None = None,
) -> list[str]:
    """Installs what the packages that `changed` bears on need (None: all). Returns notes.

    It does nothing while the manifests and what is installed are as it left them.
    """
    detector = Detector(tree := Tree(workspace.path, workspace.files))
    every = detector.packages
    primary = next((p.home for p in every if p.ecosystem == "python"), "")
    hidden = dict.fromkeys(settings.setup_secrets, "")
    notes: list[str] = []
    if workspace.slot:  # The dependencies of the user's own checkout are their business.
        workspace.env = hidden
        # Once a stranger's request has been worked on, an install runs what the agent wrote.
        trusted = False
        secrets = {name: os.environ.get(name, "") for name in hidden if trusted}
        installer = _Installer(workspace, tree, settings, secrets, process_dir, log, stop)
        for unit in _units(detector, settings, changed):
            notes += installer.ensure(unit)
    workspace.env = python_env.variables(workspace, primary) | hidden
    return notes


def commands(root: str, settings: Settings) -> tuple[str, ...]:
    """The lines that would install the dependencies of every package, from the top."""
    if settings.setup is not None:
        return settings.setup
    tree, found = Tree(root), []
    for ecosystem, folder in dict.fromkeys(
        (p.ecosystem, p.home) for p in ecosystems.packages(tree)
    ):
        install = python_env.installer if ecosystem == "python" else ECOSYSTEMS[ecosystem].install
        if command := install(tree, folder):
            found.append(str(Check(command, folder=folder)))
    return tuple(found)


def _units(detector: Detector, settings: Settings, changed: Sequence[str] | None) -> list[_Unit]:
    tree, every, graph = detector.tree, detector.packages, detector.graph
    if settings.setup is not None:
        return [_Unit("", "", every)]
    homes = list(dict.fromkeys((p.ecosystem, p.home) for p in every))
    python = [folder for ecosystem, folder in homes if ecosystem == "python"]

    def serving(check: Check) -> str | None:
        around = [folder for folder in python if holds(folder, check.folder)]
        return max(around, key=len) if around else next(iter(python), None)

    if changed is None or settings.checks is not None:
        wanted = set(homes[:_MOST_UNASKED])
    else:
        wanted = {("python", folder) for folder in python[:1]}
    if changed is not None:
        touched = graph.with_dependencies(graph.affected(changed))
        folders = {check.folder for check in detector.checks(changed)}
        wanted |= {(p.ecosystem, p.home) for p in every if p in touched or p.folder in folders}
    checks = detector.checks(None) if settings.checks is None else find(tree.root, settings)
    return [
        _Unit(
            ecosystem,
            folder,
            [p for p in every if (p.ecosystem, p.home) == (ecosystem, folder)],
            [check for check in checks if ecosystem == "python" and serving(check) == folder],
        )
        for ecosystem, folder in homes
        if (ecosystem, folder) in wanted
        if ecosystem == "python" or ECOSYSTEMS[ecosystem].install(tree, folder)
    ]


class _Installer:
    def __init__(
        self,
        workspace: Workspace,
        tree: Tree,
        settings: Settings,
        secrets: Mapping[str, str],
        process_dir: str | None,
        log: str | None,
        stop: threading.Event | None,
    ) -> None:
        assert workspace.slot
        self._workspace, self._slot, self._tree = workspace, workspace.slot, tree
        self._settings, self._secrets = settings, secrets
        self._process_dir, self._log, self._stop = process_dir, log, stop
        self._known = _load(self._slot.folder).units
        self._failures: list[str] = []

    def ensure(self, unit: _Unit) -> list[str]:
        slot, key, inputs = self._slot, f"{unit.ecosystem}:{unit.folder}", self._inputs(unit)
        last = self._known.get(key) or _Install(-1, -1)
        places = [p for p in _places(unit, slot.folder, slot.path) if self._is_ours(p)]
        same, intact = last.inputs == inputs, last.contents == _contents(places)
        whole = all(os.path.lexists(f"{slot.path}/{path}") for path in last.outputs)
        if same and intact and whole and last.failed_in in (None, slot.record.run):
            return []
        notes = []
        if not intact:
            if same and last.contents != -1 and all(map(os.path.isdir, places[:1])):
                notes.append(
                    "Installed dependencies had been edited. No commit holds such an edit, "
                    "so they were installed afresh."
                )
            for place in places:
                remove(place)
        self._save(key, msgspec.structs.replace(last, contents=-1))
        self._failures = []
        outputs = self._install_aside(unit, key, inputs, last.outputs)
        if self._stop and self._stop.is_set():
            return notes
        works = not self._failures or (same and last.works)
        # What once worked can only have been broken by the source, and a repair may mend that.
        failed_in = None if not self._failures else "" if works else slot.record.run
        self._save(key, _Install(inputs, _contents(places), outputs, failed_in, works))
        return notes + self._failures

    def _is_ours(self, place: str) -> bool:
        """Whether set-up may remove a folder: it can fill it again, and no commit holds it."""
        path = os.path.relpath(place, self._slot.path)
        return path.startswith("../") or not (
            self._settings.setup == ()
            or any(holds(path, copied) for copied in self._slot.record.copied)
            or self._slot.files.git("ls-files", "--", f":(literal){path}")
        )

    def _save(self, key: str, install: _Install) -> None:
        self._known[key] = install
        record = _Installs(tree=self._slot.path, units=self._known)
        record_files.save(f"{self._slot.folder}/installs.json", record)

    def _inputs(self, unit: _Unit) -> int:
        names = []
        for package in unit.packages:
            own = [package.manifest, *ECOSYSTEMS[package.ecosystem].locks.split()]
            if package.ecosystem == "python":
                own += python_env.requirement_files(self._tree, package.folder)
            names += [join(package.folder, name) for name in own]
        named = re.findall(r"[\w./-]+", " ".join(self._settings.setup or ()))
        named += ["Makefile"] if "make" in named else []
        names += [name for name in named if not within(name, self._slot.files.left_out)]
        lenders = [environment.lender() or "" for environment in self._environments(unit)]
        known = (
            self._settings.setup,
            self._workspace.repo.checkout,
            [*map(os.path.realpath, lenders)],
        )
        tools = [(check.command, check.needs) for check in unit.checks]
        digest = zlib.crc32(ascii((known, lenders, tools)).encode())
        for name in names:
            if os.path.isfile(path := f"{self._tree.root}/{name}"):
                with open(path, "rb") as file:
                    digest = zlib.crc32(os.fsencode(name) + file.read(), digest)
        return digest

    def _environments(self, unit: _Unit) -> list[python_env.Environment]:
        homes = dict.fromkeys(p.home for p in unit.packages if p.ecosystem == "python")
        return [python_env.Environment(self._workspace, self._tree, home) for home in homes]

    def _install_aside(
        self, unit: _Unit, key: str, inputs: int, earlier: Sequence[str]
    ) -> tuple[str, ...]:
        """Installs, and keeps what that writes out of the work. Returns the paths made."""
        slot = self._slot
        before, present = slot.files.tree(), set(slot.files.untracked("--directory"))
        with self._workspace.installing():
            self._install(unit, key, inputs)
            made = set(slot.files.untracked("--directory", "--exclude=__pycache__")) - present

            def standing(paths: Iterable[str]) -> tuple[str, ...]:
                return tuple(sorted(p for p in {*paths, *made} if _stands(f"{slot.path}/{p}")))

            slot.note(outputs=standing(slot.record.outputs))
            if slot.files.tree() != before:  # such as a lock file that the installer rewrote
                slot.files.become(before)
            return standing(earlier)

    def _install(self, unit: _Unit, key: str, inputs: int) -> None:
        folder, environments = unit.folder, self._environments(unit)
        if not unit.ecosystem:
            for environment in environments:
                environment.borrow(lambda command: self._run(command, ""))
            for command in self._settings.setup or ():
                self._must(command, environments[0].folder if environments else "", inside="")
        elif environments:
            for other, record in self._twins(unit, key, inputs):
                with suppress(OSError):
                    if environments[0].copy_from(other, record.tree):
                        return
            environments[0].fill(
                lambda command: self._run(command, folder),
                lambda command: self._must(command, folder, folder),
                unit.checks,
            )
        elif line := ECOSYSTEMS[unit.ecosystem].install(self._tree, folder):
            # pnpm links from its store, which is as quick, and writes whole paths in its scripts.
            if unit.ecosystem in _INSTALLED_IN and not line.startswith("pnpm"):
                twin = next((record.tree for _, record in self._twins(unit, key, inputs)), None)
                self._seed(unit, twin or self._workspace.repo.checkout)
            self._must(line, folder, folder)

    def _twins(self, unit: _Unit, key: str, inputs: int) -> Iterator[tuple[str, _Installs]]:
        """The other workspaces that hold an untouched install from the same manifests."""
        pool = os.path.dirname(self._slot.folder)
        for other in (f"{pool}/{name}" for name in sorted(os.listdir(pool))):
            if other != self._slot.folder and os.path.isdir(other):
                if Slot(self._slot.repo, other).record.confined:
                    continue  # A stranger's code may have changed it unseen.
                record = _load(other)
                install = record.units.get(key)
                usable = (
                    install
                    and install.inputs == inputs
                    and install.failed_in in (None, self._slot.record.run)
                )
                if (
                    install
                    and usable
                    and install.contents == _contents(_places(unit, other, record.tree))
                ):
                    yield other, record

    def _seed(self, unit: _Unit, source_tree: str) -> None:
        """Copies installed packages, so that only what is new needs the network."""
        places = (_places(unit, "", tree) for tree in (source_tree, self._slot.path))
        for source, target in zip(*places, strict=True):
            if os.path.isdir(source) and not os.path.lexists(target):
                try:
                    shutil.copytree(source, target, True, shutil.ignore_patterns(".cache", ".vite"))
                except OSError:
                    remove(target)

    def _run(
        self, command: str | Sequence[str], folder: str, inside: str | None = None
    ) -> process.Exit:
        env = python_env.variables(self._workspace, folder, installing=bool(self._settings.setup))
        if inside is not None:  # an installer, and no probe of the environment
            env |= {**_UNATTENDED, **self._secrets}
        return self._workspace.run(
            command,
            env,
            folder if inside is None else inside,
            downloads=inside is not None,
            timeout=self._settings.check_timeout,
            stop=self._stop,
            process_dir=self._process_dir,
            log=self._log,
        )

    def _must(self, command: str, folder: str, inside: str) -> bool:
        """Runs an installer in `inside`, with the Python of `folder`. Tells whether it worked."""
        done = self._run(command, folder, inside)
        if done.ended == "stopped" or (done.ended == "exit" and not done.code):
            return True
        said = "it took too long" if done.ended == "timeout" else done.output.strip()
        if self._settings.setup is not None:
            raise SizeupError(
                f"The set-up command `{command}` failed: {tail(said, 2000)}\n",
                "Mend it, or the `setup` setting in sizeup.toml.",
            )
        why = f"Its output is in {self._log}." if self._log else tail(said, 300)
        if done.code == 127:
            why = f"{one_line(said.rpartition(chr(10))[2], 120)}."
        self._failures.append(
            f"Set-up (`{one_line(str(Check(command, folder=inside)), 60)}`) failed, so the checks "
            f"may not run. {why} Name a command that works with `setup` in sizeup.toml."
        )
        return False


def _load(slot_folder: str) -> _Installs:
    return record_files.load(f"{slot_folder}/installs.json", _Installs) or _Installs(units={})


def _places(unit: _Unit, slot_folder: str, tree: str) -> list[str]:
    """The folders that hold what `unit` installed."""
    found = [
        python_env.location(slot_folder, package.home)
        if package.ecosystem == "python"
        else os.path.join(tree, package.folder, _INSTALLED_IN[package.ecosystem])
        for package in unit.packages
        if package.ecosystem in ("python", *_INSTALLED_IN)
    ]
    if not unit.ecosystem:
        found += [
            os.path.join(tree, p.home, ".venv") for p in unit.packages if p.ecosystem == "python"
        ]
    return list(dict.fromkeys(found))


def _contents(places: Iterable[str]) -> int:
    """A digest of the name, size and time of each installed file. No file is opened."""
    digest, waiting = 0, list(places)
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                if _WRITTEN_BY_TOOLS.fullmatch(entry.name):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                else:
                    facts = entry.stat(follow_symlinks=False)
                    seen = f"{entry.path} {facts.st_size} {facts.st_mtime_ns}"
                    digest += zlib.crc32(os.fsencode(seen))
    return digest


def _stands(path: str) -> bool:
    return os.path.lexists(path) and not (
        os.path.isdir(path) and os.listdir(path) == ["__pycache__"]
    )
