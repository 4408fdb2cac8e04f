"""The guards in Claude Code's settings, made to hold in a workspace.

A rule that names a file is meant for the project, so it must cover both the workspace and the
checkout, which the agent can also read.
"""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sizeup.agents.events import items, text

_PATH_RULE = re.compile(r"(Read|Edit)\((?!!)(.+)\)", re.DOTALL)


class SettingsFile(NamedTuple):
    values: dict[str, Any]
    is_projects: bool  # or else it is the user's, in `user_folder`


class Places(NamedTuple):
    workspace: str
    checkout: str
    user_folder: str

    def starts_of(self, file: SettingsFile) -> list[str]:
        """Where the paths that are relative to a settings file start."""
        return self.project if file.is_projects else [self.user_folder]

    @property
    def project(self) -> list[str]:
        return list(dict.fromkeys((self.workspace, self.checkout)))

    def with_twin(self, path: str) -> list[str]:
        """An absolute path, and the same file in the workspace if it lies in the checkout."""
        if f"{path}/".startswith(f"{self.checkout}/"):
            return [path, self.workspace + path.removeprefix(self.checkout)]
        return [path]


def deny_rules(files: Sequence[SettingsFile], places: Places) -> list[str]:
    """The deny rules, and the ask rules too, since nobody is there to ask."""
    rules = []
    for file in files:
        for kind in ("deny", "ask"):
            for rule in filter(None, map(text, items(file.values, "permissions", kind))):
                if found := _PATH_RULE.fullmatch(rule):
                    patterns = _patterns(found[2], file, places)
                    rules += [f"{found[1]}({pattern})" for pattern in patterns]
                else:
                    rules.append(rule)
    return list(dict.fromkeys(rules))


def _patterns(pattern: str, file: SettingsFile, places: Places) -> Iterator[str]:
    """In a rule, //x is absolute, /x starts at its settings, and x at the working folder."""
    if pattern.startswith(("//", "~/")):
        path = os.path.expanduser(pattern[1:] if pattern[0] == "/" else pattern)
        yield from (f"/{one}" for one in places.with_twin(path))
    elif pattern.startswith("/"):
        yield from (f"/{_literal(start)}{pattern}" for start in places.starts_of(file))
    else:
        yield pattern
        relative = pattern.removeprefix("./")
        at_any_depth = "/" not in relative.removesuffix("/**").rstrip("/")
        for top in places.project:
            yield f"/{_literal(top)}/{'**/' if at_any_depth else ''}{relative}"


def _literal(folder: str) -> str:
    return re.sub(r"([][*?])", r"\\\1", folder)


def sandbox_paths(files: Sequence[SettingsFile], places: Places, key: str) -> list[str]:
    """The absolute paths in `sandbox.filesystem`'s list `key`."""
    return [
        path
        for file in files
        for given in items(file.values, "sandbox", "filesystem", key)
        for path in _absolute(text(given), file, places)
    ]


def credential_files(files: Sequence[SettingsFile], places: Places) -> list[str]:
    return [
        path
        for file in files
        for row in items(file.values, "sandbox", "credentials", "files")
        for path in _absolute(text(row, "path"), file, places)
    ]


def _absolute(given: str, file: SettingsFile, places: Places) -> list[str]:
    """Unlike a rule, a sandbox path is absolute with one slash."""
    path = os.path.expanduser(re.sub(r"^//", "/", given))
    if os.path.isabs(path):
        return places.with_twin(path)
    starts = places.starts_of(file) if given else []
    return [os.path.normpath(os.path.join(start, path)) for start in starts]
