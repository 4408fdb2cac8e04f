"""What travels through the queue. Both ends check what they read, and neither runs any of it."""

import json
import re
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec

from sizeup import request as requests
from sizeup.batch.scheduler import Blocker
from sizeup.errors import SizeupError
from sizeup.github.receipts import Stack
from sizeup.history.runs import RunRecord, Span
from sizeup.pipeline.controls import Options
from sizeup.pipeline.old_states import upgraded
from sizeup.pipeline.state import Account, Review, State, Verification
from sizeup.pipeline.state import Work as RunWork
from sizeup.records import Route
from sizeup.request import Request
from sizeup.text import one_line, printable
from sizeup.workspace import run_refs
from sizeup.workspace.start import Start

VERSION = "1"  # of these records and of the workflow. A worker takes only jobs of its own.
WORKFLOW = "request"
IN_FLIGHT = ["ENQUEUED", "PENDING"]
DOCUMENTS = ("PLAN.md", "SUMMARY.md", "skill-plan.json")

T = TypeVar("T")


class JobId(NamedTuple):
    """DBOS keeps one job for each id, so two submitters of one request share a job."""

    project: str
    key: str
    round: int  # --again begins a new one
    attempt: int

    def __str__(self) -> str:
        return ":".join(map(str, self))

    @classmethod
    def parse(cls, text: str) -> "JobId | None":
        found = re.fullmatch(r"([\w.-]+):(\w+):(\d{1,9}):(\d{1,9})", text)
        return cls(found[1], found[2], int(found[3]), int(found[4])) if found else None


class Job(
    msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True
):
    text: Annotated[str, msgspec.Meta(min_length=1, max_length=requests.MAX_CHARACTERS)]
    trusted: bool
    prefix: Route | None = None
    force: Route | None = None
    labels: tuple[str, ...] = ()
    url: str | None = None
    signoff: bool = False
    blockers: tuple[Blocker, ...] = ()

    def __post_init__(self) -> None:
        for one in self.blockers:
            _check([one.run], [one.base, one.head])

    @property
    def request(self) -> Request:
        labels = tuple(map(one_line, self.labels))
        return Request(printable(self.text), self.prefix, labels, self.trusted, self.url)


class Report(msgspec.Struct, frozen=True, kw_only=True):
    worker: str
    base: str  # the remote's branch that the run started from
    state: State
    record: RunRecord | None
    spans: tuple[Span, ...]
    documents: dict[str, str]
    stack: Stack | None = None

    def __post_init__(self) -> None:
        state = self.state
        commits = [
            state.start.base,
            state.work.head,
            *(commit.sha for commit in state.work.commits),
        ]
        _check([state.id], commits)
        if stack := self.stack:
            _check(stack.runs, [stack.origin.base, stack.origin.head or ""])


def _check(run_ids: Sequence[str], commits: Sequence[str]) -> None:
    if not all(re.fullmatch(r"[0-9]{6}-[0-9a-f]{8}", run_id) for run_id in run_ids):
        raise ValueError("a run's id is not one of sizeup's")
    if not all(re.fullmatch(r"[0-9a-f]{40,64}", commit) for commit in commits):
        raise ValueError("a commit is not a hash")


class Work(msgspec.Struct, frozen=True):
    """A report with its commits, so that any worker can push them."""

    report: Report
    bundle: bytes


def account(state: State, root: str, request: Request) -> State:
    """What a run did, with none of its settings and nothing that `resume` could go on with."""
    return State(
        id=state.id,
        root=root,
        request=request,
        options=Options(),
        start=Start(state.start.base, state.start.base),
        started=state.started,
        ended=state.ended,
        phase="end",
        concluded=True,
        sizing=state.sizing,
        escalation=state.escalation,
        ending=state.ending,
        usage=state.usage,
        notes=state.notes,
        work=RunWork(
            head=state.work.head,
            snapshot=state.work.head,
            commits=[] if state.account.answer else state.work.commits,
            branch=run_refs.branch(state.id),
            files=state.work.files,
            diffstat=state.work.diffstat,
        ),
        account=Account(
            summaries=state.account.summaries,
            choices=state.account.choices,
            answer=state.account.answer,
        ),
        verification=Verification(
            checks=state.verification.checks,
            checked=state.verification.checked,
            proof=state.verification.proof,
        ),
        review=Review(gaps=state.review.gaps),
    )


def encode(record: msgspec.Struct) -> str:
    # ASCII, since PostgreSQL takes neither NUL nor file names that are not UTF-8.
    return json.dumps(msgspec.to_builtins(record))


def _with_present_state(record: dict[str, Any]) -> dict[str, Any]:
    """A report may come from a worker that runs an older sizeup."""
    state = record.get("state")
    return {**record, "state": upgraded(state)} if isinstance(state, dict) else record


def decode(text: object, kind: type[T]) -> T:
    try:
        data = json.loads(msgspec.convert(text, str), object_hook=_with_present_state)
        # Not strict, since SQLite gives a record's true and false as numbers.
        return msgspec.convert(data, kind, strict=False)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise SizeupError(
            f"The queue holds a {kind.__name__.lower()} that sizeup did not write ({error}).",
            "Check who else writes to the database.",
        ) from error
