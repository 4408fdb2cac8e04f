"""Adds to a stage's prompt the project's instructions, and what a program has no flag for.

The programs load files such as CLAUDE.md together with the project's settings, hooks and servers,
or not at all. We switch those off, so the instructions have to travel with the prompt.
"""

import json
import os
import re
from functools import partial
from glob import glob
from pathlib import Path
from typing import Any

from sizeup.agents.protocol import Call
from sizeup.text import template
from sizeup.workspace.git import GitError, git

wording = partial(template, "agents/prompts")
MAX_CHARS = 60_000
MAX_FILES = 100
_IMPORT = re.compile(r"(?<!\S)@([\w./-]*\w)")
_SCOPED = re.compile(r"---\s*\n(?:(?!---).*\n)*?paths:")


def enforced_schema(call: Call) -> dict[str, Any] | None:
    """The schema for the program to enforce. In a conversation that would change the tools."""
    return None if call.schema_optional or call.converses or call.plain else call.schema


def compose(call: Call, *, with_schema: bool, with_images: bool = True, guidance: str = "") -> str:
    parts = [call.prompt]
    if guidance and not call.conversation:  # which has had it since its first turn
        parts.insert(0, guidance)
    elif call.prompt.lstrip().startswith(("/", "-", "!", "$", "#!")):
        parts.insert(0, wording("opening"))  # or the program takes it for one of its commands
    if call.host and not (call.conversation or call.plain) and (services := call.host.services()):
        parts.append(wording("services", services="; ".join(services)))
    if with_images and call.images:
        parts.append(wording("images", paths="\n".join(call.images)))
    if with_schema and call.schema and not (call.converses or call.plain):
        name = "optional-schema" if call.schema_optional else "schema"
        parts.append(wording(name, schema=json.dumps(call.schema, separators=(",", ":"))))
    return "\n\n".join(parts)


def project_guidance(call: Call, *patterns: str, above: bool = False) -> str:
    """The files that match `patterns`, then AGENTS.md, and the files that they import with @.

    They come from the user's checkout, which also has those that git ignores. `above` adds those
    in the folders above it.
    """
    if call.access == "none":
        return ""
    root = os.path.realpath(call.checkout or call.cwd)
    outer = [str(folder) for folder in reversed(Path(root).parents)] if above else []
    queue = [(folder, name) for folder in outer for name in patterns if "/" not in name]
    for pattern in (*patterns, "AGENTS.md"):
        queue += [(root, name) for name in sorted(glob(pattern, root_dir=root))]
    seen: set[str] = set()
    sections, others, room = [], [], MAX_CHARS
    while queue and len(seen) < MAX_FILES:
        folder, name = queue.pop(0)
        path = os.path.realpath(os.path.join(folder, name))
        if path in seen or not (text := project_file(folder, path)):
            continue
        seen.add(path)
        name = os.path.relpath(path, root) if folder == root else path
        if len(text) > room or _SCOPED.match(text):
            others.append(name)
            continue
        room -= len(text)
        sections.append(wording("guidance", name=name, text=text))
        imports = _IMPORT.findall(text)[:MAX_FILES]
        queue += [(folder, os.path.join(os.path.dirname(path), target)) for target in imports]
    if others:
        sections.append(wording("more-guidance", names=", ".join(others)))
    return "\n\n".join([*sections, wording("nested-guidance")] if sections else [])


def project_file(root: str, path: str) -> str:
    """The start of a file's text. Nothing if it, or a link to it, leads out of the project."""
    root, path = os.path.realpath(root), os.path.realpath(os.path.join(root, path))
    parts = os.path.relpath(path, root).split(os.sep)
    private = parts[0] in ("..", ".git") or parts[-1].startswith(".env")
    if private or not os.path.isfile(path):
        return ""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(4 * MAX_CHARS).strip()
    except OSError:
        return ""


def is_tracked(root: str, name: str) -> bool:
    """Whether a file came with the clone, by itself or through a link or a submodule above it."""
    top = name.partition("/")[0]
    try:
        listed = git(root, "ls-files", "-z", "--", f":(icase){top}").lower().split("\0")
    except GitError:
        return True
    return name in listed or top in listed
