"""What one workspace's commands may reach, and the sandboxes that hold them to it."""

import os
import subprocess
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from typing import Any, NamedTuple

from sizeup import process
from sizeup.config.settings import Settings
from sizeup.errors import SizeupError
from sizeup.workspace import package_tools, sandbox
from sizeup.workspace.git import Repo
from sizeup.workspace.machine import mounts, srt, user_home, user_terminal, variables
from sizeup.workspace.machine.allowances import Allowances
from sizeup.workspace.machine.bubblewrap import Sandbox
from sizeup.workspace.machine.gateway import Address, Gateway
from sizeup.workspace.machine.private_home import PrivateHome
from sizeup.workspace.machine.sandbox_tool import Tool

_DATABASE_SOCKETS = ("/run/postgresql", "/run/mysqld", "/run/redis")


class Folders(NamedTuple):
    own: str  # for the sandbox's own files, which commands can only read
    home: str
    scratch: str
    writable: tuple[str, ...]  # besides the home and the scratch folder
    siblings: tuple[str, ...] = ()


class Started(NamedTuple):
    """Where commands run. Without bubblewrap, that is the machine itself."""

    sandbox: Sandbox | None = None
    gateway: Gateway | None = None  # None also where the sandbox has the machine's network
    rules: tuple[Tool, srt.Rules, Folders] | None = None  # for srt

    def run(
        self, command: Sequence[str], env: Mapping[str, str], cwd: str, **limits: Any
    ) -> process.Exit:
        if self.sandbox:
            return process.run(command, cwd=cwd, env=env, start=self.sandbox.start, **limits)
        stdin = limits.get("stdin")
        if isinstance(stdin, int) and os.isatty(stdin):
            # A session's leader takes the first terminal that it opens as its own.
            command = ["/bin/sh", "-c", 'exec "$@" <>"$0"', os.ttyname(stdin), *command]
        command, env = self._wrapped(command, env)
        return process.run(command, cwd=cwd, env=env, **limits)

    def attach(self, command: Sequence[str], env: Mapping[str, str], cwd: str) -> int:
        if self.sandbox:
            return user_terminal.attach(self.sandbox, command, cwd, env)
        command, env = self._wrapped(command, env)
        return subprocess.call(command, cwd=cwd, env=env)

    def _wrapped(
        self, command: Sequence[str], env: Mapping[str, str]
    ) -> tuple[Sequence[str], Mapping[str, str]]:
        if not self.rules:
            return command, env
        tool, rules, folders = self.rules
        return srt.wrapped(tool.path, rules, folders.own, command, env, folders.scratch)


class Confinement:
    """Nothing that commands can write decides what they reach."""

    def __init__(
        self,
        tool: Tool,
        settings: Settings,
        repo: Repo,
        folders: Folders,
        allowed: Allowances,
        *,
        trusted: bool,
    ) -> None:
        self.tool, self.folders, self.allowed = tool, folders, allowed
        self.inherited = variables.in_sandbox(settings, allowed.variables, trusted=trusted)
        self._settings, self._repo, self._trusted = settings, repo, trusted

    @cached_property
    def view(self) -> sandbox.View:
        siblings, also = self.folders.siblings, self.allowed.readable
        return sandbox.view(
            self._settings, self._repo, also, trusted=self._trusted, siblings=siblings
        )

    @cached_property
    def home(self) -> PrivateHome:
        admitted = (*self.allowed.readable, *self.allowed.writable)
        work = f"{self.folders.own}/overlays"
        return PrivateHome(self.folders.home, work, self.view, admitted, git_settings=self._trusted)

    @property
    def writable(self) -> tuple[str, ...]:
        folders = self.folders
        return (*folders.writable, folders.home, folders.scratch, *self.allowed.writable)

    def environment(self, given: Mapping[str, str]) -> dict[str, str]:
        """The whole environment of a command that is to have the variables `given`."""
        found = {**self.inherited, "TMPDIR": "/tmp"}
        if self.tool.name == "bubblewrap":
            found |= dict.fromkeys(found.keys() & {"USER", "LOGNAME"}, mounts.account()[0])
        return found | self.home.variables(self.inherited, given)

    def start(
        self,
        lifetime: ExitStack,
        local_names: Collection[str] = (),
        readable: Iterable[str] = (),
        writable: Iterable[str] = (),
    ) -> Started:
        """A sandbox that ends with `lifetime`. In it, `local_names` lead to its loopback."""
        view, own = self.view, self.folders.own
        # Codex lets its commands write all of the temporary folder.
        if os.path.islink(self.folders.scratch):
            raise SizeupError(f"{self.folders.scratch} has been replaced by a link.", "Try again.")
        shown, changed = (*view.readable, *readable), (*self.writable, *writable)
        if self.tool.name == "srt":
            hosts = (*self._indexes, *self.allowed.hosts)
            rules = srt.Rules(view.hidden, shown, changed, hosts, loopback=self._trusted)
            return Started(rules=(self.tool, rules, self.folders))
        admitted = {*map(os.path.realpath, (*self.allowed.readable, *self.allowed.writable))}
        hidden = (*view.hidden, *(path for path in sandbox.sockets(view) if path not in admitted))
        options = [*lifetime.enter_context(self.home.mounted()), self.tool.path]
        options += mounts.confining(hidden, shown, changed)
        options += mounts.replacing(mounts.account_files(self.home.path), own)
        if self.allowed.network:
            resolver = os.path.realpath("/etc/resolv.conf")  # which may be in a hidden folder
            options += ["--ro-bind-try", resolver, resolver]
            return Started(lifetime.enter_context(closing(Sandbox(options))))
        return self._with_own_network(lifetime, options, local_names, user_home.index_addresses())

    def start_open(
        self, lifetime: ExitStack, addresses: Iterable[str], *, ends_processes: bool
    ) -> Started:
        """A sandbox with a loopback of its own, which hides only the sockets of databases."""
        options = [self.tool.path, "--dev-bind", "/", "/"]
        for folder in filter(os.path.isdir, _DATABASE_SOCKETS):
            options += ["--tmpfs", folder]
        return self._with_own_network(
            lifetime, options, (), addresses, ends_processes=ends_processes
        )

    def _with_own_network(
        self,
        lifetime: ExitStack,
        options: list[str],
        local_names: Collection[str],
        addresses: Iterable[str],
        *,
        ends_processes: bool = True,
    ) -> Started:
        names = mounts.replacing(mounts.name_files(local_names), self.folders.own)
        started = Sandbox([*options, *names, "--unshare-net"], ends_processes=ends_processes)
        lifetime.callback(started.close)
        allowed = dict.fromkeys(map(Address.parse, (*addresses, *self.allowed.hosts)))
        try:
            gateway = Gateway(started, allowed, lambda: self._indexes)
        except OSError as error:
            raise SizeupError(f"The sandbox's network cannot be set up: {error}.") from error
        lifetime.callback(gateway.close)
        return Started(started, gateway)

    @cached_property
    def _indexes(self) -> tuple[str, ...]:
        return package_tools.ask(self._repo.root).hosts
