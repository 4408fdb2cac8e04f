"""A bubblewrap sandbox that stays up, so that its commands share a loopback and a /tmp."""

import marshal
import os
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from types import ModuleType
from typing import IO

from sizeup.errors import SizeupError
from sizeup.text import one_line
from sizeup.workspace.machine import sandbox_init

_LISTENING = "0A"  # a socket's state in /proc/net/tcp
_CREDENTIALS = struct.Struct("iII")  # a process, its user and its group
_START_SECONDS = 60


def script_command(module: ModuleType) -> list[str]:
    """Runs one of our stand-alone modules, with nothing of the user's or the project's loaded."""
    return [os.path.realpath(sys.executable), "-I", "-S", os.path.realpath(str(module.__file__))]


def listening_ports(pid: int | str = "self") -> set[int]:
    """The TCP ports on which something listens, in the network of the process `pid`."""
    ports = set()
    for name in ("tcp", "tcp6"):
        with suppress(OSError):
            rows = map(str.split, Path(f"/proc/{pid}/net/{name}").read_text().splitlines()[1:])
            ports |= {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTENING}
    return ports


class Sandbox:
    def __init__(self, bwrap: Sequence[str], *, ends_processes: bool = True) -> None:
        """`bwrap` is the command, with the options that say what the sandbox holds."""
        options = ["--chdir", "/"]
        if ends_processes:
            options += ["--unshare-pid", "--as-pid-1", "--proc", "/proc"]
        self._requests, theirs = _socket_pair(socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen(
                [*bwrap, *options, "--", *script_command(sandbox_init)],
                cwd="/",
                env={},
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        self._requests.settimeout(_START_SECONDS)
        self.pid = _sender(self._requests)
        if not self.pid:
            self._process.kill()
            complaint = self.close()
            raise SizeupError(f"The sandbox does not start: {one_line(complaint, 300)}")

    def close(self) -> str:
        """Ends it, and its processes if it was made to. Returns what bubblewrap printed."""
        self._requests.close()
        if self._process.returncode is not None:
            return ""
        try:
            complaint = self._process.communicate(timeout=5)[1]
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            complaint = self._process.communicate()[1]
        return complaint.decode(errors="replace")

    def new_socket(self, kind: bytes = b"tcp") -> socket.socket:
        """A socket that belongs to the sandbox's network, though it is ours to use."""
        with self._request(kind) as reply:
            reply.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 0)
            descriptors = socket.recv_fds(reply, 16, 1)[1]
        if not descriptors:
            raise ConnectionAbortedError("The sandbox has ended.")
        os.set_inheritable(descriptors[0], False)
        return socket.socket(socket.AF_INET, sandbox_init.SOCKET_KINDS[kind], fileno=descriptors[0])

    def connect(self, port: int) -> socket.socket:
        with ExitStack() as on_failure:
            connection = on_failure.enter_context(self.new_socket())
            connection.connect(("127.0.0.1", port))
            on_failure.pop_all()
        return connection

    def start(
        self, argv: Sequence[str], cwd: str, env: Mapping[str, str], stdin: int, stderr: int
    ) -> "Command":
        """Starts a command for `process.run`. A terminal given as `stdin` becomes its own."""
        pipes: list[IO[bytes] | None] = [None, None, None]
        with ExitStack() as handed_over:

            def new_pipe(number: int) -> int:
                reader, writer = os.pipe()
                ours, theirs = (reader, writer) if number else (writer, reader)
                pipes[number] = open(ours, "rb" if number else "wb")  # noqa: SIM115
                handed_over.callback(os.close, theirs)
                return theirs

            streams = [new_pipe(0) if stdin == subprocess.PIPE else stdin, new_pipe(1)]
            streams.append(new_pipe(2) if stderr == subprocess.PIPE else streams[1])
            command = self.start_on(streams, argv, cwd, env, terminal=os.isatty(streams[0]))
        command.stdin, command.stdout, command.stderr = pipes
        return command

    def start_on(
        self,
        streams: Sequence[int],
        argv: Sequence[str],
        cwd: str,
        env: Mapping[str, str],
        *,
        terminal: bool = False,
    ) -> "Command":
        """Starts a command with these three descriptors as its input and outputs."""
        reply = self._request(sandbox_init.RUN, *streams)
        reply.sendall(marshal.dumps((list(argv), cwd, dict(env), terminal)))
        reply.shutdown(socket.SHUT_WR)
        if not (pid := _sender(reply)):
            reply.close()
            raise SizeupError("The sandbox ended while a command was starting.", "Try again.")
        return Command(pid, reply)

    def _request(self, kind: bytes, *descriptors: int) -> socket.socket:
        ours, theirs = _socket_pair(socket.SOCK_STREAM)
        with theirs, ExitStack() as on_failure:
            on_failure.enter_context(ours)
            socket.send_fds(self._requests, [kind], [theirs.fileno(), *descriptors])
            on_failure.pop_all()
        return ours


class Command:
    """A process in a sandbox, with as much of `subprocess.Popen` as `process.run` needs."""

    def __init__(self, pid: int, reply: socket.socket) -> None:
        self.pid = pid
        self.returncode: int | None = None
        self.stdin: IO[bytes] | None = None
        self.stdout: IO[bytes] | None = None
        self.stderr: IO[bytes] | None = None
        self._reply = reply

    def wait(self) -> int:
        code = -signal.SIGKILL.value  # if the whole sandbox is ended first
        with self._reply, suppress(OSError, ValueError):
            code = int(self._reply.recv(16))
        self.returncode = code
        return code


def _socket_pair(kind: int) -> tuple[socket.socket, socket.socket]:
    ours, theirs = socket.socketpair(socket.AF_UNIX, kind)
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
    return ours, theirs


def _sender(connection: socket.socket) -> int:
    """Waits for a byte, and gives its sender's process id as we see it. 0 if none comes."""
    with suppress(OSError):
        data, extras, _, _ = connection.recvmsg(1, socket.CMSG_SPACE(_CREDENTIALS.size))
        if data and extras:
            return int(_CREDENTIALS.unpack(extras[0][2])[0])
    return 0
