"""Decisions, their outcomes and their timelines."""

import os
import sqlite3
import time
from typing import Literal, NamedTuple

from sizeup.records import Route

Kind = Literal["route", "run", "hook"]


class RunRecord(NamedTuple):
    id: str
    kind: Kind
    started: float
    title: str
    route: Route  # as first taken
    advised: Route
    reason: str
    override: str | None
    p_large: float
    cut: float
    sized_by: str
    failed_rules: str  # names, with spaces between
    estimated_files: int
    issue_type: str
    skills: bool  # False under --no-skills
    status: str | None = None  # None until there is an outcome
    escalation: str | None = None  # its cause: files, architecture, agent, checkpoint or checks
    actual_files: int | None = None  # source files; None when the run says nothing about size
    agent_calls: int = 0
    cost_usd: float | None = None
    seconds: float | None = None
    branch: str | None = None


class Span(NamedTuple):
    run_id: str
    stage: str
    label: str
    started: float
    seconds: float
    ok: bool
    cost_usd: float | None = None
    prompt_tokens: int = 0


def new_id() -> str:
    return f"{time.strftime('%y%m%d')}-{os.urandom(4).hex()}"


def save(db: sqlite3.Connection, record: RunRecord) -> None:
    db.execute(f"INSERT OR REPLACE INTO runs VALUES ({_marks(record)})", record)


def delete(db: sqlite3.Connection, run_id: str) -> None:
    db.execute("DELETE FROM spans WHERE run_id = ?", (run_id,))
    db.execute("DELETE FROM runs WHERE id = ?", (run_id,))


def add_cost(db: sqlite3.Connection, run_id: str, usd: float | None, calls: int = 0) -> None:
    """One statement, since calls that follow a run may end at once. Unknown stays unknown."""
    change = "cost_usd = cost_usd + ?, agent_calls = agent_calls + ?"
    db.execute(f"UPDATE runs SET {change} WHERE id = ?", (usd, calls, run_id))


def outcome_cost(timeline: "list[Span] | tuple[Span, ...]") -> float:
    """What learning from a run cost, which the run's own usage leaves out."""
    return sum(span.cost_usd or 0 for span in timeline if span.stage == "outcome")


def get(db: sqlite3.Connection, run_id: str) -> RunRecord | None:
    row = db.execute("SELECT * FROM runs WHERE id = ?", (run_id,)).fetchone()
    return RunRecord(*row) if row else None


def latest(db: sqlite3.Connection, limit: int) -> list[RunRecord]:
    """The newest runs of the pipeline, newest first."""
    query = "SELECT * FROM runs WHERE kind = 'run' ORDER BY started DESC LIMIT ?"
    return [RunRecord(*row) for row in db.execute(query, (limit,))]


def add_span(db: sqlite3.Connection, span: Span) -> None:
    db.execute(f"INSERT INTO spans VALUES ({_marks(span)})", span)


def spans(db: sqlite3.Connection, run_id: str) -> list[Span]:
    query = "SELECT * FROM spans WHERE run_id = ? ORDER BY started"
    return [Span(*row) for row in db.execute(query, (run_id,))]


def _marks(row: tuple[object, ...]) -> str:
    return ", ".join("?" * len(row))
