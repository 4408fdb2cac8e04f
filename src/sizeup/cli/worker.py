"""Take this repository's backlog jobs from a shared queue, one at a time, with your own agent
and settings, and push each result branch. Start several for more jobs at once."""

import math
import os
import socket
import sys
from argparse import ArgumentParser, Namespace

import msgspec

from sizeup.agents import choose
from sizeup.batch.fleet import address, shared_remote, wire
from sizeup.batch.limits import Limits
from sizeup.cli import batch, options, progress, report, terminal, watch
from sizeup.cli.progress import note
from sizeup.errors import UsageError
from sizeup.pipeline.controls import Options
from sizeup.pipeline.result import result
from sizeup.workspace import run_refs
from sizeup.workspace.git import current_branch, discover


def configure(parser: ArgumentParser) -> None:
    batch.add_queue(parser)
    parser.add_argument(
        "--base", metavar="BRANCH", help="the remote's branch to start from (default: this clone's)"
    )
    parser.add_argument(
        "--lease",
        type=batch.amount,
        default=30,
        metavar="SECONDS",
        help="the silence after which others take over its job (default: 30)",
    )
    parser.add_argument("--until-empty", action="store_true", help="stop when no job is left")
    options.add_repo(parser)
    options.add_run(parser)
    options.add_json(parser)


def main(args: Namespace) -> int:
    if not address.is_named(args.queue):
        raise UsageError("No queue is named.", "Give --queue URL, or set SIZEUP_QUEUE.")
    queue = address.sealed(args.queue)
    address.require_extra()
    if args.pr:
        raise UsageError("A worker opens no pull requests.", "Give --pr to `sizeup batch`.")
    if not 1 <= args.lease <= 86_400:
        raise UsageError(f"--lease is {args.lease:g}.", "It must be from 1 to 86,400 seconds.")
    repo = discover(args.repo)
    choose.require_all(options.settings(args, repo))
    results = shared_remote.Remote(repo, args.remote)
    base = args.base or current_branch(repo)
    if not base:
        raise UsageError("This clone is on no branch.", "Name the one to start from with --base.")
    results.tip(base)
    results.check_push()
    project = shared_remote.project(repo, args.project)

    from sizeup.batch.fleet import database
    from sizeup.batch.fleet.worker import Worker, WorkerSetup

    database.refuse_pickles()
    setup = WorkerSetup(
        name=f"{socket.gethostname()}-{os.getpid()}-{os.urandom(2).hex()}",
        repo=repo,
        options=Options(flags=options.flags(args), force=args.force, signoff=args.signoff),
        remote=results,
        base=base,
        limits=Limits(math.inf, 1, args.max_wait * 60, note),
        on_event=progress.Lines().show,
    )

    def show(job: wire.Job, sent: wire.Report) -> None:
        state = wire.account(sent.state, "", job.request)
        told = result(state, run_refs.folder(repo, state.id))
        if args.json:
            terminal.out_json(msgspec.to_builtins(told))
        else:
            terminal.out((f"{told.status}  ", report.COLOURS[told.status]), told.title)
            sys.stdout.flush()

    with watch.interruptible(), database.opened(queue, note) as engine:
        note(f"{setup.name} takes the jobs of {project} from {queue.place}.")
        worker = Worker(setup, engine, project, args.lease, note, show)
        worker.serve(until_empty=args.until_empty)
    return 0
