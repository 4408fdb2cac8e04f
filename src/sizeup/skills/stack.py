"""The technologies that a project uses and that a skill is for, by data/technologies.txt."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from operator import add
from typing import NamedTuple

from sizeup.request import words
from sizeup.text import word_set

_MANIFESTS = word_set(
    "package.json pyproject.toml requirements.txt requirements-dev.txt pipfile setup.py go.mod "
    "cargo.toml gemfile composer.json pom.xml build.gradle build.gradle.kts build.sbt mix.exs "
    "pubspec.yaml docker-compose.yml docker-compose.yaml compose.yaml compose.yml .csproj "
    "main.tf versions.tf providers.tf"
)
_NOT_OURS = word_set("node_modules vendor third_party venv target dist build docs examples")
_TELLING_FOLDERS = word_set(".github dags")
_FOLDERS = 40  # listed in all, the likely files' and the shallowest first
_ENTRIES = 300  # of one folder
_MANIFEST_CHARACTERS = 20_000
_LIKELY = 5
_PACKAGE = re.compile(r"[\w@][\w@./-]*")


class Stack(NamedTuple):
    """A project's technologies, with those that they imply."""

    used: frozenset[str]  # anywhere in the project
    touched: frozenset[str]  # by the likely files
    signs: frozenset[str]  # the names of its top files and its packages


class _Table(NamedTuple):
    by_name: dict[str, str]
    everyday: set[str]  # names that are also plain words
    by_sign: dict[str, list[str]]
    implies: dict[str, list[str]]
    essential: set[str]


@cache
def _table() -> _Table:
    table, essential = _Table({}, set(), defaultdict(list), {}, set()), False
    path = os.path.join(os.path.dirname(__file__), "data/technologies.txt")
    with open(path, encoding="utf-8") as file:
        for line in file:
            if line.startswith("["):
                essential = line.startswith("[essential]")
            elif "|" in line and not line.startswith("#"):
                names, signs, implied = map(str.split, line.split("|"))
                technology = names[0].rstrip("?")
                table.implies[technology] = implied
                if essential:
                    table.essential.add(technology)
                table.by_name.update((name.rstrip("?"), technology) for name in names)
                table.everyday.update(name[:-1] for name in names if name.endswith("?"))
                for sign in (*names, *signs):
                    table.by_sign[sign].append(technology)
    return table


def is_essential(technology: str) -> bool:
    """Whether it is a language or framework, so that a skill for it is useless elsewhere."""
    return technology in _table().essential


def with_implied(technologies: Iterable[str]) -> frozenset[str]:
    found = set(technologies)
    return frozenset(found.union(*(with_implied(_table().implies[one]) for one in found)))


def named(text: str, context: str = "") -> dict[str, tuple[str, ...]]:
    """The technologies that `text` names, each with its words.

    A name such as "go" counts only if it has a capital inside a sentence of `text` or `context`.
    """
    table, said = _table(), words.lowered(text)
    found, at = {}, 0
    pairs = [*map(add, said, said[1:]), ""]  # as in "react native"
    if table.by_name.keys().isdisjoint((*said, *pairs)):
        return {}
    while at < len(said):
        written = tuple(said[at : at + (2 if pairs[at] in table.by_name else 1)])
        name = "".join(written)
        if name in table.by_name and (
            name not in table.everyday
            or re.search(rf"[\w,] {name.title()}\b", f"{text}. {context}")
        ):
            found[table.by_name[name]] = written
        at += len(written)
    return found


class Project:
    """Reads the names in a project's top folders, and the manifests among them, each once."""

    def __init__(self, root: str | None) -> None:
        self._root = root
        self._folders: dict[str, tuple[set[str], list[str]]] = {}

    def stack(self, likely_files: Sequence[str]) -> Stack:
        likely = likely_files[:_LIKELY]
        touched = {sign for path in likely for sign in _signs_of_name(os.path.basename(path))}
        parts = [path.split("/")[:-1] for path in likely]
        signs = touched | ({name.lower() for names in parts for name in names} & _TELLING_FOLDERS)
        above = ("/".join(names[:depth]) for names in parts for depth in range(len(names) + 1))
        folders = list(dict.fromkeys(["", *above])) if self._root else []
        for folder in islice(folders, _FOLDERS):  # The list grows as we go.
            if folder not in self._folders:
                self._folders[folder] = self._read(folder)
            found, inner = self._folders[folder]
            signs |= found
            room = max(0, _FOLDERS - len(folders))
            folders += [one for one in inner if one not in folders][:room]
        return Stack(_technologies(signs), _technologies(touched), frozenset(signs))

    def _read(self, folder: str) -> tuple[set[str], list[str]]:
        """The signs in one folder, and the folders in it that are worth reading too."""
        signs, inner = set[str](), []
        with suppress(OSError), os.scandir(os.path.join(self._root or "", folder)) as listing:
            for entry in sorted(islice(listing, _ENTRIES), key=lambda entry: entry.name):
                of_name = _signs_of_name(entry.name)
                signs.update(of_name)
                path = f"{folder}/{entry.name}" if folder else entry.name
                if not _MANIFESTS.isdisjoint(of_name) and entry.is_file(follow_symlinks=False):
                    signs |= _signs_in_manifest(entry.path)
                elif _is_worth_listing(entry, path):
                    inner.append(path)
        return signs, inner


def _is_worth_listing(entry: os.DirEntry[str], path: str) -> bool:
    ours = entry.name[0] != "." and _NOT_OURS.isdisjoint(path.split("/"))
    is_near = ours and path.count("/") < 2 and entry.is_dir(follow_symlinks=False)
    return is_near and not os.path.lexists(f"{entry.path}/.git")  # A submodule is another project.


def _signs_of_name(name: str) -> tuple[str, str]:
    """A file's name and its extension."""
    name = name.lower()
    return name, name[name.rfind(".") :]


def _signs_in_manifest(path: str) -> set[str]:
    """Each package's name, whole and in parts, so that "django-redis" tells of both."""
    with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
        text = file.read(_MANIFEST_CHARACTERS).lower()
        return {*_PACKAGE.findall(text), *words.split(text)}
    return set()


def _technologies(signs: set[str]) -> frozenset[str]:
    by_sign = _table().by_sign
    return with_implied(one for sign in signs & by_sign.keys() for one in by_sign[sign])
