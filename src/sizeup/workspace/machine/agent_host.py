"""Lets an agent's commands use a workspace's home and services, as its checks do."""

import os
import shlex
import stat
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from functools import partial
from typing import Any

from sizeup import atomic, process
from sizeup.config.settings import Settings
from sizeup.environment import child_env
from sizeup.workspace.disk import remove
from sizeup.workspace.git import discover
from sizeup.workspace.machine import port_bridge, user_home, variables
from sizeup.workspace.machine.allowances import allowances
from sizeup.workspace.machine.bubblewrap import listening_ports, script_command
from sizeup.workspace.machine.confinement import Confinement, Started
from sizeup.workspace.machine.databases import kind_of
from sizeup.workspace.machine.running_machine import (
    Command,
    Life,
    Machine,
    as_words,
    require_program,
)

# What an agent's own sandbox sets for each command.
_SET_BY_AGENTS = ("TMPDIR", "TMP", "TEMP", "PWD", "OLDPWD", "_", "BASH_ENV", "ZDOTDIR")


class AgentHost:
    """The first part is for a program with a sandbox of its own, to put in its settings."""

    def __init__(
        self, machine: Machine, writing: Callable[[], AbstractContextManager[None]] = nullcontext
    ) -> None:
        """`writing` wraps each turn."""
        self._machine, self._writing = machine, writing
        self._bridged: Life | None = None
        self._lock = threading.Lock()

    @property
    def has_own_home(self) -> bool:
        return self._machine.confinement is not None

    @property
    def confines_agent(self) -> bool:
        """Whether a program with no sandbox of its own is put in ours."""
        return not self._machine.trusted

    @property
    def writable(self) -> tuple[str, ...]:
        if not (confinement := self._machine.confinement):
            return ()
        return confinement.folders.home, confinement.folders.scratch

    @property
    def scratch_folder(self) -> str | None:
        """The one of `writable` that is for files that are no part of the work."""
        confinement = self._machine.confinement
        return confinement.folders.scratch if confinement else None

    def shell_folder(self) -> str:
        """Holds `shell_file`. The agent can read it, but not write it."""
        os.makedirs(folder := f"{self._machine.folder}/shell", exist_ok=True)
        return folder

    def shell_file(self) -> str:
        """For a shell to read before each command. zsh finds it by this name, through ZDOTDIR."""
        return f"{self.shell_folder()}/.zshenv"

    def command_variables(self, given: Mapping[str, str]) -> dict[str, str]:
        """What to set for each of the agent's commands, and not for the program itself."""
        if not (confinement := self._machine.confinement):
            return dict(given)
        whole = confinement.inherited | confinement.home.variables(confinement.inherited, given)
        return {k: v for k, v in whole.items() if k in given or os.environ.get(k) != v}

    def services(self) -> list[str]:
        """A few words on each service that the agent's commands can use."""
        machine, described = self._machine, []
        for service in machine.all_services() if machine.has_services else ():
            if kind := kind_of(service.image):
                login = "".join(f", {name}={value}" for name, value in service.env.items())
                described.append(f"{kind.title} on localhost:{kind(service).port}{login}")
            elif service.start:
                described.append(f"{service.name} (`{service.start}`)")
        return described

    @property
    def lacks_services(self) -> bool:
        """Whether the project has services, but no ports of its own to start them on."""
        return bool(self._machine.all_services()) and not self._machine.has_services

    def hidden_variables(self, given: Mapping[str, str]) -> list[str]:
        """The user's variables that checks do not get either."""
        passed = self._machine.environment(given, self._machine.root)
        hidden = os.environ.keys() - passed.keys() - {*_SET_BY_AGENTS}
        return sorted(name for name in hidden if not variables.PROXIES.fullmatch(name))

    def run(
        self,
        command: Command,
        *,
        env: Mapping[str, str],
        cwd: str,
        has_sandbox: bool,
        workspace_env: Mapping[str, str],
        readable: Iterable[str],
        **limits: Any,
    ) -> process.Exit:
        """Runs the agent's program. `env` is all of its environment."""
        machine, argv = self._machine, as_words(command)
        with self._writing(), machine.shared_with_agent(), ExitStack() as turn:
            confinement, place = machine.confinement, Started()
            life = machine.life_with_services(workspace_env) if machine.has_services else None
            if not has_sandbox:
                env = {**env, **self._database_variables()}
            if has_sandbox:
                self._bridge(life)
                argv[:0] = turn.enter_context(confinement.home.mounted()) if confinement else []
            elif confinement and self.confines_agent:
                own = self._for_whole_program(confinement)
                given = {
                    name: value for name, value in env.items() if os.environ.get(name) != value
                }
                place = own.start(turn, readable=[*readable, *_files_made_for(argv, given)])
                env = own.environment(given)
            elif confinement and life:
                place = self._open_sandbox(confinement, turn, life, [*argv, *env.values()])
                env = _without_proxies(env)
            if life:
                _forward_services(life, place)
            if not (has_sandbox or self.confines_agent):
                machine.note_unconfined_writer()
            return place.run(argv, env, cwd, **limits)

    def run_for_user(
        self, argv: Sequence[str], cwd: str, workspace_env: Mapping[str, str], process_dir: str
    ) -> int:
        """Runs the user's own agent or editor on their terminal, as them.

        It has the workspace's services in place of the user's databases. A window that it leaves
        open is not ended.
        """
        machine = self._machine
        env = {
            name: value
            for name, value in child_env().items()
            if name in machine.allowed.variables or not variables.names_database(name, value)
        }
        env |= {**self._database_variables(), **workspace_env, "PWD": cwd}
        require_program(argv, cwd, env)
        with machine.shared_with_agent(), ExitStack() as turn:
            machine.note_unconfined_writer()
            attach = None
            if machine.has_services and (confinement := machine.confinement):
                life = machine.life_with_services(workspace_env)
                words = list(env.values())
                place = self._open_sandbox(confinement, turn, life, words, ends_processes=False)
                _forward_services(life, place)
                env, attach = _without_proxies(env), place.attach
            return process.on_terminal(
                argv, cwd=cwd, env=env, process_dir=process_dir, attach=attach
            )

    def _database_variables(self) -> dict[str, str]:
        """Those of CI's variables that lead to a database. Others might steer the program."""
        return {k: v for k, v in self._ci_variables() if variables.names_database(k, v)}

    def _bridge(self, life: Life | None) -> None:
        """Writes the shell file, which opens the services' ports in each command's own sandbox."""
        lines = ["unset BASH_ENV ZDOTDIR"]
        with self._lock:
            if life:
                folder, bridge = self._machine.scratch_dir, script_command(port_bridge)
                if self._bridged is not life:
                    remove(requests := f"{folder}/{port_bridge.REQUESTS}")
                    os.mkfifo(requests)
                    life.servers.keep_running([*bridge, "serve", folder], {}, "/")
                    self._bridged = life
                listen = shlex.join([*bridge, "listen", folder, *map(str, _service_ports(life))])
                exports = (f"export {shlex.quote(f'{k}={v}')}" for k, v in self._ci_variables())
                # A shell that the program starts outside its sandbox must get none of this.
                ours = shlex.quote(os.readlink("/proc/self/ns/net"))
                lines.append(f'if [ "$(readlink /proc/self/ns/net)" != {ours} ]; then')
                lines += [f"{listen} </dev/null >/dev/null 2>&1", *exports, "fi"]
            atomic.write(self.shell_file(), os.fsencode("\n".join([*lines, ""])))

    def _ci_variables(self) -> list[tuple[str, str]]:
        """Those that the workspace sets itself, such as PATH, stay as they are."""
        given = self._machine.service_env.items()
        return [(k, v) for k, v in given if k.isidentifier() and k not in ("PATH", "HOME")]

    def _for_whole_program(self, usual: Confinement) -> Confinement:
        """The program must also reach its model, and what else `confined_agent_allow` names."""
        settings = self._machine.settings
        allowed = allowances(settings, trusted=False, also=settings.confined_agent_allow)
        folders = usual.folders._replace(own=f"{usual.folders.own}/agent")
        own = Confinement(usual.tool, settings, self._machine.repo, folders, allowed, trusted=False)
        if self._machine.is_idle:
            own.home.refresh()
        return own

    def _open_sandbox(
        self,
        confinement: Confinement,
        turn: ExitStack,
        life: Life,
        words: Sequence[str],
        *,
        ends_processes: bool = True,
    ) -> Started:
        """On the user's own request it reaches all that they do, but the services are its own."""
        addresses = user_home.addresses_in("\n".join(words))
        addresses += [f"localhost:{port}" for port in listening_ports()]
        # If a database did not start, its port must not lead to the user's own.
        wanted = [kind(one).port for one in life.wanted if (kind := kind_of(one.image))]
        ours = tuple(f":{port}" for port in (*_service_ports(life), *wanted))
        others = [one for one in addresses if not one.endswith(ours)]
        place = confinement.start_open(turn, others, ends_processes=ends_processes)
        assert place.gateway
        turn.enter_context(place.gateway.open_to_every_host())
        return place


@contextmanager
def for_side_call(settings: Settings, checkout: str, empty: str) -> Iterator[AgentHost]:
    """Confines an agent that is asked about a stranger's text, in the folder `empty`."""
    with tempfile.TemporaryDirectory(prefix="sizeup-", ignore_cleanup_errors=True) as folder:
        root, own = os.path.realpath(empty), os.path.realpath(folder)
        bare = settings._replace(services={})
        with closing(Machine(bare, discover(checkout), root, own, [], trusted=False)) as machine:
            yield AgentHost(machine)


def _service_ports(life: Life) -> list[int]:
    assert life.started.sandbox and life.started.gateway
    return sorted(listening_ports(life.started.sandbox.pid) - life.started.gateway.ports)


def _forward_services(life: Life, place: Started) -> None:
    if life.started.sandbox and place.gateway:
        for port in _service_ports(life):
            place.gateway.forward(port, partial(life.started.sandbox.connect, port))


def _without_proxies(env: Mapping[str, str]) -> dict[str, str]:
    """Inside a sandbox, the gateway goes through the user's proxy."""
    return {name: value for name, value in env.items() if not variables.PROXIES.fullmatch(name)}


def _files_made_for(argv: Sequence[str], given: Mapping[str, str]) -> list[str]:
    """The files that sizeup has written for one call of an agent, such as its schema."""
    named = (w for w in (*argv, *given.values()) if w.startswith(f"{tempfile.gettempdir()}/"))
    return [path for path in named if os.path.isfile(path) and stat.S_ISREG(os.lstat(path).st_mode)]
