"""A run in progress: its state, and the resources that its stages share."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cached_property
from typing import TypeVar

from sizeup.checks import mends, preparing
from sizeup.checks.context import Context
from sizeup.checks.preparing import Briefing
from sizeup.checks.second_workspace import SecondWorkspace
from sizeup.config import Settings
from sizeup.history import runs, store
from sizeup.pipeline.budget import Budget
from sizeup.pipeline.controls import Controls, Event
from sizeup.pipeline.run_folder import Folder
from sizeup.pipeline.state import State
from sizeup.skills import plan as skill_plans
from sizeup.text import one_line
from sizeup.workspace import run_refs
from sizeup.workspace.git import Repo
from sizeup.workspace.run_workspace import Workspace

T = TypeVar("T")


class Timed:
    """A piece of work on the progress line. Whoever does it says if it failed."""

    ok = True


class Run:
    def __init__(
        self,
        repo: Repo,
        settings: Settings,
        state: State,
        controls: Controls,
        *,
        logs_events: bool = True,
    ) -> None:
        self._logs_events = logs_events  # whether its events are kept for `show --follow`
        self.repo = repo
        self.settings = settings
        self.state = state
        self.controls = controls
        self.folder = Folder(repo, state.id)
        chosen = "max_cost" in state.options.flags or settings.max_cost != Settings().max_cost
        self.budget = Budget(settings, state.usage, user_set_cost=chosen)
        self.lock = threading.RLock()  # guards the state while stages work side by side
        self.briefing: Briefing | None = None  # what the agent is told of the checks
        self._workspace: Workspace | None = None
        self._second: SecondWorkspace | None = None

    def save(self) -> None:
        with self.lock:
            self.budget.record_time()
            self.folder.save(self.state)

    def tell(self, event: Event) -> None:
        if self._logs_events:
            self.folder.add_event(event)
        self.controls.tell(event)

    def note(self, *sentences: str) -> None:
        """Says each thing once, now and in the report."""
        with self.lock:
            for text in sentences:
                if text not in self.state.notes:
                    self.state.notes.append(text)
                    self.tell(Event(kind="note", text=text))

    def record(self, write: Callable[[sqlite3.Connection], object]) -> None:
        """Writes to the history. Trouble with it is reported, and never costs the work."""
        try:
            with store.connect(self.repo) as db:
                write(db)
        except store.StoreError as error:
            self.note(f"This run is missing from the history. {error}")

    @contextmanager
    def timed(self, stage: str, label: str = "", text: str = "") -> Iterator[Timed]:
        """Puts a piece of our own work on the progress line and the timeline."""
        self.tell(Event(kind="started", stage=stage, label=label, text=text))
        started, piece = time.time(), Timed()
        try:
            yield piece
        finally:
            seconds = time.time() - started
            self.finished(runs.Span(self.state.id, stage, label, started, seconds, piece.ok), text)

    def finished(self, span: runs.Span, text: str = "") -> None:
        self.record(lambda db: runs.add_span(db, span))
        self.tell(
            Event(
                kind="finished",
                stage=span.stage,
                label=span.label,
                text=text,
                ok=span.ok,
                stopped=not span.ok and (span.stage != "check" or self.controls.stop.is_set()),
                seconds=span.seconds,
                cost_usd=span.cost_usd,
            )
        )

    @property
    def attachments(self) -> list[str]:
        return self.folder.attached(self.state)

    @cached_property
    def skills(self) -> skill_plans.SkillPlan | None:
        return skill_plans.load(self.folder.skill_plan)

    @property
    def workspace(self) -> Workspace:
        if not self._workspace:
            self._workspace = self._open(self.state.work.head)
            self.state.work.branch = self._workspace.branch
            if self.state.options.here:
                mends.bring_ignored_files(self._workspace)
            self.prepare(self._workspace)
        return self._workspace

    def lane(self, name: str, base: str, *, scratch: bool = False) -> Workspace:
        """A workspace beside the run's own, not yet set up. A scratch one saves nothing."""
        return self._open(base, lane=name, scratch=scratch)

    def _open(self, head: str, lane: str | None = None, *, scratch: bool = False) -> Workspace:
        state = self.state
        return Workspace.open(
            self.repo,
            self.settings,
            state.id,
            state.start,
            head,
            lane=lane,
            scratch=scratch,
            for_stranger=not state.trusted and self.settings.confine_strangers,
        )

    def prepare(self, workspace: Workspace) -> None:
        """Installs what an agent or a person needs there, and starts the project's services."""
        self.tell(Event(kind="activity", stage="set-up", text="preparing the workspace"))
        memory = self.state.verification.memory
        self.note(*preparing.set_up(self.checks_context(), workspace, memory))

    @property
    def second_workspace(self) -> SecondWorkspace:
        """Where the checks run on the base, and on variants of the work."""
        if not self._second:
            self._second = SecondWorkspace(self.checks_context(), self.workspace)
        return self._second

    def checks_context(self) -> Context:
        state = self.state
        given = bool(state.options.flags.get("checks")) and not state.options.inherits_checks
        return Context(
            settings=self.settings,
            request=state.request._replace(trusted=state.trusted),
            base=state.unproven_since,
            given=given,
            scratch=lambda name, commit: self.lane(name, commit, scratch=True),
            log_dir=self.folder.file("logs/checks"),
            process_dir=self.folder.process_dir,
            stop=self.controls.stop,
            step=lambda label, about: self.timed("check", label, about),
            wants_proof=not given or len(state.requirements) > 1,
            may_repair=state.verification.may_repair,
        )

    def save_work(self, snapshot: str | None = None) -> None:
        """Saves the workspace's files as the run's work, and notes which of them it changed."""
        state, present = self.state, snapshot or self.workspace.snapshot()
        if present == state.work.snapshot:
            return
        if present == state.work.head or self.workspace.changes(state.work.snapshot, present):
            state.work.snapshot = present
        state.work.files = self.workspace.changes(state.start.base, present)

    def update_changed_files(self) -> None:
        self.state.work.files = self.workspace.changes(self.state.start.base)

    @contextmanager
    def read_only(self, stage: str) -> Iterator[Workspace]:
        """A workspace that holds the run's work, in which whatever `stage` writes is undone."""
        work, workspace = self.state.work.snapshot, self.workspace
        workspace.restore(work)
        try:
            yield workspace
        finally:
            if edited := workspace.changes(work):
                kept = workspace.restore(work)
                self.note(
                    f"The read-only {stage} stage edited {one_line(', '.join(edited))}. That"
                    f" was left out; see it with `git diff {work[:12]} {kept}`."
                )

    def side_by_side(self, job: Callable[[T], None], items: Sequence[T]) -> None:
        """Lets every job finish, so that one's failure does not waste the others' work."""
        with ThreadPoolExecutor(self.settings.max_agents) as pool:
            try:
                futures = [pool.submit(job, item) for item in items]
                wait(futures)
            except KeyboardInterrupt:
                self.controls.stop.set()
                raise
        for future in futures:
            future.result()

    def withdraw_branch(self) -> None:
        """A revision that only answered a question needs no copy of the earlier run's branch."""
        if self.state.work.commits:
            self.close()
            run_refs.discard(self.repo, self.state.id)

    def close(self) -> None:
        if self._second:
            self._second.close()
        workspace, self._workspace, self._second, self.briefing = self._workspace, None, None, None
        if not workspace:
            return
        state = self.state
        try:
            if state.phase != "end":
                state.work.files = workspace.changes(state.start.base)
        finally:
            state.work.saved_ref = workspace.close()
        self.note(*workspace.notes)
