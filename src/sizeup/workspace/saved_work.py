"""Saves a run's unfinished work as commits under a ref."""

from collections.abc import Mapping

from sizeup.workspace import objects, run_refs
from sizeup.workspace.files import Files


class SavedWork:
    """A run's files on top of its last commit, and the ref that keeps them, if `lasting`."""

    def __init__(
        self,
        files: Files,
        head: str,
        run_id: str,
        lane: str | None,
        saved: str | None,
        *,
        lasting: bool = True,
    ) -> None:
        self.files = files  # whose index holds `head`
        self.head = head
        self.ref = run_refs.work_ref(run_id, lane)
        self.saved = saved  # what `ref` points to
        self._run_id = run_id
        self.lasting = lasting
        self.last_dirty: list[str] = []  # the paths in which the last snapshot differs from `head`
        self._snapshots: dict[tuple[str, str], str] = {}

    def snapshot(self) -> str:
        """A commit of the present files, kept under the ref: `head` itself if they match it."""
        commit = self.head
        self.last_dirty = self.files.dirty()
        if self.last_dirty:
            commit = self.commit_of(self.files.tree(self.last_dirty))
        self.keep(commit)
        return commit

    def commit_of(self, tree: str) -> str:
        key = (self.head, tree)
        if key not in self._snapshots:
            self._snapshots[key] = objects.internal_commit(
                self.files.repo.root, tree, self.head, "Unfinished work"
            )
        return self._snapshots[key]

    def keep(self, commit: str) -> None:
        if commit != (self.saved or self.head):
            self._move({}, commit, commit)

    def advance(self, commit: str, moves: Mapping[str, str | None], saved: str | None) -> None:
        """Makes `commit` the head, and `moves` with it.

        After a rewrite, the ref stays at `saved`: a kill may leave the old head on record.
        """
        self._move(moves, saved or commit, commit)
        self.files.track(commit, since=self.head)
        self.head = commit

    def _move(self, moves: Mapping[str, str | None], saved: str, kept: str) -> None:
        if self.lasting:
            keeping = run_refs.keeping(self._run_id, kept)
            objects.move_refs(self.files.repo.root, {**moves, **keeping, self.ref: saved})
        self.saved = saved
