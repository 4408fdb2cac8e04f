"""Confines one command with Anthropic's `srt`, on systems that have no bubblewrap.

There a command has no loopback of its own, so it gets either the machine's or none.
"""

import hashlib
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from sizeup import atomic
from sizeup.workspace.machine.variables import PROXIES

# srt guards its working folder with placeholder files, which would look like the agent's work.
# So it starts in an empty one, and the command goes back.
_OUTSIDE = 'back=$(pwd -P); cd "$0" && srt=$1 settings=$2 inside=$3 && shift 3 && exec \
"$srt" --settings "$settings" -- /bin/sh -c "$inside" "$back" "$@"'
_INSIDE = 'cd "$0" && exec "$@"'


class Rules(NamedTuple):
    hidden: Sequence[str] = ()
    readable: Sequence[str] = ()  # inside what is hidden
    writable: Sequence[str] = ()
    hosts: Sequence[str] = ()
    loopback: bool = False


def wrapped(
    srt: str, rules: Rules, folder: str, argv: Sequence[str], env: Mapping[str, str], temporary: str
) -> tuple[list[str], dict[str, str]]:
    """The command and variables to run. `folder` is for our files, and `temporary` for theirs."""
    settings = _settings(rules)
    file = f"{folder}/{hashlib.sha256(settings).hexdigest()[:16]}.json"
    os.makedirs(f"{folder}/empty", exist_ok=True)
    atomic.write(file, settings)
    # srt is a Node program, and must start with none of the workspace's variables. It passes what
    # it allows on to the user's proxy, and names its own to the command.
    outer = {name: value for name, value in os.environ.items() if PROXIES.fullmatch(name)}
    search = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    outer |= {"PATH": search, "TMPDIR": temporary}
    inner = ["/usr/bin/env", *(f"{name}={value}" for name, value in env.items())]
    inner += [f"TMPDIR={temporary}", "/bin/sh", "-c", 'exec "$@"', "sh", *argv]
    return ["/bin/sh", "-c", _OUTSIDE, f"{folder}/empty", srt, file, _INSIDE, *inner], outer


def _settings(rules: Rules) -> bytes:
    network = {"allowedDomains": rules.hosts, "deniedDomains": []}
    files = {"denyRead": rules.hidden, "allowRead": [*rules.readable, *rules.writable]}
    return msgspec.json.encode(
        {
            "network": {**network, "allowLocalBinding": rules.loopback},
            "filesystem": {**files, "allowWrite": rules.writable, "denyWrite": []},
        }
    )
