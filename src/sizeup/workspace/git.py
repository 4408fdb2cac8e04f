"""Finds a repository and runs git in it.

Importing `subprocess` or starting git would each take a fifth of a hook's time, so an
ordinary checkout is found without git, and git is started with `posix_spawn`.
"""

import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sizeup.environment import child_env
from sizeup.errors import SizeupError, UsageError

STATUS = (
    "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames",
    "--ignore-submodules=dirty",
)  # fmt: skip
# Which field of a status line is the path: changed, in conflict, untracked and ignored.
_PATH_FIELD = {"1": 8, "u": 10, "?": 1, "!": 1}
# The `signal` module is slow to load, and these numbers are the same on Linux and macOS.
_SIGTERM = 15
_IGNORED_BY_PYTHON = (13, 25)  # SIGPIPE and SIGXFSZ


class GitError(SizeupError):
    """git exited with an error, which `cause` quotes."""


class Repo(NamedTuple):
    root: str  # the top of this checkout
    git_dir: str  # this checkout's own git directory
    common_dir: str  # the git directory that all its worktrees share
    stands_for: str = ""  # in a trial's clone, the checkout that it was made from

    @property
    def checkout(self) -> str:
        """Where the user's own settings and installed packages are."""
        return self.stands_for or self.root

    def state(self, *parts: str) -> str:
        """A path in sizeup's own folder, which `git status` and `git clean` never see."""
        return os.path.join(self.common_dir, "sizeup", *parts)


def discover(path: "str | os.PathLike[str]" = ".") -> Repo:
    """The repository that holds `path`."""
    folder = os.path.abspath(path)
    if not os.path.isdir(folder):
        raise UsageError(f"{folder} is not a directory.", "Name your project's folder with -C.")
    flags = ("--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
    try:
        return _find_without_git(folder) or Repo(*git(folder, "rev-parse", *flags).split("\n"))
    except GitError as error:
        is_outside = "not a git repository" in error.cause
        remedy = "Run `git init` there" if is_outside else "Correct that"
        raise UsageError(
            f"{folder} is not in a git checkout that can be used ({error.cause}).",
            f"{remedy}, or name a checkout with -C.",
        ) from error


def discover_if_any(path: str) -> Repo | None:
    """As `discover`, but None for a folder outside any repository."""
    try:
        return discover(path)
    except UsageError:
        if not os.path.isdir(path):
            raise
        return None


def _find_without_git(folder: str) -> Repo | None:
    """The user's own plain checkout or linked worktree. Anything else is for git to judge."""
    root = os.path.realpath(folder)
    while not os.path.lexists(git_dir := os.path.join(root, ".git")):
        if root == "/" or os.path.exists(f"{root}/HEAD") or os.path.ismount(root):
            return None
        root = os.path.dirname(root)
    if "GIT_CEILING_DIRECTORIES" in os.environ or os.path.islink(git_dir):
        return None
    try:
        common_dir = git_dir
        if os.path.isfile(git_dir):
            git_dir = os.path.realpath(os.path.join(root, read(git_dir).removeprefix("gitdir: ")))
            common_dir = os.path.realpath(os.path.join(git_dir, read(f"{git_dir}/commondir")))
        config = "".join(read(f"{common_dir}/config").lower().split())
        places = (root, git_dir, f"{git_dir}/HEAD", f"{common_dir}/objects", f"{common_dir}/refs")
        owners = {os.stat(place).st_uid for place in places}
    except (OSError, ValueError):
        return None
    is_unusual = "worktree=" in config or "worktreeconfig" in config or "bare=false" not in config
    return None if is_unusual or owners != {os.geteuid()} else Repo(root, git_dir, common_dir)


def read(path: str) -> str:
    """The text of one of git's own small files, such as HEAD."""
    with open(path, "rb") as file:
        return os.fsdecode(file.read()).rstrip("\r\n")


def git(cwd: str, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
    """What git prints, without the final newline. File names survive in any encoding."""
    return os.fsdecode(git_bytes(cwd, *args, stdin=stdin, env=env)).removesuffix("\n")


def git_bytes(
    cwd: str, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    return b"".join(git_stream(cwd, *args, stdin=stdin, env=env))


def git_stream(
    cwd: str, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> Iterator[bytes]:
    """What git prints, piece by piece. git is ended if the reader stops early."""
    quiet = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", **(env or {})}
    (git_in, stdin_pipe), (out, git_out), (err, git_err) = os.pipe(), os.pipe(), os.pipe()
    gits_ends, open_ends = (git_in, git_out, git_err), {stdin_pipe, out, err}
    pid, stderr = 0, b""
    try:
        pid = _spawn(["git", "-C", cwd, *args], child_env(quiet), gits_ends)
        for source, piece in _exchange(open_ends, stdin_pipe, stdin):
            if source == out:
                yield piece
            else:
                stderr = (stderr + piece)[-65536:]
    finally:
        if pid and open_ends:
            os.kill(pid, _SIGTERM)
        for end in open_ends:
            os.close(end)
        failed = pid and os.waitpid(pid, 0)[1]
    if failed:
        raise GitError(stderr.decode(errors="replace").strip() or f"git {args[0]} failed")


def _spawn(argv: list[str], env: Mapping[str, str], ends: tuple[int, ...]) -> int:
    actions = [(os.POSIX_SPAWN_DUP2, end, number) for number, end in enumerate(ends)]
    try:
        return os.posix_spawnp("git", argv, env, file_actions=actions, setsigdef=_IGNORED_BY_PYTHON)
    except FileNotFoundError as error:
        raise UsageError("git is not on PATH.", "Install git 2.38 or later.") from error
    finally:
        for end in ends:
            os.close(end)


def _exchange(ends: set[int], stdin_pipe: int, stdin: bytes) -> Iterator[tuple[int, bytes]]:
    """Writes to `stdin_pipe` and reads the other pipes, closing and removing each as it ends."""
    import select

    poll, unsent = select.poll(), memoryview(stdin)
    os.set_blocking(stdin_pipe, False)
    for end in ends:
        poll.register(end, select.POLLOUT if end == stdin_pipe else select.POLLIN)
    while ends:
        for end, _ in poll.poll():
            if end == stdin_pipe:
                try:
                    unsent = unsent[os.write(stdin_pipe, unsent) :]
                except BrokenPipeError:
                    unsent = unsent[:0]
                if unsent:
                    continue
            elif piece := os.read(end, 65536):
                yield end, piece
                continue
            poll.unregister(end)
            ends.remove(end)
            os.close(end)


def without_side_effects(*blanked: str) -> dict[str, str]:
    """Variables under which git fetches nothing, starts no monitor and ignores these settings."""
    empty = as_variables(dict.fromkeys(("core.fsmonitor", *blanked), ""))
    return {**empty, "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}


def as_variables(settings: Mapping[str, str]) -> dict[str, str]:
    """Variables that give git `settings`, in order."""
    env = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env


def parse_status(report: str) -> tuple[str | None, str | None, list[tuple[str, str]]]:
    """Reads the output of git with STATUS: HEAD, its branch, and (kind, path) for each file."""
    facts, paths = {}, []
    for line in report.split("\0")[:-1]:
        if line[0] == "#":
            key, _, value = line[2:].partition(" ")
            facts[key] = None if value in ("(initial)", "(detached)") else value
        else:
            paths.append((line[0], line.split(" ", _PATH_FIELD[line[0]])[-1]))
    return facts["branch.oid"], facts["branch.head"], paths


def current_branch(repo: Repo) -> str:
    """Empty if HEAD is detached."""
    return git(repo.root, "branch", "--show-current")


def resolve(cwd: str, revision: str = "HEAD") -> str | None:
    """The commit that `revision` names, if there is one."""
    try:
        return git(cwd, "rev-parse", "--verify", "-q", "--end-of-options", f"{revision}^{{commit}}")
    except GitError:
        return None
