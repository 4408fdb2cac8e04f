"""Puts a run's files, the user's copied files and a git directory into a slot."""

import os
import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import msgspec

from sizeup import record_files
from sizeup.workspace import artifacts, objects, pool, run_refs
from sizeup.workspace.agent_history import other_history
from sizeup.workspace.commits import Committer, Hooks
from sizeup.workspace.disk import is_inside, remove, size_and_time
from sizeup.workspace.git import Repo
from sizeup.workspace.git_directory import BORROWED_REFS, GitDirectory
from sizeup.workspace.git_settings import read_config
from sizeup.workspace.saved_work import SavedWork
from sizeup.workspace.start import Start, agent_guards, files_to_copy, included_files

_NAMED_IN_A_BUILD = 3  # files, at most


class Brought(msgspec.Struct, frozen=True):
    """The user's untracked files that a run turned out to need, for its other workspaces."""

    paths: tuple[str, ...] = ()


class Worktree:
    def __init__(
        self,
        repo: Repo,
        run_id: str,
        start: Start,
        head: str,
        lane: str | None,
        scratch: bool,
        held: ExitStack,
        *,
        for_stranger: bool = False,
    ) -> None:
        self.repo = repo
        self.notes: list[str] = []
        self.config = read_config(repo)
        self._start = start
        self._scratch = scratch
        self._copies_as_made: dict[str, str] = {}  # each copied file's size and time
        self._brought = f"{run_refs.folder(repo, run_id)}/brought.json"
        if scratch:
            lane = f"{lane}-{os.urandom(4).hex()}"
        self.slot = slot = pool.claim(
            repo, self.config, run_id, lane, head, held, for_stranger=for_stranger
        )
        self._branch = branch = run_refs.Branch(repo, run_id, *BORROWED_REFS)
        self.branch = branch.name if lane is None else None
        if self.branch:
            branch.take(start.base, head)
        if not scratch:
            branch.keep(start.base, head)
        saved = branch.refs.get(run_refs.work_ref(run_id, lane))
        self.work = SavedWork(slot.files, head, run_id, lane, saved, lasting=not scratch)
        ours = ("refs/sizeup/", f"refs/heads/{run_refs.branch('')}")
        refs = {name: commit for name, commit in branch.refs.items() if not name.startswith(ours)}
        refs.pop("refs/heads/sizeup", None)
        if branch.current in refs:  # so that `git diff main` shows the run's work alone
            refs[branch.current] = start.base
        self._git = GitDirectory(slot.git_dir, slot.files, self.config, refs)
        slot.reset(head)
        if saved and saved != head:
            slot.files.become(objects.merged(repo.root, head, saved) or saved)
        if missing := self._fill_submodules():
            self.notes.append(
                f"The run does not see the submodule {objects.a_few(missing)}. "
                "To give it that, run `git submodule update --init` in your checkout."
            )
        slot.unshelve()
        aside = run_refs.ref(run_id, "aside/")
        self._note_side_work(ref for ref in branch.refs if ref.startswith(aside))

    def open(self, copy: Sequence[str]) -> None:
        with self.rewriting():
            self.copy(copy, private=not self.slot.record.confined)
            self._renew_git_directory(self.work.files.index)

    def copy(self, patterns: Sequence[str], *, private: bool = True) -> None:
        """Copies in what `patterns` name, and with `private` the user's other local files."""
        slot, wanted = self.slot, files_to_copy(self.repo, patterns)
        if private:
            wanted += filter(artifacts.is_secret, self._start.left_out)
            wanted += included_files(self.repo) + agent_guards(self.repo)
            wanted += (record_files.load(self._brought, Brought) or Brought()).paths
        tracked = self.slot.tracked() if wanted or slot.record.copied else set()
        for path in set(slot.record.copied).difference(wanted, tracked):
            slot.files.delete(path)
        self._copies_as_made.clear()
        self._copy([path for path in dict.fromkeys(wanted) if path not in tracked], ())

    def bring(self, patterns: Sequence[str]) -> list[str]:
        """Copies in more files, which the run's other workspaces then get too."""
        known = self.slot.tracked().union(self.slot.record.copied)
        if new := [path for path in files_to_copy(self.repo, patterns) if path not in known]:
            self._copy(new, self.slot.record.copied)
            earlier = record_files.load(self._brought, Brought) or Brought()
            os.makedirs(os.path.dirname(self._brought), exist_ok=True)
            record_files.save(self._brought, Brought((*earlier.paths, *new)))
            self._renew_git_directory(self.work.files.index)
        return [path for path in new if path in self._copies_as_made]

    def _copy(self, paths: Sequence[str], others: Collection[str]) -> None:
        slot, root, outside = self.slot, self.repo.root, []
        slot.update_record(copied=(*others, *paths))
        for path in paths:
            source, target = f"{root}/{path}", f"{slot.path}/{path}"
            if not is_inside(source, root) or not is_inside(os.path.dirname(target), slot.path):
                outside.append(path)
                continue
            with suppress(FileNotFoundError, PermissionError):
                if size_and_time(source) != size_and_time(target):
                    remove(target)
                    os.makedirs(os.path.dirname(target), exist_ok=True)
                    # An absolute link would let the agent write to the user's own file.
                    absolute = os.path.islink(source) and os.path.isabs(os.readlink(source))
                    shutil.copy2(
                        source, target, follow_symlinks=absolute and os.path.isfile(source)
                    )
                self._copies_as_made[path] = size_and_time(target)
        if outside:
            self._note(
                f"Not copied, since a link leads out of the repository: {objects.a_few(outside)}."
            )

    def _fill_submodules(self) -> list[str]:
        """Checks out each from the user's own copy. Returns those that they do not have."""
        missing = []
        for path, pin, files in self.slot.submodules(self.work.head):
            if not files:
                missing.append(path)
                continue
            os.makedirs(files.path, exist_ok=True)
            files.track(pin, check_out=True)
            for name in files.untracked("--exclude-standard"):
                remove(f"{files.path}/{name}")
            folder = f"{self.slot.git_folder}/submodule-{objects.safe_name(path)}"
            own = GitDirectory(folder, files, read_config(files.repo), {})
            # A stranger's sandbox, and a trial's, hide the objects that it would borrow.
            for_stranger = self.slot.record.confined
            shallow = for_stranger or bool(self.repo.stands_for)
            own.build(
                self._branch.name, pin, files.index, for_stranger=for_stranger, shallow=shallow
            )
        return missing

    @contextmanager
    def installing(self) -> Iterator[None]:
        """Saves the files first, so that half of an install is never taken for the run's work."""
        self.work.snapshot()
        with self.rewriting(), self.slot.running():
            yield

    @contextmanager
    def rewriting(self) -> Iterator[None]:
        """Wraps our own changes to the files. If they are cut short, the saved ref counts."""
        self.slot.update_record(state="moving")
        yield
        self.slot.update_record(state="moving" if self._scratch else "open")

    @contextmanager
    def git_checked_out_at(self, commit: str) -> Iterator[None]:
        """Meanwhile the workspace's git directory is at `commit`, with nothing staged."""
        files = self.work.files
        with files.scratch() as index:
            files.git("read-tree", "--reset", commit, index=index)
            files.git("update-index", "-q", "--refresh", index=index)
            self._renew_git_directory(index, commit)
        try:
            yield
        finally:  # What checks did with git is no work of the agent's, so it is not looked at.
            self._build_git_directory(self.work.head, files.index)

    def files_are_whole(self) -> bool:
        """False once a rewrite has been cut short: the saved ref is then the truth."""
        return self.slot.record.state == "open"

    def run_commit_hooks(
        self, hooks: Hooks, index: str, message: str | None
    ) -> tuple[list[str], str]:
        """Runs the hooks on the staged `index`. Returns what they left staged, and the message."""
        self._renew_git_directory(index)
        message = hooks.before_commit(self._git.path, self._git.index, message)
        return self.work.files.staged(self._git.index, self.work.head), message

    def deliver(self, committer: Committer, hooks: Hooks, tree: str, message: str) -> None:
        self._advance(committer.create(tree, self.work.head, message), None)
        hooks.after_commit()

    def replace_head(self, commit: str) -> None:
        """Makes `commit` the head, after the run's commits have been rewritten."""
        self._advance(commit, self.work.saved)

    def _advance(self, commit: str, saved: str | None) -> None:
        self.work.advance(commit, self._branch.at(commit) if self.branch else {}, saved)
        self.slot.update_record(head=commit)
        self._renew_git_directory(self.work.files.index)

    def become(self, tree: str) -> None:
        self.work.files.become(tree)

    def put_aside_ignored(self) -> list[str]:
        names = self._shelve_uncommittable(self.work.files.dirty())
        self._fill_submodules()
        return names

    def _shelve_uncommittable(self, dirty: list[str]) -> list[str]:
        slot = self.slot
        altered = [
            path
            for path, was in self._copies_as_made.items()
            if size_and_time(f"{slot.path}/{path}") != was
        ]
        edited = [path for path in altered if slot.was_written_by_agent(path)]
        with_secrets = slot.undo_held_back_edits()
        uncommittable = sorted([*slot.sweep(dirty), *edited])
        builds = {path: artifacts.build_holding(slot.path, path) for path in uncommittable}
        sizes = Counter(builds.values())
        dropped = slot.shelve(uncommittable)
        if altered:
            self._copy(altered, sorted(set(slot.record.copied).difference(altered)))

        def named(paths: list[str]) -> list[str]:
            """A build folder with many files is named in place of them."""
            whole = {p: b for p in paths if (b := builds[p]) and sizes[b] > _NAMED_IN_A_BUILD}
            return sorted({whole.get(path, path) for path in paths})

        if uncommittable:
            lost = objects.a_few(named(dropped))
            but = f", but for {lost} (too big, or unreadable)" if lost else ""
            self._note(
                f"No commit holds {objects.a_few(named(uncommittable))} (ignored by git, secret, "
                f"a tool's leftover, huge, or in a submodule). Copies are in {slot.shelf()}{but}."
            )
        if with_secrets:
            self._note(
                f"The edits to {objects.a_few(with_secrets)} were undone, as they held one of your "
                f"passwords or keys. Copies are in {slot.shelf()}."
            )
        if kept := slot.files.still_tracked:
            self._note(
                f"Still tracked, since git does not ignore them: {objects.a_few(kept)}. The agent "
                "took them out of the index only. Ask for them to be ignored or deleted."
            )
        return [*named(uncommittable), *with_secrets]

    def _note_side_work(self, refs: Iterable[str]) -> None:
        for ref in refs:
            self._note(
                "The agent left work in a stash or on another branch, which is not part of the "
                f"result. See it with `git show {ref}`."
            )

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def leave(self) -> None:
        """Leaves the worktree ready for the next run. The caller has just taken a snapshot."""
        slot, work = self.slot, self.work
        if self._scratch:
            remove(slot.git_folder)
            slot.update_record(state="closed", head="")
        elif self.files_are_whole():
            self._shelve_uncommittable(work.last_dirty)
            self._renew_git_directory(work.files.index)
            if work.saved not in (None, work.head):  # so that the next run need not save it again
                work.files.track(str(work.saved), since=work.head)
            slot.update_record(state="closed", head=work.saved or work.head)

    def _renew_git_directory(self, index: str, head: str | None = None) -> None:
        """Gives the workspace a new git directory, on the run's branch at its last commit."""
        branch = self._branch.name
        if not self._scratch:
            self._note_side_work(self.slot.save_side_work())
            if others := other_history(self.repo, self._git.path, branch, self._start.base):
                self._note(
                    f"The agent checked out or merged {objects.a_few(others)}, so the result may "
                    "hold changes that are not its own. Read the diff before you apply or push it."
                )
        self._build_git_directory(head or self.work.head, index)

    def _build_git_directory(self, head: str, index: str) -> None:
        self._git.build(self._branch.name, head, index, for_stranger=self.slot.record.confined)
        self.slot.files.note_agents_index()
