"""Work through a backlog, each request on its own branch and the quick ones first. A task is
built on its blockers' results. Running it again skips what is done and resumes what is not."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from sizeup.batch import task_files
from sizeup.batch.backlog import labelled
from sizeup.batch.fleet import address
from sizeup.batch.fleet.address import Address
from sizeup.cli import options, terminal
from sizeup.cli.batch import dry_run
from sizeup.cli.progress import note
from sizeup.errors import UsageError
from sizeup.workspace.git import discover


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file",
        nargs="?",
        metavar="FILE",
        help="text, Markdown, CSV, JSON or a Backlog.md folder; - reads stdin",
    )
    parser.add_argument("--label", metavar="NAME", help="take the GitHub issues with this label")
    parser.add_argument("--column", metavar="NAME", help="the column that holds the request")
    parser.add_argument("--tag", metavar="NAME", help="the list to take from task-master's file")
    parser.add_argument(
        "--trusted", action="store_true", help="run the issues exported in FILE as your own"
    )
    options.add_repo(parser)
    parser.add_argument("--dry-run", action="store_true", help="size up offline, and run nothing")
    parser.add_argument(
        "--ask-model", action="store_true", help="let a dry run make one intake call a request"
    )
    options.add_jobs(parser, "requests")
    parser.add_argument("--again", action="store_true", help="also redo what is done")
    options.add_run(parser)
    add_queue(parser)
    parser.add_argument("--no-wait", action="store_true", help="leave once the jobs are queued")
    options.add_json(parser)


def add_queue(parser: ArgumentParser) -> None:
    """Arguments that `batch` and `worker` share."""
    parser.add_argument(
        "--max-wait",
        type=amount,
        default=30,
        metavar="MINUTES",
        help="how long to wait out a rate limit (default: 30)",
    )
    parser.add_argument(
        "--queue", metavar="URL", help="the workers' PostgreSQL database (default: SIZEUP_QUEUE)"
    )
    parser.add_argument(
        "--remote", default="origin", metavar="NAME", help="holds the results (default: origin)"
    )
    parser.add_argument(
        "--project", metavar="NAME", help="names the queue (default: the first commit)"
    )


def amount(text: str) -> float:
    if not 0 <= (number := float(text)) < math.inf:
        raise ArgumentTypeError("it must be a number, 0 or more")
    return number


def main(args: Namespace) -> int:
    queue = address.sealed(args.queue) if address.is_named(args.queue) else None
    _check(args, queue)
    repo = discover(args.repo)
    settings = options.settings(args, repo)
    if args.label is None:
        backlog = task_files.read(args.file, args.column, args.tag, trusted=args.trusted)
    else:
        backlog = labelled(repo, args.label)
    for text in backlog.notes:
        note(text)
    if not backlog.items:
        terminal.note("The backlog has no open requests.")
        return 0
    if args.dry_run:
        dry_run.show(args, repo, settings, backlog.items)
        return 0
    from sizeup.cli.batch import working  # It loads the whole pipeline, which a dry run can skip.

    return working.work(args, repo, settings, backlog.items, queue)


def _check(args: Namespace, queue: Address | None) -> None:
    if (args.file is None) == (args.label is None):
        raise UsageError("Give one backlog.", "Use a file, - for standard input, or --label.")
    if args.trusted and args.label is not None:
        raise UsageError(
            "--trusted is for a file.", "With --label, GitHub says who wrote each issue."
        )
    options.check_count("--jobs", args.jobs, options.MAX_JOBS)
    if args.ask_model and not args.dry_run:
        raise UsageError("--ask-model is for --dry-run.", "A real batch asks unless --offline.")
    if args.no_wait and not queue:
        raise UsageError("--no-wait needs a queue.", "Name one with --queue or SIZEUP_QUEUE.")
    if queue and not args.dry_run:
        address.require_extra()
