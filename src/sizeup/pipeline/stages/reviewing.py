"""The reviewer's conversation: the review, and then the quality lenses that fit."""

import re
import shutil
from collections.abc import Collection, Sequence
from functools import cache, partial

from msgspec.structs import replace

from sizeup import errors
from sizeup.agents import choose
from sizeup.checks.preview import workspace_screenshots
from sizeup.errors import SizeupError
from sizeup.file_kinds import is_frontend, is_source
from sizeup.pipeline import calls, gaps, prompt_text, turn_guidance
from sizeup.pipeline.prompt_text import Section, instruction, wording
from sizeup.pipeline.requirements import Assessed, Shown, assess
from sizeup.pipeline.run import Run
from sizeup.pipeline.schemas import ReviewAnswer
from sizeup.pipeline.stage_results import Outcome, Result
from sizeup.pipeline.state import Reproduction, Review, State
from sizeup.pipeline.verdict import requirements_of
from sizeup.text import head, one_line, tail
from sizeup.workspace.run_workspace import Workspace

REPRODUCTION_SECONDS = 300  # a hang may be the very gap, so running out of time is failing
_CANNOT_START = (126, 127)  # a shell's exit codes

_USER_INTERFACE_PATH = r"(?i)(^|/)(cli|cmd|commands?|ui|views?|pages?|templates)([/.]|$)"


def is_needed(state: State) -> bool:
    """Whether a review could settle something that the checks have left open."""
    proof = state.verification.proof
    assert proof
    if proof.unverified:
        return False  # No review makes up for code that no check covers.
    left_open = state.parent and state.parent.left_open
    doubted = state.review.doubts and (left_open or proof.evidence != "given")
    return bool(
        proof.review
        or doubted
        or state.review.missed_rules
        or _requirements_that_are(state, "open")
    )


def review(run: Run) -> Result:
    state = run.state
    state.review.passed = False
    narrow = state.quick and _requirements_that_are(state, "tested")
    opening = wording("review", scope=wording("review-open" if narrow else "review-whole"))
    lenses = _lenses(run) if _lenses_join_the_review(run) else []
    if _ask_reviewer(run, "review", opening, lenses) is Outcome.GAPS:
        return Outcome.GAPS
    state.review.doubts = []
    state.review.passed, state.review.fixes, state.review.disputed = not state.quick, 0, False
    return Outcome.PASSED


def quality(run: Run) -> Result:
    lenses = [] if _lenses_join_the_review(run) else _lenses(run)
    if lenses:
        return _ask_reviewer(run, "compound_quality", wording("lenses"), lenses)
    run.state.review.gaps = ()
    return Outcome.PASSED


def _lenses_join_the_review(run: Run) -> bool:
    """Whether one turn does both, so that the code is probed once and fixed in one round.

    They stay apart if the two stages have different settings, and for an --agent-cmd.
    """
    stages = run.settings.stages
    alike = stages.get("review") == stages.get("compound_quality")
    return alike and not _is_users_program(run, "review")


def _is_users_program(run: Run, stage: str) -> bool:
    return choose.for_stage(run.settings, stage)[0].name == "command"


def _lenses(run: Run) -> list[str]:
    state, settings, skills = run.state, run.settings, run.skills
    domains = (skills.issue_type, *skills.secondary_domains) if skills else ()
    preview = bool(settings.preview_command and settings.preview_url)
    return fitting_lenses(state.work.files, domains, preview=preview) if state.plan.steps else []


def fitting_lenses(files: Sequence[str], domains: Collection[str], *, preview: bool) -> list[str]:
    sources = [path for path in files if is_source(path)]
    frontend = any(map(is_frontend, sources))
    wanted = {
        "adversarial": bool(sources),
        "end-to-end": len(sources) > 1 or frontend,
        "persona": frontend
        or any(re.search(_USER_INTERFACE_PATH, path) for path in sources)
        or (not sources and "documentation" in domains),
        "visual": preview and frontend,
    }
    return [lens for lens, fits in wanted.items() if fits]


def _ask_reviewer(run: Run, stage: str, opening: str, lenses: list[str]) -> Outcome:
    """One turn of the reviewer, with every reproduction run on the work as it now is."""
    review = run.state.review
    with run.read_only(stage) as workspace:
        attempt = cache(partial(_reproduce, run, workspace))
        failing = [
            replace(one, output=tried.output)
            for one in review.reproductions
            if (tried := attempt(one.command)).failed
        ]
        images = _screenshots(run, workspace) if "visual" in lenses else ()
        lenses = [lens for lens in lenses if images or lens != "visual"]
        openings = [opening, *(wording(f"lens-{lens}") for lens in lenses)]
        turn = calls.Turn(
            stage=stage,
            joined_stage="compound_quality" if lenses else "",
            thread=review.thread,
            sections=_sections(run, openings, failing, images),
            about=", ".join(lenses),
            images=images,
            workspace=workspace,
        )
        answer = calls.call_for(run, turn, ReviewAnswer)[0]
    # The reviewer's own edits are undone by now, so a reproduction sees only the work.
    trusting = _is_users_program(run, stage)
    found = gaps.sort(answer.gaps, _quotable(run), attempt, take_on_trust=trusting)
    who = "After a fix, the reviewer" if review.gaps else "The reviewer"
    remarks = [f"{who} remarked: {note}" for note in answer.notes]
    run.note(*(" ".join(head(note, 700).split()) for note in (*found.notes, *remarks)))

    withdrawn = [one for number, one in enumerate(failing, 1) if number in answer.withdrawn]
    run.note(*(f"The reviewer withdrew a gap: {one_line(one.gap, 300)}" for one in withdrawn))
    _record(review, found, failing, {one.command for one in withdrawn})
    review.snapshot = run.state.work.snapshot
    return Outcome.GAPS if review.gaps else Outcome.PASSED


def _record(
    review: Review, found: gaps.Sorted, failing: list[Reproduction], withdrawn: set[str]
) -> None:
    """The open gaps are those just found, and the earlier ones whose reproductions still fail."""
    earlier = [one for one in (*review.reproductions, *failing) if one.command not in withdrawn]
    by_command = {one.command: one for one in (*earlier, *found.reproductions)}
    still_open = [by_command[one.command].gap for one in failing if one.command in by_command]
    review.reproductions = list(by_command.values())
    review.gaps = tuple(dict.fromkeys([*still_open, *found.gaps]))
    review.all_gaps = list(dict.fromkeys([*review.all_gaps, *review.gaps]))


def _reproduce(run: Run, workspace: Workspace, command: str) -> gaps.Tried:
    with run.timed("check", "reproduction", one_line(command)) as step:
        done = workspace.run(
            ["bash", "-c", command] if shutil.which("bash") else command,
            timeout=min(REPRODUCTION_SECONDS, run.settings.check_timeout),
            stop=run.controls.stop,
            process_dir=run.folder.process_dir,
            log=run.folder.file("logs/reproductions.log"),
        )
        step.ok = done.ended == "exit" and done.code == 0
    if workspace.changes(run.state.work.snapshot):
        workspace.restore(run.state.work.snapshot)
    if run.controls.stop.is_set():
        raise errors.interrupted()
    return gaps.Tried(not step.ok, tail(done.output.strip(), 1200), done.code not in _CANNOT_START)


def _requirements_that_are(state: State, evidence: Shown) -> list[Assessed]:
    assessed = assess(requirements_of(state), state.verification.proof)
    return [one for one in assessed if one.evidence == evidence]


def _open_points(state: State) -> list[str]:
    proof = state.verification.proof
    return [*(proof.review if proof else ()), *state.review.doubts]


def _quotable(run: Run) -> list[str]:
    """Everything that the change has to meet, in the words that the reviewer was given."""
    state, parent = run.state, run.state.parent
    exchanges = [*state.exchanges, *(parent.exchanges if parent else ())]
    return [
        state.whole_request,
        *(one.text for one in state.requirements),
        *(f"{one.question}\n{one.answer}" for one in exchanges),
        *(parent.left_open if parent else ()),
        *(fact for step in state.plan.steps for fact in step.done_when),
        *_open_points(state),
        *(rule.text for rule in turn_guidance.rules_for(run, "review").rules),
    ]


def _sections(
    run: Run, opening: list[str], failing: list[Reproduction], images: tuple[str, ...]
) -> list[Section]:
    """After a fix, a reviewer whose conversation goes on is shown that fix alone."""
    state, review, skills = run.state, run.state.review, run.skills
    fixed = bool(review.gaps and review.snapshot)
    checks = [
        f"`{one.command}`: {one.verdict}"
        + (f" (failing: {', '.join(one.failing[:20])})" if one.failing else "")
        for one in state.verification.checks
    ]
    untested = [one.describe() for one in _requirements_that_are(state, "open")]
    departures = [one.describe() for one in _requirements_that_are(state, "departed")]
    criteria = [fact for step in state.plan.steps for fact in step.done_when]
    numbered = [f"{number}. {one.describe()}" for number, one in enumerate(failing, 1)]
    changed_since = prompt_text.change(run, review.snapshot) if review.snapshot else []
    return [
        Section(None, opening, "fresh" if fixed else "always"),
        *([instruction("review-fix")._replace(send="continued")] if fixed else []),
        *prompt_text.request(run),
        Section("Open: is each of these requirements met?", untested, listed=True),
        Section(
            "Open: each of these is a gap unless the request or the code justifies it",
            _open_points(state),
            listed=True,
        ),
        Section("Departures that the user will be told of, so no gaps", departures, listed=True),
        Section("The plan is done when", criteria, listed=True),
        Section("Focus on", skills.review_focus if skills else (), listed=True),
        Section("Risks", skills.risk_areas if skills else (), listed=True),
        Section("Checks that sizeup ran on this commit", checks, listed=True),
        Section("Gaps raised earlier, since worked on", review.all_gaps, "fresh", listed=True),
        Section("The design", [state.plan.design]),
        Section("The author's account", state.account.summaries),
        Section("What the author chose", state.account.choices, listed=True),
        Section("The diff", prompt_text.change(run, state.unproven_since), "fresh"),
        Section("The fix", changed_since, "continued"),
        Section(
            "Still failing", [wording("still-failing"), *numbered] if failing else (), "always"
        ),
        Section("Screenshots", images, "always", listed=True),
        Section("How to answer", [wording("gaps")]),
    ]


def _screenshots(run: Run, workspace: Workspace) -> tuple[str, ...]:
    command, url = run.settings.preview_command, run.settings.preview_url
    assert command and url
    folder = run.folder.file(f"screenshots/{run.state.review.fixes + 1}")
    try:
        process_dir = run.folder.process_dir
        return tuple(workspace_screenshots(command, url, workspace, folder, process_dir))
    except SizeupError as error:
        run.note(f"The visual lens was skipped. {error}")
        return ()
