"""Starts a program, feeds it, reads it and ends it."""

import os
import selectors
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import IO, Literal, NamedTuple, Protocol

from sizeup.environment import child_env
from sizeup.process import output
from sizeup.process.tree import Tree

Ending = Literal["exit", "timeout", "stopped", "flood"]

_STOP_LATENCY = 0.05  # an Event cannot be selected on; output and exit are noticed at once
_LINGER = 0.2  # for a child, such as `tee`, that is still passing on the last output
_CHUNK = 1 << 16


class Exit(NamedTuple):
    code: int  # negative after a signal; 127 or 126, as in a shell, if it could not start
    output: str  # the end of what it printed
    ended: Ending
    seconds: float


class Child(Protocol):
    """What `run` needs of a process that has been started."""

    pid: int
    stdin: IO[bytes] | None
    stdout: IO[bytes] | None
    stderr: IO[bytes] | None

    @property
    def returncode(self) -> int | None: ...

    def wait(self) -> int: ...


# Takes the words, the folder, the variables, and `stdin` and `stderr` as Popen does.
Start = Callable[[Sequence[str], str, Mapping[str, str], int, int], Child]


def _start_here(
    argv: Sequence[str], cwd: str, env: Mapping[str, str], stdin: int, stderr: int
) -> Child:
    pipe = subprocess.PIPE
    return subprocess.Popen(
        argv, cwd=cwd, env=env, stdin=stdin, stdout=pipe, stderr=stderr, start_new_session=True
    )


def run(
    command: str | Sequence[str],
    *,
    cwd: str,
    env: Mapping[str, str] | None,
    timeout: float,
    stdin: str | int = "",
    stop: threading.Event | None = None,
    process_dir: str | None = None,
    log: str | None = None,
    on_line: Callable[[str], object] | None = None,
    on_text: Callable[[str], object] | None = None,
    split: bool = False,
    start: Start = _start_here,
    leftovers: ExitStack | None = None,
) -> Exit:
    """Runs a shell line or an argument list. However this ends, so has all that it started.

    `env` is the whole environment, or None for `child_env()`. `stdin` is text or a descriptor.
    `on_line` gets each line without its end. `on_text` gets many whole lines at once, each ending
    in a bare line feed, and so costs little however much is printed. Both outputs are read as
    one, unless `split` gives stdout to the callbacks and stderr to `output`.
    `process_dir` is the folder in which `reap` finds the processes, should we be killed.
    Given `leftovers`, what a command that exits leaves running is ended only when that closes.
    """
    began = time.monotonic()
    if stop and stop.is_set():
        return Exit(-1, "", "stopped", 0.0)
    with ExitStack() as stack:
        lines = output.Lines(on_line, on_text) if on_line or on_text else None
        pipes = _Pipes(stack, log, lines)
        tree, stays = Tree(process_dir), False
        try:
            try:
                child = start(
                    ["/bin/sh", "-c", command] if isinstance(command, str) else command,
                    cwd,
                    tree.mark(child_env() if env is None else env),
                    stdin if isinstance(stdin, int) else subprocess.PIPE,
                    subprocess.PIPE if split else subprocess.STDOUT,
                )
            except OSError as error:
                if error.filename in (None, cwd):
                    raise
                code = 127 if isinstance(error, FileNotFoundError) else 126
                return Exit(code, f"{error.filename}: {error.strerror}", "exit", 0.0)
            tree.started(
                child.pid, [pipe.fileno() for pipe in (child.stdout, child.stderr) if pipe]
            )
            pipes.attach(child, stdin)
            ended = pipes.watch(began + timeout, stop)
            if leftovers and ended == "exit":
                leftovers.callback(tree.end, time.sleep)
                stays = True
        except BaseException:
            pipes.lines = None  # the callback may be what raised
            raise
        finally:
            if not stays:
                tree.end(pipes.pause)
        pipes.finish()
        if stays:
            pipes.discard_the_rest()
    text = bytes(pipes.tail).decode(errors="replace")
    code = -1 if child.returncode is None else child.returncode
    return Exit(code, text, pipes.cut_short or ended, time.monotonic() - began)


def on_terminal(
    command: Sequence[str],
    *,
    cwd: str,
    env: Mapping[str, str],
    process_dir: str,
    attach: Callable[[Sequence[str], Mapping[str, str], str], int] | None = None,
) -> int:
    """Runs the user's own program on our terminal, and returns its exit code.

    What it leaves running, such as an editor's window, is theirs. It is ended only if we are.
    `attach` runs the command in another place, such as a sandbox.
    """
    tree = Tree(process_dir)
    try:
        if attach:
            code = attach(command, tree.mark(env), cwd)
        else:
            code = subprocess.Popen(command, cwd=cwd, env=tree.mark(env)).wait()
    except BaseException:
        tree.end(time.sleep)
        raise
    tree.let_go()
    return code


def detach(module: str, *args: str) -> "subprocess.Popen[bytes]":
    """Runs a module in a process that outlives us, and holds neither our terminal nor our pipes."""
    nowhere = subprocess.DEVNULL
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", module, *args],  # -P keeps the working folder off sys.path
        cwd="/",
        env=child_env(),
        stdin=nowhere,
        stdout=nowhere,
        stderr=nowhere,
        start_new_session=True,
    )
    threading.Thread(target=child.wait, daemon=True).start()  # a long-lived caller gets no zombie
    return child


class _Pipes:
    """One child's input, output and exit, served by one selector."""

    def __init__(self, stack: ExitStack, log: str | None, lines: output.Lines | None) -> None:
        self.tail = output.Tail()
        self.lines = lines
        self._log = output.Log(log) if log else None
        if self._log:
            stack.callback(self._log.close)
        self._stack = stack
        self._selector = selectors.PollSelector()
        self._size = 0
        self._exited = False
        self._unsent = memoryview(b"")

    @property
    def cut_short(self) -> Ending | None:
        if self.lines and self.lines.stopped:
            return "stopped"
        lines = self.lines.count if self.lines else 0
        return "flood" if self._size > output.MAX_BYTES or lines > output.MAX_LINES else None

    def attach(self, child: Child, stdin: str | int) -> None:
        self._child = child
        exited, signal = os.pipe()
        threading.Thread(target=_announce_exit, args=(child, signal), daemon=True).start()
        self._serve(open(exited, "rb", 0), selectors.EVENT_READ, self._note_exit)  # noqa: SIM115
        self._serve(child.stdout, selectors.EVENT_READ, self._read)
        self._serve(child.stderr, selectors.EVENT_READ, self._read)
        if isinstance(stdin, str):
            self._unsent = memoryview(stdin.encode(errors="replace"))
            self._serve(child.stdin, selectors.EVENT_WRITE, self._write)

    def watch(self, deadline: float, stop: threading.Event | None) -> Ending:
        while not self._exited:
            left = deadline - time.monotonic()
            if self.cut_short or (stop and stop.is_set()):
                return self.cut_short or "stopped"
            if left <= 0:
                return "timeout"
            self._step(min(left, _STOP_LATENCY if stop else 3600))
        self._drain(_LINGER)
        return "exit"

    def pause(self, seconds: float) -> None:
        """Waits, while reading on so that a program which is shutting down is not blocked."""
        deadline = time.monotonic() + seconds
        self._drain(seconds)
        time.sleep(max(0, deadline - time.monotonic()))

    def finish(self) -> None:
        self._drain(_LINGER)
        if self.lines:
            self.lines.finish()

    def discard_the_rest(self) -> None:
        """A server in the background would block on a full pipe, and die of a closed one."""
        for key in self._selector.get_map().values():
            if key.events == selectors.EVENT_READ:
                threading.Thread(target=_discard, args=(os.dup(key.fd),), daemon=True).start()

    def _drain(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._selector.get_map() and (left := deadline - time.monotonic()) > 0:
            self._step(left)

    def _step(self, seconds: float) -> None:
        for key, _ in self._selector.select(seconds):
            handle, pipe = key.data
            if not handle(pipe):
                self._selector.unregister(pipe)
                pipe.close()

    def _serve(
        self, pipe: IO[bytes] | None, event: int, handle: Callable[[IO[bytes]], bool]
    ) -> None:
        """`handle` is called whenever `pipe` is ready, until it returns False."""
        if pipe:
            self._stack.enter_context(pipe)
            os.set_blocking(pipe.fileno(), False)
            self._selector.register(pipe, event, (handle, pipe))

    def _note_exit(self, _pipe: IO[bytes]) -> bool:
        self._exited = True
        return False

    def _write(self, pipe: IO[bytes]) -> bool:
        try:
            self._unsent = self._unsent[os.write(pipe.fileno(), self._unsent[:_CHUNK]) :]
        except BrokenPipeError:
            return False
        return bool(self._unsent)

    def _read(self, pipe: IO[bytes]) -> bool:
        chunk = os.read(pipe.fileno(), _CHUNK)
        self._size += len(chunk)
        if self._log:
            self._log.add(chunk)
        if pipe is (self._child.stderr or self._child.stdout):
            self.tail.add(chunk)
        if self.lines and pipe is self._child.stdout:
            self.lines.add(chunk)
        return bool(chunk)


def _discard(pipe: int) -> None:
    os.set_blocking(pipe, True)
    while os.read(pipe, _CHUNK):
        continue
    os.close(pipe)


def _announce_exit(child: Child, signal: int) -> None:
    child.wait()
    os.close(signal)
