"""Finds and ends everything that one command started.

Process groups are not enough, since agents start their shells in new sessions. So each tree has
a random token in its environment. A process belongs to the tree if it carries the token, prints
to the tree's pipes, or is a child or session-mate of one that belongs. A pid alone proves nothing.
"""

import atexit
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

import psutil
from psutil import Process

from sizeup import locks

VARIABLE = "SIZEUP_TREES"
GRACE = 2.0  # seconds between SIGTERM and SIGKILL
_MAX_WAIT = 5.0  # SIGKILL does not end a process that is stuck in the kernel
_SEARCHES = 5
_SUFFIX = ".tree"
_STATE, _STARTED, _CODE = 0, 19, 23  # fields of `_stat`

_live: set["Tree"] = set()


class _Marks(NamedTuple):
    token: str
    leader: int = 0
    start_time: str = ""  # tells the leader from a later process with its pid
    pipes: tuple[str, ...] = ()


class Tree:
    """A tree that we are about to start. Its process_dir entry is locked for as long as we live."""

    def __init__(self, process_dir: str | None) -> None:
        self._marks = _Marks(os.urandom(12).hex())
        self._began = time.monotonic()
        self._entry: tuple[str, int] | None = None
        if process_dir:
            os.makedirs(process_dir, exist_ok=True)
            path = os.path.join(process_dir, self._marks.token + _SUFFIX)
            fd = os.open(path + "~", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            locks.lock(fd)
            os.rename(path + "~", path)  # `reap` must never see it unlocked
            self._entry = path, fd
        _live.add(self)

    def mark(self, env: Mapping[str, str]) -> dict[str, str]:
        """`env` with our token, after those of any trees that we are part of ourselves."""
        return {**env, VARIABLE: f"{env.get(VARIABLE, '')} {self._marks.token}".lstrip()}

    def started(self, leader: int, outputs: Iterable[int]) -> None:
        pipes = tuple(f"pipe:[{os.fstat(fd).st_ino}]" for fd in outputs)
        self._marks = _Marks(self._marks.token, leader, _start_time(leader), pipes)
        if self._entry:
            with suppress(OSError):  # on a full disk, the token in the file's name still serves
                os.write(self._entry[1], f"{leader} {self._marks.start_time}".encode())

    def end(self, pause: Callable[[float], None]) -> None:
        """Ends the tree. Ctrl-C, or an error in `pause`, only cuts the grace short."""
        try:
            _end(self._marks, self._candidates, GRACE, pause, watched=True)
        except BaseException:
            self.kill()
            raise
        finally:
            self.let_go()

    def let_go(self) -> None:
        """Stops answering for the tree."""
        _live.discard(self)
        if self._entry:
            with suppress(OSError):
                os.unlink(self._entry[0])
            os.close(self._entry[1])

    def kill(self) -> None:
        while True:
            with suppress(KeyboardInterrupt):
                _end(self._marks, self._candidates, 0, time.sleep, watched=True)
                return

    def _candidates(self) -> Iterable[int]:
        """Linux hands out pids in order, so after a short run only a few can be ours."""
        first = self._marks.leader
        if first and time.monotonic() - self._began < 5:
            with suppress(OSError, ValueError), open("/proc/sys/kernel/ns_last_pid") as file:
                if 0 <= (last := int(file.read())) - first < 2000:
                    return range(first, last + 1)
        return psutil.pids()


def reap(process_dir: str) -> int:
    """Ends the processes that a dead owner of `process_dir` left, and says how many there were."""
    ended = 0
    for name in os.listdir(process_dir) if os.path.isdir(process_dir) else ():
        token, suffix = os.path.splitext(name)
        if suffix != _SUFFIX:
            continue
        path = os.path.join(process_dir, name)
        with suppress(FileNotFoundError, BlockingIOError), open(path, errors="replace") as entry:
            locks.lock(entry, timeout=0)
            pid, _, start_time = entry.read(200).partition(" ")
            marks = _Marks(token, int(pid) if pid.isdecimal() and len(pid) < 10 else 0, start_time)
            ended += _end(marks, psutil.pids, GRACE, time.sleep, watched=False)
            os.unlink(path)
    return ended


@atexit.register
def _kill_live_trees() -> None:
    """A second Ctrl-C can end the interpreter while other threads still have children."""
    for tree in list(_live):
        tree.kill()


os.register_at_fork(after_in_child=_live.clear)


def _end(
    marks: _Marks,
    candidates: Callable[[], Iterable[int]],
    grace: float,
    pause: Callable[[float], None],
    watched: bool,
) -> int:
    known: set[Process] = set()
    kill_at = time.monotonic() + grace
    wait = 0.002
    while members := _search(marks, candidates, known, watched):
        late = time.monotonic() - kill_at
        if late > _MAX_WAIT:
            break
        _send(members if late >= 0 else members - known, late >= 0)
        known |= members
        try:
            pause(wait)
        except BaseException:
            _send(known, kill=True)  # some can be traced only through parents that are gone now
            raise
        wait = min(wait * 2, 0.05)
    return len(known)


def _send(members: set[Process], kill: bool) -> None:
    for member in members:
        with suppress(psutil.Error):  # psutil refuses a pid that has been reused since
            member.send_signal(signal.SIGKILL if kill else signal.SIGTERM)


def _search(
    marks: _Marks, candidates: Callable[[], Iterable[int]], known: set[Process], watched: bool
) -> set[Process]:
    """A daemon can fork and exit while we look, so we look again at any pids that are new."""
    seen: set[int] = set()
    for _ in range(_SEARCHES):
        fresh = set(candidates()) - seen
        members = _members(marks, fresh, known, watched)
        if members or not fresh:
            break
        seen |= fresh
    return members


def _members(
    marks: _Marks, candidates: Iterable[int], known: set[Process], watched: bool
) -> set[Process]:
    """The tree's living processes. `watched` says that its leader was alive a moment ago."""
    sessions = _other_sessions(candidates)
    if not sessions:
        return set()

    processes, ours = {}, set()
    followers: dict[int, list[int]] = {}
    for pid, session in sessions.items():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            with process.oneshot():
                if process.status() == psutil.STATUS_ZOMBIE:
                    continue
                for head in (process.ppid(), session):
                    followers.setdefault(head, []).append(pid)
            processes[pid] = process
            if process in known or _is_marked(process, marks):
                ours.add(pid)
    # A session keeps its number from being reused, even once its leader is gone.
    orphaned = marks.leader and marks.leader not in processes
    if orphaned and (watched or any(sessions[pid] == marks.leader for pid in ours)):
        ours.add(marks.leader)
    heads = list(ours)
    while heads:
        found = set(followers.pop(heads.pop(), ())) - ours
        ours |= found
        heads += found
    return {processes[pid] for pid in ours if pid in processes}


def _other_sessions(pids: Iterable[int]) -> dict[int, int]:
    """The session of each living pid, except for our own, which no tree's process can join."""
    own, sessions = os.getsid(0), {}
    for pid in pids:
        try:
            if (session := os.getsid(pid)) not in (own, 0):
                sessions[pid] = session
        except OSError:
            continue
    return sessions


def _is_marked(process: Process, marks: _Marks) -> bool:
    if (
        process.pid == marks.leader
        and marks.start_time
        and _start_time(process.pid) == marks.start_time
    ):
        return True
    for fd in (1, 2) if marks.pipes else ():
        with suppress(OSError):
            if os.readlink(f"/proc/{process.pid}/fd/{fd}") in marks.pipes:
                return True
    return marks.token in _environment(process).get(VARIABLE, "").split()


def _environment(process: Process) -> dict[str, str]:
    """In the midst of exec, Linux shows no environment, and 0 as the address of the code."""
    with suppress(SystemError, OSError):  # what psutil raises on macOS for another's process
        for _ in range(200):
            if found := process.environ():
                return found
            stat = _stat(process.pid)
            if not stat or stat[_STATE] == b"Z" or stat[_CODE] != b"0":
                return process.environ()
            time.sleep(0.001)
    return {}


def _stat(pid: int) -> list[bytes]:
    """The fields of /proc/PID/stat after the name. There are none on other systems."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            return stat.read().rpartition(b")")[2].split()
    except OSError:
        return []


def _start_time(pid: int) -> str:
    """When `pid` started, or "" if it is gone. Linux's ticks ignore a change of the clock."""
    if sys.platform == "linux":
        try:
            ticks = int(_stat(pid)[_STARTED])
            with open("/proc/sys/kernel/random/boot_id") as boot:
                return f"{boot.read().strip()}+{ticks}"
        except (OSError, IndexError):
            return ""
    else:
        try:
            return str(psutil.Process(pid).create_time())
        except psutil.Error:
            return ""
