"""Carries connections into a workspace's sandbox from an agent's, which has a loopback of its own.

    python port_bridge.py serve FOLDER           beside the services
    python port_bridge.py listen FOLDER PORT...  before each of the agent's commands

Agents' sandboxes forbid Unix sockets, so a connection is a pair of named pipes in FOLDER.
It runs as a script with only the standard library, so that it starts in a few milliseconds.
"""

import os
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

REQUESTS = "requests"  # a named pipe, with one line for each connection: its name and port
_CHUNK = 1 << 18


def in_background(work: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def copy(source: int, target: int) -> None:
    """Copies until the source ends or either side breaks."""
    with suppress(OSError):
        while unsent := memoryview(os.read(source, _CHUNK)):
            while unsent:
                unsent = unsent[os.write(target, unsent) :]


def copy_to_socket(source: int, target: socket.socket) -> None:
    copy(source, target.fileno())
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def _join(connection: socket.socket, incoming: int, outgoing: int) -> None:
    with connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        receiving = in_background(copy_to_socket, incoming, connection)
        copy(connection.fileno(), outgoing)
        os.close(outgoing)
        receiving.join()
        os.close(incoming)


def _serve(folder: str) -> None:
    # Opened for writing too, so that it does not end when the last command does.
    with open(os.open(f"{folder}/{REQUESTS}", os.O_RDWR)) as requests:
        for line in requests:
            in_background(_connect, folder, *line.split())


def _connect(folder: str, name: str, port: str) -> None:
    incoming = os.open(f"{folder}/{name}.up", os.O_RDONLY)
    outgoing = os.open(f"{folder}/{name}.down", os.O_WRONLY)
    for direction in ("up", "down"):
        os.unlink(f"{folder}/{name}.{direction}")
    try:
        connection = socket.create_connection(("localhost", int(port)))
    except OSError:
        os.close(incoming)
        os.close(outgoing)
    else:
        _join(connection, incoming, outgoing)


def _listen(folder: str, ports: list[int]) -> None:
    """Returns once the ports are open. A child serves them, until the command's sandbox ends."""
    listeners = []
    for port in ports:
        for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            with suppress(OSError):  # An outer shell of the same command has it, or IPv6 is off.
                listeners.append(socket.create_server((address, port), family=family))
    if listeners and not os.fork():
        for thread in [in_background(_accept, folder, listener) for listener in listeners]:
            thread.join()


def _accept(folder: str, listener: socket.socket) -> None:
    while True:
        in_background(_ask, folder, listener.accept()[0])


def _ask(folder: str, connection: socket.socket) -> None:
    name = os.urandom(8).hex()
    for direction in ("up", "down"):
        os.mkfifo(f"{folder}/{name}.{direction}")
    with open(f"{folder}/{REQUESTS}", "w") as requests:
        requests.write(f"{name} {connection.getsockname()[1]}\n")
    outgoing = os.open(f"{folder}/{name}.up", os.O_WRONLY)
    _join(connection, os.open(f"{folder}/{name}.down", os.O_RDONLY), outgoing)


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        _serve(sys.argv[2])
    else:
        _listen(sys.argv[2], [int(port) for port in sys.argv[3:]])
