"""Drop a run and its branch. Until `sizeup clean`, --undo brings them back."""

from argparse import ArgumentParser, Namespace

from sizeup.cli import options, terminal
from sizeup.pipeline import cleaning, finished_runs
from sizeup.workspace.git import discover


def configure(parser: ArgumentParser) -> None:
    options.add_run_id(parser)
    options.add_repo(parser)
    parser.add_argument("--undo", action="store_true", help="bring a discarded run back")
    options.add_json(parser)


def main(args: Namespace) -> int:
    repo = discover(args.repo)
    if args.run and not args.undo and cleaning.discard_without_folder(repo, args.run):
        if args.json:
            terminal.out_json({"id": args.run, "fate": "discarded"})
        else:
            terminal.out(f"Removed what was left of {args.run}, whose folder was gone.")
        return 0
    run = finished_runs.discard(repo, args.run, undo=args.undo)
    if args.json:
        terminal.out_json({"id": run.id, "fate": "open" if args.undo else "discarded"})
    elif args.undo:
        terminal.out(f"Brought back {run.id}: {run.title}")
    else:
        terminal.out(f"Discarded {run.id}: {run.title}")
        terminal.out(f"Until `sizeup clean`, get it back with: sizeup discard {run.id} --undo")
    return 0
