"""How well routing and skills are doing in a repository."""

import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from sizeup.config import Settings
from sizeup.history import thresholds
from sizeup.history.learned import ANY, Record, all_records
from sizeup.history.metrics import ENDED, Metric, Rate, Spend, measure, rate, spend, way
from sizeup.history.recorded_tasks import needed_full
from sizeup.history.runs import RunRecord
from sizeup.text import count

WAYS = ("quick", "escalated", "full")


class SkillRow(NamedTuple):
    name: str
    total: Record
    parts: list[Record]  # one for each issue type and stage


class Tier(NamedTuple):
    name: str
    cut: float
    shipped: float
    tasks: int
    accuracy: Rate
    large_sent_quick: Rate  # of the tasks advised quick
    small_sent_full: Rate  # of the tasks advised full


class Stats(NamedTuple):
    runs: int
    hook_tasks: int
    route_only: Rate  # of the decisions that nothing was run for, those advised quick
    unfinished: int
    first: str | None
    last: str | None
    metrics: dict[str, Metric]
    routes: dict[str, Spend]
    escalation_causes: dict[str, int]
    failed_rules: dict[str, int]
    tiers: list[Tier]
    auto_tune: str  # "on", "off" or "paused"
    with_skills: list[Spend]
    without_skills: list[Spend]
    skills: list[SkillRow]
    applied_without_revision: Rate  # of the first tries that were applied, revised or discarded

    def counts(self) -> str:
        unfinished = f" ({self.unfinished:,} unfinished)" if self.unfinished else ""
        parts = [count(self.runs, "run") + unfinished]
        if self.hook_tasks:
            parts.append(f"{count(self.hook_tasks, 'task')} seen by the hook")
        if only := self.route_only.of:
            quick = self.route_only.hits
            parts.append(f"{count(only, 'request')} only routed ({quick:,} advised quick)")
        return ", ".join(parts)

    def warnings(self) -> list[Metric]:
        """The metrics that are past their threshold by more than chance explains."""
        return [metric for metric in self.metrics.values() if metric.crossed and metric.certain]

    def skill_comparison(self) -> list[tuple[str, Spend]]:
        """Labelled groups, for each route that was run both with and without skills."""
        return [
            (f"{group.name}, {label}", group)
            for pair in zip(self.with_skills, self.without_skills, strict=True)
            if all(group.runs for group in pair)
            for label, group in zip(("with skills", "without"), pair, strict=True)
        ]


def load(db: sqlite3.Connection, since: float = 0) -> list[RunRecord]:
    """The decisions made since then, oldest first.

    A reader locks writers out, so they are read in short bursts and none is held open.
    """
    query = "SELECT rowid, * FROM runs WHERE rowid > ? AND started >= ? ORDER BY rowid LIMIT 2000"
    found: dict[str, RunRecord] = {}  # by id, as a run that is saved meanwhile comes again
    last = 0
    # Most cells repeat a few words. Sharing them keeps the many passes within the CPU's cache.
    db.text_factory = lru_cache(maxsize=4096)(bytes.decode)
    while rows := db.execute(query, (last, since)).fetchall():
        found |= {row[1]: RunRecord._make(row[1:]) for row in rows}
        last = rows[-1][0]
    return sorted(found.values(), key=lambda record: record.started)


def tasks_of(records: Sequence[RunRecord]) -> list[RunRecord]:
    return [record for record in records if record.kind != "route"]


def summarise(
    db: sqlite3.Connection,
    records: Sequence[RunRecord],
    defaults: Mapping[str, float],
    settings: Settings,
) -> Stats:
    tasks = tasks_of(records)
    runs = [task for task in tasks if task.kind == "run"]
    ended = [run for run in runs if run.status in ENDED]
    routes = {name: spend(name, [run for run in ended if way(run) == name]) for name in WAYS}
    rules = Counter(rule for task in tasks for rule in task.failed_rules.split())
    return Stats(
        runs=len(runs),
        hook_tasks=len(tasks) - len(runs),
        route_only=rate(r.advised == "quick" for r in records if r.kind == "route"),
        unfinished=sum(run.status in (None, "paused") for run in runs),
        first=timestamp(records[0].started) if records else None,
        last=timestamp(records[-1].started) if records else None,
        metrics=measure(tasks, settings.target_escalation),
        routes=routes | {"all": spend("all", ended)},
        escalation_causes=dict(Counter(t.escalation for t in tasks if t.escalation).most_common()),
        failed_rules=dict(rules.most_common()),
        tiers=[
            _tier(tier, thresholds.cut(db, tier, shipped), shipped, tasks)
            for tier, shipped in defaults.items()
        ],
        auto_tune="off" if not settings.auto_tune else "paused" if thresholds.paused(db) else "on",
        with_skills=_by_first_route([run for run in ended if run.skills]),
        without_skills=_by_first_route([run for run in ended if not run.skills]),
        skills=skill_rows(db),
        applied_without_revision=_applied_without_revision(db, runs),
    )


def telemetry(records: Sequence[RunRecord]) -> Iterator[dict[str, object]]:
    for record in records:
        yield {
            "timestamp": timestamp(record.started),
            "decision": record.route,
            "reason": record.reason,
            "user_override": record.override is not None,
            "outcome": outcome(record),
            "estimated_files": record.estimated_files,
            "actual_files": record.actual_files,
            "id": record.id,
            "kind": record.kind,
            "status": record.status,
            "escalation": record.escalation,
            "advised": record.advised,
            "p_large": record.p_large,
            "cut": record.cut,
            "sized_by": record.sized_by,
            "skills": bool(record.skills),
            "seconds": record.seconds,
            "cost_usd": record.cost_usd,
        }


def outcome(record: RunRecord) -> str | None:
    if record.escalation:
        return "escalated"
    return "success" if record.status == "done" else record.status


def timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _applied_without_revision(db: sqlite3.Connection, runs: Sequence[RunRecord]) -> Rate:
    query = (
        "SELECT run_id, fate IS 'applied' AND NOT revised FROM user_verdicts"
        " WHERE NOT revision AND (revised OR fate IS NOT NULL)"
    )
    verdicts = dict(db.execute(query))
    return rate(bool(verdicts[run.id]) for run in runs if run.id in verdicts)


def _tier(name: str, cut: float, shipped: float, tasks: Sequence[RunRecord]) -> Tier:
    own = [task for task in tasks if task.sized_by == name]
    judged = [(t.advised == "full", needed) for t in own if (needed := needed_full(t)) is not None]
    return Tier(
        name,
        cut,
        shipped,
        len(own),
        accuracy=rate(full == needed for full, needed in judged),
        large_sent_quick=rate(needed for full, needed in judged if not full),
        small_sent_full=rate(not needed for full, needed in judged if full),
    )


def _by_first_route(runs: Sequence[RunRecord]) -> list[Spend]:
    """Kept apart, or a different mix of routes would pass for an effect of skills."""
    return [spend(name, [run for run in runs if run.route == name]) for name in ("quick", "full")]


def skill_rows(db: sqlite3.Connection) -> list[SkillRow]:
    """The skills that runs were given, most used first."""
    listed = sorted(all_records(db), key=lambda record: (-record.runs, record))
    parts = defaultdict(list)
    for record in listed:
        if record.stage != ANY:
            parts[record.skill].append(record)
    return [SkillRow(r.skill, r, parts[r.skill]) for r in listed if r.issue_type == r.stage == ANY]
