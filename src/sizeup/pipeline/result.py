"""What a run hands back."""

import msgspec

from sizeup import errors
from sizeup.checks.steps import NotRun
from sizeup.errors import Pause
from sizeup.pipeline.requirements import Assessed, assess
from sizeup.pipeline.state import Ending, State
from sizeup.records import Evidence, Route, Status

EXIT_CODES = {"done": 0, "answered": 0, "unverified": 4, "failed": 1, "paused": 3}
EVIDENCE = {
    "tested": "each requirement has a test that passes",
    "reviewed": "the checks pass, and a fresh review found no gap",
    "prose": "only prose or comments changed",
    "given": "the check that you gave passed",
}


class RunResult(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    status: Status
    route: Route | None  # as first taken; None if the run stopped before deciding
    escalated: bool
    branch: str | None
    files: tuple[str, ...]
    commits: tuple[str, ...]
    agent_calls: int
    cost_usd: float | None
    dir: str
    title: str
    seconds: float
    summary: str
    checks: dict[str, str]  # each command's verdict
    gaps: tuple[str, ...]
    notes: tuple[str, ...]
    message: str  # why it is not done
    remedy: str
    next: str | None  # the command to go on with
    resumable: bool
    paused_for: Pause | None
    retry_after: float | None
    saved_ref: str | None  # holds work that is in no commit
    pull_request: str | None = None
    evidence: Evidence | None = None
    diffstat: dict[str, tuple[int, int]] = {}  # lines added and removed in each file
    revises: str | None = None
    learned: tuple[str, ...] = ()  # a line on each house rule that the run taught
    list_price: bool = False  # a subscription paid, and `cost_usd` is what the API would charge
    checks_off: bool = False  # the settings say `checks = []`
    requirements: tuple[Assessed, ...] = ()
    choices: tuple[str, ...] = ()  # what the agent decided where the request was silent
    not_run: tuple[NotRun, ...] = ()  # the CI steps that were left out
    old_failures: tuple[str, ...] = ()  # the tests or checks that fail on the base too

    @property
    def exit_code(self) -> int:
        if self.paused_for == "interrupt":
            return 130
        return 0 if self.status == "unverified" and self.checks_off else EXIT_CODES[self.status]


def result(state: State, folder: str) -> RunResult:
    cut_short = errors.interrupted()
    ending = state.ending or Ending("paused", cut_short.cause, paused_for=cut_short.why)
    answered = ending.status == "answered"
    earlier = state.parent.files if state.parent and not state.parent.commits else ()
    files = sorted({*state.work.files, *earlier}) if state.work.files else []
    checked = state.verification.checked
    return RunResult(
        id=state.id,
        status=ending.status,
        route=state.sizing.route if state.sizing else None,
        escalated=state.escalated,
        branch=state.work.branch if state.work.commits and not answered else None,
        files=() if answered else tuple(files),
        commits=tuple(commit.sha for commit in state.work.commits if not answered),
        agent_calls=state.usage.calls,
        cost_usd=state.usage.cost_usd,
        dir=folder,
        title=state.request.title,
        seconds=round(state.usage.seconds, 2),
        summary=state.account.answer or "\n\n".join(state.account.summaries),
        checks={check.command: check.verdict for check in state.verification.checks},
        gaps=state.review.gaps,
        notes=(*state.notes, *_unfinished_steps(state)),
        message=ending.message,
        remedy=ending.remedy,
        next=_next(state, ending),
        resumable=state.phase != "end",
        paused_for=ending.paused_for,
        retry_after=ending.retry_after,
        saved_ref=state.work.saved_ref,
        evidence=ending.evidence,
        diffstat=state.work.diffstat,
        revises=state.parent.id if state.parent else None,
        learned=tuple(state.learned),
        list_price=state.usage.list_price,
        checks_off=ending.checks_off,
        requirements=ending.requirements or (() if answered else assess(state.requirements, None)),
        choices=tuple(state.account.choices),
        not_run=checked.not_run if checked else (),
        old_failures=checked.old_failures if checked else (),
    )


def _unfinished_steps(state: State) -> list[str]:
    return [
        f"See the unfinished work of step {step.id} with `git show {step.saved_ref}`."
        for step in state.plan.steps
        if step.status == "waiting" and step.saved_ref
    ]


def _next(state: State, ending: Ending) -> str | None:
    if state.phase != "end":
        extra = {"question": " --answer TEXT", "cost": " --max-cost USD"}
        return f"sizeup resume {state.id}{extra.get(ending.paused_for or '', '')}"
    if state.fate or not state.has_own_commits:
        return None
    if ending.status == "failed":
        return f"sizeup show {state.id} --diff"
    return f"sizeup apply {state.id}"
