"""Commits that the user receives, with their hooks, name and signature.

These are the steps of `git commit`, taken one by one: the hooks run in the workspace, confined
if need be, while signing reaches the user's key from outside it.
"""

import fcntl
import os
import termios
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sizeup import process
from sizeup.environment import child_env
from sizeup.errors import SizeupError
from sizeup.text import duration, printable, tail
from sizeup.workspace import objects
from sizeup.workspace.disk import remove
from sizeup.workspace.files import Files
from sizeup.workspace.git import Repo, git, resolve
from sizeup.workspace.git_directory import hook_files
from sizeup.workspace.git_settings import Config, read_config

TIMEOUT = 300.0
_BEFORE_COMMIT = ("pre-commit", "prepare-commit-msg", "commit-msg")

# Makes a line of commits again. Returns what stands for each of them.


class CommitRefused(SizeupError):
    """A hook or the signing program would not let a commit be made."""


class MessageRefused(CommitRefused):
    """The commit-msg hook refused, so it is the message that must change."""


def _is_on(value: str) -> bool:
    return value.lower() not in ("", "false", "no", "off", "0")


class Committer:
    def __init__(
        self,
        repo: Repo,
        timeout: float = TIMEOUT,
        process_dir: str | None = None,
        config: Config | None = None,
    ) -> None:
        self.repo = repo
        self.timeout = min(timeout, TIMEOUT)
        self.process_dir = process_dir
        self.notes = []
        given = dict(read_config(repo) if config is None else config)
        self._signs = _is_on(given.get("commit.gpgsign", ""))
        self._signs_off = _is_on(given.get("format.signoff", ""))
        self._identity = []
        if not given.get("user.name"):
            self._identity += ["-c", f"user.name={objects.NAME}"]
        if not given.get("user.email") and not os.environ.get("EMAIL"):
            self._identity += ["-c", f"user.email={objects.EMAIL}"]
            if not given.get("author.email") and not os.environ.get("GIT_AUTHOR_EMAIL"):
                self.notes.append(
                    f"git has no identity here, so commits are by {objects.EMAIL}. "
                    "Set yours with `git config --global user.email ADDRESS`."
                )

    def worded(self, message: str, signoff: bool) -> str:
        """`message`, signed off if that is asked for here or in git's settings."""
        message = f"{printable(message).strip()}\n"
        if not (signoff or self._signs_off):
            return message
        who = git(self.repo.root, *self._identity, "var", "GIT_COMMITTER_IDENT").rsplit(" ", 2)[0]
        flags = ("--no-divider", "--if-exists=addIfDifferent", f"--trailer=Signed-off-by: {who}")
        return git(self.repo.root, "interpret-trailers", *flags, stdin=os.fsencode(message))

    def create(
        self, tree: str, parent: str | None, message: str, env: Mapping[str, str] = {}
    ) -> str:
        options = [*(["-S"] if self._signs else []), *(["-p", parent] if parent else [])]
        args, text = [*self._identity, "commit-tree", *options, tree], f"{message.strip()}\n"
        if not self._signs:
            return git(self.repo.root, *args, stdin=os.fsencode(text), env=env)
        done = process.run(
            ["git", *args],
            cwd=self.repo.root,
            env=child_env({**env, "GIT_TERMINAL_PROMPT": "0"}),
            timeout=self.timeout,
            stdin=text,
            process_dir=self.process_dir,
        )
        if done.ended == "timeout":
            raise CommitRefused(
                f"The commit was not signed within {duration(self.timeout)}.",
                "Unlock your key, then try again.",
            )
        if done.code or done.ended != "exit":
            raise _refusal(CommitRefused, done)
        return done.output.split()[-1]

    def copy(self, commit: str, tree: str, parent: str | None, message: str | None = None) -> str:
        """`commit` again, with another tree and parent. Its hooks have already run."""
        form = ("-1", "--no-show-signature", "--date=raw", "--format=%an%x00%ae%x00%ad%x00%B")
        name, email, date, body = git(self.repo.root, "log", *form, commit, "--").split("\0")
        author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
        return self.create(tree, parent, message or body, author)

    def amended(
        self, files: Files, commits: list[str], edits: Sequence[Sequence[str]]
    ) -> list[str]:
        """`commits` again, each with its own index entries in `edits` and those of the earlier.

        One that comes out empty is dropped, and its parent stands for it.
        """
        root, made = self.repo.root, []
        entries: list[str] = []
        parent = resolve(root, f"{commits[0]}^")
        for commit, own in zip(commits, edits, strict=True):
            entries += own
            with files.scratch() as index:
                files.git("read-tree", "--reset", commit, index=index)
                files.set_entries(index, entries)
                tree = files.git("write-tree", index=index)
            if not parent or tree != objects.tree_of(root, parent):
                parent = self.copy(commit, tree, parent)
            made.append(parent)
        return made


def entries_by_commit(root: str, commits: list[str], tree: str) -> list[list[str]]:
    """For each of `commits`, the index entries of `tree` that belong in it.

    A file goes to the last commit that changed it, where it cannot conflict with a later one.
    """
    owners: dict[str, int] = {}
    for number, commit in enumerate(commits):
        owners |= dict.fromkeys(objects.changed(root, f"{commit}^", commit), number)
    edits: list[list[str]] = [[] for _ in commits]
    for change in objects.differences(root, commits[-1], tree):
        edits[owners.get(change.path, -1)].append(change.new_entry)
    return edits


class Hooks:
    """The user's commit hooks. `run` starts a command in the workspace."""

    def __init__(
        self,
        committer: Committer,
        config: Config,
        run: Callable[..., process.Exit],
        notes: list[str],
    ) -> None:
        self._limits = {"timeout": committer.timeout, "process_dir": committer.process_dir}
        self._timeout = committer.timeout
        self._run = run
        self._notes = notes
        events = [value for key, value in config if key.startswith("hook.")]
        self._present: Collection[str] = {*hook_files(committer.repo, config), *events}

    def may_object(self) -> bool:
        return any(name in self._present for name in _BEFORE_COMMIT)

    def before_commit(self, folder: str, index: str, message: str | None) -> str:
        """Has `index` and `message`, if any, approved. Returns the message as the hooks left it."""
        env = {"GIT_INDEX_FILE": index}
        self._require("pre-commit", env)
        if message is None:
            return ""
        file = Path(folder, "COMMIT_EDITMSG")
        remove(str(file))
        file.write_bytes(os.fsencode(f"{message.strip()}\n"))
        self._require("prepare-commit-msg", env, str(file), "message")
        self._require("commit-msg", env, str(file))
        left = file.read_bytes() if file.is_file() and not file.is_symlink() else b""
        return left.decode(errors="replace").strip() or message

    def after_commit(self) -> None:
        if "post-commit" in self._present:
            self._start(_command("post-commit"), {})

    def _require(self, name: str, env: Mapping[str, str], *args: str) -> None:
        if name not in self._present:
            return
        done: process.Exit | None = self._start(_command(name, *args), env)
        if done and done.code and "/dev/tty" in done.output:
            done = self._at_a_terminal(_command(name, *args), env)
        if not done:
            note = f"Your {name} hook wants a person at a terminal, so it was skipped."
            self._notes += [note] * (note not in self._notes)
        elif done.ended == "timeout":
            raise CommitRefused(
                f"The commit was not made within {duration(self._timeout)}: the {name} hook hangs.",
                "Mend the hook, then try again.",
            )
        elif done.code or done.ended != "exit":
            raise _refusal(MessageRefused if name == "commit-msg" else CommitRefused, done)

    def _at_a_terminal(self, command: list[str], env: Mapping[str, str]) -> process.Exit | None:
        """Many hooks open the terminal and never read it. None if this one does read it."""
        ours, theirs = os.openpty()
        over = threading.Event()

        def was_read() -> bool:
            return not any(fcntl.ioctl(theirs, termios.FIONREAD, bytes(4)))

        def watch() -> None:
            while not over.wait(0.05):
                with suppress(BlockingIOError):
                    os.read(ours, 1 << 20)
                if was_read():
                    over.set()

        os.set_blocking(ours, False)
        os.write(ours, b"n\n")
        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            done = self._start(command, env, stop=over, stdin=theirs)
            unusable = "/dev/tty" in done.output or os.ttyname(theirs) in done.output
            return None if was_read() or (done.code and unusable) else done
        finally:
            over.set()
            watcher.join()
            os.close(ours)
            os.close(theirs)

    def _start(self, command: list[str], env: Mapping[str, str], **given: Any) -> process.Exit:
        quiet = {"GIT_EDITOR": ":", "GIT_TERMINAL_PROMPT": "0"}
        return self._run(command, {**env, **quiet}, **given, **self._limits)


def _command(hook: str, *args: str) -> list[str]:
    return ["git", "hook", "run", "--ignore-missing", hook, "--", *args]


def _refusal(kind: type[CommitRefused], done: process.Exit) -> CommitRefused:
    return kind(
        f"git refused the commit:\n{tail(done.output.strip(), 3000)}\n",
        "Deal with that, then try again.",
    )
