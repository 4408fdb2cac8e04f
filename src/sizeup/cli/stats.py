"""Show how well routing and skills are doing in this repository, from its recorded runs."""

import json
import os
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from sizeup.cli import options, terminal
from sizeup.cli.terminal import Piece
from sizeup.errors import UsageError
from sizeup.history import stats, store
from sizeup.history.metrics import Metric, Spend, percent
from sizeup.history.stats import Stats
from sizeup.history.thresholds import DEFAULT_CUTS
from sizeup.learning import outcome_jobs
from sizeup.text import count, duration, money
from sizeup.workspace.git import discover

_SKILLS_SHOWN = 20


def configure(parser: ArgumentParser) -> None:
    options.add_repo(parser)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print every figure as JSON")
    form.add_argument("--jsonl", action="store_true", help="print one line of JSON for each run")
    form.add_argument("--html", metavar="FILE", help="write a self-contained page with plots")
    parser.add_argument("--days", type=float, metavar="N", help="only the last N days")
    parser.add_argument(
        "--all", action="store_true", help="list every skill; with --jsonl, every decision"
    )


def main(args: Namespace) -> int:
    if args.days is not None and not args.days > 0:
        raise UsageError("--days must be above 0.", "Try --days 30.")
    repo = discover(args.repo)
    settings = options.settings(args, repo)
    outcome_jobs.wait(repo)
    with store.connect(repo) as db:
        records = stats.load(db, time.time() - args.days * 86400 if args.days else 0)
        if args.jsonl:
            lines = stats.telemetry(records if args.all else stats.tasks_of(records))
            sys.stdout.writelines(json.dumps(line) + "\n" for line in lines)
            return 0
        summary = stats.summarise(db, records, DEFAULT_CUTS, settings)
        if args.html is not None:
            from sizeup.history import report

            terminal.save(
                args.html, report.render(db, os.path.basename(repo.root), summary, records)
            )
        elif args.json:
            terminal.out_json(summary)
        else:
            _show(summary, every_skill=args.all)
    return 0


def _show(summary: Stats, *, every_skill: bool) -> None:
    terminal.out((summary.counts(), "bold"))
    if not summary.runs and not summary.hook_tasks:
        terminal.out("Figures appear once there are outcomes. Record some with either of:")
        terminal.out(('  sizeup run "Fix the typo in README.md"', "cyan"))
        terminal.out(("  sizeup install claude", "cyan"))
        return
    if summary.applied_without_revision.of:
        terminal.out(f"Applied without revision: {summary.applied_without_revision}")
    metrics = [_metric(metric) for metric in summary.metrics.values()]
    _table(("Routing", "", "from", "goal", ""), metrics)
    for metric in summary.warnings():
        terminal.out((f"! {metric.complaint} ", "yellow"), metric.advice or "")
    tiers = [
        (
            tier.name,
            f"{tier.cut:.3f}" + (" (tuned)" if tier.cut != tier.shipped else ""),
            str(tier.large_sent_quick),
            str(tier.small_sent_full),
        )
        for tier in summary.tiers
        if tier.tasks
    ]
    _table(("Sized", "threshold", "advised quick, was large", "advised full, was small"), tiers)
    if causes := summary.escalation_causes.items():
        terminal.out("Escalated for: " + ", ".join(f"{name} {n:,}" for name, n in causes))
    _spending("Route", [(name, group) for name, group in summary.routes.items() if group.runs])
    _spending("Skills on and off", summary.skill_comparison())
    shown = summary.skills if every_skill else summary.skills[:_SKILLS_SHOWN]
    skills = [(row.name, f"{row.total.weight:+.2f}", row.total.summary()) for row in shown]
    _table(("Skill", "weight", "record"), skills)
    if rest := len(summary.skills) - len(shown):
        terminal.out((f"and {count(rest, 'more skill')}: sizeup stats --all", "dim"))
    terminal.out("\nPlots and timelines: ", ("sizeup stats --html stats.html", "cyan"))


def _metric(metric: Metric) -> list[Piece]:
    style = "dim" if not metric.certain else "red" if metric.crossed else "green"
    value = (percent(metric.shown_value), "bold")
    return [metric.label, value, metric.basis, metric.goal, (metric.verdict, style)]


def _spending(title: str, groups: Sequence[tuple[str, Spend]]) -> None:
    rows = []
    for label, group in groups:
        times = (group.mean_seconds, group.seconds_per_success)
        cost = money(group.mean_cost_usd)
        if 0 < group.priced < group.runs:
            cost += f" ({group.priced:,} priced)"
        each = "–" if group.cost_per_success_usd is None else money(group.cost_per_success_usd)
        spent = ["–" if seconds is None else duration(seconds) for seconds in times]
        rows.append([label, str(group.success), *spent, cost, each])
    _table((title, "succeeded", "mean time", "per success", "mean cost", "per success"), rows)


def _table(head: Sequence[str], rows: Sequence[Sequence[Piece]]) -> None:
    if rows:
        terminal.out()
        terminal.table([[(head[0], "bold"), *((name, "dim") for name in head[1:])], *rows])
