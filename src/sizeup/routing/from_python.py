"""The library's `route`. It stands apart from `sizeup.api`, which loads all that runs a request."""

import os

from sizeup import config
from sizeup.records import Route
from sizeup.request import Request, parse
from sizeup.routing import decide
from sizeup.routing.decision import Decision
from sizeup.workspace.git import discover


def route(
    request: str | Request,
    repo: str | os.PathLike[str] = ".",
    *,
    force: Route | None = None,
    **settings: object,
) -> Decision:
    """Sizes up `request` without doing it. Any setting may be given by name."""
    found = discover(repo)
    return decide.route(found, parse(request), config.load(found.root, **settings), force=force)
