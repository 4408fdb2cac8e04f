"""Tells from a failed command's output what the sandbox kept from it, and how to admit that."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from sizeup.config import PROJECT_FILE
from sizeup.workspace.machine import databases, user_home
from sizeup.workspace.machine.allowances import Allowances
from sizeup.workspace.machine.bubblewrap import listening_ports
from sizeup.workspace.sandbox import View, holds

_READ_CHARS = 200_000  # at the end of the output
_NO_NAME = re.compile(
    r"(?i)name or service not known|name resolution|(?:not|unable to) resolve|ENOTFOUND|EAI_AGAIN"
    r"|no such host|UnknownHost|unknown host|dns error|NAME_NOT_RESOLVED|getaddrinfo|fetch failed"
)
_DOCKER = re.compile(
    r"(?i)docker\.sock|connect to the docker|valid docker environment|docker\.errors|docker daemon"
    r"|working container runtime"
)
_REFUSED = re.compile(
    r"(?i)ECONNREFUSED|connection refused|(?:couldn't|can't|could not|failed to) connect"
)
_PORT = re.compile(r"(?i)(?:localhost|127\.0\.0\.1|::1|\bport)\W{1,4}(\d{2,5})\b")
_READ_ONLY = re.compile(r"(?i)read-only file system|EROFS")
_ABSENT = re.compile(r"(?i)no such file|not found|ENOENT|cannot (?:find|open)|does not exist")
_PATH = re.compile(r"""(?<![\w.:/])/[^\s'"`:,;()<>\[\]]+""")
_UNSET = re.compile(
    r"(?i)KeyError|unbound|not (?:set|defined|found)|missing|required|undefined|must be set|unset"
)
_NO_LOGIN = re.compile(r"(?i)\b(?:E401|401 (?:Unauthorized|Client Error|Error)|status code: 401)")


class Bounds(NamedTuple):
    """What held while the command ran."""

    allowed: Allowances
    variables: Collection[str]  # the user's, which it did not get
    view: View | None  # None without a sandbox
    home: str
    writable: Sequence[str]
    refused_hosts: Sequence[str]
    own_loopback: bool


def explain(output: str, bounds: Bounds) -> str | None:
    output = output[-_READ_CHARS:]
    finders = (_docker, _host, _local_server, _path, _login) if bounds.view else ()
    found = (text for finder in (*finders, _variable) for text in finder(output, bounds))
    return next(found, None)


def _docker(output: str, bounds: Bounds) -> Iterator[str]:
    if not _DOCKER.search(output) or bounds.allowed.docker:
        return
    need = "It needs Docker, which is outside the sandbox."
    if bounds.allowed.setting == "allow":
        yield f"{need} To let it use Docker, {bounds.allowed.line_for('docker')}."
    else:
        yield f"{need} A stranger's request never gets it, since Docker can reach every file."


def _host(output: str, bounds: Bounds) -> Iterator[str]:
    if not _NO_NAME.search(output):
        return
    refused = list(dict.fromkeys(bounds.refused_hosts))
    if hosts := ([host for host in refused if host in output] or refused)[:3]:
        line = bounds.allowed.line_for(*(f"host:{host}" for host in hosts))
        yield f"The sandbox kept it from {', '.join(hosts)}. To admit that, {line}."


def _local_server(output: str, bounds: Bounds) -> Iterator[str]:
    """Only a port on which the user has a server counts. Any other would refuse outside too."""
    lines = [line for line in output.splitlines() if _REFUSED.search(line)]
    if not (lines and bounds.own_loopback):
        return
    named = [int(port) for text in (*lines, output) for port in _PORT.findall(text)]
    for port in filter(listening_ports().__contains__, named):
        line = bounds.allowed.line_for(f"host:localhost:{port}")
        need = f"It needs your server on port {port}, and a workspace has a loopback of its own."
        if kinds := [kind for kind in databases.KINDS if kind.usual_port == port]:
            own = f"Give it a {kinds[0].title} of its own under [services] in {PROJECT_FILE}."
            yield f"{need} {own} Or, to let it change your data, {line}."
        yield f"{need} To admit that, {line}."


def _path(output: str, bounds: Bounds) -> Iterator[str]:
    assert bounds.view
    for line in output.splitlines():
        is_write = bool(_READ_ONLY.search(line))
        for named in _PATH.findall(line) if is_write or _ABSENT.search(line) else ():
            path = os.path.normpath(named.rstrip("."))
            if holds(bounds.home, path):
                path = user_home.folder() + path.removeprefix(bounds.home)
            if any(holds(folder, path) for folder in bounds.writable) or path == bounds.home:
                continue
            if not is_write and bounds.view.is_too_wide(path):  # such as /home in a page's address
                continue
            if is_write and not holds(bounds.view.checkout, path):
                folder = path if os.path.exists(path) else os.path.dirname(path)
                admit = bounds.allowed.line_for(f"write:{_short(folder)}")
                yield f"It writes {_short(path)}, outside the workspace. To admit that, {admit}."
            elif not is_write and bounds.view.hides(path) and os.path.exists(path):
                admit = bounds.allowed.line_for(f"read:{_short(path)}")
                yield f"It reads {_short(path)}, which the sandbox hides. To admit that, {admit}."


def _login(output: str, bounds: Bounds) -> Iterator[str]:
    if not (_NO_LOGIN.search(output) and re.search(r"(?i)registry|index|repositor|npm", output)):
        return
    files = [*user_home.settings_with_logins(), user_home.real_path(".netrc")]
    there = (file for file in files if os.path.exists(file) and file not in bounds.allowed.readable)
    entries = [f"read:{_short(file)}" for file in there]
    entries += [f"env:{name}" for name in bounds.variables if re.match(r"(?i)PIP_|UV_|NPM_", name)]
    if entries:
        line = bounds.allowed.line_for(*entries)
        yield f"An index wants your login, which the sandbox hides. To admit that, {line}."


def _variable(output: str, bounds: Bounds) -> Iterator[str]:
    lines = "\n".join(filter(_UNSET.search, output.splitlines()))
    for name in sorted(set(re.findall(r"\w{4,}", lines)).intersection(bounds.variables)):
        line = bounds.allowed.line_for(f"env:{name}")
        yield (
            f"It needs your variable {name}, which commands do not get, since it may be a secret "
            f"or lead to your own data. To admit it, {line}."
        )


def _short(path: str) -> str:
    home = user_home.folder()
    return "~" + path.removeprefix(home) if holds(home, path) else path
