"""The first process of a sandbox. It starts commands there, and makes sockets on its loopback.

Requests arrive on standard input, each with a socket for the reply. When sizeup closes that input,
or dies, this program exits, and the kernel ends every other process in the sandbox.

It runs as a script with only the standard library, so that it starts in a few milliseconds.
"""

import fcntl
import marshal
import os
import signal
import socket
import termios

SOCKET_KINDS = {b"tcp": socket.SOCK_STREAM, b"udp": socket.SOCK_DGRAM}
RUN = b"run"

_waiting: dict[int, socket.socket] = {}  # where the exit code of each command goes


def main() -> None:
    requests = socket.socket(fileno=0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Without a handler, no command can signal us.
    signal.signal(signal.SIGCHLD, _report_exits)
    requests.send(b"ready")
    while True:
        kind, descriptors, _, _ = socket.recv_fds(requests, 16, 4)
        if not kind:
            return
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        reply = socket.socket(fileno=descriptors[0])
        if kind == RUN:
            _start(reply, descriptors[1:])
        else:
            with reply, socket.socket(socket.AF_INET, SOCKET_KINDS[kind]) as made:
                socket.send_fds(reply, [kind], [made.fileno()])


def _start(reply: socket.socket, streams: list[int]) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    if pid := os.fork():
        _waiting[pid] = reply
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        for stream in streams:
            os.close(stream)
        return
    code = 126
    try:
        _become_command(reply, streams)
    except OSError as error:
        code = 127 if isinstance(error, FileNotFoundError) else 126
        os.write(2, os.fsencode(f"{error.filename}: {error.strerror}"))
    finally:
        os._exit(code)


def _become_command(reply: socket.socket, streams: list[int]) -> None:
    with reply.makefile("rb") as request:
        argv, cwd, env, takes_terminal = marshal.loads(request.read())
    os.setsid()
    reply.send(b".")  # With this byte, the kernel tells sizeup our process id outside the sandbox.
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    if takes_terminal:
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    os.chdir(cwd)
    try:
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        error.filename = argv[0]
        raise


def _report_exits(*_: object) -> None:
    """Also collects the orphans, which the kernel hands to a sandbox's first process."""
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return
        if not pid:
            return
        if reply := _waiting.pop(pid, None):
            with reply:
                try:
                    reply.send(b"%d" % os.waitstatus_to_exitcode(status))
                except OSError:  # No one is waiting any more.
                    continue


if __name__ == "__main__":
    main()
