"""Finds the program that makes sandboxes: bubblewrap on Linux, and Anthropic's srt elsewhere."""

import os
import shutil
import sys
import tempfile
from contextlib import closing
from functools import cache
from typing import Literal, NamedTuple

from sizeup import process
from sizeup.errors import SizeupError
from sizeup.text import one_line
from sizeup.workspace.machine import mounts, srt
from sizeup.workspace.machine.bubblewrap import Sandbox

_ON_LINUX = sys.platform == "linux"
INSTALL = (
    "sudo apt install bubblewrap" if _ON_LINUX else "npm install -g @anthropic-ai/sandbox-runtime"
)
_NAMESPACES = "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"


class Tool(NamedTuple):
    name: Literal["bubblewrap", "srt"]
    path: str


def find() -> Tool:
    """The tool, if it starts here. Otherwise the error says how to get it."""
    found = _probe(search_path())
    if isinstance(found, Tool):
        return found
    raise SizeupError(*found)


def search_path() -> str:
    """The user's own PATH. A workspace's holds programs that the agent can change."""
    return os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))


@cache
def _probe(search: str) -> Tool | tuple[str, str]:
    """A tool that is installed may still be forbidden to work, as it is inside another sandbox."""
    if not (path := shutil.which("bwrap" if _ON_LINUX else "srt", path=search)):
        return "No sandbox tool is installed.", f"Run `{INSTALL}`."
    if not _ON_LINUX:
        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            argv, env = srt.wrapped(path, srt.Rules(), folder, ["true"], {"PATH": search}, folder)
            done = process.run(argv, cwd="/", env=env, timeout=60)
        failure = f"srt does not start here: {one_line(done.output, 200)}", f"Run `{INSTALL}`."
        return failure if done.code else Tool("srt", path)
    remedy = f"Allow user namespaces: on Ubuntu, run `{_NAMESPACES}`."
    try:
        options = [path, "--unshare-net", *mounts.confining((), (), ())]
        with closing(Sandbox(options)) as sandbox, sandbox.new_socket(b"udp") as name_server:
            name_server.bind(("127.0.0.1", 53))
    except SizeupError as error:
        return error.cause, remedy
    except OSError as error:
        return f"The sandbox's network cannot be set up: {error}.", remedy
    return Tool("bubblewrap", path)
