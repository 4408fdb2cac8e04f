"""`sizeup apply`: brings into the checkout whatever of the chosen runs has not landed there yet."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from msgspec.structs import replace

from sizeup.errors import SizeupError, UsageError
from sizeup.pipeline import combining, finished_runs, lines
from sizeup.pipeline.combining import Candidate, Part
from sizeup.pipeline.controls import Controls
from sizeup.pipeline.lines import Fates, Line
from sizeup.pipeline.result import result
from sizeup.pipeline.run_folder import Folder
from sizeup.pipeline.state import State
from sizeup.text import count
from sizeup.workspace import applying, objects, run_refs
from sizeup.workspace.applying import Application, Applied, Conflict
from sizeup.workspace.git import Repo, current_branch, resolve

# Gives the runs of a batch that a run is built on, lowest first.
Blockers = Callable[[State], Sequence[State]]


def apply(
    repo: Repo,
    run_ids: Sequence[str],
    blockers: Blockers,
    controls: Controls | None = None,
    *,
    unfinished: bool = False,
) -> Applied:
    """Several runs are first checked together, and those that fail that are left out."""
    branch = current_branch(repo)
    if branch and not lines.is_users_branch(branch):
        raise UsageError(
            f"You are on {branch}, which is a run's own branch.",
            "Switch to the branch that should get the work, then apply again.",
        )
    with ExitStack() as held:
        gather = _Gatherer(repo, blockers, held, unfinished)
        candidates = [gather.candidate(run_id) for run_id in dict.fromkeys(run_ids)]
        choice = combining.Choice(candidates)
        if len(candidates) > 1:
            choice = combining.choose(repo, candidates, controls)
        applied = _land(repo, choice)
    for candidate in choice.taken:
        _record_earlier_runs(repo, candidate.own.line)
    return applied


class _Gatherer:
    """Takes each run's lock once, and finds the earlier work that it needs."""

    def __init__(self, repo: Repo, blockers: Blockers, held: ExitStack, unfinished: bool) -> None:
        self._repo, self._blockers, self._held, self._unfinished = repo, blockers, held, unfinished
        self._parts: dict[str, Part] = {}
        self._fates = Fates(repo)
        self._checkout = Application(repo)

    def candidate(self, run_id: str) -> Candidate:
        own = self._part(run_id)
        self._require_usable(own)
        if self._is_here(own):
            return Candidate(own, is_here=True)
        needs = []
        for state in (*self._blockers(own.state), *own.line.foundations()):
            if state.fate == "applied" and not lines.still_in_git(self._repo, state):
                continue
            if state.fate == "discarded":
                raise UsageError(
                    f"Run {run_id} is built on run {state.id}, which was discarded.",
                    f"Bring that back with `sizeup discard {state.id} --undo`, or discard this one "
                    "too and run the batch again.",
                )
            if not self._is_here(part := self._part(state.id)):
                needs.append(part)
        return Candidate(own, tuple(needs))

    def _part(self, run_id: str) -> Part:
        if run_id not in self._parts:
            folder = Folder(self._repo, run_id)
            self._held.enter_context(folder.held())
            state = finished_runs.with_its_work(self._repo, folder.load())
            line = Line(self._repo, state)
            versions = line.versions(state, finished_runs.tip(self._repo, state))
            self._parts[run_id] = Part(state, line, versions)
        return self._parts[run_id]

    def _require_usable(self, part: Part) -> None:
        state, status = part.state, result(part.state, "").status
        if not part.versions.last or state.account.answer:
            raise UsageError(f"Run {state.id} changed nothing.", "List runs with `sizeup runs`.")
        if status in ("failed", "paused") and not self._unfinished:
            raise UsageError(
                f"Run {state.id} {'failed' if status == 'failed' else 'is paused'}.",
                f"To take its work as it stands: sizeup apply {state.id} --unfinished",
            )

    def _is_here(self, part: Part) -> bool:
        return self._fates.is_in(self._checkout, part.state)


def _land(repo: Repo, choice: combining.Choice) -> Applied:
    steps: list[Applied] = []
    with applying.planning(repo) as checkout:
        parts = combining.parts_of(choice.taken)
        for part in parts:
            steps.append(_add(repo, checkout, part, named=len(parts) > 1))
        checkout.carry_out()
    present = [one.own for one in choice.taken if one.is_here]
    for part in present:
        said = "The run's changes are already in this checkout."
        files = tuple(sorted(part.versions.paths_after(0)))
        steps.append(_described(repo, part, Applied("already", said, files)))
    for part in (*parts, *(present if checkout.branch else ())):
        if part.state.fate == "discarded":
            run_refs.restore(repo, part.state.id)
        finished_runs.record_fate(repo, part.state, "applied")
    said_lines = [step.message for step in steps]
    if len(choice.taken) == 1 and choice.taken[0].needs:
        first = f"Run {choice.taken[0].own.state.id} is built on other runs, which go first."
        said_lines.insert(0, first)
    said_lines += _about_the_checks(repo, checkout, choice, parts, steps)
    said_lines += [f"Left out {run_id}: {why}" for run_id, why in choice.left_out.items()]
    changes = [step for step in steps if step.how != "already"] or steps
    ways = {step.how for step in changes}
    moved = bool(parts) and checkout.head != parts[0].state.start.head
    return replace(
        changes[-1] if changes else Applied("nothing", ""),
        **({"how": "edits"} if "edits" in ways else {}),
        message="\n".join(said_lines),
        files=tuple(sorted({path for step in changes for path in step.files})),
        commits=tuple(commit for step in changes for commit in step.commits),
        moved=moved,
        runs=tuple(step.run for step in steps),
        left_out=choice.left_out,
    )


def _add(repo: Repo, checkout: Application, part: Part, *, named: bool) -> Applied:
    run_id = part.state.id
    try:
        applied, landing = checkout.add(part.versions)
    except SizeupError as error:
        remedy = error.remedy
        if isinstance(error, Conflict):
            remedy += (
                f' Or have the agent do it: sizeup revise --run {run_id} "Resolve the conflict"'
            )
        raise SizeupError(
            f"Run {run_id}: {error.cause}" if named else error.cause, remedy
        ) from error
    if landing:  # Before the files change, so that a kill leaves no landing unrecorded.
        part.line.record(landing)
    return _described(repo, part, applied)


def _described(repo: Repo, part: Part, applied: Applied) -> Applied:
    state, told = part.state, result(part.state, "")
    said = [f"Run {state.id}: {told.title}", applied.message]
    if told.status == "unverified":
        said.append(f"This work is unverified. {told.message}")
    branch, head, tip = run_refs.branch(state.id), state.work.head, part.versions.tip
    if state.phase == "end" and tip != head:
        theirs = count(len(objects.commits_between(repo.root, head, tip)), "commit")
        said.append(f"That includes your own {theirs} on {branch}, which no check has seen.")
    elif resolve(repo.root, f"refs/heads/{branch}") not in (None, head, tip):
        said.append(f"You have changed {branch}. Your own commits there were left out.")
    return replace(applied, message="\n".join(said), run=state.id, status=told.status)


def _about_the_checks(
    repo: Repo,
    checkout: Application,
    choice: combining.Choice,
    parts: Sequence[Part],
    steps: Sequence[Applied],
) -> list[str]:
    """Says so if the checkout now holds other files than the checks saw."""
    if checkout.wanted == checkout.present:
        return []
    start = parts[-1].state.start
    checked = choice.checked or parts[-1].versions.tip
    others = set(objects.changed(repo.root, checked, checkout.wanted)).difference(start.left_out)
    if not others:
        return list(choice.notes)
    commits = sum(len(step.commits) for step in steps)
    why = "Your checkout has changed since the checks ran, so they saw other files"
    if checkout.head != start.head and not choice.checked:
        why = "Your branch has moved since the run began, so its checks ran on the older base"
    return [
        *choice.notes,
        f"{why} ({objects.a_few(others)}). "
        f"Check the result with `sizeup check --base HEAD{f'~{commits}' if commits else ''}`.",
    ]


def _record_earlier_runs(repo: Repo, line: Line) -> None:
    """A revision holds the work of the runs that it revises, so the user has accepted those."""
    for revision, earlier in zip(line.runs, line.runs[1:], strict=False):
        folder = Folder(repo, earlier.id)
        if revision.fate != "applied" or folder.is_live() or earlier.ended > revision.started:
            return  # It has gone on since, so it has work that the revision lacks.
        with folder.held():
            state = folder.load()
            if not state.fate and state.work.files:
                finished_runs.record_fate(repo, state, "applied")
        earlier.fate = "applied"
