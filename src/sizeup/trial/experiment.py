"""Carries out a trial: every arm on every task, interleaved, with each result kept for a rerun."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from statistics import fmean

import msgspec
from msgspec.structs import replace

from sizeup import locks, record_files
from sizeup.agents import metered
from sizeup.batch.limits import Limits, Ticket
from sizeup.config import Settings
from sizeup.errors import Paused, UsageError
from sizeup.history import runs, store
from sizeup.learning import skill_states
from sizeup.pipeline.controls import Event, Options
from sizeup.trial import attempts, comparison, leftovers, past_changes
from sizeup.trial.arms import Arm
from sizeup.trial.attempts import Attempt
from sizeup.trial.comparison import Score
from sizeup.trial.past_changes import Examiner, PastChange
from sizeup.workspace import objects, run_refs
from sizeup.workspace.git import Repo, resolve

GUESSED_COST = 0.5  # dollars for one attempt, until the repository has priced runs
_CONSEQUENCES = {"helps": " It is now favoured.", "harms": " It is no longer given.", "unclear": ""}


class Findings(msgspec.Struct, frozen=True):
    tasks: list[PastChange]  # those that every arm has finished
    attempts: dict[str, list[Attempt]]  # by arm, in the order of the tasks
    scores: list[Score]
    notes: list[str]


@contextmanager
def examining(repo: Repo, settings: Settings, stop: threading.Event) -> Iterator[Examiner]:
    """Holds the repository's trial lock, and cleans up after the examiner's test runs."""
    if not (lock := locks.try_hold(leftovers.lock_file(repo))):
        raise UsageError("Another trial is going in this repository.", "Wait for it, or stop it.")
    with lock:
        for killed in run_refs.owners(repo):
            if killed.startswith("trial"):
                run_refs.forget(repo, killed)
        with run_refs.temporary_job(repo, "trial") as job:
            yield Examiner(repo, settings, job, stop)


def likely_cost(repo: Repo, attempt_count: int) -> tuple[float, int]:
    """In dollars, with the number of this repository's runs that the figure rests on."""
    with store.connect(repo) as db:
        costs = [run.cost_usd for run in runs.latest(db, 50) if run.cost_usd and run.actual_files]
    return attempt_count * (fmean(costs) if costs else GUESSED_COST), len(costs)


class Experiment:
    def __init__(
        self,
        examiner: Examiner,
        arms: Sequence[Arm],
        options: Options,
        limits: Limits,
        on_event: Callable[[PastChange, Arm, Event], None],
        on_result: Callable[[PastChange, Arm, Attempt], None],
    ) -> None:
        self._examiner, self._repo, self._stop = examiner, examiner.repo, examiner.stop
        self._arms, self._options, self._limits = arms, options, limits
        self._on_event, self._on_result = on_event, on_result

    def carry_out(self, tasks: Sequence[PastChange], jobs: int, *, again: bool = False) -> Findings:
        with ThreadPoolExecutor(jobs) as pool:
            try:
                tasks = list(pool.map(self._restated, tasks))
                pairs = [
                    (task, arm)
                    for number, task in enumerate(tasks)
                    # Arms take turns at going first, so that none always meets a cold cache.
                    for arm in _rotated(self._arms, number)
                ]
                for task, arm in pairs if again else ():
                    with suppress(FileNotFoundError):
                        os.unlink(self._path(task, arm))
                list(pool.map(lambda pair: self._attempt(*pair), pairs))
            except BaseException:
                self._stop.set()
                raise
        return self._findings(tasks)

    def _restated(self, task: PastChange) -> PastChange:
        settings = self._examiner.settings
        if task.restated or settings.offline:
            return task
        with suppress(Paused), Ticket(self._limits, self._stop) as ticket:
            meter = metered.Meter(lambda _: None, ticket)
            task = past_changes.restate(self._repo, settings, task, meter)
            self._examiner.save(task)
        return task

    def _path(self, task: PastChange, arm: Arm) -> str:
        asked = objects.fingerprint((task.request, task.tests, self._options.force))
        return self._repo.state("trials", "attempts", f"{task.commit}-{asked}-{arm.key}.json")

    def _attempt(self, task: PastChange, arm: Arm) -> None:
        path = self._path(task, arm)
        made = record_files.load(path, Attempt)
        if not made or not (made.scored or resolve(self._repo.root, made.work)):
            if self._limits.halt or self._stop.is_set():
                return
            made = attempts.make(
                self._repo,
                task,
                arm,
                self._options,
                self._limits,
                self._stop,
                lambda event: self._on_event(task, arm, event),
            )
            if not made:
                return
            os.makedirs(os.path.dirname(path), exist_ok=True)
            record_files.save(path, made)  # Saved before scoring, since it is already paid for.
        if not made.scored:
            solved = made.work != task.base and self._examiner.solves(task, made.work)
            record_files.save(path, made := replace(made, solved=solved, scored=True))
            objects.move_refs(self._repo.root, {attempts.unscored_ref(made.work): None})
        self._on_result(task, arm, made)

    def _findings(self, tasks: Sequence[PastChange]) -> Findings:
        finished = []
        by_arm: dict[str, list[Attempt]] = {arm.name: [] for arm in self._arms}
        for task in tasks:
            row = [record_files.load(self._path(task, arm), Attempt) for arm in self._arms]
            if all(made and made.scored for made in row):
                finished.append(task)
                for arm, made in zip(self._arms, filter(None, row), strict=True):
                    by_arm[arm.name].append(made)
        current, others = by_arm["current"], self._arms[1:]
        scores = [
            comparison.against(arm.name, by_arm[arm.name], current, len(others)) for arm in others
        ]
        # Only a complete trial goes on a skill's record. If each partial result could, one of
        # them would sooner or later be clear by luck.
        complete = len(finished) == len(tasks)
        notes = [
            self._record_skill_trial(arm.skill, score, current)
            for arm, score in zip(others, scores, strict=True)
            if arm.skill and complete
        ]
        return Findings(finished, by_arm, [comparison.score("current", current), *scores], notes)

    def _record_skill_trial(self, skill: str, without: Score, current: Sequence[Attempt]) -> str:
        given = sum(skill in made.skills for made in current)
        if not given:
            return f"{skill} was chosen for none of these tasks, so the trial says nothing of it."
        effect = skill_states.EFFECTS[without.verdict or "unclear"]
        solved = sum(made.solved for made in current)
        trial = skill_states.Trial(effect, without.tasks, given, solved, without.solved)
        with store.connect(self._repo) as db:
            skill_states.record_trial(db, skill, trial)
        return f"{skill}: {trial.summary()}.{_CONSEQUENCES[effect]}"


def _rotated(arms: Sequence[Arm], by: int) -> list[Arm]:
    start = by % len(arms)
    return [*arms[start:], *arms[:start]]
