"""Lists and reads files: those of a checkout as they are now, or those of a commit."""

import os
import stat
from collections.abc import Iterator, Mapping

from sizeup.environment import config_dir
from sizeup.workspace.git import Repo, git_stream, read, without_side_effects

# Installed packages are left out even where the user has yet to ignore them.
_UNTRACKED = ("-o", "--exclude-standard", "-xnode_modules/", "-xsite-packages/", "-x__pycache__/")
_EMPTY_FOLDERS = 500  # how many folders with no listed file are watched


def checkout_files(repo: Repo) -> tuple[list[bytes], list[bytes]]:
    """The files that are tracked or not ignored, and all whose change could change that list."""
    found = list(git_fields(repo.root, "ls-files", "-z", "-c", "--directory", *_UNTRACKED))
    untracked = [path[:-1] for path in found if path.endswith(b"/")]
    if untracked:
        within = map(os.fsdecode, untracked if len(untracked) < 100 else ())
        command = ("--literal-pathspecs", "ls-files", "-z", *_UNTRACKED, "--", *within)
        found += git_fields(repo.root, *command)
    paths = [path for path in dict.fromkeys(found) if not path.endswith(b"/")]
    return paths, _layout(repo, paths, untracked)


def _layout(repo: Repo, paths: list[bytes], untracked: list[bytes]) -> list[bytes]:
    folders = {b""}
    for path in paths:
        while (path := path.rpartition(b"/")[0]) not in folders:
            folders.add(path)
    rules = [
        f"{repo.git_dir}/index",
        f"{repo.common_dir}/info/exclude",
        f"{repo.common_dir}/config",
        os.path.join(os.path.dirname(config_dir()), "git", "ignore"),
    ]
    return [
        *map(os.fsencode, rules),
        *(path for path in paths if path.endswith(b".gitignore")),
        *sorted(folder or b"." for folder in folders | _bare_folders(repo, untracked)),
    ]


def _bare_folders(repo: Repo, untracked: list[bytes]) -> set[bytes]:
    """The `untracked` folders and those in them. Even an empty one may get a file."""
    root, queue = os.fsencode(repo.root), list(untracked)
    kept = set()
    for folder in queue:
        try:
            entries = {entry.name: entry for entry in os.scandir(root + b"/" + folder)}
        except OSError:
            continue
        # A cache, a virtual environment and a nested repository speak for their own contents.
        if b".gitignore" not in entries and b".git" not in entries:
            kept.add(folder)
            inner = [n for n, entry in entries.items() if entry.is_dir(follow_symlinks=False)]
            queue += [folder + b"/" + name for name in inner[: max(0, _EMPTY_FOLDERS - len(queue))]]
    return kept


def history_files(repo: Repo) -> list[bytes]:
    """Everything whose change could change what HEAD's history is."""
    shared = ["packed-refs", "shallow", "reftable/tables.list"]
    head = read(f"{repo.git_dir}/HEAD")
    if head.startswith("ref: "):
        shared.append(head.removeprefix("ref: "))
    own = [f"{repo.git_dir}/HEAD", f"{repo.git_dir}/reftable/tables.list"]
    return [os.fsencode(path) for path in (*own, *(f"{repo.common_dir}/{p}" for p in shared))]


def checkout_contents(
    folder: str, limits: Mapping[bytes, int]
) -> Iterator[tuple[bytes, int, bytes]]:
    """Each path with its size and its first bytes. Links and unreadable files are empty."""
    root = os.fsencode(folder) + b"/"
    for path, limit in limits.items():
        size, content = 0, b""
        try:
            status = os.lstat(root + path)
            if limit and stat.S_ISREG(status.st_mode):
                with open(root + path, "rb", buffering=0) as file:
                    size, content = status.st_size, file.read(min(limit, status.st_size))
        except OSError:
            pass
        yield path, size, content


def commit_files(root: str, commit: str) -> dict[bytes, bytes]:
    """Each path with its mode and object."""
    entries = git_fields(root, "ls-tree", "-r", "-z", commit)
    split = (entry.partition(b"\t") for entry in entries)
    return {path: entry for entry, _, path in split if entry[7:11] == b"blob"}


def commit_contents(
    root: str, entries: Mapping[bytes, bytes], limits: Mapping[bytes, int]
) -> Iterator[tuple[bytes, int, bytes]]:
    """Each path with its size and its first bytes. Links and absent objects are empty."""
    wanted = {p: limit for p, limit in limits.items() if limit and entries[p].startswith(b"100")}
    yield from ((path, 0, b"") for path in limits if path not in wanted)
    names = b"".join(entries[path][12:] + b"\n" for path in wanted)
    pieces = _git(root, "cat-file", "--batch", "--buffer", stdin=names)
    held = bytearray()
    for path, limit in wanted.items():
        while (end := held.find(b"\n")) < 0:
            held += next(pieces)
        header = held[:end].split()
        del held[: end + 1]
        if header[-1] == b"missing":
            yield path, 0, b""
            continue
        size = int(header[-1])
        while len(held) < min(size, limit):
            held += next(pieces)
        content, left = bytes(held[: min(size, limit)]), size + 1
        while len(held) < left:
            left -= len(held)
            held = bytearray(next(pieces))
        del held[:left]
        yield path, size, content


def _git(root: str, *args: str, stdin: bytes = b"") -> Iterator[bytes]:
    """Runs git in a way that starts no command which a repository names."""
    return git_stream(root, *args, stdin=stdin, env=without_side_effects() | {"GIT_FLUSH": "0"})


def git_fields(root: str, *args: str, stdin: bytes = b"") -> Iterator[bytes]:
    """The NUL-ended fields that git prints."""
    rest = b""
    for piece in _git(root, *args, stdin=stdin):
        *whole, rest = (rest + piece).split(b"\0")
        yield from whole


def git_lines(root: str, *args: str) -> list[str]:
    return b"".join(_git(root, *args)).decode().splitlines()
