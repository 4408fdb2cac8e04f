"""`batch --dry-run`: how the list was read, and each request's size."""

from argparse import Namespace
from collections import Counter
from collections.abc import Sequence

from sizeup.batch.backlog import Item, Sized, blockers_first, consulted, in_order
from sizeup.cli import terminal
from sizeup.cli.progress import name, note
from sizeup.cli.terminal import Piece
from sizeup.config import Settings
from sizeup.history import backlog_runs
from sizeup.history.learned import Learned
from sizeup.records import to_data
from sizeup.text import some
from sizeup.workspace.git import Repo


def show(args: Namespace, repo: Repo, settings: Settings, items: Sequence[Item]) -> None:
    # Only the JSON shows skills, and choosing them takes half of the time.
    sizing = settings if args.json else settings._replace(skills=False)
    sized = in_order(repo, sizing, items, args.force, note)
    if args.ask_model:
        from sizeup.batch.limits import Limits  # slow to load

        limits = Limits(settings.max_cost, args.jobs, 0, note)
        sized = consulted(repo, settings, sized, args.force, args.jobs, limits)
        if limits.halt:
            note(f"{limits.halt.cause} The rest were sized offline.")
    _print(sized, {} if args.again else _finished(repo, items), settings, args)


def _finished(repo: Repo, items: Sequence[Item]) -> dict[str, str]:
    """The word "done" or "unverified" for each request that a batch would skip, by its key."""
    with Learned(repo) as history:
        tried: list[Item] = history.read(
            lambda db: [i for i in items if backlog_runs.known_run(db, i.key)], []
        )
    if not tried:
        return {}
    from sizeup.batch.item_outcomes import done_before  # slow to load

    outcomes = done_before(repo, tried).items()
    return {key: "done" if outcome.succeeded else "unverified" for key, outcome in outcomes}


def _print(
    sized: Sequence[Sized], done: dict[str, str], settings: Settings, args: Namespace
) -> None:
    sources = {item.key: item.source for item, _ in sized}
    if linked := any(item.after for item, _ in sized):
        sized = blockers_first(sized)
    if args.json:
        for item, decision in sized:
            is_done = done.get(item.key) == "done"
            facts = {"title": item.request.title, "source": item.source}
            links = {"after": [sources[key] for key in item.after]}
            terminal.out_json({**to_data(decision), **facts, "done": is_done, **links})
        return

    rows: list[list[Piece]] = [
        [
            (done.get(item.key, decision.route), "dim" if item.key in done else "bold"),
            f"{decision.p_large:4.0%}",
            f"{decision.estimated_files:5}",
            ", ".join(decision.rules.failed) or "-",
            item.source,
            *([some([sources[key] for key in item.after], 2) or "-"] if linked else []),
            item.request.title,
        ]
        for item, decision in sized
    ]
    heads = ("route", "large", "files", "fails", "from", *["depends on"] * linked, "request")
    terminal.table([[(head, "dim") for head in heads], *rows])
    routes = Counter(done.get(item.key, decision.route) for item, decision in sized)
    terminal.out()
    terminal.out((name("total"), "dim"), ", ".join(f"{n:,} {word}" for word, n in routes.items()))
    for fallback in {decision.fallback for _, decision in sized} - {None}:
        note(str(fallback))
    if not (settings.offline or args.ask_model):
        hint = "These sizes are offline. A real batch asks the model, and so does --ask-model."
        note(hint)
