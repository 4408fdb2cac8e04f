"""Runs a job's set-up steps, and spares those whose result is already there.

A step is spared while all that it read is the same, and all that it made is untouched. Otherwise
what it made is removed, and it runs as on a fresh checkout.
"""

import hashlib
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec.structs import replace

from sizeup import process
from sizeup.checks import languages, reads, siblings, tool_versions
from sizeup.checks.install_store import Install, Store
from sizeup.checks.languages.language import Language, Site
from sizeup.checks.manifests import Tree, holds
from sizeup.checks.steps import CiStep, Job
from sizeup.config.settings import Settings
from sizeup.workspace.run_workspace import Workspace

RunStep = Callable[[dict[str, str]], process.Exit]

_STAND_IN_SECONDS = 3600  # until an index that could not be reached is tried again
# How installers say that a connection failed. An index that answers "no" is another matter.
NO_INDEX = re.compile(
    r"\bE(?:NOTFOUND|AI_AGAIN|NETUNREACH|NOTCACHED|CONNREFUSED|CONNRESET|TIMEDOUT)\b"
    r"|(?i:after connection broken|error sending request|network connectivity is disabled"
    r"|all attempts to connect|could not resolve host|connection (?:refused|reset|aborted)"
    r"|name or service not known|failure in name resolution|nodename nor servname"
    r"|network is unreachable|dial tcp|UnknownHostException|unable to load the service index)"
)


class Installed(NamedTuple):
    ok: bool
    output: str = ""
    inputs: frozenset[str] | None = None  # the files that it read when it ran, if that is known


@dataclass
class _Unit:
    """The set-up steps of a job that fill one place. Jobs with the same steps share it."""

    key: str
    steps: tuple[CiStep, ...]
    sites: list[tuple[Language, Site]]
    variables: dict[str, str]
    is_known: bool  # False if a step is a command of the project's own, which may do anything


class Installer:
    def __init__(self, workspace: Workspace, settings: Settings, limits: Mapping[str, Any]) -> None:
        """`limits` are process.run's."""
        self._workspace, self._settings, self._limits = workspace, settings, limits
        self._units: list[_Unit] = []  # of the job that is running
        self._variables: dict[str, str] = {}
        self._versions: dict[tuple[str, str], tool_versions.Choice] = {}
        self.notes: list[str] = []

    def variables(self, job: Job) -> dict[str, str]:
        """Starts a job: puts its installs in place, or clears those that are out of date.

        Returns what to add to the environment of its steps.
        """
        self._look()
        self._units = list(self._units_of(job))
        self._store.park_all_but([unit.key for unit in self._units])
        for unit in self._units:
            self._start(unit)
        self._variables = _merged([self._general(), *(unit.variables for unit in self._units)])
        return dict(self._variables)

    def keep_for_agent(self) -> None:
        """The installs of the job that is running are the agent's from now on."""
        self._store.keep_for_agent([unit.key for unit in self._units])

    def finish(self) -> None:
        """Ends a job. The agent, commit hooks and previews find their installs in place again."""
        self._store.put_back_for_agent()

    def _look(self) -> None:
        """Reads the workspace afresh: the agent, or another Installer, may have been at work."""
        workspace = self._workspace
        self._store = Store(workspace)
        self._tree = Tree(workspace.path, workspace.files)
        self._checkout = Tree(workspace.repo.checkout)
        beside = [] if workspace.for_stranger else siblings.named_by(self._tree, self._checkout)
        record = f"{workspace.slot.folder}/siblings.json"
        self._siblings = siblings.copy(beside, workspace.repo.checkout, workspace.path, record)

    def _general(self) -> dict[str, str]:
        """Programs of the checkout's, such as those of its active environment, are not used."""
        checkout, root = self._workspace.repo.checkout, self._workspace.path
        is_home = holds(checkout, os.path.expanduser("~"))
        folders = [
            root + folder.removeprefix(checkout) if holds(checkout, folder) else folder
            for folder in os.get_exec_path()
        ]
        found = {"PATH": os.pathsep.join(os.get_exec_path() if is_home else folders)}
        if any(re.search(r"(?:^|/)\.?mise\b.*\.toml$", path) for path in self._tree.files):
            # mise trusts by path. Its settings can do no more than the steps that we run anyway.
            found["MISE_TRUSTED_CONFIG_PATHS"] = root
        return found

    def _units_of(self, job: Job) -> Iterator[_Unit]:
        steps = tuple(step for step in job.steps if step.role == "setup")
        used = languages.used_by(job, self._tree)
        if any(place_of(step) is None for step in steps):
            yield self._unit(job, steps, used, is_known=False)
            return
        places = {place: None for step in steps if (place := place_of(step))}
        installed = {name for name, _ in places}
        places |= {(language.name, ""): None for language in used if language.name not in installed}
        for place in places:
            own = tuple(step for step in steps if place_of(step) == place)
            yield self._unit(job, own, [languages.LANGUAGES[place[0]]], is_known=True)

    def _unit(
        self, job: Job, steps: tuple[CiStep, ...], used: Sequence[Language], *, is_known: bool
    ) -> _Unit:
        sites = [(language, self._site(job, steps, language)) for language in used]
        decisive = [(step.command, step.folder, step.shell) for step in steps]
        for_each = [
            (language.name, site.program, site.settings, list(language.draws_on(site)))
            for language, site in sites
        ]
        key = _digest([decisive, for_each, {} if is_known else _given(job, steps)])[:12]
        home = self._store.home(key)
        sites = [(one, site._replace(home=f"{home}/{one.name}")) for one, site in sites]
        chosen = [
            {"PATH": os.path.dirname(site.program)}
            for language, site in sites
            if site.program and site.program != shutil.which(os.path.basename(site.program))
        ]
        variables = _merged([*chosen, *(language.variables(site) for language, site in sites)])
        return _Unit(key, steps, sites, variables, is_known)

    def _site(self, job: Job, steps: tuple[CiStep, ...], language: Language) -> Site:
        configured = self._settings.setup is not None or self._settings.checks is not None
        given = _given(job, steps)
        return Site(
            tree=self._tree,
            checkout=self._checkout,
            packages=[p for p in languages.packages(self._tree) if p.language == language.name],
            job=job,
            steps=steps,
            settings={n: text for n, text in given.items() if re.match(language.settings, n)},
            from_ci=not configured and any(map(_is_from_ci, steps or job.steps)),
            program=self._program(job, language),
            home="",
            run=self._run,
        )

    def _program(self, job: Job, language: Language) -> str | None:
        if not language.versions:
            return None
        named = language.versions.tool, job.versions.get(language.versions.tool, "")
        if named not in self._versions:
            self._versions[named] = tool_versions.choose(language.versions, named[1], self._run)
            self._tell(self._versions[named].note)
        return self._versions[named].program

    def _run(self, command: Sequence[str], folder: str = "") -> process.Exit:
        return self._workspace.run(command, self._general(), folder, **self._limits)

    def _start(self, unit: _Unit) -> None:
        store, key = self._store, unit.key
        if not unit.steps and not any(language.prepare for language, _ in unit.sites):
            return
        last = store.installs.get(key)
        if last and self._is_current(unit, last):
            store.put_in_place(key)
            if store.contents(key) == last.contents:
                self._repeat_if_source_changed(unit)
                return
            if last.for_agent and store.was_written_since(key, last.used):
                self._tell(
                    "Installed packages had been edited. No commit holds such an edit, so they "
                    "were installed again."
                )
        store.clear(key)
        for_agent = bool(last and last.for_agent)
        store.update(key, for_agent=for_agent)
        with store.making(key):
            twin = None
            if unit.is_known and all(language.can_copy(site) for language, site in unit.sites):
                twin = store.copy_from_twin(key, lambda install: self._is_current(unit, install))
            for language, site in () if twin else unit.sites:
                os.makedirs(site.home)
                if language.prepare:
                    language.prepare(site)
        if twin:
            store.installs[key] = replace(
                twin, parked=False, for_agent=for_agent, contents=store.contents(key)
            )
            store.put_in_place(key)
            self._repeat_if_source_changed(unit)
        elif not self._is_stopped():
            # A tool with a warm cache does not open all that it opened the first time.
            store.update(key, read=last.read if last else ())
            self._record_inputs(unit)

    def _repeat_if_source_changed(self, unit: _Unit) -> None:
        install = self._store.installs[unit.key]
        if install.source != self._inputs(unit, install)[1]:
            self._store.remove_empty_folders(unit.key)
            self._store.update(unit.key, done=())

    def _record_inputs(self, unit: _Unit) -> None:
        inputs, source = self._inputs(unit, self._store.installs[unit.key])
        self._store.update(unit.key, inputs=inputs, source=source)

    def _is_stopped(self) -> bool:
        return bool((stop := self._limits.get("stop")) and stop.is_set())

    def _is_current(self, unit: _Unit, install: Install) -> bool:
        in_time = install.expires is None or time.time() < install.expires
        return in_time and install.inputs == self._inputs(unit, install)[0]

    def _inputs(self, unit: _Unit, install: Install) -> tuple[str, str]:
        """Digests of what decides the install: of all but the project's source, and of that."""
        paths = sorted(self._deciding_paths(unit, install))
        pattern = re.compile(unit.sites[0][0].source_files if unit.is_known else "(?!)")
        source = [(path, self._content(path)) for path in paths if pattern.fullmatch(path)]
        others = [(path, self._content(path)) for path in paths if not pattern.fullmatch(path)]
        outside = [language.draws_on(site) for language, site in unit.sites]
        return _digest([self._siblings, outside, others]), _digest(source)

    def _deciding_paths(self, unit: _Unit, install: Install) -> set[str]:
        if not install.all_reads_seen and (
            not unit.is_known or any(language.reads_source(site) for language, site in unit.sites)
        ):
            return set(self._tree.files)
        # A step that looks for a file in vain is not seen to read it, and it may be there now.
        folders = [step.folder for step in unit.steps] or [""]
        return {
            *install.read,
            *(
                path
                for language, _ in unit.sites
                for path in languages.dependency_files(self._tree, language)
                if any(holds(f, path) or holds(os.path.dirname(path), f) for f in folders)
            ),
        }

    def _content(self, path: str) -> object:
        if path.endswith("/"):
            return sorted({name.partition("/")[0] for name in self._tree.under(path[:-1])})
        full = f"{self._tree.root}/{path}"
        if os.path.isfile(full):
            with suppress(OSError), open(full, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        return None

    def ensure(self, job: Job, step: CiStep, env: Mapping[str, str], run: RunStep) -> Installed:
        """Sees to a set-up step of the job that `variables` started. `run` runs it as written."""
        unit = self._unit_with(step)
        install = self._store.installs[unit.key]
        # A command of the project's own may fill a database, which starts empty each time.
        if str(step) not in install.done or (job.services and place_of(step) is None):
            result = self._install(unit, step, self._own_variables(unit, env), run)
            if not result.ok:
                return result
            install = self._store.installs[unit.key]
        self._tell(install.note)
        files = frozenset(path for path in self._deciding_paths(unit, install) if path[-1] != "/")
        return Installed(True, inputs=files if install.all_reads_seen else None)

    def _unit_with(self, step: CiStep) -> _Unit:
        """The step may differ from the job's own, in that its expressions are filled in."""
        units = [unit for unit in self._units if unit.steps]
        place = place_of(step) or ("", "")
        same_place = [unit for unit in units if place_of(unit.steps[0]) == place]
        same_language = [unit for unit in units if unit.sites and unit.sites[0][0].name == place[0]]
        return (same_place or same_language or units)[0]

    def _own_variables(self, unit: _Unit, env: Mapping[str, str]) -> dict[str, str]:
        """Where two of a job's units name a folder for tools, each installs in its own."""
        own = {
            name: value
            for name, value in unit.variables.items()
            if name != "PATH" and env.get(name) == self._variables[name]
        }
        return {**env, **own}

    def _install(self, unit: _Unit, step: CiStep, env: dict[str, str], run: RunStep) -> Installed:
        store, key = self._store, unit.key
        earlier, seen, stood_in = store.installs[key], reads.Seen(complete=True), False
        lenders = unit.sites if unit.is_known else []
        tool = languages.tool_installed_by(step.command)
        has_tool = bool(tool and shutil.which(tool, path=self._general()["PATH"]))
        ended = process.Exit(0, "", "exit", 0)
        with store.making(key):
            if not has_tool and not any(one.borrow(site, step) for one, site in lenders):
                ended, seen = self._watched(unit, lambda: run(env))
                offline = _failed(ended) and NO_INDEX.search(ended.output)
                # A stranger's installer may have planted links for us to write through.
                if offline and not self._workspace.for_stranger:
                    stood_in = any(
                        language.stand_in(site, step, lambda: not _failed(run(env)))
                        for language, site in lenders
                    )
        if _failed(ended) and not stood_in:
            return Installed(
                False, "It took too long." if ended.ended == "timeout" else ended.output
            )
        outputs = store.installs[key].outputs
        # Python lists the folder that it starts in. What matters there is a dependency file.
        listed = (seen.listed & self._source_folders()) - {"", step.folder}
        read = {*seen.opened, *(f"{folder}/" for folder in listed)}
        store.update(
            key,
            done=tuple(dict.fromkeys([*earlier.done, str(step)])),
            read=tuple(sorted(read.difference(outputs).union(earlier.read))),
            all_reads_seen=earlier.all_reads_seen and seen.complete,
        )
        if stood_in:
            note = (
                f"{step.quoted} could not reach its package index, so copies of your own "
                "packages were used."
            )
            store.update(key, expires=time.time() + _STAND_IN_SECONDS, note=note)
        if earlier.inputs:  # An earlier step may have failed, and been allowed to.
            self._record_inputs(unit)
        return Installed(True)

    def _source_folders(self) -> set[str]:
        return reads.folders_of(self._tree.files)

    def _watched(
        self, unit: _Unit, run: Callable[[], process.Exit]
    ) -> tuple[process.Exit, reads.Seen]:
        root = self._tree.root
        # uv takes a local package's build from its cache while the manifest's time is the same.
        manifests = [
            p for one, _ in unit.sites for p in languages.dependency_files(self._tree, one)
        ]
        # An earlier step may have built what this one installs, such as dist/*.whl.
        built = [word for step in unit.steps for word in re.findall(r"[\w.-]+(?=/)", step.command)]
        folders = self._source_folders().union(built) - {".", ".."}
        with reads.touched(root, manifests), reads.watch(root, folders) as seen:
            ended = run()
        return ended, seen

    def _tell(self, note: str | None) -> None:
        if note and note not in self.notes:
            self.notes.append(note)


def place_of(step: CiStep) -> tuple[str, str] | None:
    """The language and folder in which a step installs. None unless it is just one language's."""
    found = languages.installed_by(step.command)
    if len(found) != 1:
        return None
    return found[0].name, "" if found[0].one_install_for_each_job else step.folder


def _given(job: Job, steps: Sequence[CiStep]) -> dict[str, str]:
    """The variables that the project gives to these steps."""
    return job.env | {name: text for step in steps for name, text in step.env.items()}


def _is_from_ci(step: CiStep) -> bool:
    return bool(re.search(r"\.ya?ml\b", step.source)) and not re.search(
        r"pre-commit-config|[Tt]askfile", step.source
    )


def _failed(ended: process.Exit) -> bool:
    return ended.ended != "exit" or ended.code != 0


def _digest(facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def _merged(several: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """The later ones win. Their PATHs go in front."""
    merged: dict[str, str] = {}
    for variables in several:
        folders = [part for one in (variables, merged) for part in one.get("PATH", "").split(":")]
        merged |= {**variables, "PATH": os.pathsep.join(dict.fromkeys(filter(None, folders)))}
    return merged
