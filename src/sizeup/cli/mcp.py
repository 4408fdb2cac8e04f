"""Serves routing, skills and `check` to an MCP client, on stdin and stdout."""

import os
from argparse import ArgumentParser, Namespace

from sizeup.cli import options


def configure(parser: ArgumentParser) -> None:
    options.add_repo(parser)


def main(args: Namespace) -> int:
    from sizeup.hook.mcp_server import server  # The MCP library is slow to import.

    server(os.path.abspath(args.repo)).run()
    return 0
