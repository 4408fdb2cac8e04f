"""Remove idle workspaces, and free the branches, refs and snapshots of applied and discarded
runs. Other runs' work is kept."""

from argparse import ArgumentParser, Namespace

import msgspec

from sizeup import api
from sizeup.cli import options, terminal
from sizeup.text import count


def configure(parser: ArgumentParser) -> None:
    options.add_repo(parser)
    options.add_json(parser)


def main(args: Namespace) -> int:
    cleaned = api.clean(args.repo)
    if args.json:
        terminal.out_json(msgspec.structs.asdict(cleaned))
        return 0
    terminal.out(f"Removed {count(len(cleaned.removed), 'workspace')}.")
    if cleaned.freed:
        terminal.out(f"Freed what {count(len(cleaned.freed), 'applied or discarded run')} held.")
    for ref in cleaned.saved:
        terminal.out("Unfinished work is kept. See it with: ", (f"git show {ref}", "cyan"))
    for run in cleaned.busy:
        terminal.out(f"Run {run} is still going, so its workspace stays.")
    for note in cleaned.notes:
        terminal.out(note)
    return 0
