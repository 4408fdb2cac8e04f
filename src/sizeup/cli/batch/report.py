"""Prints what a batch did."""

from argparse import Namespace
from collections import Counter
from collections.abc import Sequence

import msgspec

from sizeup.batch.item_outcomes import Outcome
from sizeup.cli import terminal
from sizeup.cli.progress import name
from sizeup.cli.report import COLOURS
from sizeup.cli.terminal import Piece
from sizeup.text import count, duration, money, one_line


def status(outcome: Outcome) -> Piece:
    return outcome.result.status.ljust(len("unverified") + 1), COLOURS[outcome.result.status]


def as_data(outcome: Outcome) -> dict[str, object]:
    facts = {"source": outcome.item.source, "skipped": outcome.skipped, "worker": outcome.worker}
    return {**msgspec.to_builtins(outcome.result), **facts, "waits_for": outcome.waits_for}


def summary(
    ended: Sequence[Outcome], seconds: float, known: float, args: Namespace, *, redoing: bool
) -> None:
    """The table goes to stdout unless JSON does. The totals go with it.

    `known` is the cost of all the calls that reported one.
    """
    say = terminal.note if args.json else terminal.out
    ran = sorted((one for one in ended if one.started), key=lambda one: one.item.number)
    if ran and not args.json:
        heads = ("status", "evidence", "run", "route", "files", "time", "cost", "from", "request")
        terminal.note()
        terminal.table([[(head, "dim") for head in heads], *map(_row, ran)])
        terminal.out()
    for one in ended:
        if one.result.pull_request and not one.started:
            say((name("open"), "dim"), f"{one.item.source} has {one.result.pull_request}")
    causes: dict[tuple[str, bool, str], list[Outcome]] = {}
    for one in (*ran, *(one for one in ended if not one.started)):
        result = one.result
        if result.status == "answered" and not args.json:
            say((name("answered"), COLOURS["answered"]), f"{one.item.source}: {result.summary}")
        if not one.succeeded:
            why = one_line(" ".join(f"{result.message} {result.remedy}".split()), 600)
            word: str = "waiting" if one.waits_for else result.status
            causes.setdefault((word, one.started, why), []).append(one)
    for (word, _, why), group in causes.items():
        first = group[0]
        who = count(len(group), "request") if group[1:] else first.item.source
        then = first.result.next if not group[1:] and first.result.paused_for == "question" else ""
        say(
            (name(f"{word} "), COLOURS.get(word, "yellow")),
            f"{who}: {why}",
            (f" {then}" if then else "", "bold"),
        )
    now = [one.result for one in ran if not one.skipped]
    costs = [result.cost_usd for result in now]
    cost = money(known) if None not in costs else f"over {money(known)}" if known else money(None)
    counts = ", ".join(f"{n:,} {word}" for word, n in Counter(map(_word, ended)).most_common())
    say((name("total"), "dim"), f"{counts}; {duration(seconds)}, {cost}")
    if None in costs and args.max_cost:
        say((name("note"), "yellow"), "--max-cost could not count calls that reported no cost.")
    if any(one.has_work and not one.succeeded for one in ended):
        verbs = "Apply, revise or discard each unverified run. Only a discarded one is done again."
        say((name("next"), "dim"), verbs)
    if not all(one.has_work for one in ended):
        how = "it without --again" if args.again and not redoing else "the same command again"
        say((name("next"), "dim"), f"Run {how} to go on.")
    elif any(one.result.branch for one in ran):
        say((name("next"), "dim"), ("sizeup show RUN --diff", "bold"), ", then sizeup apply RUN")


def _row(outcome: Outcome) -> list[Piece]:
    result = outcome.result
    return [
        (result.status, "dim" if outcome.skipped else COLOURS[result.status]),
        result.evidence or "-",
        result.id,
        "escalated" if result.escalated else result.route or "-",
        str(len(result.files)),
        "earlier" if outcome.skipped else duration(result.seconds),
        "-" if result.cost_usd is None else money(result.cost_usd),
        outcome.item.source,
        "  ".join(filter(None, (result.title, result.pull_request))),
    ]


def _word(outcome: Outcome) -> str:
    if (outcome.skipped or not outcome.started) and outcome.has_work:
        status = outcome.result.status
        return f"{'applied' if outcome.succeeded and outcome.result.exit_code else status} earlier"
    if outcome.waits_for:
        return "waiting"
    return outcome.result.status if outcome.started else "without a run"
