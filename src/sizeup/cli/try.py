"""Open a shell, or run the COMMAND after --, in a ready workspace that holds a run's result.
What you change there is thrown away. The exit code is the command's."""

import signal
from argparse import ArgumentParser, Namespace

from sizeup.cli import options, progress, terminal
from sizeup.pipeline import trying
from sizeup.pipeline.controls import Event, folder_in
from sizeup.workspace.git import discover


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [-C DIR] [RUN] [-- COMMAND]"
    options.add_run_id(parser)
    options.add_repo(parser)
    parser.set_defaults(command_line=[])


def main(args: Namespace) -> int:
    def show(event: Event) -> None:
        progress.Lines().show(event)
        if event.kind == "started":
            # From here on Ctrl-C is the command's. Unlike "ignore", a handler is not inherited.
            signal.signal(signal.SIGINT, lambda *_: None)

    repo = discover(args.repo)
    if not args.command_line and terminal.interactive():
        terminal.note("Leave the shell with `exit`. What you change there is thrown away.")
    folder = folder_in(repo, args.repo)
    return trying.try_out(repo, args.run, args.command_line, folder, show)
