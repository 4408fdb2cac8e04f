"""The files that a run works on, and everything that is done to them."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property, partial
from typing import Any, Self

from sizeup import process
from sizeup.config.settings import Settings
from sizeup.workspace import commits, objects, run_refs, sibling_links
from sizeup.workspace.commits import CommitRefused, Committer, Hooks
from sizeup.workspace.disk import is_file
from sizeup.workspace.git import Repo
from sizeup.workspace.machine.agent_host import AgentHost
from sizeup.workspace.machine.running_machine import Command, Machine
from sizeup.workspace.service_records import Service
from sizeup.workspace.start import Start
from sizeup.workspace.worktree import Worktree


class Workspace:
    """A private copy of the project's files, and the machine on which its commands run."""

    def __init__(
        self, worktree: Worktree, settings: Settings, run_id: str, start: Start, held: ExitStack
    ) -> None:
        self._worktree = worktree
        self._work = worktree.work
        self._root = worktree.repo.root
        self._settings = settings
        self._run_id = run_id
        self._start = start
        self._held: ExitStack | None = held
        self._turn = threading.RLock()
        self.repo = worktree.repo
        self.slot = slot = worktree.slot  # the pool's folder, with the files and what is installed
        self.path = slot.path
        self.git_dir = slot.git_dir  # the one that commands see
        self.tools_dir = f"{slot.folder}/venv"  # for installs outside the files; it stays warm
        self.branch = worktree.branch  # where the commits go; None in a lane
        self.saved_ref = worktree.work.ref
        self.env: dict[str, str] = {}  # added for agents, checks and hooks; set-up fills it in
        self.failed_setup: dict[str, str] = {}  # what each failed command of that set-up printed
        self.notes = worktree.notes  # sentences for the report; `commit` and `close` add to them
        self.for_stranger = slot.record.confined
        # The folders besides `path` that commands can write.
        self.writable = (slot.git_folder, self.tools_dir)
        self._has_held_work = os.path.isdir(slot.shelf())
        os.makedirs(self.tools_dir, exist_ok=True)
        siblings = partial(sibling_links.link, self.repo, start.base, self.path)
        self._machine = Machine(
            settings,
            self.repo,
            self.path,
            slot.folder,
            self.notes,
            trusted=not self.for_stranger,
            writable=self.writable,
            find_siblings=None if self.for_stranger else siblings,
        )
        self.agent_host = AgentHost(self._machine, slot.files.writing)

    @classmethod
    def open(
        cls,
        repo: Repo,
        settings: Settings,
        run_id: str,
        start: Start,
        head: str,
        *,
        lane: str | None = None,
        scratch: bool = False,
        for_stranger: bool = False,
    ) -> Self:
        """The run's files as they were left, on top of `head`, its last commit.

        A lane is a side workspace with no branch. One that is `scratch` holds `head` and nothing
        more, and nothing that is done in it is kept.
        """
        with ExitStack() as held:
            worktree = Worktree(
                repo, run_id, start, head, lane, scratch, held, for_stranger=for_stranger
            )
            worktree.open(settings.copy)
            return cls(worktree, settings, run_id, start, held.pop_all())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def head(self) -> str:
        return self._work.head

    def bring(self, paths: Sequence[str]) -> list[str]:
        """Copies in these untracked files or folders of the user's. Returns the files copied."""
        if self.for_stranger:
            return []
        with self._turn:
            return self._worktree.bring(paths)

    def git(self, *args: str) -> str:
        """Asks git about the files, against `head`, without using the agent's git directory."""
        return self._work.files.git(*args)

    def files(self) -> list[str]:
        """The paths that a commit would hold now."""
        tracked, dirty = objects.split_z(self.git("ls-files", "-z")), self._work.files.dirty()
        gone = [path for path in dirty if not is_file(f"{self.path}/{path}")]
        return sorted({*tracked, *dirty}.difference(gone))

    def commits(self) -> list[str]:
        """The run's commits, oldest first."""
        return objects.commits_between(self._root, self._start.base, self.head)

    @contextmanager
    def installing(self) -> Iterator[None]:
        """Wraps an install, so that half of one is never taken for the run's work."""
        with self._turn, self._worktree.installing():
            yield

    @property
    def confined(self) -> bool:
        """Whether commands run in a sandbox."""
        return self._machine.confinement is not None

    @property
    def has_own_ports(self) -> bool:
        """Whether commands have a loopback that neither the user nor other workspaces share."""
        return self._machine.has_own_ports

    @property
    def scratch_dir(self) -> str:
        """A folder with a short path, outside the files, that both we and commands can write."""
        return self._machine.scratch_dir

    def run(
        self,
        command: Command,
        env: Mapping[str, str] = {},
        folder: str = "",
        *,
        downloads: bool = False,
        any_host: bool = False,
        **limits: Any,
    ) -> process.Exit:
        """Runs the project's own code: set-up, a check, a hook or a preview.

        `env` is added to the user's ordinary variables, and `limits` are those of `process.run`.
        Every command reaches the package indexes. Set-up `downloads`: it gets `setup_secrets`, and
        like a command with `any_host` it reaches the whole web. A stranger's work gets neither.
        """
        if self._may_hold_strangers_work():
            downloads = any_host = False
        cwd, given = os.path.join(self.path, folder), {**self.env, **env}
        reach = {"downloads": downloads, "any_host": downloads or any_host}
        with self.slot.running():
            return self._machine.run(command, given, cwd, **reach, **limits)

    def run_on_terminal(self, command: Command, folder: str = "") -> int:
        """Runs the user's command as a check would run, and returns its exit code.

        The servers that it starts can be opened from outside.
        """
        with self.slot.files.writing():
            cwd = os.path.normpath(os.path.join(self.path, folder))
            return self._machine.attach(command, self.env, cwd)

    def round_of_checks(
        self, stop: threading.Event | None = None
    ) -> AbstractContextManager[object]:
        """Wraps a round. Without ports of its own, a workspace waits until no other is in one."""
        return self._machine.turn_at_the_ports(stop)

    @contextmanager
    def job(self, services: Sequence[Service] = ()) -> Iterator[None]:
        """Wraps one job's commands, which get these servers, empty, and a fresh /tmp.

        What one command leaves running is there for the next, and is ended with the job. On
        entry, this raises if a server cannot start.
        """
        try:
            with self._machine.job(services):
                yield
        finally:  # A server may have written after the last command.
            self._work.files.forget_scan()

    def offer_services(self, services: Sequence[Service], env: Mapping[str, str] = {}) -> None:
        """Gives these servers, and the variables that lead to them, to all that is not a job."""
        self._machine.offer_services(services, env)

    def withheld(self, output: str) -> str | None:
        """What was kept from the command that just failed with `output`, and how to admit it."""
        return self._machine.withheld(output)

    def _may_hold_strangers_work(self) -> bool:
        """Once it has, its installs and its home may hold that work too."""
        if self.for_stranger and not self._has_held_work:
            self._has_held_work = self._machine.agent_has_run or bool(
                self.changes(self._start.base)
            )
        return self.for_stranger and self._has_held_work

    def left_alone(self) -> AbstractContextManager[None]:
        """Wraps work during which only this class and its commands write the files.

        That spares a scan of every file for each question about them.
        """
        return self._work.files.remembering()

    def changes(self, since: str, snapshot: str | None = None) -> list[str]:
        """The paths that differ from the commit `since`, committed or not.

        A `snapshot` that was just taken spares a look at every file.
        """
        if snapshot:
            return objects.changed(self._root, since, snapshot)
        dirty = self._work.files.dirty()
        if since == self.head:
            return dirty
        now = self._work.files.tree(dirty) if dirty else self.head
        return objects.changed(self._root, since, now)

    def snapshot(self) -> str:
        """A commit of the present files, kept under `saved_ref`."""
        with self._turn:
            return self._work.snapshot()

    def restore(self, commit: str) -> str | None:
        """Makes the files those of `commit`. Gives the ref that keeps what that undid, if any."""
        with self._turn:
            present = self.snapshot()
            if present == commit or not objects.changed(self._root, present, commit):
                return None
            ref = run_refs.ref(self._run_id, f"undone/{present[:10]}")
            if self._work.lasting:
                objects.move_refs(self._root, {ref: present})
            self._become(f"{commit}^{{tree}}")
            return ref if self._work.lasting else None

    def switch_to(self, commit: str) -> None:
        """Makes the files of a scratch workspace those of a commit or a tree."""
        assert not self._work.lasting, "Use `restore`, which keeps the work that it undoes."
        with self._turn:
            self._worktree.become(f"{commit}^{{tree}}")

    def checked_out(self, commit: str) -> AbstractContextManager[None]:
        """Meanwhile git, run in the workspace, has `commit` as its HEAD and in its index."""
        return self._worktree.git_checked_out_at(commit)

    def remove_leftovers(self) -> None:
        """Deletes the files that commands made and no commit would hold, such as a build.

        Installs, the user's copied files and caches stay.
        """
        with self._turn:
            self.slot.sweep(self._work.files.dirty())

    @property
    def copied(self) -> tuple[str, ...]:
        """The user's untracked files that were copied in."""
        return self.slot.record.copied

    def put_aside_ignored(self) -> list[str]:
        """Moves out the new files that no commit will hold, so that no check can rest on them."""
        with self._turn:
            return self._worktree.put_aside_ignored()

    def merge(self, base: str, work: str) -> bool:
        """Brings in what changed from `base` to `work`. On a conflict, nothing changes."""
        with self._turn:
            present = self.snapshot()
            tree = objects.merged(self._root, present, work, base)
            if tree is None:
                return False
            self._become(tree)
            return True

    def carry(self, base: str, tip: str) -> list[str]:
        """Brings in what changed from `base` to `tip`. Returns the paths with conflict markers."""
        with self._turn:
            present = self.snapshot()
            tree, conflicted = objects.merged_with_markers(self._root, present, tip, base)
            self._become(tree)
            return conflicted or []

    def commit(self, message: str, *, signoff: bool = False) -> str | None:
        """Commits the files on top of `head`, which it becomes. None if nothing changed."""
        with self._turn, self._keeping_work():
            if not (approved := self._approved(self._committer.worded(message, signoff))):
                return None
            self._worktree.deliver(self._committer, self._hooks(), *approved)
            return self.head

    def fold(self, since: str) -> list[str]:
        """Puts each uncommitted change into the commit after `since` that last touched its file.

        A new file goes into the last one. Returns the commits after `since`.
        """
        with self._turn, self._keeping_work():
            made = self._commits_after(since)
            if made and (approved := self._approved(None)):
                edits = commits.entries_by_commit(self._root, made, tree := approved[0])
                first = next(number for number, own in enumerate(edits) if own)
                self._work.keep(self._work.commit_of(tree))
                amended = self._committer.amended(self._work.files, made[first:], edits[first:])
                self._worktree.replace_head(amended[-1])
            return self._commits_after(since)

    def _commits_after(self, since: str) -> list[str]:
        own = self.commits()
        return own[own.index(since) + 1 :] if since in own else own

    def _approved(self, message: str | None) -> tuple[str, str] | None:
        """The tree and message to commit, once the hooks agree. None if nothing changed."""
        files, hooks, last_try = self._work.files, self._hooks(), False
        while dirty := files.dirty():
            tree = files.tree(dirty)
            if tree == objects.tree_of(self._root, self.head):
                break
            if not hooks.may_object():
                return tree, message or ""
            self._work.keep(self._work.commit_of(tree))
            with files.scratch() as index:
                files.stage(index, dirty)
                try:
                    staged, worded = self._worktree.run_commit_hooks(hooks, index, message)
                except CommitRefused:
                    # A formatting hook fails once, having mended the files itself.
                    if last_try or files.tree() == tree:
                        raise
                    last_try = True
                    continue
            tree = files.tree(set(files.dirty()).intersection(staged))
            return None if tree == objects.tree_of(self._root, self.head) else (tree, worded)
        return None

    @contextmanager
    def _keeping_work(self) -> Iterator[None]:
        try:
            yield
        except CommitRefused as refusal:
            self.snapshot()
            kept = f"The work is kept: see it with `git show {self.saved_ref}`."
            raise type(refusal)(refusal.cause, f"{refusal.remedy} {kept}") from None

    def close(self) -> str | None:
        """Frees the workspace. Gives `saved_ref` if there was uncommitted work to save."""
        with self._turn:
            held, self._held = self._held, None
            if held is None:
                return None
            with held:
                self._machine.close()
                if self._worktree.files_are_whole():
                    self.snapshot()
                self._worktree.leave()
            unfinished = self._work.lasting and self._work.saved not in (None, self.head)
            return self.saved_ref if unfinished else None

    @cached_property
    def _committer(self) -> Committer:
        process_dir = run_refs.process_dir(self.repo, self._run_id)
        timeout = self._settings.check_timeout
        committer = Committer(self.repo, timeout, process_dir, self._worktree.config)
        self.notes += committer.notes
        return committer

    def _hooks(self) -> Hooks:
        return Hooks(self._committer, self._worktree.config, self.run, self.notes)

    def _become(self, tree: str) -> None:
        """The ref moves first, so that an interruption leaves no half-written files to trust."""
        with self._worktree.rewriting():
            self._work.keep(self._work.commit_of(tree))
            self._worktree.become(tree)
