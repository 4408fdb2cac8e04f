"""The SQLite file that holds a repository's history. Many processes may write it at once.

Format N is reached by running every file of `migrations/N`, in order of name.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from sizeup.errors import SizeupError
from sizeup.workspace.git import Repo

VERSION = 3
_FILE = "history.db"
_MIGRATIONS = os.path.join(os.path.dirname(__file__), "migrations")


class StoreError(SizeupError):
    """The store cannot be read or written. It is never replaced or deleted."""


def exists(repo: Repo) -> bool:
    return os.path.exists(repo.state(_FILE))


@contextmanager
def connect(repo: Repo, *, timeout: float = 60) -> Iterator[sqlite3.Connection]:
    """The store, migrated. Each statement commits alone unless it is in a `transaction`."""
    path = repo.state(_FILE)
    try:
        os.makedirs(repo.state(), exist_ok=True)
    except OSError as error:
        raise StoreError(f"Cannot create {repo.state()}: {error.strerror}.", _WRITABLE) from error
    db = None
    try:
        db = sqlite3.connect(path, timeout=timeout, isolation_level=None)
        db.execute("PRAGMA synchronous = NORMAL")
        if _version(db, path) < VERSION:
            _migrate(db, path)
        yield db
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
        raise
    except sqlite3.DatabaseError as error:
        raise _explain(error, path) from error
    finally:
        if db:
            db.close()


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def _version(db: sqlite3.Connection, path: str) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise StoreError(f"{path} was written by a newer sizeup.", "Upgrade sizeup to read it.")
    return version


def _migrate(db: sqlite3.Connection, path: str) -> None:
    with transaction(db):
        for version in range(_version(db, path) + 1, VERSION + 1):
            folder = os.path.join(_MIGRATIONS, str(version))
            for name in sorted(os.listdir(folder)):
                with open(os.path.join(folder, name), encoding="utf-8") as file:
                    # executescript would commit, and let a second process migrate too.
                    for statement in file.read().split(";\n"):
                        db.execute(statement)
            db.execute(f"PRAGMA user_version = {version}")


_WRITABLE = "Free some disk space, or make the repository's git directory writable."


def _explain(error: sqlite3.DatabaseError, path: str) -> StoreError:
    if isinstance(error, sqlite3.OperationalError):
        busy = "locked" in str(error)
        remedy = "Try again when other sizeup commands have ended." if busy else _WRITABLE
        return StoreError(f"Cannot use {path}: {error}.", remedy)
    return StoreError(
        f"The history in {path} is damaged ({error}). It was left as it is.",
        "Rescue it with sqlite3's .recover command, or move it aside to start a new one.",
    )
