"""Builds the argument parser, loading only the commands that it is asked for."""

import argparse
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import sizeup


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options, formatter_class=_formatter, allow_abbrev=False)


def _formatter(prog: str) -> argparse.HelpFormatter:
    # A fixed width keeps the command reference stable.
    return argparse.HelpFormatter(prog, width=88, max_help_position=30)


def build(commands: Mapping[str, str], *, configure: bool = True) -> Parser:
    parser = Parser(
        prog="sizeup",
        description="Right-sizes each task for your coding agent: one call, or a plan.",
        epilog='Start with: sizeup route "Fix the typo in README.md"',
    )
    parser.add_argument("--version", action="version", version=f"sizeup {sizeup.__version__}")
    group = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in commands.items():
        command = group.add_parser(name, help=summary)
        if configure:
            module = import_module(f"sizeup.cli.{name}")
            command.description = module.__doc__
            command.set_defaults(main=module.main)
            module.configure(command)
    return parser


def parse(parser: Parser, words: list[str]) -> argparse.Namespace:
    """argparse would take the first word of `try -- COMMAND` for the optional RUN."""
    if words[0] not in ("try", "open") or "--" not in words:
        return parser.parse_args(words)
    end = words.index("--")
    args = parser.parse_args(words[:end])
    args.command_line = words[end + 1 :]
    return args
