"""A run in the user's own checkout."""

import os
import time
from collections.abc import Collection
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any, Literal

import msgspec

from sizeup import locks, record_files
from sizeup.errors import UsageError
from sizeup.text import printable
from sizeup.workspace import objects, replacing, run_refs
from sizeup.workspace.commits import CommitRefused, Committer, Hooks, Rewrite
from sizeup.workspace.files import Files, Work, copy_index, remove, users_files
from sizeup.workspace.git import GitError, Repo, git, resolve
from sizeup.workspace.git_settings import read_config
from sizeup.workspace.start import Start, operation_under_way, status

INDEX_MAX_WAIT = 5.0


class Record(msgspec.Struct, frozen=True):
    root: str
    branch: str | None  # the user's, when the run began
    theirs: tuple[str, ...]  # paths that hold the user's uncommitted work
    ignored: tuple[str, ...]  # these stay out even if the run edits .gitignore
    landed: dict[str, str] = {}  # each commit of the run, and its twin on the user's branch
    left: str | None = None  # the files when the run last closed
    foreign: dict[str, str] = {}  # files that only the user or a check has written
    settled: str | None = None  # HEAD when it last opened; nothing up to there is the agent's
    version: Literal[1] = 1


class Checkout:
    def __init__(self, repo: Repo, run_id: str, start: Start, head: str, held: ExitStack) -> None:
        self.repo = repo
        self.notes: list[str] = []
        self._start = start
        _take_turn(repo, run_id, held)
        folder = run_refs.folder(repo, run_id)
        os.makedirs(folder, exist_ok=True)
        self._file = f"{folder}/checkout.json"
        earlier = record_files.load(self._file, Record)
        self._record = earlier or self._first_look()
        if self._record.root != repo.root:
            raise UsageError(f"Run {run_id} works in {self._record.root}.", "Resume it from there.")
        self.config = read_config(repo)
        self._side = run_refs.Branch(repo, run_id)
        self._side.keep(start.base, head)
        if self._side.ref in self._side.refs:
            self._side.take(start.base, head)
        files = Files(repo, repo.root, f"{folder}/index", [*start.left_out, *self._record.ignored])
        held.callback(remove, files.index)
        copy_index(users_files(repo).index, files.index)
        files.track(head)
        saved = self._side.refs.get(run_refs.work_ref(run_id, None))
        self.work = Work(files, head, run_id, None, saved)
        self.branch = self._record.branch if self._twin(head) != "" else self._side.name
        files.foreign = dict(self._record.foreign)
        if self._record.left:
            self.set_apart(self._record.left)
        elif earlier:
            self._doubt()
        self._note(left=None, settled=resolve(repo.root) if earlier else None)

    def rewriting(self) -> AbstractContextManager[None]:
        return nullcontext()

    def put_aside_ignored(self) -> list[str]:
        """Ignored files stay in the checkout, where the result stays too."""
        self.work.files.dirty()
        if secrets := self.work.files.held_back:
            note = f"Left uncommitted, as secret: {objects.a_few(secrets)}."
            self.notes += [note] * (note not in self.notes)
        return []

    def is_sound(self) -> bool:
        return True

    def vet(self, hooks: Hooks, index: str, message: str | None) -> tuple[list[str], str]:
        """Runs the hooks on the run's edits. Returns what they left staged, and the message."""
        root, files = self.repo.root, self.work.files
        paths = files.staged(index, self.work.head)
        parent, found = self._twin(self.work.head), resolve(root)
        # The hooks should see what the agent has committed by itself, too.
        undo = parent != "" and not self._hindrance(paths) and self._is_agents(parent, found, paths)
        before = (parent if undo else found) or objects.tree_of(root, None)
        with files.scratch() as shown:
            files.git("read-tree", "--reset", before, index=shown)
            files.stage(shown, paths)
            if undo:
                self._move_head(parent)
            try:
                message = hooks.before_commit(self.repo.git_dir, shown, message)
            finally:
                if undo:
                    self._move_head(found)
            staged = files.staged(shown, before)
        if swept := set(staged).difference(paths).intersection(self._record.theirs):
            raise CommitRefused(
                f"A commit hook added your uncommitted work in {objects.a_few(swept)}.",
                "Commit that work yourself, or run without --here.",
            )
        return [*paths, *staged], message

    def deliver(self, committer: Committer, hooks: Hooks, tree: str, message: str) -> None:
        root, work = self.repo.root, self.work
        changes = objects.differences(root, work.head, tree)
        parent = self._twin(work.head)
        reason = self._hindrance([change.path for change in changes])
        found = resolve(root)
        twin = None if reason or parent == "" else self._land(committer, changes, parent, message)
        if twin:
            commit = twin
            if resolve(root, f"{twin}^") != work.head:
                commit = objects.internal_commit(root, tree, work.head, printable(message))
            self._note(landed={**self._record.landed, commit: twin})
            work.advance(commit, {}, None)
            if twin != found:  # or the commit was made, and its hook run, before a kill
                hooks.after_commit()
            return
        commit = committer.create(tree, work.head, message)
        if self.branch != self._side.name:
            self.notes.append(
                f"{reason or 'Your branch moved during the run'}, so the run's edits are "
                f"in your checkout, uncommitted. Its commits are on {self._side.name}."
            )
        self.branch = self._side.name
        work.advance(commit, self._side.at(commit), None)

    def rewritable(self, commits: list[str], paths: Collection[str]) -> list[str]:
        """The last of `commits` that are unpublished, with nothing of the user's on top."""
        root, landed = self.repo.root, self._record.landed
        if commits and commits[-1] not in landed:
            return [commit for commit in commits if commit not in landed]
        found: list[str] = []
        tip = None if self._hindrance(paths) else resolve(root)
        for commit in reversed(commits):
            if not tip or landed.get(commit) != tip or self._is_published(tip):
                break
            found.insert(0, commit)
            tip = resolve(root, f"{tip}^")
        return found

    def rewrite(self, rewrite: Rewrite, commits: list[str]) -> None:
        made, landed = rewrite(commits), self._record.landed
        moves = self._side.at(made[-1])
        if commits[-1] in landed:
            old = [landed[commit] for commit in commits]
            twins, moves = made if old == commits else rewrite(old), {}
            self._note(landed=landed | dict(zip(made, twins, strict=True)))
            self._put_on_branch(twins[-1], old[-1])
        self.work.advance(made[-1], moves, self.work.saved)

    def become(self, tree: str) -> None:
        replacing.replace_files(self.work.files, tree)

    def delivered_as(self, commit: str) -> str:
        return self._record.landed.get(commit, commit)

    def leave(self) -> None:
        self._note(left=self.work.saved or self.work.head)

    def _first_look(self) -> Record:
        now, start = status(self.repo, "--ignored=matching"), self._start
        head = start.head or objects.tree_of(self.repo.root, None)
        staged = users_files(self.repo).git("diff-index", "--cached", "--name-only", "-z", head)
        theirs = (*objects.changed(self.repo.root, head, start.base), *objects.entries(staged))
        return Record(self.repo.root, now.branch, theirs, tuple(now.ignored))

    def set_apart(self, left: str) -> None:
        """Leaves what has changed since the snapshot `left` in place, as not the run's doing."""
        root, files = self.repo.root, self.work.files
        edited = objects.changed(root, left, files.tree())
        ours = set(objects.changed(root, self.work.head, left))
        files.foreign.update({path: files.mark(path) for path in edited if path not in ours})
        self._note(theirs=(*{*self._record.theirs, *edited},), foreign=files.foreign)

    def _doubt(self) -> None:
        """After a kill, the newest edits may be anyone's, so they stay off the user's branch."""
        known = self.work.saved or self.work.head
        if edited := objects.changed(self.repo.root, known, self.work.files.tree()):
            self._note(theirs=(*{*self._record.theirs, *edited},))
            self.notes.append(
                f"The run was killed, so the edits in {objects.a_few(edited)} may be yours or its."
            )

    def _note(self, **facts: Any) -> None:
        self._record = msgspec.structs.replace(self._record, **facts)
        record_files.save(self._file, self._record)

    def _twin(self, commit: str) -> str | None:
        """What stands for `commit` on the user's branch: "" if nothing, None if it is unborn."""
        if commit == self._start.base:
            return self._start.head
        return self._record.landed.get(commit, "")

    def _hindrance(self, paths: Collection[str]) -> str | None:
        """Why `paths` cannot be committed on the user's branch."""
        if shared := set(paths).intersection(self._record.theirs):
            return f"You have uncommitted work in {objects.a_few(shared)}"
        if name := operation_under_way(self.repo):
            return f"A git {name} is under way"
        if (git(self.repo.root, "branch", "--show-current") or None) != self._record.branch:
            return "The checkout has changed branch"
        return None

    def _land(
        self, committer: Committer, changes: list[objects.Change], parent: str | None, message: str
    ) -> str | None:
        """Commits `changes` alone on the user's branch, unless it has gone its own way."""
        root, files, paths = self.repo.root, self.work.files, [change.path for change in changes]
        before = parent or objects.tree_of(root, None)
        found = resolve(root)
        ahead = found if found and found != parent and self._follows(parent, found) else None
        if ahead and set(paths).isdisjoint(objects.changed(root, before, ahead)):
            parent = before = ahead  # The user has committed other files meanwhile.
        with files.scratch() as index:
            files.git("read-tree", "--reset", before, index=index)
            files.enter(index, [change.new_entry for change in changes])
            tree = files.git("write-tree", index=index)
        if found == parent or self._is_agents(parent, found, paths):
            twin = committer.create(tree, parent, message)
            self._put_on_branch(twin, found, paths)
            return twin
        if found and self._is(found, parent, tree):  # We made it, and died.
            self._update_index(found, paths)
            return found
        return None

    def _put_on_branch(self, commit: str, was: str | None, paths: Collection[str] = ()) -> None:
        root = self.repo.root
        paths = paths or objects.changed(root, was or objects.tree_of(root, None), commit)
        try:
            objects.plumb(root, "update-ref", "-m", "sizeup", "HEAD", commit, was or "")
        finally:  # A stale index would make the user's next commit revert this one.
            if resolve(root) == commit:
                self._update_index(commit, paths)

    def _is(self, commit: str, parent: str | None, tree: str) -> bool:
        root = self.repo.root
        return resolve(root, f"{commit}^") == parent and objects.tree_of(root, commit) == tree

    def _follows(self, older: str | None, newer: str) -> bool:
        return not older or objects.is_ancestor(self.repo.root, older, newer)

    def _is_agents(self, parent: str | None, found: str | None, paths: Collection[str]) -> bool:
        """Whether the commits from `parent` to `found` are unpublished, and only of `paths`."""
        root = self.repo.root
        settled = self._record.settled
        if not found or found == parent or not self._follows(parent, found):
            return False
        if settled and not (parent and self._follows(settled, parent)):
            return False
        before = parent or objects.tree_of(root, None)
        ours = set(objects.changed(root, before, found)) <= set(paths)
        return ours and not self._is_published(found)

    def _is_published(self, commit: str) -> bool:
        asked = ("--count=1", "--contains", commit, "refs/remotes", "refs/tags")
        return bool(git(self.repo.root, "for-each-ref", *asked))

    def _move_head(self, commit: str | None) -> None:
        target = ("HEAD", commit) if commit else ("-d", "HEAD")
        objects.plumb(self.repo.root, "update-ref", "-m", "sizeup", *target)

    def _update_index(self, commit: str, paths: Collection[str]) -> None:
        """Brings the user's index up to the commit, for its paths only."""
        flags = ("-q", "--pathspec-from-file=-", "--pathspec-file-nul", commit)
        deadline = time.monotonic() + INDEX_MAX_WAIT
        while paths:
            try:
                names = objects.listing(paths)
                objects.plumb(self.repo.root, "--literal-pathspecs", "reset", *flags, stdin=names)
                return
            except GitError:
                if time.monotonic() > deadline:
                    self.notes.append(
                        "Your index was locked, so it does not show the run's commit. Once "
                        f"it is free, run `git reset -- PATH` for {objects.a_few(paths)}."
                    )
                    return
                time.sleep(0.1)


def _take_turn(repo: Repo, run_id: str, held: ExitStack) -> None:
    """One run at a time in a checkout. The lock's file names a holder that did not close."""
    path = repo.state("locks", f".{objects.label(repo.root)}")
    lock = locks.try_hold(path)
    with open(path) as file:
        last = file.read()
    if not lock:
        raise UsageError(
            f"Run {last} is already working in this checkout.",
            "Wait for it, or leave out --here to work in a worktree.",
        )
    held.enter_context(lock)
    if last:
        run_refs.end_leftovers(repo, last)
    held.enter_context(run_refs.sign_of_life(repo, run_id))
    lock.truncate(0)
    lock.write(run_id.encode())
    lock.flush()
    held.callback(lock.truncate, 0)
