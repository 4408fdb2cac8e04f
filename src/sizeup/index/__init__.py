"""An on-disk index of a repository's files and history, kept up to date as it is used."""

import os
import sqlite3
import time
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import TypeVar

from sizeup import file_kinds
from sizeup.errors import UsageError
from sizeup.index import commit_history, file_tokens, freshness, listing, tables
from sizeup.index.evidence import Evidence, gather
from sizeup.index.tables import fact, remember
from sizeup.sqlite_index import ColdIndex, Progress, SqliteIndex
from sizeup.workspace.git import Repo, resolve

__all__ = ["ColdIndex", "Evidence", "Index"]

T = TypeVar("T")

# The most that is done for a caller who does not want to wait.
_BRIEF_FILES = _BRIEF_COMMITS = 100
_BRIEF_SECONDS = 0.5
_QUICKLY_CHECKED = 2000  # files, whose times can be looked at in a few milliseconds


class Index(SqliteIndex):
    """The checkout as it is on entry or, with `revision`, that commit and no later history."""

    VERSION = 4
    TABLES = tables.TABLES

    def __init__(
        self,
        repo: Repo,
        revision: str | None = None,
        wait: bool = True,
        progress: Progress = None,
        *,
        hurried: bool = False,
    ) -> None:
        """`hurried`: in a large repository, notice new files and commits, but not edits."""
        self.repo = repo
        self._hurried = hurried
        self._commit = revision and resolve(repo.root, revision)
        if revision and not self._commit:
            raise UsageError(f"{revision} is not a commit here.", "Fetch it, or name another.")
        # A linked worktree's index is in its own git directory, and goes when that does.
        linked = repo.git_dir != repo.common_dir
        super().__init__(
            "revision.db" if revision else "index.db",
            repo.git_dir,
            wait=wait or bool(revision),
            progress=progress,
            warmer=partial(_build_in_background, repo.root),
            seed=repo.state("index.db") if linked and not revision else None,
        )

    def evidence(self, text: str) -> Evidence:
        return self.read(lambda db: gather(db, text))

    def read(self, query: Callable[[sqlite3.Connection], T], *, recheck: bool = False) -> T:
        # All revisions share one file, so another process may have moved it to another commit.
        return super().read(query, recheck=recheck or bool(self._commit))

    def is_fresh(self, db: sqlite3.Connection) -> bool:
        return not self._stale(db)

    def update(self, db: sqlite3.Connection) -> None:
        if not (self.wait or fact(db, "at") or _is_tiny(self.repo)):
            raise ColdIndex
        refresh = Refresh(db, self.repo, self.wait, self.progress)
        if self._commit:
            refresh.to_commit(self._commit)
        else:
            refresh.to_checkout(self._stale(db))
        remember(db, at=self._commit or os.fsencode(self.repo.root))

    def _stale(self, db: sqlite3.Connection) -> list[str]:
        if self._commit:
            return [] if fact(db, "at").decode() == self._commit else ["history"]
        if fact(db, "at") != os.fsencode(self.repo.root):
            return list(freshness.GROUPS)
        skip_edits = self._hurried and int(fact(db, "tracked") or 0) > _QUICKLY_CHECKED
        return freshness.moved(db, self.repo.root, contents=not skip_edits)


def _build_in_background(root: str) -> None:
    from sizeup import process  # A fresh index starts no process.

    process.detach("sizeup.index.background", root)


def _is_tiny(repo: Repo) -> bool:
    """Whether git tracks so few files that a first build may be over in a moment."""
    staged = os.path.join(repo.git_dir, "index")
    return not os.path.exists(staged) or os.path.getsize(staged) < 10_000


class Refresh:
    """One update, inside the caller's transaction. With `wait` off, a long one raises ColdIndex."""

    def __init__(
        self, db: sqlite3.Connection, repo: Repo, wait: bool, progress: Callable[[str], None] | None
    ) -> None:
        self.db, self.repo, self.wait, self.progress = db, repo, wait, progress
        self._deadline = time.monotonic() + _BRIEF_SECONDS

    def to_commit(self, commit: str) -> None:
        finish_history = self._start_history(commit)
        entries = listing.commit_files(self.repo.root, commit)
        self._files(entries, partial(listing.commit_contents, self.repo.root, entries))
        finish_history()

    def to_checkout(self, moved: Collection[str]) -> None:
        """Updates what depends on the groups of watched paths that have `moved`."""
        finish_history = None
        if "history" in moved:
            self._watch("history", listing.history_files(self.repo))
            finish_history = self._start_history("HEAD")
        if "layout" in moved:
            stamps, texts = self._list()
        else:
            stamps = dict(self.db.execute("SELECT path, stamp FROM files WHERE kind = 'other'"))
            texts = freshness.watched(self.db, "contents")
        stamps.update(zip(texts, self._watch("contents", texts), strict=True))
        present = {path: stamp for path, stamp in stamps.items() if stamp != freshness.ABSENT}
        self._files(present, partial(listing.checkout_contents, self.repo.root))
        if finish_history:
            finish_history()

    def _list(self) -> tuple[dict[bytes, int], list[bytes]]:
        """Stamps for the files of which only the name is indexed, and the paths of the rest."""
        # A folder's stamp must predate the listing, or a file added in between would be missed.
        started = time.time_ns()
        listed, places = listing.checkout_files(self.repo)
        freshness.save(
            self.db, "layout", places, freshness.settled(self.repo.root, places, started)
        )
        kinds = dict(self.db.execute("SELECT path, kind FROM files"))
        others: list[bytes] = []
        texts: list[bytes] = []
        for path in listed:
            kind = kinds.get(path) or file_kinds.kind(os.fsdecode(path))
            (others if kind == "other" else texts).append(path)
        exists = (min(stamp, 1) for stamp in freshness.stamps(self.repo.root, others))
        return dict(zip(others, exists, strict=True)), texts

    def _watch(self, group: str, places: list[bytes]) -> list[int]:
        seen = freshness.settled(self.repo.root, places, time.time_ns())
        freshness.save(self.db, group, places, seen)
        return seen

    def _files(
        self, stamps: Mapping[bytes, int] | Mapping[bytes, bytes], contents: file_tokens.Contents
    ) -> None:
        file_tokens.update(self.db, stamps, contents, self._report)

    def _report(self, done: int, total: int) -> None:
        many = total > _BRIEF_FILES
        if not self.wait and (many or time.monotonic() > self._deadline):
            raise ColdIndex
        if self.progress and many and done % 200 == 0:
            self.progress(f"Indexing files: {done:,} of {total:,}")

    def _start_history(self, head: str) -> Callable[[], None]:
        """Lets git read many commits while we read files. The result stores them."""
        todo = commit_history.plan(self.db, self.repo.root, head)
        read = partial(commit_history.read, self.repo.root, todo.unread)
        if len(todo.unread) <= _BRIEF_COMMITS:
            return lambda: commit_history.update(self.db, todo, read())
        if not self.wait:
            raise ColdIndex
        from concurrent.futures import ThreadPoolExecutor  # It loads `logging`, which is slow.

        pool = ThreadPoolExecutor(1)
        job = pool.submit(read)
        pool.shutdown(wait=False)

        def finish() -> None:
            if self.progress:
                self.progress(f"Indexing {len(todo.unread):,} commits")
            commit_history.update(self.db, todo, job.result())

        return finish
