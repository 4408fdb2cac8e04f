"""Prints a run's result."""

import shlex
import shutil
import textwrap
from argparse import Namespace
from collections.abc import Iterable

import msgspec

from sizeup.checks.steps import on_one_line
from sizeup.cli import terminal
from sizeup.cli.progress import NAME_WIDTH, name
from sizeup.pipeline.requirements import Assessed
from sizeup.pipeline.result import EVIDENCE, RunResult
from sizeup.text import count, duration, money

COLOURS = {
    "running": "cyan",
    "done": "green",
    "answered": "green",
    "unverified": "yellow",
    "failed": "red",
    "paused": "yellow",
}
_FILES_SHOWN = 12
_OLD_FAILURES_SHOWN = 8
_VERBS = ("try", "open", "discard")


def finish(result: RunResult, args: Namespace) -> int:
    """Prints the result of a run that has just stopped, and returns the exit code."""
    if args.json:
        terminal.out_json(msgspec.to_builtins(result))
        if result.message:
            terminal.note((_status(result), COLOURS[result.status]), _why(result))
    else:
        terminal.note()
        show(result, args.repo)
    return result.exit_code


def show(result: RunResult, folder: str) -> None:
    terminal.out((_status(result), COLOURS[result.status]), result.title)
    answered = result.status == "answered"
    if answered:
        terminal.out(f"\n{result.summary}\n")
    commits = " ".join(sha[:7] for sha in result.commits)
    route = "quick, escalated to full" if result.escalated else result.route or "undecided"
    cost = money(result.cost_usd) + " at list price, paid by your plan" * result.list_price
    took = (route, count(result.agent_calls, "agent call"), duration(result.seconds), cost)
    rows = {
        "question" if result.paused_for == "question" else "why": _why(result).splitlines(),
        "gaps": result.gaps,
        "asked": [f"{one.evidence:8}  {one.describe()}" for one in _departures_first(result)],
        "chose": result.choices,
        "agent": () if answered or len(result.requirements) > 1 else _wrapped(result.summary),
        "files": _files(result),
        "checks": [f"{on_one_line(step)}: {verdict}" for step, verdict in result.checks.items()],
        "not run": list(dict.fromkeys(map(str, result.not_run))),
        "older": _old_failures(result),
        "evidence": [result.evidence and f"{result.evidence}: {EVIDENCE[result.evidence]}"],
        "commits": [f"{commits} on {result.branch}" if result.branch else commits],
        "saved": [result.saved_ref and f"{result.saved_ref}; see `sizeup show {result.id} --diff`"],
        "notes": result.notes,
        "learned": result.learned,
        "took": [", ".join(took)],
        "pr": [result.pull_request],
        "next": [result.next and result.next + _place(folder)],
        "or": _other_commands(result, _place(folder)),
    }
    for label, lines in rows.items():
        for number, line in enumerate(filter(None, lines)):
            heading = (name("" if number else label), "dim")
            terminal.out(heading, (line, "bold") if label == "next" else line)


def _departures_first(result: RunResult) -> list[Assessed]:
    return sorted(result.requirements, key=lambda one: one.evidence != "departed")


def _status(result: RunResult) -> str:
    return name(f"{result.status} ")


def _why(result: RunResult) -> str:
    return f"{result.message}\n{result.remedy}".strip()


def _wrapped(text: str) -> Iterable[str]:
    width = max(min(shutil.get_terminal_size((100, 0)).columns, 100) - NAME_WIDTH, 30)
    for line in text.splitlines():
        yield from textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False)


def _files(result: RunResult) -> Iterable[str]:
    shown = result.files[:_FILES_SHOWN]
    width = max(map(len, shown), default=0)
    for path in shown:
        lines = result.diffstat.get(path)
        yield f"{path:{width}}  +{lines[0]} -{lines[1]}" if lines and any(lines) else path
    if len(result.files) > _FILES_SHOWN:
        yield f"and {len(result.files) - _FILES_SHOWN} more"


def _old_failures(result: RunResult) -> Iterable[str]:
    for one in result.old_failures[:_OLD_FAILURES_SHOWN]:
        yield f"{on_one_line(one)} fails without this change too"
    if rest := result.old_failures[_OLD_FAILURES_SHOWN:]:
        yield f"and {len(rest)} more, which `sizeup show {result.id} --json` lists"


def _place(folder: str) -> str:
    return "" if folder == "." else f" -C {shlex.quote(folder)}"


def _other_commands(result: RunResult, place: str) -> list[str]:
    if not result.next or result.resumable:
        return []
    revise = f'sizeup revise --run {result.id}{place} "..."'
    if not (result.branch or "").startswith("sizeup/"):  # it is in the checkout already
        return [revise]
    try_it, open_it, discard = (f"sizeup {verb} {result.id}{place}" for verb in _VERBS)
    return [try_it, open_it, revise, discard]
