"""What an agent may reach: the bounds of its sandbox, or else a list of commands.

The list keeps a well-meaning agent in its lane. It is no sandbox: an agent that may edit the
tests and run them can run anything.
"""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator

import msgspec

from sizeup.agents.events import text
from sizeup.agents.protocol import Call
from sizeup.config import Settings
from sizeup.workspace import package_tools
from sizeup.workspace.disk import is_inside
from sizeup.workspace.git import discover_if_any
from sizeup.workspace.machine import user_home, variables
from sizeup.workspace.machine.allowances import allowances
from sizeup.workspace.sandbox import View, view

# One piece of a shell line: quoted text, a redirection between outputs, a separator, or the rest.
_PIECE = re.compile(
    r"""'[^']*+'|"(?>(?:[^"\\]++|\\.)*)"|\\.|[<>]&|&>|"""
    r"""(?P<separator>[;&|\n()])|[^'"\\;&|\n()<>]++|.""",
    re.DOTALL,
)
_HARMLESS_REDIRECTION = re.compile(r"(?<!\S)(?:\d?>&\d|[\d&]?>>? ?/dev/null|< ?/dev/null)(?!\S)")
_FLAG_WITH_PATH = re.compile(r"^--(?:ou|tar)|/|\.\.")  # such as --output and --target-directory
_VIEWERS = ("cat", "cd", "echo", "grep", "head", "ls", "pwd", "tail", "true", "wc")
_GIT_VIEWERS = ("git blame", "git diff", "git log", "git ls-files", "git show", "git status")
_MOVERS = ("cp", "mkdir", "mv", "rm", "rmdir", "touch")
MAX_COMMAND = 20_000
_NO_COMMAND = re.compile(
    r"web$|network$|(?:host|read|write|env|mcp|opencode):"
)  # the other entries of `allow`
# The ways to start a tool that a project has installed, and the tools that need none of them.
_PYTHON = ("python -m ", "python3 -m ", "uv run ", "uv run python -m ", "poetry run ", ".venv/bin/")
_NODE = ("npx ", "pnpm exec ", "node_modules/.bin/", "./node_modules/.bin/")
_RUBY = ("bundle exec ",)
_BARE: dict[str, tuple[str, ...]] = {}
_BARE |= dict.fromkeys(("pytest", "mypy", "ruff", "pyright", "flake8", "pylint", "tox"), _PYTHON)
_BARE |= dict.fromkeys(("jest", "vitest", "eslint", "tsc", "mocha", "prettier"), _NODE)
_BARE |= dict.fromkeys(("rspec", "rubocop"), _RUBY)
_LAUNCHERS = (
    (r"(?:(?:uv|poetry|pdm|pipenv) run (?:--\S+ )*)?\S*python[\d.]* -m ", _PYTHON),
    (r"(?:uv|poetry|pdm|pipenv) run (?:--\S+ )*|\S*venv/bin/", _PYTHON),
    (r"(?:npx|bunx|pnpm exec) (?:--\S+ )*|\S*node_modules/\.bin/", _NODE),
    (r"bundle exec ", _RUBY),
)
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|(?:ba|z)?sh|pip|env")
_SCRIPT = re.compile(r"(npm|pnpm|yarn|bun) (?:run )?(?:--?\S+ )*(\w[\w:-]*)")
_SUBCOMMAND = re.compile(r"(?:cargo|go|dotnet|mix|swift|deno|make|just) \w[\w-]*")


class Bounds(msgspec.Struct, frozen=True, kw_only=True):
    """What a call may reach besides its workspace."""

    writable: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()  # paths that it may not read
    hidden: tuple[str, ...] = ()  # folders in which its commands see only `shown` and `writable`
    shown: tuple[str, ...] = ()
    secret_variables: tuple[str, ...] = ()
    servers: tuple[str, ...] = ()  # the user's own MCP servers, by name
    web: bool = False  # the program's tools for searching and fetching
    commands: tuple[str, ...] = ()  # what the user allows where there is no sandbox


def bounds_of(
    settings: Settings, call: Call, keys: Iterable[str] = (), private: Iterable[str] = ()
) -> Bounds:
    """`keys` are the variables, and `private` the paths, that hold the agent's own sign-in."""
    if call.access == "none":
        return Bounds()
    root = call.checkout or call.cwd
    tools, allowed = package_tools.ask(root), allowances(settings, trusted=call.trusted)
    hosts = (*tools.hosts, *allowed.hosts)
    writable = (*call.writable, *_existing(allowed.writable))
    writable += call.host.writable if call.host else ()
    named = (os.path.join(root, os.path.expanduser(path)) for path in settings.unreadable)
    unreadable = tuple(filter(os.path.exists, named))
    hidden_variables = call.host.hidden_variables(call.env) if call.host else []
    if not call.trusted:
        also = [*readable_by(call), *call.images, *_existing(allowed.readable)]
        also += [call.host.shell_folder()] if call.host else []
        seen = view(settings, repo, also) if (repo := discover_if_any(root)) else View()
        secrets = {*user_home.secret_paths(), *unreadable, *filter(os.path.exists, private)}
        secret_variables = {*variables.secret_names(settings), *keys, *hidden_variables}
        return Bounds(
            hidden=seen.hidden,
            shown=seen.readable,
            writable=writable,
            hosts=hosts,
            secrets=tuple(sorted(secrets)),
            secret_variables=tuple(sorted(secret_variables)),
        )
    if not (call.host and call.host.has_own_home):
        writable += tuple(cache for cache in _existing(tools.caches) if not is_inside(cache, root))
    return Bounds(
        writable=writable,
        hosts=hosts,
        secret_variables=tuple(hidden_variables),
        secrets=unreadable,
        servers=_named(settings.allow, "mcp:"),
        web="web" in settings.allow,
        commands=settings.allow,
    )


def readable_by(call: Call) -> list[str]:
    """The folders that a call may read, with links followed, since skills are often links.

    A stranger gets none that holds the checkout, as that of a skill at a project's top does.
    """
    folders = call.readable
    if not call.trusted and call.checkout:
        folders = tuple(folder for folder in folders if not is_inside(call.checkout, folder))
    return list(dict.fromkeys((*folders, *map(os.path.realpath, folders))))


def _named(allow: Iterable[str], kind: str) -> tuple[str, ...]:
    return tuple(entry.removeprefix(kind).strip() for entry in allow if entry.startswith(kind))


def _existing(paths: Iterable[str]) -> list[str]:
    return [os.path.realpath(path) for path in paths if os.path.exists(path)]


def allowed_commands(call: Call, allow: Iterable[str]) -> tuple[str, ...]:
    """The beginnings of the simple commands that `call` permits where there is no sandbox.

    A check such as `cd web && npm test` permits each of its parts. What the user allows besides is
    for stages that write, since it may be a formatter or an installer.
    """
    if call.access == "none":
        return ()
    own = [part for line in call.commands for part in simple_commands(line)]
    extra = [line for line in allow if call.access == "write" and not _NO_COMMAND.match(line)]
    parts = [part.removesuffix(" *") for line in extra for part in simple_commands(line)]
    return tuple(dict.fromkeys([*(way for part in own for way in _spellings(part)), *parts]))


def _spellings(part: str) -> Iterator[str]:
    """One of the project's commands, and the other usual ways to start its tool."""
    yield part
    bare = re.sub(r"^(?:\w+=\S* )+", "", part)
    ways = _BARE.get(bare.partition(" ")[0], ())
    for launcher, usual in _LAUNCHERS:
        if found := re.match(launcher, bare):
            bare, ways = bare[found.end() :], usual
            break
    tool = bare.partition(" ")[0]
    if ways and re.fullmatch(r"\w[\w.-]*", tool) and not _INTERPRETER.fullmatch(tool):
        yield from (way + tool for way in ("", *ways))
    elif script := _SCRIPT.match(bare):
        yield from (f"{script[1]} {script[2]}", f"{script[1]} run {script[2]}")
    elif subcommand := _SUBCOMMAND.match(bare):
        yield subcommand[0]


def may_run(line: str, call: Call, allow: Iterable[str]) -> bool:
    """Whether every part of `line` is an allowed command, or a plain look at the workspace."""
    if call.access == "none" or len(line) > MAX_COMMAND:
        return False
    if line.strip() in call.commands:
        return True
    allowed = allowed_commands(call, allow)
    parts = simple_commands(line)
    return bool(parts) and all(_may_run_part(part, call, allowed) for part in parts)


def may_touch(path: str, call: Call, *, writing: bool) -> bool:
    if call.access == "none" or (writing and call.access != "write") or "\0" in path:
        return False
    target = os.path.realpath(os.path.join(call.cwd, path))
    for root in (call.cwd,) if writing else (call.cwd, *readable_by(call), *call.images):
        parts = os.path.relpath(target, os.path.realpath(root)).lower().split(os.sep)
        if parts[0] != ".." and not (writing and ".git" in parts):
            return True
    return False


def _may_run_part(part: str, call: Call, allowed: tuple[str, ...]) -> bool:
    prefix = max((start for start in allowed if _starts(part, start)), key=len, default="")
    rest = _HARMLESS_REDIRECTION.sub("", part[len(prefix) :])
    if not _is_literal(rest):
        return False
    if prefix or not rest.strip():
        return True
    writing = any(_starts(part, name) for name in _MOVERS)
    if not (writing or any(_starts(part, name) for name in (*_VIEWERS, *_GIT_VIEWERS))):
        return False
    name, *words = shlex.split(rest)
    flags = [word for word in words if word.startswith("-")]
    paths = [word for word in words if not word.startswith("-")]
    if (name == "cd" or writing) and not paths:
        return False
    taken = {"rm": paths, "mv": paths[:-1]}.get(name, [])
    if any(_sweeps(path, call) for path in taken):
        return False
    return not any(map(_FLAG_WITH_PATH.search, flags)) and all(
        may_touch(path, call, writing=writing) and not path.startswith("~") for path in paths
    )


def _sweeps(path: str, call: Call) -> bool:
    """Whether taking `path` away could take the git directory with it."""
    whole = os.path.realpath(os.path.join(call.cwd, path)) == os.path.realpath(call.cwd)
    return whole or bool(re.search(r"[*?\[]", path))


def _starts(part: str, start: str) -> bool:
    return part == start or part.startswith(start + " ")


def _is_literal(words: str) -> bool:
    """Whether the shell reads `words` as plain words: no substitution, redirection or comment."""
    for piece in _PIECE.finditer(words):
        first, quoted = piece[0][0], len(piece[0]) > 1
        if quoted and first in "'\\":
            continue
        special = "$`" if quoted and first == '"' else "$`<>#{'\"\\"
        if any(character in special for character in piece[0]):
            return False
    return True


def simple_commands(line: str) -> list[str]:
    """The parts of a shell line between its `;`, `&&`, `|`, brackets and line breaks."""
    parts: list[list[str]] = [[]]
    for piece in _PIECE.finditer(line):
        if piece["separator"]:
            parts.append([])
        else:
            parts[-1].append(piece[0])
    return [words for part in parts if (words := "".join(part).strip())]


def approve_edit(workspace: str) -> None:
    """Answers Claude Code's PermissionRequest hook: yes to the workspace's own files."""
    path = text(json.load(sys.stdin), "tool_input", "file_path")
    writing = Call(stage="", prompt="", cwd=workspace, access="write", timeout=0)
    if path and may_touch(path, writing, writing=True):
        answer = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
        json.dump({"hookSpecificOutput": answer}, sys.stdout)


if __name__ == "__main__":
    approve_edit(sys.argv[1])
