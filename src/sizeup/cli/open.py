"""Take over a run: start your own agent in its workspace, in the builder's conversation, or else
the COMMAND after --. What you change there becomes a revision, and is checked like any other."""

from argparse import ArgumentParser, Namespace

from sizeup.cli import options, report, terminal, watch
from sizeup.github import delivery
from sizeup.pipeline.controls import Options, folder_in
from sizeup.workspace.git import discover


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [RUN] [-- COMMAND]"
    options.add_run_id(parser)
    options.add_repo(parser)
    options.add_agent(parser)
    parser.add_argument(
        "--check", dest="checks", action="append", metavar="CMD", help="a check; may be repeated"
    )
    parser.add_argument(
        "--message", metavar="TEXT", help="the message for the commit of your edits"
    )
    parser.add_argument("--pr", action="store_true", help="push, and update the pull request")
    options.add_json(parser)
    parser.set_defaults(command_line=[])


def main(args: Namespace) -> int:
    repo = discover(args.repo)
    chosen = Options(
        flags=options.flags(args),
        message=args.message,
        pr=args.pr,
        folder=folder_in(repo, args.repo),
    )
    with watch.watching(offer_full=False) as controls:
        result, changed = delivery.open_run(repo, args.run, args.command_line, chosen, controls)
    if changed or args.json:
        return report.finish(result, args)
    terminal.out(f"Nothing changed, so run {result.id} stands as it was.")
    return 0
