"""Bubblewrap's options: what a sandbox's file system holds, and whom its commands run as."""

import os
import pwd
import socket
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from sizeup import atomic
from sizeup.workspace.machine.gateway import NAME_SERVER

# Root's commands run as an ordinary user, as they do in CI. PostgreSQL refuses root, and tar
# would try to give files to owners that the sandbox does not have.
_STAND_IN_ID, _STAND_IN_NAME = 60_000, "sizeup"


def account() -> tuple[str, int, int]:
    """The name, user id and group id that commands have."""
    if not os.geteuid():
        return _STAND_IN_NAME, _STAND_IN_ID, _STAND_IN_ID
    with suppress(KeyError):
        return pwd.getpwuid(os.geteuid()).pw_name, os.geteuid(), os.getegid()
    return _STAND_IN_NAME, os.geteuid(), os.getegid()


def confining(hidden: Iterable[str], readable: Iterable[str], writable: Iterable[str]) -> list[str]:
    """The whole system, read-only. Of the rules that cover a path, the nearest one holds."""
    _, user, group = account()
    options = ["--unshare-user", "--uid", str(user), "--gid", str(group), "--cap-drop", "ALL"]
    options += ["--unshare-ipc", "--ro-bind", "/", "/", "--dev", "/dev"]
    rules = dict.fromkeys(hidden, "hide")
    for rule, paths in (("read", readable), ("write", writable)):
        there = [path for path in paths if os.path.exists(path)]
        rules |= {path: "link" for path in there if path != os.path.realpath(path)}
        rules |= dict.fromkeys(map(os.path.realpath, there), rule)
    applied = {"/": "read"}
    for path in sorted(rules.keys() - {"/"}, key=lambda path: path.split("/")):
        rule = rules[path]
        around = next(applied[str(up)] for up in Path(path).parents if str(up) in applied)
        # A writable folder always gets a mount of its own, so that it cannot be renamed.
        is_needed = {"write": True, "hide": around != "hide"}.get(rule, around == "hide")
        if around == "link" or not is_needed:
            continue
        applied[path] = rule
        options += _mount(rule, path)
    return options


def _mount(rule: str, path: str) -> list[str]:
    if rule == "hide":
        return ["--tmpfs", path] if os.path.isdir(path) else ["--ro-bind", os.devnull, path]
    if rule == "link":
        return ["--symlink", os.path.realpath(path), path]
    if path.startswith("/dev/"):  # such as a graphics card
        return ["--dev-bind", path, path]
    return ["--bind" if rule == "write" else "--ro-bind-try", path, path]


def account_files(home: str) -> dict[str, str]:
    """Java and others take the home folder from the account, and not from HOME."""
    name, user, group = account()
    own = {
        "/etc/passwd": f"{name}:x:{user}:{group}::{home}:/bin/sh\n",
        "/etc/group": f"{name}:x:{group}:\n",
    }
    return {path: line + _text(path) for path, line in own.items()}


def name_files(local_names: Collection[str]) -> dict[str, str]:
    """`local_names` lead to the loopback. The gateway answers for every other name."""
    names = " ".join(["localhost", socket.gethostname(), *local_names])
    return {
        "/etc/hosts": f"127.0.0.1 {names}\n::1 localhost ip6-localhost ip6-loopback\n",
        "/etc/resolv.conf": f"nameserver {NAME_SERVER}\noptions timeout:30 attempts:1\n",
    }


def replacing(files: Mapping[str, str], folder: str) -> list[str]:
    """Puts each text in the place of a system file. The texts are kept in `folder`."""
    options = []
    for path, text in files.items():
        if os.path.exists(path):
            kept = f"{folder}/{os.path.basename(path)}"
            if _text(kept) != text:
                atomic.write(kept, os.fsencode(text), parents=True)
            options += ["--ro-bind", kept, os.path.realpath(path)]
    return options


def _text(path: str) -> str:
    with suppress(OSError):
        return os.fsdecode(Path(path).read_bytes())
    return ""
