"""Picks the command, and turns errors into a message and an exit code."""

import gc
import os
import sys

from sizeup.cli import terminal
from sizeup.environment import cache_dir
from sizeup.errors import SizeupError, UsageError

# Each is a module of this package with `configure(parser)` and `main(args)`.
COMMANDS = {
    "route": "size up a request, without doing it",
    "run": "size up a request and get it done",
    "revise": "go on from a run's work with a further request",
    "resume": "go on with a paused or interrupted run",
    "runs": "list recent runs",
    "show": "show what a run did",
    "try": "open a shell or run a command in a run's result",
    "open": "take over a run, in your own agent or editor",
    "apply": "bring a run's changes into this checkout",
    "check": "check and prove the change in this checkout",
    "discard": "drop a run and its branch",
    "clean": "free idle workspaces, and applied and discarded runs",
    "batch": "work through a backlog",
    "worker": "take backlog jobs from a shared queue",
    "trial": "replay past changes to find out what helps",
    "skills": "list, search and manage skills",
    "stats": "show how well routing and skills are doing",
    "tune": "fit the quick/full threshold to this repository",
    "install": "add sizeup's hooks to an agent",
    "uninstall": "remove sizeup's hooks from an agent",
    "hook": "answer one hook event from an agent",
    "mcp": "serve routing and skills over MCP",
    "init": "find the checks of this project, and write them down",
    "doctor": "check the set-up and suggest remedies",
    "completion": "print a shell completion script",
}


def main(argv: list[str] | None = None) -> int:
    if argv is not None:
        return _run_command(argv)
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by whoever started us
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
    # Most objects are modules and tables that live to the end. Looking among them for garbage,
    # on the way and again at exit, took a tenth of a short command's time.
    gc.set_threshold(100_000)
    code = _run_command(sys.argv[1:])
    gc.freeze()
    return code


def _run_command(words: list[str]) -> int:
    code = 0
    try:
        code = _dispatch(words)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except SizeupError as error:
        return _report(error)
    except OSError as error:
        return _report(SizeupError.of_system(error))
    except Exception as error:
        return _report(_bug(error))
    return code


def _dispatch(words: list[str]) -> int:
    if sys.platform == "win32":
        raise UsageError("sizeup does not run on Windows itself.", "Use WSL: run `wsl --install`.")
    if words[:1] == ["hook"] and not {"-h", "--help"} & set(words):
        # It runs on every prompt, and an agent would read a usage error's exit code as a veto.
        from sizeup.cli import hook

        return hook.main()
    from sizeup.cli import parser

    name = words[0] if words else "--help"
    if not name.startswith("-") and name not in COMMANDS:
        raise UsageError.unknown(f"command {name!r}", name, COMMANDS)
    chosen = {name: COMMANDS[name]} if name in COMMANDS else COMMANDS
    args = parser.parse(parser.build(chosen, configure=name in COMMANDS), words or [name])
    return int(args.main(args))


def _report(error: SizeupError) -> int:
    terminal.error(error)
    return error.exit_code


def _bug(error: Exception) -> SizeupError:
    import traceback  # It is slow to load, and only a crash needs it.

    path = os.path.join(cache_dir(), "crash.log")
    trace = "".join(traceback.format_exception(error))
    try:
        os.makedirs(cache_dir(), exist_ok=True)
        with open(path, "w", encoding="utf-8", errors="replace") as log:
            log.write(trace)
    except OSError:
        return SizeupError(f"sizeup hit a bug:\n{trace}", "Please report it.")
    return SizeupError(f"sizeup hit a bug: {error!r:.300}", f"Please report it with {path}.")
