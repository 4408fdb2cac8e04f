"""What past runs say about skills, for the paths that choose them.

Routing must work without a history, so a store that is missing, damaged or busy reads as empty.
"""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Literal, NamedTuple, TypeVar

from sizeup.history import store
from sizeup.text import count
from sizeup.workspace.git import Repo

T = TypeVar("T")
State = Literal["curated", "probation", "held", "archived"]

ANY = ""  # in place of an issue type or a stage
SHUNNED = -0.45  # a skill at or under this weight is not chosen
_MOST_FAVOURITES = 5
FAVOURED = 0.3
# A weight fades while its skill goes unused, which gives a shunned skill another chance.
HALF_LIFE = 90 * 86400

# An unused generated skill reads as archived from the moment that it lapses.
STATE = "CASE WHEN archived OR lapses < :now THEN 'archived' ELSE state END"
RECORDS = (
    "SELECT skill, issue_type, stage, runs, passed, failed, helped, unhelpful, harmed, weight,"
    " applied, revised, discarded FROM skill_tallies"
)


class Record(NamedTuple):
    """How a skill did. Every count is of distinct runs."""

    skill: str
    issue_type: str
    stage: str
    runs: int
    passed: int
    failed: int
    helped: int
    unhelpful: int
    harmed: int
    weight: float
    applied: int = 0  # without revision
    revised: int = 0
    discarded: int = 0

    def summary(self) -> str:
        checked = self.passed + self.failed
        parts = [f"{self.passed} of {count(checked, 'run')} passed"] if checked else []
        if self.runs > checked:
            parts.append(count(self.runs - checked, "unverified run"))
        verdicts = {"helped": self.helped, "no help": self.unhelpful, "harmed": self.harmed}
        parts += (f"{word} in {runs}" for word, runs in verdicts.items() if runs)
        yours = {"applied": self.applied, "revised": self.revised, "discarded": self.discarded}
        parts += (f"{runs} {word}" for word, runs in yours.items() if runs)
        return "; ".join(parts)


class Learned:
    def __init__(self, repo: Repo, timeout: float = 2) -> None:
        self._repo, self._timeout = repo, timeout
        self._stack = ExitStack()
        self._db: sqlite3.Connection | None = None

    def __enter__(self) -> "Learned":
        if store.exists(self._repo):
            with suppress(store.StoreError):
                self._db = self._stack.enter_context(
                    store.connect(self._repo, timeout=self._timeout)
                )
        return self

    def __exit__(self, *_: object) -> None:
        self._db = None
        self._stack.close()

    def states(self) -> dict[str, State]:
        """The state of each generated or archived skill."""
        return dict(self._rows(f"SELECT name, {STATE} FROM skill_states", now=time.time()))

    def weight(self, name: str, issue_type: str, stage: str) -> float:
        """From -1 (it harms) to 1 (it helps). With little evidence it is near 0."""
        tried = "SELECT effect FROM skill_trials WHERE skill = :name AND effect != 'unclear'"
        if self._rows(f"{tried} ORDER BY at DESC LIMIT 1", name=name) == [("helps",)]:
            return 1.0  # One that a trial showed to harm is archived.
        # With a plus, SQLite reads the skill's few rows, and builds no table for each list.
        rows = self._rows(
            "SELECT weight, weighed FROM skill_tallies WHERE skill = :name"
            " AND +issue_type IN (:issue_type, '') AND +stage IN (:stage, '')"
            " ORDER BY issue_type DESC, stage DESC LIMIT 1",
            name=name,
            issue_type=issue_type,
            stage=stage,
        )
        if not rows:
            return 0.0
        weight, weighed = rows[0]
        return float(weight * 0.5 ** (max(0, time.time() - weighed) / HALF_LIFE))

    def with_records(self, names: Sequence[str]) -> set[str]:
        """Those of these skills whose weight may be other than 0."""
        wanted = {f"name{at}": name for at, name in enumerate(names)}
        among = f"skill IN ({', '.join(f':{key}' for key in wanted)})"
        tables = ("skill_tallies", "skill_trials")
        query = " UNION ".join(f"SELECT skill FROM {table} WHERE {among}" for table in tables)
        return {name for (name,) in self._rows(query, **wanted)}

    def favourites(self, issue_type: str, stage: str) -> list[str]:
        """The skills that clearly helped this kind of work, best first."""
        rows = self._rows(
            "SELECT skill FROM skill_tallies WHERE issue_type = :issue_type AND stage = :stage"
            f" AND weight >= {FAVOURED} ORDER BY weight DESC LIMIT :limit",
            issue_type=issue_type,
            stage=stage,
            limit=_MOST_FAVOURITES,
        )
        return [name for (name,) in rows]

    def refinements(self, name: str) -> tuple[str, ...]:
        query = "SELECT text FROM refinements WHERE skill = :name AND NOT held ORDER BY id"
        return tuple(text for (text,) in self._rows(query, name=name))

    def lesson(self, name: str) -> str:
        """What was last learnt about a skill, unless it came from a stranger's text."""
        rows = self._rows(
            "SELECT learning FROM (SELECT * FROM skill_uses WHERE skill = :name"
            " ORDER BY given DESC LIMIT 20) WHERE learning != '' AND NOT held LIMIT 1",
            name=name,
        )
        return str(rows[0][0]) if rows else ""

    def records(self, name: str) -> list[Record]:
        return [Record(*row) for row in self._rows(f"{RECORDS} WHERE skill = :name", name=name)]

    def read(self, query: Callable[[sqlite3.Connection], T], otherwise: T) -> T:
        try:
            return query(self._db) if self._db else otherwise
        except sqlite3.DatabaseError:
            self._db = None  # so that a busy store is waited for only once
            return otherwise

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """Locks the store once for many small reads. Writers wait meanwhile."""
        db = self._db
        self._rows("BEGIN")
        try:
            yield
        finally:
            if db and db.in_transaction:
                db.rollback()

    def _rows(self, query: str, **values: object) -> list[Any]:
        return self.read(lambda db: db.execute(query, values).fetchall(), [])


def all_records(db: sqlite3.Connection, name: str | None = None) -> list[Record]:
    """The tallies of one skill or of all. An empty issue type or stage is the sum over them."""
    rows = db.execute(f"{RECORDS} WHERE skill = ?", (name,)) if name else db.execute(RECORDS)
    return [Record(*row) for row in rows]
