"""Reads a project's build files. One that is missing or broken says nothing."""

import configparser
import json
import os
import posixpath
import tomllib
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import Any

from sizeup.workspace import artifacts
from sizeup.workspace.git import git, without_side_effects

_MOST_CHARACTERS = 2_000_000


class Tree:
    """The files of a repository, named by their paths from its top."""

    def __init__(self, root: str, listing: Callable[[], list[str]] | None = None) -> None:
        """`listing` gives the sorted files, where the caller knows them more cheaply than git."""
        self.root, self._listing = root, listing
        self.read: dict[str, str] = {}

    @cached_property
    def files(self) -> list[str]:
        """What a commit would hold."""
        if self._listing:
            return self._listing()
        skipped = artifacts.excluding(artifacts.patterns(self.root))
        # An agent can write a workspace's git settings. The monitor is the only program among
        # them that a listing would start.
        listing = ("--work-tree=.", "ls-files", "-zco", "--exclude-standard", *skipped)
        listed = git(self.root, *listing, env=without_side_effects())
        return sorted(set(listed.split("\0")) - {""})

    def under(self, folder: str) -> list[str]:
        """The files in `folder`, by their paths from it."""
        prefix = folder and f"{folder}/"
        start, end = (bisect_left(self.files, edge) for edge in (prefix, f"{prefix}\U0010ffff"))
        return [path.removeprefix(prefix) for path in self.files[start:end]]

    def first(self, folder: str, *names: str) -> str | None:
        """The first of `names` that is in `folder`."""
        paths = {name: os.path.join(self.root, folder, name) for name in names}
        return next((name for name, path in paths.items() if os.path.exists(path)), None)

    def text(self, folder: str, name: str | None) -> str:
        path = join(folder, name or "")
        if path not in self.read:
            full = os.path.join(self.root, path)
            if not (is_inside(path) and os.path.isfile(full) and os.access(full, os.R_OK)):
                return ""
            with open(full, encoding="utf-8-sig", errors="replace") as file:
                self.read[path] = file.read(_MOST_CHARACTERS)
        return self.read[path]

    def data(self, folder: str, name: str | None) -> Any:
        """A JSON, TOML, YAML or INI file. The last two hold no scalars but strings."""
        return _parse(self.text(folder, name), posixpath.splitext(name or "")[1])


def _yaml(content: str) -> Any:
    import yaml  # It is slow to load.

    try:
        return yaml.load(content, yaml.BaseLoader)
    except yaml.YAMLError:
        return None


@lru_cache(maxsize=4096)
def _parse(content: str, suffix: str) -> Any:
    try:
        if suffix == ".toml":
            return tomllib.loads(content)
        if suffix in (".yml", ".yaml"):
            return _yaml(content)
        if suffix in (".ini", ".cfg"):
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_string(content)
            return {name: dict(parser[name]) for name in parser.sections()}
        return json.loads(content)
    except (ValueError, RecursionError, configparser.Error):
        return None


def join(folder: str, name: str) -> str:
    """A path from the top, which is itself ""."""
    path = posixpath.normpath(posixpath.join(folder, name))
    return "" if path == "." else path


def is_inside(path: str) -> bool:
    return not f"{path}/".startswith(("../", "~")) and not path.startswith("/")


def holds(folder: str, path: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")


def upwards(path: str) -> Iterator[str]:
    """`path`, and each folder above it, ending with the top."""
    yield path
    while path:
        yield (path := path.rpartition("/")[0])


def items(data: object) -> list[Any]:
    """A list as it is, and anything else as a list of one."""
    return data if isinstance(data, list) else [] if data is None else [data]


def strings(data: object) -> list[str]:
    return [item for item in items(data) if isinstance(item, str)]
