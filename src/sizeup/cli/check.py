"""Run the project's checks on this checkout's own change, and find out whether they see it. It
works on a copy, and calls no agent. Exits with 0 if the change is proven, 1 if a check fails and 4
if it is unverified."""

from argparse import ArgumentParser, Namespace

import msgspec

from sizeup.checks.steps import on_one_line
from sizeup.cli import options, terminal
from sizeup.cli.watch import interruptible
from sizeup.pipeline.checkout_check import CheckReport, check
from sizeup.pipeline.controls import Controls, Event
from sizeup.pipeline.result import EXIT_CODES
from sizeup.text import duration, one_line, tail
from sizeup.workspace.git import discover

_COLOURS = {"done": "green", "failed": "red", "unverified": "yellow"}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--base", metavar="REF", help="check all since this branch left REF (default: HEAD)"
    )
    parser.add_argument(
        "--check", dest="checks", action="append", metavar="CMD", help="a check; may be repeated"
    )
    options.add_repo(parser)
    options.add_json(parser)


def main(args: Namespace) -> int:
    repo = discover(args.repo)
    settings = options.settings(args, repo)
    controls = Controls(on_event=show_progress)
    with interruptible():
        report = check(repo, settings, args.base, controls, given=bool(args.checks))
    if args.json:
        terminal.out_json(msgspec.to_builtins(report))
    else:
        _print(report)
    return 0 if settings.checks == () else EXIT_CODES[report.status]


def show_progress(event: Event) -> None:
    if event.kind == "finished":
        terminal.note(
            ("ok      ", "green") if event.ok else ("failed  ", "red"),
            (f"{duration(event.seconds):>7}  ", "dim"),
            one_line(": ".join(filter(None, (event.label, event.text))), 100),
        )


def _print(report: CheckReport) -> None:
    for one in report.checks:
        if one.verdict == "failed":
            terminal.out(tail(one.output.strip(), 2000), "\n")
    for left_out in dict.fromkeys(map(str, report.not_run)):
        terminal.out(("not run: ", "dim"), left_out)
    for failure in report.old_failures:
        terminal.out(("failed before: ", "dim"), on_one_line(failure))
    for note in report.notes:
        terminal.out(("note: ", "yellow"), note)
    terminal.out((report.status, _COLOURS[report.status]), "  ", report.message)
    if report.remedy:
        terminal.out(("  fix: ", "cyan"), report.remedy)
