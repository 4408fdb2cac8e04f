"""The record of a line of work: which of its versions were applied, and where.

It is named after the line's first run, and lives outside that run's folder, which may be deleted.
"""

import os

import msgspec

from sizeup import record_files
from sizeup.workspace.git import Repo


class Landing(msgspec.Struct, frozen=True):
    """One `apply` of a version. It says where to look, and git says whether it is still there."""

    base: str
    version: str
    checkout: str
    branch: str | None  # None on a detached HEAD
    commit: str | None  # what stands for the version there; None if it arrived as edits
    run: str = ""  # whose work the version is


class _Record(msgspec.Struct, frozen=True):
    landings: tuple[Landing, ...] = ()


def load(repo: Repo, line: str) -> tuple[Landing, ...]:
    return (record_files.load(_path(repo, line), _Record) or _Record()).landings


def add(repo: Repo, line: str, landing: Landing) -> None:
    if landing not in (known := load(repo, line)):
        os.makedirs(repo.state("lines"), exist_ok=True)
        record_files.save(_path(repo, line), _Record((*known, landing)))


def _path(repo: Repo, line: str) -> str:
    return repo.state("lines", f"{line}.json")
