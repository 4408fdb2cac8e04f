"""Runs everything that a workspace runs: set-up, checks, hooks, previews, `try` and the agent.

The machine starts when a command first needs it. It stops after each job and after each of the
agent's turns, so that nothing which one of them left running reaches the next.
"""

import os
import re
import shutil
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from sizeup import locks, process
from sizeup.config.settings import Settings
from sizeup.environment import data_dir
from sizeup.errors import SizeupError, UsageError
from sizeup.workspace.disk import remove, unshare
from sizeup.workspace.git import Repo
from sizeup.workspace.machine import sandbox_tool, services, variables, withheld
from sizeup.workspace.machine.allowances import allowances
from sizeup.workspace.machine.confinement import Confinement, Folders, Started
from sizeup.workspace.service_records import Service

Command = str | Sequence[str]
_HOST_NAME = re.compile(r"[\w.-]+", re.ASCII)


def as_words(command: Command) -> list[str]:
    return ["/bin/sh", "-c", command] if isinstance(command, str) else list(command)


def require_program(argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> None:
    program = os.path.join(cwd, argv[0]) if "/" in argv[0] else argv[0]
    if not shutil.which(program, path=env.get("PATH")):
        raise UsageError(f"Cannot run {argv[0]}: there is no such program.", "Check its name.")


@dataclass
class Life:
    """The machine from one start to the next stop."""

    stack: ExitStack
    started: Started
    servers: services.Servers
    wanted: list[Service]
    unstarted: list[Service]  # of those with commands, which may need what set-up installs
    problems: dict[str, SizeupError]  # by service
    copies: dict[str, int]  # those beside the workspace that the sandbox can write


class Machine:
    def __init__(
        self,
        settings: Settings,
        repo: Repo,
        root: str,
        folder: str,
        notes: list[str],
        *,
        trusted: bool,
        writable: Sequence[str] = (),
        find_siblings: Callable[[], Sequence[str]] | None = None,
    ) -> None:
        """`root` holds the files, and `folder` is for what the machine keeps from run to run."""
        self.settings, self.repo, self.root, self.trusted = settings, repo, root, trusted
        self.allowed = allowances(settings, trusted=trusted)
        self.folder = f"{folder}/machine"
        self.agent_has_run = False
        self._home = f"{folder}/home"
        self._unshared_mark = f"{self.folder}/unshared"
        self._notes, self._writable, self._find_siblings = notes, writable, find_siblings
        self._known: dict[str, Service] = {}  # every service that a job has asked for
        self._service_env: dict[str, str] = {}
        self._life: Life | None = None
        self._users = 0  # of the home, other than the machine's own sandbox
        self._in_job = False
        self._refused: list[str] = []
        self._lock = threading.RLock()
        self._closing = ExitStack()

    @cached_property
    def scratch_dir(self) -> str:
        """A link records where it is, so that the next run can remove it after a kill."""
        os.makedirs(self.folder, exist_ok=True)
        record = f"{self.folder}/scratch"
        with suppress(OSError):
            if os.lstat(old := os.readlink(record)).st_uid == os.geteuid():
                remove(old)
        remove(record)
        os.symlink(path := os.path.realpath(tempfile.mkdtemp(prefix="sizeup-")), record)
        self._closing.callback(remove, record)
        self._closing.callback(remove, path)
        return path

    @cached_property
    def confinement(self) -> Confinement | None:
        """None if the user's own request must run without a sandbox. A stranger's never does."""
        siblings = tuple(self._find_siblings()) if self._find_siblings else ()
        if self.trusted and not self.settings.confine:
            return None
        try:
            tool = sandbox_tool.find()
        except SizeupError:
            if self.trusted:
                return None
            raise
        writable = (self.root, *self._writable, self._data_folder)
        folders = Folders(self.folder, self._home, self.scratch_dir, writable, siblings)
        return Confinement(
            tool, self.settings, self.repo, folders, self.allowed, trusted=self.trusted
        )

    @property
    def has_own_ports(self) -> bool:
        confinement = self.confinement
        is_bubblewrap = confinement is not None and confinement.tool.name == "bubblewrap"
        return is_bubblewrap and not self.allowed.network

    def run(
        self,
        command: Command,
        env: Mapping[str, str],
        cwd: str,
        *,
        downloads: bool = False,
        any_host: bool = False,
        **limits: Any,
    ) -> process.Exit:
        """A command that `downloads` gets `setup_secrets`. `any_host` opens the web to it."""
        secrets = (name for name in self.settings.setup_secrets if name in os.environ)
        given = {**env, **{name: os.environ[name] for name in secrets if downloads}}
        life = self.life()
        variables = self.environment(given, cwd, downloads=downloads)
        if not downloads:
            self._start_own_services(life, env)
        gateway = life.started.gateway
        with gateway.open_to_every_host() if gateway and any_host else nullcontext():
            leftovers = life.stack if self._in_job else None
            done = life.started.run(
                as_words(command), variables, cwd, leftovers=leftovers, **limits
            )
        if gateway:
            self._refused, gateway.refused = gateway.refused, []
        return done

    def attach(self, command: Command, env: Mapping[str, str], cwd: str) -> int:
        """Runs the user's command on their terminal, with every service and any host on the web."""
        argv, variables = as_words(command), self.environment(env, cwd)
        require_program(argv, cwd, variables)
        with self._lock:
            self.stop()
            self._life = self._start(self.all_services(), strict=False)
        life = self.life_with_services(env)
        for problem in life.problems.values():
            print(problem, file=sys.stderr)
        gateway = life.started.gateway if self.trusted else None
        with gateway.open_to_every_host() if gateway else nullcontext():
            return life.started.attach(argv, variables, cwd)

    def environment(
        self, given: Mapping[str, str], cwd: str, *, downloads: bool = False
    ) -> dict[str, str]:
        given = {**self.service_env, "PWD": cwd.rstrip("/"), **given}
        if self.confinement:
            return self.confinement.environment(given)
        admitted = self.allowed.variables
        return variables.without_sandbox(self.settings, admitted, downloads=downloads) | given

    def offer_services(self, wanted: Sequence[Service], env: Mapping[str, str] = {}) -> None:
        """Outside a job, these start when a command or the agent first does."""
        with self._lock:
            self.stop()
            self._known |= {service.name: service for service in wanted}
            self._service_env |= env

    @property
    def service_env(self) -> Mapping[str, str]:
        """CI's variables for the services. Where those do not run, they could reach the user's."""
        return self._service_env if self.has_services and not self._in_job else {}

    @contextmanager
    def job(self, wanted: Sequence[Service]) -> Iterator[None]:
        with self._lock:
            self.offer_services(wanted)
            self._life = self._start(services.with_configured(wanted, self.settings))
            self._in_job = True
        try:
            yield
        finally:
            self._in_job = False
            self.stop()

    def turn_at_the_ports(self, stop: threading.Event | None) -> AbstractContextManager[object]:
        """Without ports of their own, the rounds of all the user's workspaces take turns."""
        places = [data_dir(), f"{tempfile.gettempdir()}/sizeup-{os.geteuid()}"]
        while places and not self.has_own_ports and not (stop and stop.is_set()):
            try:
                if lock := locks.try_hold(f"{places[0]}/checks.lock", timeout=0.2):
                    return lock
            except OSError:  # Inside another sandbox, the home folder is read-only.
                places.pop(0)
        return nullcontext()

    def withheld(self, output: str) -> str | None:
        if self._life and self._life.problems:
            return str(next(iter(self._life.problems.values())))
        confinement, given = self.confinement, self.environment({}, self.root)
        bounds = withheld.Bounds(
            allowed=self.allowed,
            variables=os.environ.keys() - given.keys(),
            view=confinement.view if confinement else None,
            home=self._home,
            writable=confinement.writable if confinement else (),
            refused_hosts=self._refused,
            own_loopback=self.has_own_ports,
        )
        return withheld.explain(output, bounds)

    @contextmanager
    def shared_with_agent(self) -> Iterator[None]:
        """Turns may overlap, as those of the lenses do. The last to end stops the machine."""
        with self._lock:
            self.agent_has_run = True
            if not self._users:
                self.stop()
                self._refresh_home()
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self.stop()

    @property
    def has_services(self) -> bool:
        """Whether any run outside a job. On shared ports, they would block others' jobs."""
        return bool(self.all_services()) and self.has_own_ports

    @property
    def is_idle(self) -> bool:
        """Whether nothing of the project's can be running, though one turn is about to."""
        return self._users <= 1 and not (self._life and any(s.start for s in self._life.wanted))

    def life(self) -> Life:
        with self._lock:
            if (old := self._life) and old.started.sandbox and old.copies != self._copies_beside():
                self.stop()
                self._life = self._start(old.wanted, strict=False)
            if not self._life:
                wanted = self.all_services() if self.has_services else []
                self._life = self._start(wanted, strict=False)
            return self._life

    def life_with_services(self, env: Mapping[str, str]) -> Life:
        self._start_own_services(life := self.life(), env)
        return life

    def stop(self) -> None:
        with self._lock:
            life, self._life = self._life, None
            if not life:
                return
            if life.started.sandbox:  # That ends every process at once.
                life.started.sandbox.close()
            life.stack.close()
            self._notes += [str(p) for p in life.problems.values() if str(p) not in self._notes]

    def close(self) -> None:
        with self._closing:
            self.stop()

    def _copies_beside(self) -> dict[str, int]:
        """The inode of each sibling folder that set-up has copied. An install may build there."""
        if not self._find_siblings:
            return {}
        with os.scandir(os.path.dirname(self.root)) as entries:
            folders = (entry for entry in entries if entry.is_dir(follow_symlinks=False))
            return {entry.path: entry.stat().st_ino for entry in folders if entry.name[0] != "."}

    @property
    def _data_folder(self) -> str:
        return f"{self.folder}/services"

    def all_services(self) -> list[Service]:
        return services.with_configured(self._known.values(), self.settings)

    def _refresh_home(self) -> None:
        if self.confinement and not self._users:
            self._unshare_files()
            self.confinement.home.refresh()

    def _unshare_files(self) -> None:
        """An installer that ran with no sandbox may have hard-linked from the user's caches."""
        if not os.path.exists(self._unshared_mark):
            for folder in (self.root, *self._writable):
                unshare(folder)
            Path(self._unshared_mark).touch()

    def note_unconfined_writer(self) -> None:
        remove(self._unshared_mark)

    def _start(self, wanted: list[Service], *, strict: bool = True) -> Life:
        """Unless `strict`, a database that does not start is only a note."""
        remove(self._data_folder)
        os.makedirs(self._data_folder)
        self._refresh_home()
        with ExitStack() as stack:
            confinement, started = self.confinement, Started()
            copies = self._copies_beside()
            if confinement:
                names = [service.name for service in wanted if _HOST_NAME.fullmatch(service.name)]
                beside = [os.path.dirname(self.root)] if self._find_siblings else []
                started = confinement.start(stack, names, readable=beside, writable=copies)
            else:
                self.note_unconfined_writer()
            servers = self._servers(started, stack)
            problems = {}
            for database in (service for service in wanted if not service.start):
                try:
                    servers.start_database(database)
                except SizeupError as problem:
                    if strict:
                        raise
                    problems[database.name] = problem
            own = [service for service in wanted if service.start]
            return Life(stack.pop_all(), started, servers, wanted, own, problems, copies)

    def _servers(self, started: Started, lifetime: ExitStack) -> services.Servers:
        def run(
            command: Sequence[str], env: Mapping[str, str], cwd: str, **limits: Any
        ) -> process.Exit:
            return started.run(command, {"PATH": sandbox_tool.search_path(), **env}, cwd, **limits)

        def connect(port: int) -> socket.socket:
            if started.sandbox:
                return started.sandbox.connect(port)
            return socket.create_connection(("127.0.0.1", port), 5)

        as_root = not started.sandbox and not os.geteuid()
        return services.Servers(run, connect, self._data_folder, lifetime, as_root=as_root)

    def _start_own_services(self, life: Life, env: Mapping[str, str]) -> None:
        """One that fails is tried again before the next command, since set-up may come between."""
        with self._lock:
            for service in list(life.unstarted):
                try:
                    life.servers.start_own(service, self.environment(env, self.root), self.root)
                except services.NeverReady as problem:
                    life.problems[service.name] = problem
                except SizeupError as problem:
                    life.problems[service.name] = problem
                    continue
                else:
                    life.problems.pop(service.name, None)
                life.unstarted.remove(service)
