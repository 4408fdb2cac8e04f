"""Runs a sandboxed command on the user's terminal, and shows its servers on their loopback."""

import os
import select
import signal
import socket
import sys
import termios
import threading
import tty
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from sizeup.workspace.machine.bubblewrap import Command, Sandbox, listening_ports
from sizeup.workspace.machine.gateway import relay_connections
from sizeup.workspace.machine.port_bridge import copy, in_background

_POLL_SECONDS = 0.1


def attach(sandbox: Sandbox, argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> int:
    """The command gets a terminal of its own, so that it cannot type into the user's."""
    with ExitStack() as stack:
        if os.readlink(f"/proc/{sandbox.pid}/ns/net") != os.readlink("/proc/self/ns/net"):
            stack.enter_context(_published(sandbox, listening_ports(sandbox.pid)))
        if not (os.isatty(0) and os.isatty(1)):
            command = sandbox.start_on([0, 1, 2], argv, cwd, env)
            stack.enter_context(_passing_interrupts(command))
            return command.wait()
        ours, theirs = os.openpty()
        stack.callback(os.close, ours)
        termios.tcsetattr(theirs, termios.TCSANOW, saved := termios.tcgetattr(0))
        termios.tcsetwinsize(theirs, termios.tcgetwinsize(0))
        errors = theirs if os.isatty(2) else 2
        command = sandbox.start_on([theirs, theirs, errors], argv, cwd, env, terminal=True)
        os.close(theirs)
        stack.callback(termios.tcsetattr, 0, termios.TCSADRAIN, saved)
        tty.setraw(0, termios.TCSADRAIN)
        showing, waiting = in_background(copy, ours, 1), in_background(command.wait)
        while waiting.is_alive():
            termios.tcsetwinsize(ours, termios.tcgetwinsize(0))
            if select.select([0], [], [], _POLL_SECONDS)[0]:
                os.write(ours, os.read(0, 4096))
        showing.join(1)  # A process in the background may keep the terminal open.
        return command.returncode or 0


@contextmanager
def _passing_interrupts(command: Command) -> Iterator[None]:
    def pass_on(*_: object) -> None:
        with suppress(ProcessLookupError):
            os.killpg(command.pid, signal.SIGINT)

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, pass_on))
        yield


@contextmanager
def _published(sandbox: Sandbox, known: Collection[int]) -> Iterator[None]:
    """Meanwhile each server that starts in the sandbox can be opened in the user's browser."""
    over, seen, listeners = threading.Event(), {*known, 80, 443}, []

    def watch() -> None:
        while not over.wait(_POLL_SECONDS):
            for port in sorted(listening_ports(sandbox.pid) - seen):
                seen.add(port)
                listeners.append(_publish(port, partial(sandbox.connect, port)))

    watcher = in_background(watch)
    try:
        yield
    finally:
        over.set()
        watcher.join()
        for listener in listeners:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)


def _publish(port: int, connect: Callable[[], socket.socket]) -> socket.socket:
    is_taken = port in listening_ports()
    listener = socket.create_server(("127.0.0.1", 0 if is_taken else port))
    if is_taken:
        other = listener.getsockname()[1]
        said = f"Port {port} is in use outside. This run's server is at http://localhost:{other}"
        print(said, end="\r\n", file=sys.stderr, flush=True)
    in_background(relay_connections, listener, connect)
    return listener
