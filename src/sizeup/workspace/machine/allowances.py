"""What the user's settings let through the sandbox."""

import json
import os
from collections.abc import Iterable
from typing import NamedTuple

from sizeup import config
from sizeup.config import Settings


class Allowances(NamedTuple):
    setting: str  # the one that takes new entries
    written: tuple[str, ...]  # its entries at present
    hosts: tuple[str, ...]
    variables: tuple[str, ...]
    readable: tuple[str, ...]
    writable: tuple[str, ...]
    docker: bool
    network: bool  # the machine's own, in place of a loopback for each workspace

    def line_for(self, *entries: str) -> str:
        """Tells the user how to add `entries`, and keep those that they have."""
        listed = json.dumps([*self.written, *entries], ensure_ascii=False)
        return f"put `{self.setting} = {listed}` in {config.user_file()}"


def allowances(settings: Settings, *, trusted: bool, also: Iterable[str] = ()) -> Allowances:
    """`allow` is for the user's own requests alone. `confined_allow` is for strangers' too."""
    own = settings.allow if trusted else ()
    entries = [entry.partition(":") for entry in (*own, *settings.confined_allow, *also)]

    def named(kind: str) -> tuple[str, ...]:
        return tuple(value.strip() for its_kind, _, value in entries if its_kind == kind and value)

    def paths(kind: str) -> tuple[str, ...]:
        given = filter(os.path.isabs, map(os.path.expanduser, named(kind)))
        return tuple(map(os.path.normpath, given))

    docker = "docker" in own
    return Allowances(
        setting="allow" if trusted else "confined_allow",
        written=settings.allow if trusted else settings.confined_allow,
        hosts=named("host"),
        variables=(*named("env"), *(_DOCKER_VARIABLES if docker else ())),
        readable=(*paths("read"), *(_docker_files() if docker else ())),
        writable=paths("write"),
        docker=docker,
        network=docker or "network" in own,  # Containers publish their ports on the machine.
    )


_DOCKER_VARIABLES = (
    "DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY",
)  # fmt: skip


def _docker_files() -> list[str]:
    paths = ["/run/docker.sock", os.environ.get("DOCKER_HOST", "").removeprefix("unix://")]
    paths += [os.path.expanduser("~/.docker"), f"/run/user/{os.getuid()}/docker.sock"]
    paths += [os.environ.get(name, "") for name in ("DOCKER_CONFIG", "DOCKER_CERT_PATH")]
    return [path for path in paths if os.path.isabs(path)]
