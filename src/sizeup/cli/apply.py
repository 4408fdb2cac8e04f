"""Bring what has not landed yet of a run into this checkout: all of it, or none. Several runs are
checked together first; any that break each other are left out, and the exit code is then 1."""

from argparse import ArgumentParser, Namespace

import msgspec

from sizeup import api
from sizeup.cli import options, terminal
from sizeup.cli.check import show_progress
from sizeup.cli.watch import interruptible


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="*", metavar="RUN", help="runs' ids (default: the latest)")
    options.add_repo(parser)
    parser.add_argument("--all", action="store_true", help="take the latest batch's done runs")
    parser.add_argument(
        "--unfinished", action="store_true", help="take a failed or paused run's work as it stands"
    )
    options.add_json(parser)


def main(args: Namespace) -> int:
    with interruptible():
        applied = api.apply(
            args.runs, args.repo, all=args.all, unfinished=args.unfinished, on_event=show_progress
        )
    if args.json:
        terminal.out_json(msgspec.structs.asdict(applied))
    else:
        terminal.out(applied.message)
        for path in applied.files:
            terminal.out("  ", (path, "dim"))
    return 1 if applied.left_out else 0
