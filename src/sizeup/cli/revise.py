"""Go on from a run's work and conversation with a further request. It is sized and proved like
any other, and its branch holds the whole work. A run that is still going gets the request as a
correction. With --message and no request, it only rewords the last commit."""

from argparse import ArgumentParser, Namespace
from functools import partial

from sizeup.cli import run
from sizeup.github import delivery
from sizeup.pipeline.stages.by_user import REWORD


def configure(parser: ArgumentParser) -> None:
    run.configure(parser)
    parser.add_argument("--run", metavar="RUN", help="the run to revise (default: the latest)")


def main(args: Namespace) -> int:
    if args.message is not None and not (args.words or args.file or args.issue):
        args.words = [REWORD]
    return run.carry_out(args, partial(delivery.revise, earlier_id=args.run))
