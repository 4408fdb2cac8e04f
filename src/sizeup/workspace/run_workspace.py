"""The files that a run works on, and everything that is done to them."""

import glob
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cached_property
from typing import Any, Self

from sizeup import locks, process
from sizeup.config.settings import Settings
from sizeup.environment import child_env, data_dir
from sizeup.errors import SizeupError
from sizeup.workspace import commits, objects, run_refs
from sizeup.workspace.checkout import Checkout
from sizeup.workspace.commits import CommitRefused, Committer, Hooks
from sizeup.workspace.files import is_file, unshare
from sizeup.workspace.git import Repo, git
from sizeup.workspace.pool import Slot
from sizeup.workspace.service_records import Service
from sizeup.workspace.start import Start
from sizeup.workspace.worktree import Worktree

Command = str | Sequence[str]
# Turns a command and its environment into those that run it in a sandbox.
Confine = Callable[[Command, dict[str, str]], tuple[Command, dict[str, str]]]


class Workspace:
    def __init__(
        self,
        place: Worktree | Checkout,
        settings: Settings,
        run_id: str,
        start: Start,
        held: ExitStack,
    ) -> None:
        self._place = place
        self._work = place.work
        self._root = place.repo.root
        self._settings = settings
        self._run_id = run_id
        self._start = start
        self._held: ExitStack | None = held
        self._turn = threading.RLock()
        self.path = place.work.files.path
        self.repo = place.repo
        self.env: dict[str, str] = {}  # added for agents, checks and hooks; set-up fills it in
        self._confine: Confine | None = None
        slot = self.slot
        self._exposed = bool(slot and (slot.record.confined or os.path.isdir(slot.shelf())))
        self._installing = self._unshared = False
        self._exposing = threading.Lock()
        self.on_close: Callable[[], None] | None = None
        self.saved_ref = place.work.ref
        self.notes = place.notes  # sentences for the report; `commit` and `close` add to them

    @classmethod
    def open(
        cls,
        repo: Repo,
        settings: Settings,
        run_id: str,
        start: Start,
        head: str,
        here: bool = False,
        lane: str | None = None,
        scratch: bool = False,
        lends: bool = False,
        for_stranger: bool = False,
    ) -> Self:
        """The run's files as they were left, on top of `head`, its last commit.

        A lane is a side worktree with no branch, even when the run itself works `here`. One
        that is `scratch` holds `head` and nothing more, and nothing that is done in it is kept.
        A caller that `lends` promises to use `lent` from the start.
        """
        with ExitStack() as held:
            place: Worktree | Checkout
            if here and lane is None and not scratch:
                place = Checkout(repo, run_id, start, head, held)
            else:
                place = Worktree(
                    repo, run_id, start, head, lane, scratch, held, for_stranger=for_stranger
                )
                place.open(settings.copy)
                if lends and not scratch:
                    place.work.files.remember(clean=place.is_fresh)
            return cls(place, settings, run_id, start, held.pop_all())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def head(self) -> str:
        return self._work.head

    @property
    def branch(self) -> str | None:
        """Where the commits go. None in a lane, and on the user's detached HEAD."""
        return self._place.branch

    @property
    def slot(self) -> Slot | None:
        """The pool's folder that holds the files and what is installed. None in the checkout."""
        return self._place.slot if isinstance(self._place, Worktree) else None

    @property
    def writable(self) -> tuple[str, ...]:
        """The folders besides `path` that an agent's sandbox must be able to write."""
        if not self.slot:
            return ()
        environments = glob.glob(f"{glob.escape(self.slot.folder)}/venv*")
        return (self.slot.git_folder, *sorted(environments))

    @property
    def confine(self) -> Confine | None:
        """Set where the request is a stranger's. That takes out the user's keys and local files."""
        return self._confine

    @confine.setter
    def confine(self, confine: Confine | None) -> None:
        self._confine = confine
        if confine and isinstance(self._place, Worktree):
            with self._turn:
                self._place.confine(self._settings.copy)

    @property
    def exposed(self) -> bool:
        """Whether the files, or what is installed beside them, may be a stranger's work."""
        return bool(self.confine) and (self._exposed or bool(self.changes(self._start.base)))

    def _expose(self) -> None:
        """Installers hard-link from their caches, so a write here could change those too."""
        if self.confine and self.slot:
            with self._exposing:
                self._exposed = True
                if self._installing or not self._unshared:
                    unshare(self.slot.folder)
                self._unshared = not self._installing

    def bring(self, paths: Sequence[str]) -> list[str]:
        """Copies in these untracked files or folders of the user's. Returns the files copied."""
        if self.confine or not isinstance(self._place, Worktree):
            return []
        with self._turn:
            return self._place.bring(paths)

    def git(self, *args: str) -> str:
        """Asks git about the files, against `head`, without using the agent's git directory."""
        return self._work.files.git(*args)

    def files(self) -> list[str]:
        """The paths that a commit would hold now."""
        tracked, dirty = objects.entries(self.git("ls-files", "-z")), self._work.files.dirty()
        gone = [path for path in dirty if not is_file(f"{self.path}/{path}")]
        return sorted({*tracked, *dirty}.difference(gone))

    def commits(self) -> list[str]:
        """The run's commits as the user sees them on `branch`, oldest first."""
        made = objects.commits_between(self._root, self._start.base, self.head)
        return [self._place.delivered_as(commit) for commit in made]

    @contextmanager
    def installing(self) -> Iterator[None]:
        """Wraps an install in a slot, so that half of one is never taken for the run's work."""
        assert isinstance(self._place, Worktree)
        with self._turn:
            self._exposed = self.exposed
            with self._place.installing():
                self._installing, self._unshared = True, False
                try:
                    yield
                finally:
                    self._installing = False

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Wraps an agent's call, or any other writing that is not done through this class.

        A caller that uses it must always use it: from then on, the files are not scanned again
        until something may have written them. The user's own checkout always is.
        """
        self._expose()
        if self.slot and self._work.lasting:
            self._work.files.remember()
        with self._work.files.writing():
            yield

    @property
    def confined(self) -> bool:
        """Whether `run` starts its commands in a sandbox."""
        return self.confine is not None

    @cached_property
    def scratch_dir(self) -> str:
        """A folder with a short path, outside the files, that both we and commands can write."""
        assert self._held, "The workspace is closed."
        folder = tempfile.TemporaryDirectory(prefix="sizeup-", ignore_cleanup_errors=True)
        return os.path.realpath(self._held.enter_context(folder))

    def use_services(self, services: Sequence[Service]) -> None:
        """Ends what earlier commands left running, and starts these servers with no data."""

    def withheld(self, output: str) -> str | None:
        """What the sandbox kept from a command that failed with `output`, and how to admit it."""
        return None

    @contextmanager
    def round_of_checks(self, stop: threading.Event | None = None) -> Iterator[None]:
        """Wraps a round. Without a sandbox, rounds share the machine's ports and take turns."""
        lock = None
        while not (self.confined or lock or (stop and stop.is_set())):
            lock = locks.try_hold(os.path.join(data_dir(), "checks.lock"), timeout=0.2)
        with lock or nullcontext():
            yield

    def run(
        self,
        command: Command,
        env: Mapping[str, str] = {},
        folder: str = "",
        *,
        downloads: bool = False,
        **limits: Any,
    ) -> process.Exit:
        """Runs the project's own code: set-up, a check or a preview. `limits` are process.run's.

        Set-up `downloads`: it may fetch from more than the package indexes.
        """
        variables = child_env({**self.env, **env})
        # An install before any of a stranger's work runs only the user's own code.
        if self.confine and (self._exposed or not self._installing):
            self._expose()
            command, variables = self.confine(command, variables)
        with self.slot.running() if self.slot else nullcontext():
            return process.run(
                command, cwd=os.path.join(self.path, folder), env=variables, **limits
            )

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
            self._place.become(f"{commit}^{{tree}}")

    @contextmanager
    def checked_out(self, commit: str) -> Iterator[None]:
        """Meanwhile git, run in the workspace, has `commit` as its HEAD and in its index."""
        if not isinstance(self._place, Worktree):
            yield
            return
        with self._place.showing(commit):
            yield

    def remove_leftovers(self) -> None:
        """Deletes the files that commands made and no commit would hold, such as a build.

        Installs, the user's copied files and caches stay.
        """
        if self.slot:
            with self._turn:
                self.slot.strays(self._work.files.dirty())

    @property
    def git_dir(self) -> str:
        """The git directory that commands see."""
        return self.slot.git_dir if self.slot else self.repo.git_dir

    @property
    def tools_dir(self) -> str:
        """For installs outside the files. Commands can write it, and it lasts from run to run."""
        assert self.slot
        os.makedirs(folder := f"{self.slot.folder}/venv", exist_ok=True)
        return folder

    def disown(self, since: str) -> None:
        """Keeps what has changed since a snapshot, such as a check's output, out of the work.

        Nothing is undone in the user's checkout, where the change may be theirs.
        """
        if isinstance(self._place, Checkout):
            with self._turn:
                self._place.set_apart(since)
        else:
            self.restore(since)

    def put_aside_ignored(self) -> list[str]:
        """Moves out the new files that no commit will hold, so that no check can rest on them."""
        with self._turn:
            return self._place.put_aside_ignored()

    def merge(self, base: str, work: str) -> bool:
        """Brings in what changed from `base` to `work`. On a conflict, nothing changes."""
        with self._turn:
            present = self.snapshot()
            tree = objects.merged(self._root, present, work, base)
            if tree is None:
                return False
            if isinstance(self._place, Checkout) and self._work.files.obstacles(present, tree):
                return False
            self._become(tree)
            return True

    def carry(self, base: str, tip: str) -> list[str]:
        """Brings in what changed from `base` to `tip`. Returns the paths with conflict markers."""
        with self._turn:
            present = self.snapshot()
            tree, conflicted = objects.merged_with_markers(self._root, present, tip, base)
            here = isinstance(self._place, Checkout)
            if here and (blocked := self._work.files.obstacles(present, tree)):
                raise SizeupError(
                    f"The earlier work would overwrite {objects.a_few(blocked)}.",
                    "Move that out of the way, or run without --here.",
                )
            self._become(tree)
            return conflicted or []

    def commit(self, message: str, *, signoff: bool = False) -> str | None:
        """Commits the files on top of `head`, which it becomes. None if nothing changed."""
        with self._turn, self._keeping_work():
            if not (approved := self._approved(self._committer.worded(message, signoff))):
                return None
            self._place.deliver(self._committer, self._hooks(), *approved)
            return self.head

    def fold(self, since: str) -> list[str]:
        """Puts each uncommitted change into the commit after `since` that last touched its file.

        A new file goes into the last one. Returns those commits as `commits` does. Where none of
        them may be rewritten, the changes get a commit of their own.
        """
        with self._turn, self._keeping_work():
            made = self._own_commits(since)
            if made and (approved := self._approved(None)):
                self._fold(made, approved[0])
            return [self._place.delivered_as(commit) for commit in self._own_commits(since)]

    def _fold(self, made: list[str], tree: str) -> None:
        root, committer = self._root, self._committer
        line = self._place.rewritable(made, objects.changed(root, self.head, tree))
        if not line:
            subject = git(root, "log", "-1", "--no-show-signature", "--format=%s", self.head, "--")
            message = committer.worded(f"fixup! {subject}", signoff=False)
            self._place.deliver(committer, self._hooks(), tree, message)
            return
        edits = commits.mends(root, line, tree)
        first = next(number for number, own in enumerate(edits) if own)
        self._work.keep(self._work.commit_of(tree))
        self._place.rewrite(
            lambda old: committer.amended(self._work.files, old, edits[first:]), line[first:]
        )

    def _own_commits(self, since: str) -> list[str]:
        own = objects.commits_between(self._root, self._start.base, self.head)
        shown = [self._place.delivered_as(commit) for commit in own]
        return next((own[line.index(since) + 1 :] for line in (own, shown) if since in line), own)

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
                    staged, worded = self._place.vet(hooks, index, message)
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
                self._work.files.forget()
                if self._place.is_sound():
                    self.snapshot()
                if self.on_close and (self._place.is_sound() or not self._work.lasting):
                    self.on_close()
                self._place.leave()
            unfinished = self._work.lasting and self._work.saved not in (None, self.head)
            return self.saved_ref if unfinished else None

    @cached_property
    def _committer(self) -> Committer:
        process_dir = run_refs.process_dir(self.repo, self._run_id)
        timeout = self._settings.check_timeout
        committer = Committer(self.repo, timeout, process_dir, self._place.config)
        self.notes += committer.notes
        return committer

    def _hooks(self) -> Hooks:
        return Hooks(self._committer, self._place.config, self.run, self.notes)

    def _become(self, tree: str) -> None:
        """The ref moves first, so that an interruption leaves no half-written files to trust."""
        with self._place.rewriting():
            self._work.keep(self._work.commit_of(tree))
            self._place.become(tree)
