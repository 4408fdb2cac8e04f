"""Everything that a run knows. It is saved after each stage, and is all that `resume` needs."""

from typing import Literal

import msgspec
from msgspec import field

from sizeup.agents.protocol import Conversation
from sizeup.checks.verification import Checked, Memory, Proof, Verdict
from sizeup.errors import Pause
from sizeup.pipeline.controls import Options
from sizeup.pipeline.requirements import Assessed, Requirement, are_many
from sizeup.records import Evidence, Route, Status
from sizeup.request import Request
from sizeup.workspace.start import Start

FORMAT = 3  # old_states.py converts the earlier ones

MAX_REPAIRS = 2

Phase = Literal[
    "intake", "begin", "quick", "escalate", "plan", "approve", "design", "build",
    "check", "recipe", "repair", "deliver", "prove", "review", "quality", "fix", "ask",
    "steer", "open", "reword", "finish", "end",
]  # fmt: skip
Cause = Literal["files", "architecture", "agent", "checkpoint", "checks", "user"]


class Sizing(msgspec.Struct, kw_only=True):
    """The part of intake's decision that later stages use."""

    route: Route
    reason: str
    pinned: bool  # the user chose the route
    estimated_files: int
    likely_files: tuple[str, ...]
    architectural: bool
    trivial: bool = False
    look_first: tuple[str, ...] = ()  # the likely files that the agent is told of


class Escalation(msgspec.Struct, frozen=True):
    """Why the quick route has proved too small."""

    cause: Cause
    found: str


class Thread(msgspec.Struct):
    """A conversation with the agent, and what it has been told."""

    conversation: Conversation | None = None
    seen: list[str] = []  # digests of prompt items, and the keys of skill guidance
    shared: bool = False  # the conversation is another thread's, so the next turn forks it

    def fork(self) -> "Thread":
        return Thread(self.conversation, list(self.seen), shared=True)


class Exchange(msgspec.Struct, frozen=True):
    question: str
    answer: str


class Parent(msgspec.Struct, frozen=True, kw_only=True):
    """The run that this one revises."""

    id: str
    exchanges: tuple[Exchange, ...]  # each earlier request, with the agent's account of it
    files: tuple[str, ...]
    commits: int = 0  # how many of this run's commits are the parent's
    since: str | None = None  # the work up to this commit is proven
    trusted: bool = True
    left_open: tuple[str, ...] = ()  # why its work was not done
    message: str = ""  # its commit message, for when the commit is made again on newer code
    edited_by_hand: tuple[str, ...] = ()  # what the user changed, unknown to the builder
    by_hand: bool = False  # the revision is what the user changed under `sizeup open`
    reworded: bool = False  # the revision changes only the last commit's message


class Commit(msgspec.Struct, frozen=True):
    sha: str
    subject: str


class Work(msgspec.Struct, kw_only=True):
    """The change itself, as git holds it."""

    head: str  # the last commit, or the starting point
    snapshot: str  # the files after the last finished stage, committed or not
    carry: tuple[str, str] | None = None  # the base and tip of earlier work to merge in first
    carried: str | None = None  # the snapshot once that was merged
    hand_edits: str | None = None  # the snapshot as `sizeup open` left it
    conflicts: tuple[str, ...] = ()  # the files in which that merge left conflict markers
    commits: list[Commit] = []
    message: str = ""  # for the next commit
    branch: str | None = None
    saved_ref: str | None = None  # holds work that is in no commit
    files: list[str] = []
    diffstat: dict[str, tuple[int, int]] = {}  # lines added and removed

    @classmethod
    def at(cls, commit: str) -> "Work":
        return cls(head=commit, snapshot=commit)

    @property
    def uncommitted(self) -> bool:
        return self.snapshot != self.head


class Account(msgspec.Struct, kw_only=True):
    """What the builder said about its work."""

    summaries: list[str] = []
    choices: list[str] = []  # what it decided where the request was silent
    answer: str = ""  # to a request that was a question
    gave_up: str = ""  # its reason for not finishing
    unreadable: bool = False  # its latest status could not be read
    denied: list[str] = []  # the tools and commands that it was refused


class PlanStep(msgspec.Struct, kw_only=True):
    """A step of the plan, and how far it has come."""

    id: str
    objective: str
    files: tuple[str, ...]
    depends_on: tuple[str, ...]
    done_when: tuple[str, ...]
    # A step has "landed" once its work is in the run's own workspace.
    status: Literal["waiting", "built", "landed", "failed"] = "waiting"
    lane_base: str | None = None  # where its side workspace started
    work: str | None = None  # the snapshot of what it built
    saved_ref: str | None = None  # what it had done in its side workspace when it was cut off
    alone: bool = False  # it conflicted with another step, and is redone on the merged result
    summary: str = ""
    message: str = ""  # for its commit
    question: str = ""  # what it needs a person for
    thread: Thread | None = None  # its own fork of the planner's conversation


class Plan(msgspec.Struct, kw_only=True):
    """The full route's plan. A quick run's is empty."""

    steps: list[PlanStep] = []
    design: str = ""
    declined: bool = False  # by the user


class Verification(msgspec.Struct, kw_only=True):
    """What the project's checks said, and what that proves."""

    commands: tuple[str, ...] = ()  # the checks that the agent is told of
    memory: Memory = field(default_factory=Memory)
    snapshot: str = ""  # the work that `checks` is about
    checks: list[Verdict] = []
    checked: Checked | None = None
    proof: Proof | None = None
    repairs: int = 0
    stuck: bool = False  # the last repair changed nothing
    rechecks: int = 0  # how often a commit hook changed the files after they were checked
    unchecked_commit: bool = False  # a hook changed the last commit, and no check has seen it

    @property
    def failing(self) -> list[Verdict]:
        return [one for one in self.checks if one.verdict == "failed"]

    @property
    def may_repair(self) -> bool:
        return self.repairs < MAX_REPAIRS and not self.stuck

    def renew_repairs(self) -> None:
        """New work gets as many repairs as the first did."""
        self.repairs, self.stuck = 0, False


class Reproduction(msgspec.Struct, frozen=True):
    """A command that sizeup has seen fail because of a gap."""

    gap: str
    command: str
    output: str = ""

    def describe(self) -> str:
        return f"{self.gap}\nReproduce it with: {self.command}\n{self.output}".strip()


class Review(msgspec.Struct, kw_only=True):
    """What the reviewer was asked, and what it found."""

    thread: Thread = field(default_factory=Thread)
    doubts: list[str] = []  # the run is unverified until a review has settled these
    snapshot: str = ""  # the work that the reviewer last saw
    passed: bool = False  # the review found no gap, so any later gaps come from the lenses
    missed_rules: tuple[str, ...] = ()  # house rules on the change that the builder never had
    gaps: tuple[str, ...] = ()  # those that are open
    reproductions: list[Reproduction] = []  # each has to pass after every later fix
    all_gaps: list[str] = []  # every gap that was ever raised
    fixes: int = 0  # how many turns the builder has had to close gaps
    disputed: bool = False  # the builder answered the gaps without an edit


class Mend(msgspec.Struct, frozen=True):
    """A fault that a check or the review found, and the builder's edit in answer to it."""

    source: Literal["check", "gap"]
    fault: str
    before: str  # the snapshots around the edit
    after: str


class Usage(msgspec.Struct):
    calls: int = 0
    open_calls: int = 0  # above zero in a saved state, the run died before it learned a call's cost
    known_cost: float = 0
    unknown_cost: bool = False
    list_price: bool = False  # a subscription paid
    seconds: float = 0

    @property
    def cost_usd(self) -> float | None:
        return None if self.unknown_cost or self.open_calls else round(self.known_cost, 6)

    def add_cost(self, usd: float | None) -> None:
        self.known_cost += usd or 0
        self.unknown_cost |= usd is None


class Ending(msgspec.Struct, frozen=True):
    status: Status
    message: str = ""
    remedy: str = ""
    paused_for: Pause | None = None
    retry_after: float | None = None
    evidence: Evidence | None = None
    checks_off: bool = False  # `checks = []`, so the user expects no proof
    requirements: tuple[Assessed, ...] = ()


class State(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    # What was asked
    id: str
    root: str  # the checkout that it was started in
    request: Request
    options: Options
    start: Start
    parent: Parent | None = None
    attachments: tuple[str, ...] = ()  # names in the run's folder
    started: float = 0
    # Where it stands
    phase: Phase = "intake"
    sizing: Sizing | None = None
    escalation: Escalation | None = None
    question: str | None = None  # what it waits for a person to answer
    after_answer: Phase = "plan"
    exchanges: list[Exchange] = []  # the questions that a person has answered
    corrections: list[str] = []  # what the user has said while the run was going
    corrections_built: int = 0  # how many of them the builder has had a turn to act on
    builder: Thread = field(default_factory=Thread)
    usage: Usage = field(default_factory=Usage)
    notes: list[str] = []
    # What the stages have made
    requirements: list[Requirement] = []  # empty until a model lists them
    work: Work
    account: Account = field(default_factory=Account)
    plan: Plan = field(default_factory=Plan)
    verification: Verification = field(default_factory=Verification)
    review: Review = field(default_factory=Review)
    mends: list[Mend] = []  # house rules may be learned from these
    # How it ended
    ending: Ending | None = None
    ended: float = 0
    learned: list[str] = []  # a line for the report on each house rule that it taught
    concluded: bool = False  # the report and the history hold that ending
    fate: Literal["applied", "discarded"] | None = None
    freed: bool = False  # `clean` has removed its branch and refs

    @property
    def decided(self) -> Sizing:
        """`sizing`, for the stages after intake."""
        assert self.sizing, "only intake runs before there is a decision"
        return self.sizing

    @property
    def quick(self) -> bool:
        """Whether the run is on the quick route now."""
        return self.decided.route == "quick" and not self.escalation

    @property
    def may_escalate(self) -> bool:
        return self.quick and not self.decided.pinned

    @property
    def escalated(self) -> bool:
        return self.escalation is not None and self.escalation.cause != "user"

    @property
    def trusted(self) -> bool:
        """False for a stranger's request, and for a revision of the code that one led to."""
        return self.request.trusted and (not self.parent or self.parent.trusted)

    @property
    def has_many_requirements(self) -> bool:
        return are_many(self.requirements, self.whole_request)

    @property
    def whole_request(self) -> str:
        """The request with the corrections that followed it."""
        return "\n\n".join([self.request.text, *self.corrections])

    @property
    def holds_parents_work(self) -> bool:
        """False for a revision that started from a checkout in which that work had landed."""
        reworded = self.parent and self.parent.reworded
        return bool(self.inherited_commits or self.work.carry or self.work.carried or reworded)

    @property
    def inherited_commits(self) -> int:
        return self.parent.commits if self.parent else 0

    @property
    def has_own_commits(self) -> bool:
        return len(self.work.commits) > self.inherited_commits

    @property
    def own_base(self) -> str:
        """The commit after which the commits are this run's own."""
        inherited = self.inherited_commits
        return self.work.commits[inherited - 1].sha if inherited else self.start.base

    @property
    def before_own_edits(self) -> str:
        """The files with any earlier work merged in, and nothing of this run's."""
        return self.work.carried or self.own_base

    @property
    def unproven_since(self) -> str:
        """The commit from which the checks and the reviewer measure the change."""
        return (self.parent and self.parent.since) or self.start.base

    @property
    def own_files(self) -> list[str]:
        """The changed files that count towards this run's size."""
        earlier = set(self.parent.files if self.parent else ())
        return [path for path in self.work.files if path not in earlier]
