"""A sandbox's only way out: to the hosts and local ports that it is allowed.

Tools need no proxy settings, which many ignore and which tests would notice. The gateway is the
sandbox's name server. It gives each allowed host an address on the sandbox's loopback, listens
there, and passes the bytes on to the real host. It never looks inside a connection.
"""

import base64
import fcntl
import ipaddress
import os
import socket
import struct
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from sizeup.workspace.machine.bubblewrap import Sandbox
from sizeup.workspace.machine.port_bridge import copy_to_socket, in_background

NAME_SERVER = "127.0.0.53"
MAX_HOSTS = 1000  # that one sandbox may reach
_FIRST_ADDRESS = ipaddress.IPv4Address("127.77.0.1")
_WEB_PORTS = (80, 443)
_SET_ADDRESS = 0x8916  # SIOCSIFADDR
_HEADER = struct.Struct("!HHHHHH")  # of a DNS message: id, flags, and four counts
_ANSWERED, _NO_SUCH_NAME = 0x8580, 0x8583
_ADDRESS_QUESTION = b"\0\1\0\1"  # type A, class IN
_CONNECT_SECONDS = 30

Connect = Callable[[], socket.socket]


class Address(NamedTuple):
    host: str  # a name, a pattern such as *.example.com, or an IPv4 address
    port: int | None = None  # None stands for the two of the web

    @classmethod
    def parse(cls, text: str) -> "Address":
        host, _, port = text.lower().rpartition(":")
        return cls(host, int(port)) if host and port.isdecimal() else cls(text.lower())

    @property
    def is_local(self) -> bool:
        return is_local(self.host)


class Gateway:
    def __init__(
        self, sandbox: Sandbox, allowed: Collection[Address], indexes: Callable[[], Iterable[str]]
    ) -> None:
        """`indexes` gives the hosts of the package indexes. It is slow, so it is asked late."""
        self.refused: list[str] = []  # the hosts that were asked for in vain, oldest first
        self.ports: set[int] = set()  # on which the gateway itself listens
        self._sandbox, self._allowed, self._indexes = sandbox, allowed, indexes
        self._addresses: dict[str, str] = {}  # inside the sandbox, for each host
        self._listeners: list[socket.socket] = []
        self._open_to_all: list[None] = []
        self._lock = threading.Lock()
        self._closed = False
        in_background(self._serve_names, self._bound(b"udp", NAME_SERVER, 53))
        for number, address in enumerate(allowed):
            if address.is_local and address.port:
                self.forward(address.port, partial(_connect_locally, address))
            elif _is_ip_address(address.host) and not address.is_local:
                self._take_address(address.host, number)

    def close(self) -> None:
        self._closed = True
        for listener in self._listeners:
            with suppress(OSError):  # This wakes the thread that waits on it, which closes it.
                listener.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def open_to_every_host(self) -> Iterator[None]:
        """Meanwhile any host on the web can be reached, but still none on this machine."""
        self._open_to_all.append(None)
        try:
            yield
        finally:
            self._open_to_all.pop()

    def forward(self, port: int, connect: Connect, address: str = "127.0.0.1") -> None:
        """Joins each connection to this port of the sandbox to one that `connect` makes."""
        with suppress(OSError):  # Something in the sandbox has the port already.
            listener = self._bound(b"tcp", address, port)
            listener.listen()
            self.ports.add(port)
            in_background(relay_connections, listener, connect)

    def _bound(self, kind: bytes, address: str, port: int) -> socket.socket:
        """We may bind a port under 1024, since the sandbox's network belongs to our user."""
        made = self._sandbox.new_socket(kind)
        try:
            made.bind((address, port))
        except OSError:
            made.close()
            raise
        self._listeners.append(made)
        return made

    def _take_address(self, address: str, number: int) -> None:
        """No name is looked up for a bare address, so the sandbox's loopback gets that address."""
        request = struct.pack("16sH2x4s16x", b"lo:%d" % number, socket.AF_INET, _packed(address))
        with suppress(OSError), self._sandbox.new_socket(b"udp") as inside:
            fcntl.ioctl(inside, _SET_ADDRESS, request)
        self._listen_for(address, address)

    def _listen_for(self, host: str, address: str) -> None:
        named = (one.port for one in self._allowed if one.port and fnmatchcase(host, one.host))
        for port in {*_WEB_PORTS, *named}:
            self.forward(port, partial(self._connect, host, port), address)

    def _connect(self, host: str, port: int) -> socket.socket:
        if not (targets := self._targets(host)):
            self.refused.append(host)
            raise ConnectionRefusedError
        if proxy := _proxy_for(host, port):
            return _connect_through(proxy, host, port)
        for target in targets[:-1]:
            with suppress(OSError):
                return socket.create_connection((target, port), _CONNECT_SECONDS)
        return socket.create_connection((targets[-1], port), _CONNECT_SECONDS)

    def _is_named(self, host: str) -> bool:
        if any(fnmatchcase(host, one.host) for one in self._allowed):
            return True
        with self._lock:
            return host in self._indexes()

    def _targets(self, host: str) -> list[str]:
        """The real addresses of `host`, if it is allowed. Raises OSError if it has none."""
        if not self._open_to_all and not self._is_named(host):
            return []
        if _proxy_for(host, 443):  # The proxy looks the name up. Often only it can.
            return [host]
        found = [str(row[4][0]) for row in socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)]
        outside = [one for one in found if not _is_this_machine(one)]
        return outside or (found if self._is_named(host) else [])

    def _serve_names(self, server: socket.socket) -> None:
        with server, suppress(OSError):
            while not self._closed:
                question, asker = server.recvfrom(512)
                if len(question) > _HEADER.size:
                    in_background(self._answer, server, question, asker)

    def _answer(self, server: socket.socket, message: bytes, asker: tuple[str, int]) -> None:
        labels, at = [], _HEADER.size
        while at < len(message) and (length := message[at]):
            labels.append(message[at + 1 : at + 1 + length])
            at += 1 + length
        address = self._address_of(b".".join(labels).decode("ascii", "replace").lower())
        question, answer = message[_HEADER.size : at + 5], b""
        if address and question.endswith(_ADDRESS_QUESTION):
            # The name is a pointer to the question's, and the answer may not be kept.
            answer = b"\xc0\x0c" + _ADDRESS_QUESTION + struct.pack("!IH", 0, 4) + _packed(address)
        flags = _ANSWERED if address else _NO_SUCH_NAME
        header = _HEADER.pack(_HEADER.unpack_from(message)[0], flags, 1, bool(answer), 0, 0)
        with suppress(OSError):
            server.sendto(header + question + answer, asker)

    def _address_of(self, host: str) -> str | None:
        if host.endswith(".localhost"):
            return "127.0.0.1"
        try:
            if not self._targets(host):
                if host in _local_names():
                    return "127.0.0.1"
                self.refused = [*self.refused[-MAX_HOSTS:], host]
                return None
        except (OSError, UnicodeError):
            return "127.0.0.1" if host in _local_names() else None
        with self._lock:
            if host not in self._addresses and len(self._addresses) < MAX_HOSTS:
                self._addresses[host] = str(_FIRST_ADDRESS + len(self._addresses))
                self._listen_for(host, self._addresses[host])
            return self._addresses.get(host)


def relay_connections(listener: socket.socket, connect: Connect) -> None:
    """Serves `listener` until it is shut down, and then closes it."""
    with listener, suppress(OSError):
        while True:
            in_background(_relay, listener.accept()[0], connect)


def _relay(client: socket.socket, connect: Connect) -> None:
    with client, suppress(OSError), connect() as server:
        for side in (client, server):
            side.settimeout(None)
            side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sending = in_background(copy_to_socket, client.fileno(), server)
        copy_to_socket(server.fileno(), client)
        sending.join()


def is_local(host: str) -> bool:
    return host in ("localhost", "0.0.0.0") or (_is_ip_address(host) and host.startswith("127."))


def _connect_locally(address: Address) -> socket.socket:
    return socket.create_connection((address.host, address.port or 0), _CONNECT_SECONDS)


def _is_ip_address(host: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.IPv4Address(host))
    return False


def _is_this_machine(address: str) -> bool:
    """Link-local addresses count, since that is where a cloud serves a machine's credentials."""
    parsed = ipaddress.ip_address(address.partition("%")[0])
    parsed = getattr(parsed, "ipv4_mapped", None) or parsed
    return parsed.is_loopback or parsed.is_unspecified or parsed.is_link_local


def _packed(address: str) -> bytes:
    return ipaddress.IPv4Address(address).packed


def _local_names() -> set[str]:
    """The names that the user has given to their loopback, such as myapp.test."""
    with suppress(OSError), open("/etc/hosts", errors="replace") as file:
        rows = [line.partition("#")[0].lower().split() for line in file]
        return {name for row in rows if row and is_local(row[0]) for name in row[1:]}
    return set()


def _proxy_for(host: str, port: int) -> str | None:
    """The user's own HTTP proxy, if their variables name one for this host."""
    if not any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    from urllib.request import getproxies, proxy_bypass

    proxy = getproxies().get("http" if port == 80 else "https")
    return None if proxy_bypass(host) else proxy


def _connect_through(proxy: str, host: str, port: int) -> socket.socket:
    from http.client import HTTPConnection, HTTPException

    parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
    headers = {"Proxy-Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}
    tunnel = HTTPConnection(parts.hostname or "", parts.port, timeout=_CONNECT_SECONDS)
    tunnel.set_tunnel(host, port, headers if parts.username else {})
    try:
        tunnel.connect()
    except HTTPException as error:
        raise ConnectionError(str(error)) from error
    return tunnel.sock
