"""Starts a program that sees the user's caches, but whose writes to them go somewhere else.

    python cache_mounts.py [CACHE PRIVATE WORK TARGET]... -- PROGRAM ARGUMENT...

TARGET shows PRIVATE laid over CACHE, and WORK is a folder that the kernel needs beside PRIVATE.
The mounts are the program's alone. Bubblewrap can do this too, but only from version 0.11 on.

It runs as a script with only the standard library, so that it starts in a few milliseconds.
"""

import ctypes
import os
import signal
import sys

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_MS_REC, _MS_SLAVE = 0x4000, 0x80000


def main(words: list[str]) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    end = words.index("--")
    if libc.unshare(_NEW_MOUNTS):  # Only root may do that directly.
        user, group = os.geteuid(), os.getegid()
        _check(libc.unshare(_NEW_MOUNTS | _NEW_USERS), "a namespace")
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    _check(libc.mount(None, b"/", None, ctypes.c_ulong(_MS_REC | _MS_SLAVE), None), "/")
    for first in range(0, end, 4):
        cache, private, work, target = map(_opened, words[first : first + 4])
        options = f"lowerdir={cache},upperdir={private},workdir={work},userxattr,index=off"
        options += ",volatile"  # Otherwise the program's end waits for the whole disk to be synced.
        flags = ctypes.c_ulong(0)
        failed = libc.mount(b"overlay", target.encode(), b"overlay", flags, options.encode())
        _check(failed, words[first])
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvp(words[end + 1], words[end + 1 :])


def _opened(folder: str) -> str:
    """A name for `folder` with no comma or colon in it, which no link can lead elsewhere."""
    name = f"/proc/self/fd/{os.open(folder, os.O_PATH | os.O_DIRECTORY)}"
    if os.readlink(name) != folder:
        sys.exit(f"Cannot mount {folder}: it has been replaced by a link.")
    return name


def _check(result: int, what: str) -> None:
    if result:
        sys.exit(f"Cannot mount {what}: {os.strerror(ctypes.get_errno())}.")


if __name__ == "__main__":
    main(sys.argv[1:])
