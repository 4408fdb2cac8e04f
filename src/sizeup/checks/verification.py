"""Runs a project's checks on a change, and says what their passing is worth."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Protocol, TypeVar

import msgspec
from msgspec.structs import replace

from sizeup import errors
from sizeup.checks import (
    check_verdict,
    code_changes,
    detection,
    proof,
    recipes,
    results,
    setup,
    tampering,
)
from sizeup.checks.check_verdict import Verdict
from sizeup.checks.code_changes import File
from sizeup.checks.detection import Check
from sizeup.checks.manifests import Tree
from sizeup.checks.proof import Proof
from sizeup.checks.recipes import Recipe
from sizeup.checks.results import CheckResult
from sizeup.checks.steps import NotRun
from sizeup.config.settings import Settings
from sizeup.request import Request
from sizeup.text import one_line, some, tail
from sizeup.workspace import objects
from sizeup.workspace.run_workspace import Workspace

__all__ = [
    "Checked", "Context", "Memory", "Proof", "Verdict",
    "baseline", "commands_for_agent", "prove", "run_checks", "try_recipe",
]  # fmt: skip

T = TypeVar("T")

OUTPUT_CHARACTERS = 6000
MOST_TESTS_RETRIED = 3  # more failures than this are not put down to chance
# Without the fix for a hang, its test hangs. So a variant gets only so many times the usual time.
PROOF_SLOWDOWN, LEAST_PROOF_SECONDS = 5, 60
BEFORE = "before the change"
_BUILT_BY_ITS_TESTS = ("cargo build", "go build")


class Step(Protocol):
    ok: bool


class Propose(Protocol):
    def __call__(self, prompt: str, shape: type[T], /) -> T:
        """Asks the agent, which may only read, for an answer of that shape."""


@dataclass(frozen=True, kw_only=True)
class Context:
    settings: Settings
    request: Request | None
    base: str  # the commit that the change is measured from
    given: bool  # the checks came from this run's --check
    here: bool  # the workspace is the user's checkout
    scratch: Callable[[str, str], AbstractContextManager[Workspace]]  # by name and commit
    log_dir: str
    process_dir: str | None
    stop: threading.Event
    step: Callable[[str, str], AbstractContextManager[Step]]  # by label and subject
    propose: Propose | None = None
    may_format: bool = True  # whether formatters may rewrite the changed files

    @property
    def trusted(self) -> bool:
        return self.request is None or self.request.trusted


class Memory(msgspec.Struct):
    baseline: dict[str, CheckResult] = {}  # each check's result before the change
    work: str = ""  # the tree that the next three are about
    latest: dict[str, CheckResult] = {}
    failed_once: dict[str, tuple[str, ...]] = {}  # checks, with the tests that failed
    proof: Proof | None = None
    checks: tuple[Check, ...] = ()  # those chosen for that tree
    recipe: Recipe | None = None
    brought: tuple[str, ...] = ()  # ignored files of the checkout that the checks need
    causes: dict[str, str] = {}  # what the workspace lacks, by the check that failed before
    rounds: int = 0


class Checked(msgspec.Struct, frozen=True):
    work: str  # the snapshot that was checked
    verdicts: tuple[Verdict, ...] = ()
    ignored: tuple[str, ...] = ()  # new files that no commit holds
    notes: tuple[str, ...] = ()
    not_run: tuple[NotRun, ...] = ()
    old_failures: tuple[str, ...] = ()  # the tests or checks that fail on the base too

    @property
    def failed(self) -> list[Verdict]:
        return [one for one in self.verdicts if one.verdict == "failed"]


def commands_for_agent(
    context: Context, workspace: Workspace, memory: Memory, likely_files: Sequence[str] = ()
) -> tuple[str, ...]:
    """The checks to name in the builder's prompt."""
    checks = _Verifier(context, workspace, memory)
    changed = workspace.changes(context.base)
    with checks.held:
        found = checks.choose(changed, [*likely_files, *changed] or None)
        found = found or checks.choose(changed, None)
    if context.settings.checks is None:
        tree = Tree(workspace.path, workspace.files)
        found = [results.for_agent(check, tree) for check in found]
    return tuple(map(str, found))


def baseline(context: Context, workspace: Workspace, memory: Memory) -> None:
    """Tries the checks in the user's checkout before it is edited: no worktree has all it has."""
    checks, before = _Verifier(context, workspace, memory), workspace.snapshot()
    checks.prepare(workspace, None)
    for check in checks.choose((), None):
        memory.baseline[str(check)] = checks.run(check, workspace, BEFORE)
    workspace.restore(before)


def run_checks(context: Context, workspace: Workspace, memory: Memory) -> Checked:
    """Checks a snapshot of the workspace, cheapest first, up to the first failure that is new."""
    memory.rounds += 1
    checks = _Verifier(context, workspace, memory)
    with checks.held:
        checked = checks.check()
        if checks.wants_a_recipe(checked) and checks.learn_a_recipe():
            checked = checks.check()
    return replace(checked, notes=tuple(dict.fromkeys(checks.notes)))


def prove(context: Context, workspace: Workspace, memory: Memory, checked: Checked) -> Proof:
    """What `checked` shows about the change. With a failed check, it shows nothing."""
    checks = _Verifier(context, workspace, memory)
    with checks.held:
        found = checks.prove(checked)
    flags = tuple(tampering.flags(workspace.repo.root, context.base, checked.work))
    flaky = tuple(_flaky(one) for one in checked.verdicts if one.verdict == "flaky")
    return replace(
        found,
        review=(*flags, *(() if context.given else flaky), *found.review),
        notes=(*flags, *flaky, *found.notes),
    )


def try_recipe(
    context: Context, workspace: Workspace, proposed: Recipe
) -> tuple[Recipe, list[str]]:
    """The part of a recipe that works on the base commit, and a note for each other part."""
    recipe, notes = recipes.vetted(proposed)
    checks, kept = _Verifier(context, workspace, Memory(recipe=recipe)), []
    if not recipe.checks:
        return replace(recipe, setup=()), notes
    try:
        checks.prepare(workspace, None)
    except errors.Paused:
        raise
    except errors.SizeupError as error:
        return Recipe(sources=recipe.sources), [
            *notes,
            f"The proposed set-up failed. {error.cause}",
        ]
    for step, check in zip(recipe.checks, recipe.as_checks(), strict=True):
        result = checks.run(check, workspace, "recipe")
        if result.passed and not result.vacuous:
            kept.append(step)
        else:
            why = "ran nothing" if result.vacuous else "fails on the present commit"
            last = one_line(result.output.strip().rpartition("\n")[2], 120)
            notes.append(f"The proposed `{check}` was left out: it {why}. {last}".strip())
    return replace(recipe, checks=tuple(kept), setup=recipe.setup if kept else ()), notes


def _for_prose(checks: list[Check], files: list[File]) -> list[Check]:
    """No tests. Comments can matter to a type checker, and that may need the builds before it."""
    commented = any(file.is_program for file in files)
    kept = [
        check
        for check in checks
        if check.kind in ("format", "lint") or (commented and check.kind != "test")
        if any(file.path.endswith(check.suffixes or "") for file in files)
    ]
    while kept and kept[-1].kind == "build":
        kept.pop()
    return kept


def _origin(check: Check) -> tuple[str, ...]:
    return check.source, check.folder, check.kind, check.command.split()[0]


def _flaky(verdict: Verdict) -> str:
    tests = f" ({some(verdict.failing, 5)})" if verdict.failing else ""
    return f"`{verdict.command}` is flaky: it failed{tests}, then passed on the same files."


class _Verifier:
    def __init__(self, context: Context, workspace: Workspace, memory: Memory) -> None:
        self.context, self.workspace, self.memory = context, workspace, memory
        self.root = workspace.repo.root
        self.notes: list[str] = []
        self.held = ExitStack()  # keeps the scratch copy open from its first use
        self._side: Workspace | None = None
        self._shown: tuple[str, dict[Check, CheckResult]] = ("", {})  # its tree, and builds of it
        self._changed: list[str] | None = None
        self._dropped: list[Check] = []  # the base's checks that the change does away with
        if memory.recipe is None and context.settings.checks is None:
            memory.recipe = recipes.recall(workspace.repo, context.base)

    # Which checks

    def choose(self, changed: Sequence[str], about: Sequence[str] | None) -> list[Check]:
        """The base's checks, which no edit can swap, and those that the change brings."""
        settings, path = self.context.settings, self.workspace.path
        found = list(dict.fromkeys(detection.find(path, settings, about, self.workspace.files)))
        if settings.checks is not None:
            return found
        gone = any(not os.path.lexists(f"{path}/{name}") for name in changed)
        edited = not set(changed).isdisjoint(detection.sources(path, self.workspace.files))
        if gone or edited:
            base = self._scratch(self.context.base)
            original = detection.find(base.path, settings, about, base.files)
            kept = [check for check in original if os.path.isdir(f"{path}/{check.folder}")]
            if not edited:  # A linter that is given its files by name is now given others.
                linters = {_origin(check) for check in found if check.kind != "test"}
                kept = [check for check in kept if _origin(check) not in linters]
            self._dropped = [check for check in kept if str(check) not in map(str, found)]
            found += self._dropped
        learned = self.memory.recipe.as_checks() if self.memory.recipe else []
        return found + [check for check in learned if str(check) not in map(str, found)]

    # Running them

    def prepare(self, workspace: Workspace, changed: Sequence[str] | None) -> list[str]:
        context, recipe = self.context, self.memory.recipe
        settings = recipes.with_setup(context.settings, recipe)
        if self.memory.brought:
            workspace.bring(self.memory.brought)
        log = self._log("set-up")
        return setup.prepare(
            workspace, settings, context.process_dir, log, context.stop, changed=changed
        )

    def run(
        self, check: Check, workspace: Workspace, label: str = "", only: Sequence[str] = ()
    ) -> CheckResult:
        name = f"{self.memory.rounds:02}-check{'-before' if label == BEFORE else ''}"
        with self.context.step(label, str(check)) as step:
            result = results.run(check, workspace, only=only, **self._limits(name))
            step.ok = result.passed
        self._unless_stopped()
        return result

    def check(self) -> Checked:
        context, workspace, memory = self.context, self.workspace, self.memory
        ignored = tuple(workspace.put_aside_ignored())
        work = workspace.snapshot()
        files = code_changes.read(self.root, context.base, work, not context.given)
        if not files:
            return Checked(work, (), ignored)
        self._changed = changed = [file.path for file in files]
        chosen = self.choose(changed, changed)
        if not context.given and all(file.role == "prose" for file in files):
            chosen = _for_prose(chosen, files)
        memory.checks = tuple(chosen)
        if chosen:
            self.notes += self.prepare(workspace, changed)
        verdicts: list[Verdict] = []
        # Past one rewrite for each check, they are undoing each other's work.
        rewrites = len(chosen) if context.may_format else 0
        while len(verdicts) < len(chosen):
            self._turn_to(work)
            check = chosen[len(verdicts)]
            result = self.run(check, workspace)
            if check.fix and rewrites and not result.passed:
                present = [path for path in changed if os.path.isfile(f"{workspace.path}/{path}")]
                results.format_files(
                    check, workspace, present, complaint=result.output, **self._limits("format")
                )
            written = workspace.changes(work)
            if rewritten := sorted(set(changed).intersection(written)):
                if rewrites:  # Every check then starts again, so that all see the same files.
                    work = self._adopt(work, rewritten)
                    rewrites, verdicts = rewrites - 1, []
                    continue
                said = f"{result.output}\nIt rewrote {objects.a_few(rewritten)}."
                result = replace(result, passed=False, output=said)
                workspace.restore(work)
            elif written and (tracked := sorted(self._paths(work).intersection(written))):
                workspace.restore(work)  # The next check must see what is committed.
                self.notes.append(
                    f"`{check}` rewrites {objects.a_few(tracked)}. That is not part of the change."
                )
            verdicts.append(self._judge(check, result, work))
            if verdicts[-1].verdict == "failed":
                if check in self._dropped:
                    self.notes.append(
                        f"The change does away with `{check}`, but the checks that judge it are "
                        "those from before. If that is meant, name the new ones with --check."
                    )
                break
        if workspace.changes(work):
            workspace.restore(work)
        return Checked(work, tuple(verdicts), ignored)

    def _paths(self, commit: str) -> set[str]:
        listed = objects.plumb(self.root, "ls-tree", "-r", "-z", "--name-only", commit)
        return set(objects.entries(listed))

    def _adopt(self, work: str, rewritten: Sequence[str]) -> str:
        """Makes a formatter's edits to the change part of it. What else it wrote is left out."""
        workspace = self.workspace
        if self.context.here:
            workspace.restore(work)
        else:
            tree = code_changes.with_paths(self.root, work, workspace.snapshot(), rewritten)
            workspace.restore(objects.internal_commit(self.root, tree, work, "Formatted"))
        return workspace.snapshot()

    def _turn_to(self, work: str) -> None:
        memory, tree = self.memory, objects.tree_of(self.root, work)
        if memory.work != tree:
            memory.work, memory.latest, memory.failed_once = tree, {}, {}
        memory.proof = None

    def _judge(self, check: Check, result: CheckResult, work: str) -> Verdict:
        context, memory, name = self.context, self.memory, str(check)
        before, moved = None, {}
        if result.vacuous or not result.passed:
            moved = code_changes.moves(self.root, context.base, work)
            brought, before = memory.brought, self._before(check)
            if memory.brought != brought:
                self.notes += self.prepare(self.workspace, self._changed)
                result = self.run(check, self.workspace)
        verdict = check_verdict.verdict(context.request, before, result, moved)
        if verdict == "failed" and not result.vacuous:
            again = name in memory.failed_once
            memory.failed_once[name] = result.failures
            few = 0 < len(result.failures) <= MOST_TESTS_RETRIED
            if few and not again and before and before.passed and result.complete:
                second = self.run(check, self.workspace, "once more")
                if second.passed and not second.vacuous:
                    result, verdict = second, "passed"
        memory.latest[name] = result
        output = tail(result.output, OUTPUT_CHARACTERS)
        if verdict == "passed" and name in memory.failed_once:
            return Verdict(name, "flaky", output, memory.failed_once[name])
        older = check_verdict.older_failures(context.request, before, moved) if before else []
        still = tuple(test for test in older if test in result.failures)
        return Verdict(name, verdict, output, result.failures, still)

    def _before(self, check: Check) -> CheckResult | None:
        """How a check did without the change. A run whose checks pass never pays for this."""
        memory, name, base = self.memory, str(check), self.context.base
        if name not in memory.baseline:
            side = self._scratch(base)
            if not os.path.isdir(f"{side.path}/{check.folder}"):
                return None
            result = self._attempt(check, base, (), BEFORE)
            if not result.passed:
                result = self._blame_workspace(check, result, side)
            memory.baseline[name] = result
        return memory.baseline[name]

    def _blame_workspace(self, check: Check, result: CheckResult, side: Workspace) -> CheckResult:
        """Mends or names what the user's checkout has and a worktree lacks."""
        memory, said = self.memory, f"{check}\n{result.output}"
        if siblings := check_verdict.missing_siblings(self.root, side.path, said):
            memory.causes[str(check)] = (
                f"It looks for {objects.a_few(siblings)}, which is beside your checkout and not "
                "beside the workspace: use --here."
            )
        if not (missing := check_verdict.missing_files(self.root, side.path, said)):
            return result
        names, them = objects.a_few(missing), "it" if len(missing) == 1 else "them"
        if self.context.trusted and side.bring(missing):  # Not for a stranger's request to read.
            memory.brought, self._shown = (*memory.brought, *missing), ("", {})
            result = self._attempt(check, self.context.base, (), BEFORE)
            self.notes.append(
                f"`{check}` needs {names}, which git ignores, so the workspace got a copy. "
                f"List {them} in .worktreeinclude to have {them} from the start."
                if result.passed
                else f"The workspace got a copy of {names}, but `{check}` fails with {them} too."
            )
            return result
        memory.causes[str(check)] = (
            f"The workspace lacks {names}, which git ignores. If the check needs {them}, "
            f"list {them} in .worktreeinclude."
        )
        return result

    # The scratch copy

    def _scratch(self, tree: str) -> Workspace:
        if not self._side:
            self._side = self.held.enter_context(self._opened())
        assert self._side.slot
        if self._shown[0] != tree:
            self._side.slot.files.become(tree)
            self._shown = ("", {})
        return self._side

    @contextmanager
    def _opened(self) -> Iterator[Workspace]:
        with self.context.scratch("checks", self.context.base) as side:
            try:
                yield side
            finally:
                self._side, self._shown = None, ("", {})

    def _attempt(self, check: Check, tree: str, only: Sequence[str], label: str) -> CheckResult:
        """Runs `check` on `tree` in the scratch copy, after the builds that it may rest on."""
        side = self._scratch(tree)
        if self._shown[0] != tree:
            side.put_aside_ignored()
            made = side.slot.record.outputs if side.slot else ()
            if label or not all(os.path.lexists(f"{side.path}/{path}") for path in made):
                try:  # Set-up may be what builds the project.
                    self.prepare(side, self._changed)
                except errors.SizeupError as error:
                    self._unless_stopped()
                    return CheckResult(str(check), False, error.cause, complete=False)
            self._shown = (tree, {})
        built = self._shown[1]

        def run(one: Check, only: Sequence[str] = ()) -> CheckResult:
            if label:
                return self.run(one, side, label)
            limits = self._limits("proof")
            if (took := self.memory.latest.get(str(one))) and one.kind == "test":
                enough = max(LEAST_PROOF_SECONDS, PROOF_SLOWDOWN * took.seconds)
                limits["timeout"] = min(limits["timeout"], enough)
            result = results.run(one, side, only=only, **limits)
            self._unless_stopped()
            return result

        for build in takewhile(check.__ne__, self.memory.checks):
            if build.kind != "build" or build.command.startswith(_BUILT_BY_ITS_TESTS):
                continue
            if build not in built:
                built[build] = run(build)
            # A build that fails on the change itself says nothing about a variant of it.
            if not (label or built[build].passed) and self.memory.latest[str(build)].passed:
                return built[build]
        return run(check, only)

    # Proof

    def prove(self, checked: Checked) -> Proof:
        if self.memory.proof is None or self.memory.work != objects.tree_of(
            self.root, checked.work
        ):
            self.memory.proof = self._prove(checked)
        return self.memory.proof

    def _prove(self, checked: Checked) -> Proof:
        context, memory = self.context, self.memory
        files = code_changes.read(self.root, context.base, checked.work, not context.given)
        if checked.failed or not files:
            return Proof()
        wording = all(file.role in ("prose", "examples") for file in files)
        ran = {check: memory.latest[str(check)] for check in memory.checks}
        passed = {check: r for check, r in ran.items() if r.passed and not r.vacuous}
        shortfall = self._shortfall(checked, ran)
        if wording and not context.given:  # Prose needs no check, so none that is broken matters.
            notes = shortfall.unverified if shortfall else ()
            return replace(proof.of_prose(context.request, files), notes=notes)
        if shortfall:
            blind = () if any(c.kind == "test" for c in passed) else (f.path for f in files)
            old = any(one.verdict == "failed before" for one in checked.verdicts)
            return replace(shortfall, unseen=() if old else tuple(blind))
        if context.given and passed:
            return Proof(evidence="given")
        if not passed:
            paths = [file.path for file in files if file.role not in ("prose", "examples")]
            cause = f"No check was found to run on {objects.a_few(paths)}."
            return Proof(unverified=(cause,), remedy=proof.ADD_A_CHECK, unseen=tuple(paths))
        return self._experiment(checked.work, files, passed)

    def _shortfall(self, checked: Checked, ran: dict[Check, CheckResult]) -> Proof | None:
        """Names the checks that did not pass, though the change is not to blame."""
        sentences, remedy = [], proof.ADD_A_CHECK
        moved = code_changes.moves(self.root, self.context.base, checked.work)
        tested = any(check.kind == "test" and not r.vacuous for check, r in ran.items())
        for (check, result), one in zip(ran.items(), checked.verdicts, strict=True):
            if one.verdict == "failed before":
                before, is_test = self.memory.baseline[one.command], check.kind == "test"
                sentences.append(check_verdict.old_failure(before, result, moved, is_test=is_test))
                remedy = "Mend that check, or name another with --check."
            # One package without tests is no fault. Proof finds out if the others see the change.
            elif one.verdict == "ran nothing" and not (tested and result.passed):
                last = one_line(result.output.strip().rpartition("\n")[2], 100).rstrip(".")
                if check.kind == "test":
                    sentences.append(f"`{check}` ran no test or could not start.")
                else:
                    sentences.append(f"`{check}` could not start ({last}).")
                    remedy = "Install what it needs, or set `checks` in sizeup.toml."
            else:
                continue
            sentences += filter(None, [self.memory.causes.get(one.command)])
        return Proof(unverified=tuple(sentences), remedy=remedy) if sentences else None

    def _experiment(self, work: str, files: list[File], passed: dict[Check, CheckResult]) -> Proof:
        self._changed, ready = [file.path for file in files], False

        def attempt(check: Check, tree: str, only: Sequence[str]) -> CheckResult:
            nonlocal ready
            if not ready:  # Every variant is tried with the dependencies of the change.
                self.prepare(self._scratch(work), self._changed)
                ready = True
            return self._attempt(check, tree, only, "")

        prover = proof.Prover(
            self.root,
            work,
            files,
            passed,
            attempt,
            selects=lambda check: results.can_select(
                check, self.workspace.path, self.workspace.files
            ),
            same_place=not self.context.here,
        )
        with self.context.step("proof", "do the checks see the change?") as step:
            found = prover.prove(self.context.request)
            step.ok = not found.unverified
        return found

    # Recipes

    def wants_a_recipe(self, checked: Checked) -> bool:
        context = self.context
        free = context.settings.checks is None and self.memory.recipe is None
        return bool(context.propose and free and self.prove(checked).unseen)

    def learn_a_recipe(self) -> bool:
        context, memory = self.context, self.memory
        assert context.propose and memory.proof
        memory.recipe = Recipe()
        try:
            proposed = context.propose(recipes.prompt(memory.checks, memory.proof.unseen), Recipe)
        except errors.Paused:
            memory.recipe = None
            raise
        except errors.SizeupError as error:
            self.notes.append(f"The agent proposed no checks. {error.cause}")
            return False
        known = set(map(str, memory.checks))
        fresh = replace(
            proposed, checks=tuple(s for s in proposed.checks if s.command not in known)
        )
        memory.recipe, notes = try_recipe(context, self._scratch(context.base), fresh)
        self._shown = ("", {})
        self.notes += notes
        if context.trusted:
            recipes.remember(self.workspace.repo, context.base, memory.recipe)
        if commands := [f"`{step.command}`" for step in memory.recipe.checks]:
            self.notes.append(
                f"No detected check saw the change, so the agent found {some(commands, 5)}. "
                "`sizeup init` writes a project's checks to sizeup.toml."
            )
        return bool(commands)

    def _log(self, name: str) -> str:
        os.makedirs(self.context.log_dir, exist_ok=True)
        return os.path.join(self.context.log_dir, f"{name}.log")

    def _limits(self, name: str) -> dict[str, Any]:
        context = self.context
        return {
            "timeout": context.settings.check_timeout,
            "stop": context.stop,
            "process_dir": context.process_dir,
            "log": self._log(name),
        }

    def _unless_stopped(self) -> None:
        if self.context.stop.is_set():
            raise errors.interrupted()
