"""Show what a run did: its result, its timeline, and where its prompts and logs are."""

import sys
from argparse import ArgumentParser, Namespace

import msgspec

from sizeup.cli import options, progress, report, terminal
from sizeup.github import delivery
from sizeup.history import runs, store
from sizeup.pipeline import finished_runs
from sizeup.text import duration, money
from sizeup.workspace.git import discover


def configure(parser: ArgumentParser) -> None:
    options.add_run_id(parser)
    options.add_repo(parser)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--diff", action="store_true", help="print the run's changes as a patch")
    form.add_argument("--follow", action="store_true", help="watch a run until it stops")
    form.add_argument("--json", action="store_true", help="print JSON")


def main(args: Namespace) -> int:
    repo = discover(args.repo)
    if args.diff:
        patch = finished_runs.patch(repo, args.run)
        if sys.stdout.isatty():
            terminal.out(patch.decode(errors="replace").rstrip())
        else:
            sys.stdout.buffer.write(patch)
        return 0
    folder = finished_runs.find(repo, args.run)
    if args.follow:
        lines = progress.Lines()
        for event in folder.follow():
            lines.show(event)
        terminal.note()
    result = delivery.look_up(repo, folder.id)
    if folder.is_live():
        result = msgspec.structs.replace(result, status="running", message="", next=None)
    if args.json:
        terminal.out_json(msgspec.to_builtins(result))
        return 0
    report.show(result, args.repo)
    terminal.out((progress.name("records"), "dim"), result.dir)
    with store.connect(repo) as db:
        spans = runs.spans(db, result.id)
    terminal.out()
    terminal.table(
        [
            [
                (span.stage, "green" if span.ok else "red"),
                duration(span.seconds),
                "" if span.cost_usd is None else money(span.cost_usd),
                span.label,
            ]
            for span in spans
        ]
    )
    return 0
