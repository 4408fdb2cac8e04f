"""Size up a request and get it done: in one agent call if it is small, and through plan,
build and review if it is not. The result is a branch; your checkout stays as it is."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from sizeup.cli import options, report, terminal, watch
from sizeup.github import delivery
from sizeup.pipeline.controls import Controls, Options, folder_in
from sizeup.pipeline.result import RunResult
from sizeup.records import Route
from sizeup.request import Request
from sizeup.routing.decide import needs_choice
from sizeup.workspace.git import Repo, discover


def configure(parser: ArgumentParser) -> None:
    options.add_request(parser)
    options.add_repo(parser)
    options.add_run(parser)
    parser.add_argument("--here", action="store_true", help="apply the work as soon as it is done")
    parser.add_argument("--guided", action="store_true", help="ask questions, and approve the plan")
    parser.add_argument("--message", metavar="TEXT", help="make one commit, with this message")
    parser.add_argument(
        "--attach", action="append", default=[], metavar="FILE", help="a file for the agent to read"
    )
    options.add_json(parser)


def main(args: Namespace) -> int:
    return carry_out(args, delivery.start)


def carry_out(
    args: Namespace, start: Callable[[Repo, Request, Options, Controls], RunResult]
) -> int:
    repo = discover(args.repo)
    request = options.read_request(args, repo)
    settings = options.settings(args, repo)
    force = args.force
    if needs_choice(request, settings, force) and terminal.interactive():
        force = _choose()
    chosen = Options(
        flags=options.flags(args),
        force=force,
        here=args.here,
        guided=args.guided,
        pr=args.pr,
        message=args.message,
        signoff=args.signoff,
        attach=tuple(args.attach),
        folder=folder_in(repo, args.repo),
    )
    detected = settings.quick_mode_detection == "auto" and not (force or request.prefix)
    with watch.watching(offer_full=detected) as controls:
        result = start(repo, request, chosen, controls)
    return report.finish(result, args)


def _choose() -> Route:
    while True:
        match terminal.ask("Detection is disabled. Quick or full?").lower():
            case "q" | "quick":
                return "quick"
            case "f" | "full":
                return "full"
