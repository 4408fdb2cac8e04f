"""Joins the repository's evidence, the rules, the skills and the model into one decision."""

import sqlite3
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple, Self

from sizeup.config import Settings
from sizeup.errors import UsageError
from sizeup.history import recorded_tasks, runs, store, thresholds
from sizeup.history.thresholds import DEFAULT_CUTS
from sizeup.index import Index
from sizeup.index.evidence import Evidence
from sizeup.learning import outcome_jobs
from sizeup.records import FILE_LIMIT, Route
from sizeup.request import Request, reading
from sizeup.routing import precedent, short_requests
from sizeup.routing.assessment import Assessment, assess, with_model
from sizeup.routing.decision import Asked, Decision, Override, Rule, reason
from sizeup.skills import select
from sizeup.skills.library import Library, prepare
from sizeup.text import one_line
from sizeup.workspace.git import Repo

Progress = Callable[[str], None]

# The model's size is used unless, among this many latest runs, it misjudged most that it sized.
_RECENT_RUNS = 50
MIN_FINISHED = 10

_LOOK_FIRST = 4
# When those files hold this share of the ranker's belief, one is right over two times in three.
_SURE_SHARE = 0.5

_SETTINGS: dict[str, Route] = {"always_quick": "quick", "always_full": "full"}
_SOURCES = {
    "flag": "You chose {route}",
    "prefix": 'You wrote "{route}:"',
    "setting": "quick_mode_detection is always_{route}",
    "key": "You switched to {route}",
}


class ChoiceNeeded(UsageError):
    """Detection is switched off, and the user has not picked a route."""

    def __init__(self, *_: str) -> None:
        super().__init__(
            'quick_mode_detection is "disabled", so the route is yours to choose.',
            'Pass --quick or --full, or start the request with "quick:" or "full:".',
        )


def needs_choice(request: Request, settings: Settings, force: Route | None = None) -> bool:
    return settings.quick_mode_detection == "disabled" and not (force or request.prefix)


class Workings(NamedTuple):
    """A decision, with what it was made from."""

    decision: Decision
    evidence: Evidence
    offline: Assessment


class Sizer:
    """Sizes up any number of requests against one repository.

    With `wait=False`, entering raises ColdIndex rather than build an index.
    """

    def __init__(
        self, repo: Repo, settings: Settings, wait: bool = True, progress: Progress | None = None
    ) -> None:
        self._repo = repo
        self._settings = settings
        self._wait = wait
        self._progress = progress

    def __enter__(self) -> Self:
        repo, wait, progress = self._repo, self._wait, self._progress
        self.index = Index(repo, wait=wait, progress=progress, hurried=not wait)
        if wait and self._settings.skills and self.index.absent():
            prepare(repo, self._settings, progress)  # so that both indexes are built at once
        with ExitStack() as stack:
            stack.enter_context(self.index)
            if wait and self._settings.skills:
                outcome_jobs.wait_briefly(repo)
            self.library = stack.enter_context(Library(repo, self._settings, wait, progress))
            read = self.library.learned.read
            cut = DEFAULT_CUTS["offline"]
            self._cut = read(lambda db: thresholds.cut(db, "offline", cut), cut)
            self._outgrown: list[recorded_tasks.Outgrown] = read(recorded_tasks.outgrown, [])
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def decide(
        self,
        request: Request,
        force: Route | None = None,
        process_dir: str | None = None,
        earlier_work: str = "",
    ) -> Decision:
        return self.work_out(request, force, process_dir, earlier_work).decision

    def work_out(
        self,
        request: Request,
        force: Route | None = None,
        process_dir: str | None = None,
        earlier_work: str = "",
    ) -> Workings:
        choice = _choice(request, self._settings, force)
        evidence = self.index.evidence(request.text)
        overrule = self._precedent(request)
        found = offline = overrule(assess(request.text, evidence, self._cut))
        if short_requests.is_about_work_done(reading.read(request.text)):
            named = tuple(file for file in evidence.likely if file.path in evidence.named)
            evidence = evidence._replace(likely=named)
        likely = tuple(file.path for file in evidence.likely)
        skills = select.choose(self.library, request, likely, offline.complexity)
        notes, calls = [], 0
        requirements: tuple[Asked, ...] = ()
        cost_usd: float | None = 0.0
        if skills.selected_by == "static" and self._settings.skills:
            notes.append("Skill search was not ready, so only built-in skills were considered.")
        if not (self._settings.offline or offline.is_question):
            from sizeup.routing.model_call import REQUEST_CHARACTERS, consult  # slow to load

            asked = consult(
                self.library, self._repo, request, evidence, skills, process_dir, earlier_work
            )
            skills, calls, cost_usd = asked.skills, asked.calls, asked.cost_usd
            if answer := asked.answer:
                found, notes = self._with_answer(offline, answer.p_large, answer.rules)
                found = overrule(found)
                if len(request.text) <= REQUEST_CHARACTERS:  # or the model saw only part of it
                    requirements = answer.requirements
                skills = skills._replace(
                    complexity_assessment=answer.complexity or found.complexity
                )
            else:
                stand_ins = f"The offline estimate and {skills.selected_by} skills stand in"
                problem = one_line(" ".join(asked.problem.split()), 400)
                notes.insert(0, f"{stand_ins} for the model. {problem}")
        decision = Decision(
            route=found.route,
            reason=found.reason,
            p_large=found.size.p_large,
            estimated_files=found.size.files,
            likely_files=likely,
            look_first=look_first(evidence),
            rules=found.rules,
            skills=skills,
            advised=found.route,
            cut=found.cut,
            sized_by=found.sized_by,
            fallback=" ".join(notes) or None,
            cost_usd=cost_usd,
            agent_calls=calls,
            requirements=requirements,
        )
        return Workings(overridden(decision, *choice) if choice else decision, evidence, offline)

    def _with_answer(
        self, offline: Assessment, p_model: float | None, verdicts: Mapping[str, Rule]
    ) -> tuple[Assessment, list[str]]:
        """The findings with the model's answer, and notes on any part of it that was not used."""
        read, cut = self.library.learned.read, DEFAULT_CUTS["model"]
        wrong, finished = read(_misjudged, (0, 0))
        if finished >= MIN_FINISHED and wrong > finished / 2:
            record = f"it misjudged {wrong} of its last {finished} finished runs"
            return offline, [f"The model's size and rules were not used: {record}."]
        cut = read(lambda db: thresholds.cut(db, "model", cut), cut)
        found = with_model(offline, p_model, verdicts, cut)
        if found.sized_by == "offline":
            return found, ["The model gave no p_large, so the size is the offline estimate."]
        return found, []

    def _precedent(self, request: Request) -> Callable[[Assessment], Assessment]:
        """What an earlier run of this request does to its assessment."""
        past = precedent.find(request, self._outgrown)
        if past and self.library.learned.read(partial(past.stands, request=request), True):
            return past.overrule
        return lambda assessment: assessment


def look_first(evidence: Evidence) -> tuple[str, ...]:
    """The best few likely files, or none if the search is too unsure to send an agent there."""
    best = evidence.likely[:_LOOK_FIRST]
    if sum(file.score for file in best) < _SURE_SHARE:
        return ()
    return tuple(file.path for file in best)


def _misjudged(db: sqlite3.Connection) -> tuple[int, int]:
    """Of the recent runs that the model sized: how many it got wrong, and how many finished."""
    wrong = [
        (run.advised == "full") != (run.actual_files > FILE_LIMIT)
        for run in runs.latest(db, _RECENT_RUNS)
        if run.sized_by == "model" and run.actual_files is not None
    ]
    return sum(wrong), len(wrong)


def decide(
    repo: Repo,
    request: Request,
    settings: Settings,
    force: Route | None = None,
    progress: Progress | None = None,
    process_dir: str | None = None,
    earlier_work: str = "",
) -> Decision:
    with Sizer(repo, settings, progress=progress) as sizer:
        return sizer.decide(request, force, process_dir, earlier_work)


def route(
    repo: Repo,
    request: Request,
    settings: Settings,
    force: Route | None = None,
    progress: Progress | None = None,
) -> Decision:
    """Decides, and records the decision if the store can be written."""
    decision = decide(repo, request, settings, force, progress)
    record(repo, decision, request, settings, progress)
    return decision


def record(
    repo: Repo, decision: Decision, request: Request, settings: Settings, progress: Progress | None
) -> None:
    """Saves a decision that starts no run. A store that cannot take it is only reported."""
    try:
        with store.connect(repo, timeout=10) as db:
            runs.save(db, as_record(decision, request, settings, "route", runs.new_id()))
    except store.StoreError as error:
        if progress:
            progress(f"This decision was not recorded. {error}")


def overridden(decision: Decision, route: Route, how: Override) -> Decision:
    """The decision with the user's route in place of the advised one."""
    source = _SOURCES[how].format(route=route)
    advice = "the same" if route == decision.advised else decision.advised
    why = f"{source}; the rules advise {advice}. {reason(decision.rules, decision.estimated_files)}"
    return decision._replace(route=route, reason=why, override=how)


def as_record(
    decision: Decision, request: Request, settings: Settings, kind: runs.Kind, run_id: str
) -> runs.RunRecord:
    return runs.RunRecord(
        id=run_id,
        kind=kind,
        started=time.time(),
        title=request.title,
        route=decision.route,
        advised=decision.advised,
        reason=decision.reason,
        override=decision.override,
        p_large=decision.p_large,
        cut=decision.cut,
        sized_by=decision.sized_by,
        failed_rules=" ".join(decision.rules.failed),
        estimated_files=decision.estimated_files,
        issue_type=decision.skills.issue_type,
        skills=settings.skills,
        agent_calls=decision.agent_calls,
        # The hook never learns what the agent spent on the task.
        cost_usd=None if kind == "hook" else decision.cost_usd,
    )


def _choice(
    request: Request, settings: Settings, force: Route | None
) -> tuple[Route, Override] | None:
    """The route that the user chose, and how. The nearest word wins: flag, prefix, setting."""
    if force:
        return force, "flag"
    if request.prefix:
        return request.prefix, "prefix"
    if needs_choice(request, settings):
        raise ChoiceNeeded
    always = _SETTINGS.get(settings.quick_mode_detection)
    return (always, "setting") if always else None
