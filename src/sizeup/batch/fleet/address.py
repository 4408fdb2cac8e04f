"""Where the queue is, and how its password is kept from everything that a child process can read.

Changing `os.environ` or `sys.argv` does not change what `ps` and /proc show. Only a new program
image does, so the process starts itself again and hands the password over through a pipe.
"""

import ctypes
import json
import os
import re
import shlex
import sys
from importlib.util import find_spec
from typing import NoReturn
from urllib.parse import parse_qsl, quote, unquote, urlencode

import msgspec

from sizeup.errors import UsageError

# The password runs to the last "@", so that no part of one with an "@" in it passes for the host.
_URL = (
    r"(?s)postgres(?:ql)?(?:\+\w+)?://(?:([^:/?]*)(?::(.*))?@)?"
    r"((?:\[[\w:.%]+\]|[\w.%-]*)(?::\d{1,5})?)/([\w.$%-]+)(?:\?([^@]*))?"
)
VARIABLE = "SIZEUP_QUEUE"
_PIPE = "SIZEUP_QUEUE_PIPE"
_PR_SET_DUMPABLE = 4


class Address(msgspec.Struct, frozen=True):
    url: str  # without the password
    password: str
    place: str  # the host and the database, for messages

    def __repr__(self) -> str:
        return f"Address({self.url})"

    def redacted(self, text: str) -> str:
        for form in filter(None, (self.password, quote(self.password, safe=""))):
            text = text.replace(form, "***")
        return text


def parse_address(text: str, fallback_password: str = "") -> Address:
    """An error never quotes `text`."""
    if not (found := re.fullmatch(_URL, text.strip())):
        raise UsageError(
            "The queue's address is not a PostgreSQL URL that names a database.",
            "Write it as postgresql://USER:PASSWORD@HOST:5432/DATABASE.",
        )
    user, password, host, database, query = found.groups("")
    options = dict(parse_qsl(query.replace("+", "%2B")))
    password = options.pop("password", "") or unquote(password) or fallback_password
    login = f"{quote(unquote(user), safe='')}@" if user else ""
    rest = f"?{urlencode(options, quote_via=quote)}" if options else ""
    return Address(f"postgresql://{login}{host}/{database}{rest}", password, f"{host}/{database}")


def is_named(given: str | None) -> bool:
    return given is not None or bool(os.environ.get(VARIABLE)) or _PIPE in os.environ


def sealed(given: str | None) -> Address:
    """The queue that --queue or SIZEUP_QUEUE names. Call it before anything else is done."""
    if sys.platform == "linux":  # closes our memory to the user's other processes
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    if _PIPE not in os.environ:
        text = os.environ[VARIABLE] if given is None else given
        _start_again(parse_address(text, os.environ.get("PGPASSWORD", "")))
    with open(int(os.environ.pop(_PIPE)), "rb") as pipe:
        return msgspec.convert(json.load(pipe), Address)


def _start_again(queue: Address) -> NoReturn:
    env = {name: value for name, value in os.environ.items() if not _tells(name, value, queue)}
    theirs, ours = os.pipe()
    with open(ours, "w") as feed:
        json.dump(msgspec.to_builtins(queue), feed)
    os.set_inheritable(theirs, True)
    command = [sys.executable, "-P", "-m", "sizeup", *_without_queue(sys.argv[1:])]
    os.execve(sys.executable, command, {**env, _PIPE: str(theirs)})


def _tells(name: str, value: str, queue: Address) -> bool:
    """Whether a variable is the queue's own, or repeats its password as DATABASE_URL may."""
    if name in (VARIABLE, "PGPASSWORD") or name.startswith("DBOS_"):
        return True
    if not (word := queue.password):
        return False
    # A short one, such as "postgres", may be part of PATH by chance.
    forms = [word] if len(word) >= 12 else [f":{word}@", f"password={word}"]
    return value == word or any(form in value or form in unquote(value) for form in forms)


def _without_queue(words: list[str]) -> list[str]:
    return [
        word
        for before, word in zip(["", *words], words, strict=False)
        if "--queue" not in (before, word.partition("=")[0])
    ]


def require_extra() -> None:
    from importlib import metadata  # slow to load

    if not find_spec("dbos"):
        origin = json.loads(metadata.distribution("sizeup").read_text("direct_url.json") or "{}")
        raise UsageError("A queue needs sizeup's fleet extra.", install_remedy(origin))


def install_remedy(origin: dict[str, object]) -> str:
    """sizeup is on no package index, so the command names the place that it was installed from."""
    python = sys.executable
    pip = [python, "-m", "pip", "install"]
    if not find_spec("pip"):
        pip = ["uv", "pip", "install", "--python", python]
    match origin:
        case {"url": str(url), "dir_info": {"editable": True}}:
            wanted = ["-e", f"{unquote(url.removeprefix('file://'))}[fleet]"]
        case {"url": str(url), "vcs_info": {"vcs": str(system), "commit_id": str(commit)}}:
            wanted = [f"sizeup[fleet] @ {system}+{url}@{commit}"]
        case {"url": str(url)}:
            wanted = [f"sizeup[fleet] @ {url}"]
        case _:
            return f"In sizeup's checkout, run: {shlex.join([*pip, '.[fleet]'])}"
    return f"Install it with: {shlex.join([*pip, *wanted])}"
