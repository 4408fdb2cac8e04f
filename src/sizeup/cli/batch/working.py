"""Works through a backlog, on this machine or through a queue."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from sizeup.batch import item_outcomes
from sizeup.batch.backlog import Item
from sizeup.batch.fleet.address import Address
from sizeup.batch.limits import Limits
from sizeup.batch.scheduler import Batch
from sizeup.cli import options, terminal, watch
from sizeup.cli.batch import report
from sizeup.cli.batch.board import Board, LiveBoard
from sizeup.cli.progress import note
from sizeup.config import Settings
from sizeup.github import delivery
from sizeup.pipeline.controls import Options
from sizeup.workspace.git import Repo


def work(
    args: Namespace, repo: Repo, settings: Settings, items: tuple[Item, ...], queue: Address | None
) -> int:
    # --max-cost is the whole batch's. Each run keeps the limit in the settings.
    flags = {name: value for name, value in options.flags(args).items() if name != "max_cost"}
    chosen = Options(flags=flags, force=args.force, pr=args.pr, signoff=args.signoff)
    if args.pr:
        delivery.check(repo)
    redo = item_outcomes.Redo(repo, items)
    again = args.again and not redo.is_open()
    if args.again and not again:
        note("Going on with the last --again, which did not finish.")
    with watch.interruptible(), _board(len(items), args.json) as board:
        limits = Limits(settings.max_cost, args.jobs, args.max_wait * 60, board.note)
        if queue:
            _submit(args, repo, chosen, items, queue, limits, board, again)
        else:
            Batch(repo, chosen, args.jobs, limits, board).work_through(items, again=again)
    redo.close_after(board.outcomes)
    report.summary(board.outcomes, board.seconds, limits.spent, args, redoing=redo.is_open())
    code = item_outcomes.exit_code(board.outcomes)
    return 0 if args.no_wait and code == 3 else code


@contextmanager
def _board(total: int, as_json: bool) -> Iterator[Board]:
    # A live table would draw over JSON that goes to the same terminal.
    if not terminal.coloured(sys.stderr) or (as_json and sys.stdout.isatty()):
        yield Board(total, as_json)
        return
    board = LiveBoard(total, as_json)
    with board.live:
        yield board


def _submit(
    args: Namespace,
    repo: Repo,
    chosen: Options,
    backlog: tuple[Item, ...],
    queue: Address,
    limits: Limits,
    board: Board,
    again: bool,
) -> None:
    from sizeup.batch.fleet import database, shared_remote
    from sizeup.batch.fleet.submitter import Submitter

    if unsent := sorted(chosen.flags):
        board.note(f"Workers use their own settings, so these are not sent: {', '.join(unsent)}.")
    project = shared_remote.project(repo, args.project)
    results = shared_remote.Remote(repo, args.remote)
    results.check_fetch()
    database.refuse_pickles()
    with database.opened(queue, board.note) as engine:
        submitter = Submitter(repo, engine, project, results, board, limits, chosen)
        submitter.submit(backlog, again=again)
        try:
            if not args.no_wait:
                submitter.collect()
        except KeyboardInterrupt:
            submitter.leave(interrupted=True)
        else:
            submitter.leave(interrupted=False)
