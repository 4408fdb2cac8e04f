"""Checks several runs together before they land, and finds those that break each other."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from sizeup import config, errors
from sizeup.checks import verification
from sizeup.checks.verification import Context, Memory
from sizeup.errors import SizeupError
from sizeup.pipeline.checkout_check import copy_of_checkout
from sizeup.pipeline.controls import Controls
from sizeup.pipeline.lines import Line
from sizeup.pipeline.run import Run
from sizeup.pipeline.state import State
from sizeup.text import count, some
from sizeup.workspace import objects
from sizeup.workspace.applying import Application, Conflict
from sizeup.workspace.git import Repo
from sizeup.workspace.versions import Versions


@dataclass(frozen=True, eq=False)
class Part:
    """One run's work."""

    state: State
    line: Line
    versions: Versions


@dataclass(frozen=True, eq=False)
class Candidate:
    """A run that the user wants to land."""

    own: Part
    needs: tuple[Part, ...] = ()  # the work that it is built on and the checkout lacks
    is_here: bool = False  # the checkout has all of it already


@dataclass
class Choice:
    taken: list[Candidate]
    left_out: dict[str, str] = field(default_factory=dict)  # by run, the reason
    checked: str | None = None  # the tree of `taken` together, on which the checks passed
    notes: list[str] = field(default_factory=list)


def parts_of(candidates: Iterable[Candidate]) -> list[Part]:
    """The work that is to land, each run once and after those that it is built on."""
    wanted = (one for one in candidates if not one.is_here)
    return list(dict.fromkeys(part for one in wanted for part in (*one.needs, one.own)))


def choose(repo: Repo, candidates: Sequence[Candidate], controls: Controls | None) -> Choice:
    """The runs that fit the checkout and pass the checks together."""
    order = parts_of(candidates)
    new = sorted((c for c in candidates if not c.is_here), key=lambda c: order.index(c.own))
    choice = Choice(new)
    if len(new) > 1:
        with copy_of_checkout(repo, config.load(repo.root), "apply", controls) as (start, context):
            _Combiner(repo, start.base, context, choice).narrow_choice()
    choice.taken += [one for one in candidates if one.is_here]
    return choice


class _Combiner:
    def __init__(self, repo: Repo, base: str, context: Context, choice: Choice) -> None:
        self._repo, self._base, self._context, self._choice = repo, base, context, choice
        self._checkout = Application(repo)
        self._trees: dict[tuple[Part, ...], str] = {(): objects.tree_of(repo.root, base)}
        self._failures: dict[str, str] = {}  # by tree; empty where the checks passed
        self._memory = Memory()
        self._checks_ran = False

    def narrow_choice(self) -> None:
        choice = self._choice
        while True:
            self._leave_out_conflicts()
            if not (choice.taken and self._failure(choice.taken)):
                break
            self._leave_out_failing()
        choice.checked = self._tree(parts_of(choice.taken))
        if len(choice.taken) > 1:
            together = count(len(choice.taken), "run")
            choice.notes.append(
                f"The checks pass on these {together} together."
                if self._checks_ran
                else f"No check ran on these {together} together."
            )

    def _leave_out_conflicts(self) -> None:
        """Of two runs that change the same lines the first lands, and the second can be revised."""
        fitting: list[Candidate] = []
        for one in list(self._choice.taken):
            if one not in self._choice.taken:
                continue
            try:
                self._tree(parts_of([*fitting, one]))
                fitting.append(one)
            except Conflict:
                run_id, paths = one.own.state.id, one.own.versions.paths_after(0)
                rivals = [c.own.state.id for c in fitting if paths & c.own.versions.paths_after(0)]
                self._leave_out(
                    one,
                    f"it conflicts with {f'run {some(rivals, 5)}' if rivals else 'your code'}. "
                    f'Go on with `sizeup revise --run {run_id} "Resolve the conflict"`.',
                )
            except SizeupError as error:
                self._leave_out(one, str(error).removeprefix("Nothing was applied: "))

    def _leave_out_failing(self) -> None:
        """Bisects twice: for the first run that makes the checks fail, and then for its partner."""
        taken = self._choice.taken
        last = self._first_failing(len(taken) - 1, lambda n: taken[: n + 1])
        culprit = taken[last]
        needed = self._first_failing(last, lambda n: [*taken[:n], culprit])
        failure = self._failure([*taken[:needed], culprit])
        if not needed:
            self._leave_out(culprit, f"on your present code, {failure}")
            return
        partner = taken[needed - 1]
        for one, other in ((partner, culprit), (culprit, partner)):
            other_id = other.own.state.id
            self._leave_out(
                one,
                f"it and run {other_id} break each other: together, {failure} "
                "Apply one of them, and revise the other.",
            )

    def _first_failing(self, known: int, group: Callable[[int], Sequence[Candidate]]) -> int:
        """The lowest number whose group fails, given that the group of `known` does."""
        return bisect_left(range(known), True, key=lambda n: bool(self._failure(group(n))))

    def _leave_out(self, candidate: Candidate, why: str) -> None:
        choice = self._choice
        choice.left_out[candidate.own.state.id] = why
        for one in choice.taken:
            if candidate.own in one.needs:
                choice.left_out[one.own.state.id] = f"it is built on run {candidate.own.state.id}."
        choice.taken = [one for one in choice.taken if one.own.state.id not in choice.left_out]

    def _tree(self, parts: Sequence[Part]) -> str:
        key: tuple[Part, ...] = ()
        for part in parts:
            before, key = self._trees[key], (*key, part)
            if key not in self._trees:
                self._trees[key] = self._checkout.with_work(part.versions, before)
        return self._trees[key]

    def _failure(self, group: Sequence[Candidate]) -> str:
        """What fails once these runs are in the checkout, or "" if nothing does."""
        parts = parts_of(group)
        tree = self._tree(parts)
        if tree not in self._failures:
            commit = objects.internal_commit(self._repo.root, tree, self._base, "Runs together")
            failures = (self._check(commit, one, parts) for one in _by_checks(parts))
            self._failures[tree] = next(filter(None, failures), "")
        return self._failures[tree]

    def _check(self, commit: str, state: State, parts: Sequence[Part]) -> str:
        """Runs on `commit` the checks that the run `state` was given, or else the project's."""
        settings = config.load(self._repo.root, **state.options.flags)
        passed = all(one.verdict == "passed" for one in state.verification.checks)
        given = bool(state.options.flags.get("checks")) and passed
        context = replace(self._context, settings=settings, given=given, wants_proof=False)
        if stranger := next((part.state for part in parts if not part.state.trusted), None):
            run = Run(self._repo, settings, stranger, Controls(), logs_events=False)
            context = replace(context, scratch=lambda name, at: run.lane(name, at, scratch=True))
        with context.scratch("together", commit) as workspace:
            checked = verification.run_checks(context, workspace, self._memory)
        if context.stop.is_set():
            raise errors.interrupted()
        self._checks_ran |= bool(checked.verdicts)
        if not checked.failed:
            return ""
        first = checked.failed[0]
        tests = [name for name in first.failing if name not in first.older]
        return f"`{first.command}` fails{f' ({some(tests, 3)})' if tests else ''}."


def _by_checks(parts: Sequence[Part]) -> list[State]:
    """One run for each distinct set of checks. The runs of a batch all have the same."""
    return list({repr(p.state.options.flags.get("checks")): p.state for p in parts}.values())
