"""Starts a workspace's servers with no data, and waits until they can be used."""

import hashlib
import math
import os
import shutil
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Protocol

from sizeup import locks, process
from sizeup.config import PROJECT_FILE, Settings
from sizeup.environment import cache_dir
from sizeup.errors import SizeupError
from sizeup.text import duration, one_line, tail
from sizeup.workspace.disk import remove, throw_away
from sizeup.workspace.machine.databases import Database, kind_of
from sizeup.workspace.machine.port_bridge import in_background
from sizeup.workspace.service_records import Service

START_SECONDS = 120
_AS_NOBODY = """\
chown -R 65534:65534 "$0" && exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@" """
# Ends the server when its input closes, which happens even if sizeup is killed.
_LIFELINE = """\
exec 3<&0
(read -r line <&3; trap '' TERM; kill 0; sleep 2; kill -KILL 0) >/dev/null 2>&1 &
exec "$@" </dev/null 3<&-"""


class Run(Protocol):
    def __call__(
        self, command: Sequence[str], env: Mapping[str, str], cwd: str, **limits: Any
    ) -> process.Exit: ...


class NeverReady(SizeupError):
    """The server kept running, but could not be used in time."""


def with_configured(services: Iterable[Service], settings: Settings) -> list[Service]:
    """Adds the services of the project's settings. Each replaces one of CI's with its name."""
    by_name = {service.name: service for service in services}
    for name, given in settings.services.items():
        kind = kind_of(given.image)
        ports = {kind.usual_port: given.port} if kind and given.port else {}
        fields = {"image": given.image, "start": given.start, "ready": given.ready}
        by_name[name] = Service(name=name, env=dict(given.env), ports=ports, **fields)
    return list(by_name.values())


def database_for(service: Service) -> tuple[Database, str]:
    """How to start a service that has an image, and the program. Raises if there is none."""
    if not (kind := kind_of(service.image)):
        raise SizeupError(
            f"The service {service.name} needs the image {service.image}, and sizeup starts only "
            "PostgreSQL, MySQL, MariaDB and Redis by itself.",
            f"Give it `start` and `ready` commands under [services.{service.name}] in "
            f"{PROJECT_FILE}.",
        )
    database = kind(service)
    if not (program := database.find_program()):
        raise SizeupError(
            f"The service {service.name} needs {database.title}, and `{database.programs[0]}` is "
            "not installed.",
            f"Install it, such as with `{database.install}`.",
        )
    return database, program


class Servers:
    """The servers of one workspace. They end when `lifetime` does."""

    def __init__(
        self,
        run: Run,
        connect: Callable[[int], socket.socket],
        folder: str,
        lifetime: ExitStack,
        *,
        as_root: bool,
    ) -> None:
        self._run, self._connect, self._lifetime = run, connect, lifetime
        self._folder, self._as_root = folder, as_root
        self._ports: set[int] = set()

    def start_database(self, service: Service) -> None:
        """Of two for one port, such as those of two jobs, only the first starts."""
        database, program = database_for(service)
        if database.port not in self._ports:
            self._require_free_port(database)
            _await(service, self._launch(database, program), partial(self._answers, database))
            self._ports.add(database.port)

    def start_own(self, service: Service, env: Mapping[str, str], cwd: str) -> None:
        """Starts a service by the commands that the project gives for it."""
        env = {**env, **service.env, "SIZEUP_SERVICE_DIR": self._new_folder()}
        server = self.keep_running(["/bin/sh", "-c", service.start], env, cwd)
        ready = ["/bin/sh", "-c", service.ready]
        _await(service, server, lambda: not self._run(ready, env, cwd, timeout=30).code)

    def keep_running(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: str
    ) -> Future[process.Exit]:
        lifeline, held = os.pipe()
        stop, leftovers = threading.Event(), ExitStack()
        ended: Future[process.Exit] = Future()

        def serve() -> None:
            limits = {"timeout": math.inf, "stop": stop, "leftovers": leftovers}
            try:
                command = ["/bin/sh", "-c", _LIFELINE, "sh", *argv]
                ended.set_result(self._run(command, env, cwd, stdin=lifeline, **limits))
            except Exception as error:
                ended.set_exception(error)

        def end() -> None:
            stop.set()
            wait([ended])
            leftovers.close()
            os.close(lifeline)
            os.close(held)

        in_background(serve)
        self._lifetime.callback(end)
        return ended

    def _require_free_port(self, database: Database) -> None:
        with suppress(OSError), self._connect(database.port):
            raise SizeupError(
                f"Another program is using port {database.port}, where the checks expect the "
                f"service {database.service.name}. They were not run, since they could change "
                "its data.",
                "Stop that program, or see `sizeup doctor` on giving each workspace its own ports.",
            )

    def _launch(self, database: Database, program: str) -> Future[process.Exit]:
        data = f"{self._new_folder(for_nobody=self._as_root)}/data"
        os.mkdir(data, 0o700)
        if script := database.creation_script(program):
            self._fill(data, database, program, script)
        for name, text in database.start_files().items():
            with open(f"{data}/{name}", "w", encoding="utf-8") as file:
                file.write(text)
        return self.keep_running(
            self._unprivileged(database.start_command(program, data), data), {}, data
        )

    def _fill(self, data: str, database: Database, program: str, script: str) -> None:
        """Creating a server's files takes seconds, so a copy is kept for the next workspace."""
        key = hashlib.sha256(repr((script, os.stat(program).st_mtime_ns)).encode()).hexdigest()
        template = f"{cache_dir()}/services/{key[:24]}"
        with ExitStack() as held:
            with suppress(OSError):  # Without a cache, every start creates the files.
                held.enter_context(locks.hold(f"{template}.lock"))
            if os.path.isdir(template):
                held.close()
                shutil.copytree(template, data, copy_function=shutil.copyfile, dirs_exist_ok=True)
                return
            command = self._unprivileged(["/bin/sh", "-ec", script], data)
            made = self._run(command, {}, data, timeout=START_SECONDS)
            if made.code:
                raise _failure(database.service, made)
            with suppress(OSError):
                remove(f"{template}.new")
                shutil.copytree(data, f"{template}.new", copy_function=shutil.copyfile)
                os.rename(f"{template}.new", template)

    def _new_folder(self, *, for_nobody: bool = False) -> str:
        """Root's own folders may be closed to the user who runs its databases."""
        folder = tempfile.mkdtemp(prefix="sizeup-", dir="/tmp" if for_nobody else self._folder)
        self._lifetime.callback(throw_away, folder)
        return folder

    def _unprivileged(self, argv: list[str], data: str) -> list[str]:
        """Databases refuse to run as root."""
        if not self._as_root:
            return argv
        return ["/bin/sh", "-c", _AS_NOBODY, os.path.dirname(data), *argv]

    def _answers(self, database: Database) -> bool:
        with suppress(OSError), self._connect(database.port) as connection:
            connection.settimeout(5)
            return database.is_ready(connection)
        return False


def _await(service: Service, server: Future[process.Exit], is_ready: Callable[[], bool]) -> None:
    """A start command that exits well has left its server in the background."""
    began = time.monotonic()
    while not is_ready():
        waited = time.monotonic() - began
        if server.done() and server.result().code:
            raise _failure(service, server.result())
        if waited > START_SECONDS:
            raise NeverReady(
                f"The service {service.name} was not ready within {duration(START_SECONDS)}.",
                f"Check its `ready` command in {PROJECT_FILE}." if service.ready else "",
            )
        time.sleep(min(0.005 + waited / 20, 1))


def _failure(service: Service, ended: process.Exit) -> SizeupError:
    said = one_line(tail(ended.output.strip(), 600), 600)
    remedy = "Install its program, or correct its `start` command." if ended.code == 127 else ""
    return SizeupError(f"The service {service.name} did not start: {said}", remedy)
