"""The reviewer's conversation: the review, and then the quality lenses that fit."""

import re
from collections.abc import Collection, Sequence

from sizeup.checks.preview import confined_screenshots, screenshots
from sizeup.errors import SizeupError
from sizeup.file_kinds import is_frontend, is_source
from sizeup.pipeline import calls, prompt_text
from sizeup.pipeline.prompt_text import Section, instruction, wording
from sizeup.pipeline.run import Run
from sizeup.pipeline.schemas import ReviewAnswer
from sizeup.pipeline.stage_results import Outcome, Result
from sizeup.pipeline.state import State
from sizeup.text import head
from sizeup.workspace.run_workspace import Workspace

MAX_GAPS = 20

_FACES_PEOPLE = r"(?i)(^|/)(cli|cmd|commands?|ui|views?|pages?|templates)([/.]|$)"


def is_needed(state: State) -> bool:
    """Whether a review could settle something that the checks have left open."""
    proof = state.verification.proof
    assert proof
    if proof.unverified:
        return False  # No review makes up for code that no check covers.
    left_open = state.parent and state.parent.left_open
    doubted = state.review.doubts and (left_open or proof.evidence != "given")
    return bool(proof.review or doubted or state.review.missed_rules)


def review(run: Run) -> Result:
    state = run.state
    with run.read_only("review") as workspace:
        _look(run, "review", [wording("review")], workspace)
    if state.review.gaps:
        return _send_back(run)
    state.review.doubts = []
    state.review.passed, state.review.fixes, state.review.disputed = not state.quick, 0, False
    return Outcome.PASSED


def quality(run: Run) -> Result:
    state, settings, skills = run.state, run.settings, run.skills
    domains = (skills.issue_type, *skills.secondary_domains) if skills else ()
    preview = bool(settings.preview_command and settings.preview_url)
    lenses = fitting_lenses(state.work.files, domains, preview=preview) if state.plan.steps else []
    if not lenses:
        state.review.gaps = ()
        return Outcome.PASSED
    with run.read_only("compound_quality") as workspace:
        images = _screenshots(run, workspace) if "visual" in lenses else ()
        lenses = [lens for lens in lenses if images or lens != "visual"]
        opening = [wording("lenses"), *(wording(f"lens-{lens}") for lens in lenses)]
        _look(run, "compound_quality", opening, workspace, ", ".join(lenses), images)
    return _send_back(run) if state.review.gaps else Outcome.PASSED


def fitting_lenses(files: Sequence[str], domains: Collection[str], *, preview: bool) -> list[str]:
    sources = [path for path in files if is_source(path)]
    frontend = any(map(is_frontend, sources))
    wanted = {
        "adversarial": bool(sources),
        "end-to-end": len(sources) > 1 or frontend,
        "persona": frontend
        or any(re.search(_FACES_PEOPLE, path) for path in sources)
        or (not sources and "documentation" in domains),
        "visual": preview and frontend,
    }
    return [lens for lens, fits in wanted.items() if fits]


def _look(
    run: Run,
    stage: str,
    opening: list[str],
    workspace: Workspace,
    about: str = "",
    images: tuple[str, ...] = (),
) -> None:
    """One turn of the reviewer. After a fix it is shown that fix alone."""
    state, skills = run.state, run.skills
    fixed = bool(state.review.gaps and state.review.snapshot)
    settle = [
        *(state.verification.proof.review if state.verification.proof else ()),
        *state.review.doubts,
    ]
    checks = [
        f"`{one.command}`: {one.verdict}"
        + (f" (failing: {', '.join(one.failing[:20])})" if one.failing else "")
        for one in state.verification.checks
    ]
    sections = [
        Section(None, opening, "fresh" if fixed else "always"),
        *([instruction("review-fix")._replace(send="continued")] if fixed else []),
        *prompt_text.request(run),
        Section(
            "Steps and their done-criteria",
            [*map(prompt_text.describe_step, state.plan.steps)],
            listed=True,
        ),
        Section("Focus on", skills.review_focus if skills else (), listed=True),
        Section("Risks", skills.risk_areas if skills else (), listed=True),
        Section(
            "To settle: each is a gap unless the request or the code justifies it",
            settle,
            listed=True,
        ),
        Section("Checks that sizeup ran on this commit", checks, listed=True),
        Section(
            "Gaps raised earlier, since worked on", state.review.all_gaps, "fresh", listed=True
        ),
        Section("The design", [state.plan.design]),
        Section("The author's account", state.account.summaries),
        Section("The diff", prompt_text.change(run, state.unproven_since), "fresh"),
        Section(
            "The fix", prompt_text.change(run, state.review.snapshot) if fixed else (), "continued"
        ),
        Section("Screenshots", images, "always", listed=True),
        Section("How to answer", [wording("gaps")]),
    ]
    turn = calls.Turn(
        stage=stage,
        thread=state.review.thread,
        sections=sections,
        about=about,
        images=images,
        workspace=workspace,
    )
    gaps = calls.call_for(run, turn, ReviewAnswer)[0].gaps[:MAX_GAPS]
    state.review.gaps = tuple(
        head(f"{gap.file}: " * bool(gap.file) + gap.problem, 2000) for gap in gaps
    )
    state.review.snapshot = state.work.snapshot


def _screenshots(run: Run, workspace: Workspace) -> tuple[str, ...]:
    command, url = run.settings.preview_command, run.settings.preview_url
    assert command and url
    folder = run.folder.file(f"screenshots/{run.state.review.fixes + 1}")
    try:
        if workspace.confine:
            process_dir = run.folder.process_dir
            return tuple(confined_screenshots(command, url, workspace, folder, process_dir))
        return tuple(
            screenshots(command, url, workspace.path, workspace.env, folder, run.folder.process_dir)
        )
    except SizeupError as error:
        run.note(f"The visual lens was skipped. {error}")
        return ()


def _send_back(run: Run) -> Result:
    state = run.state
    state.review.all_gaps += [gap for gap in state.review.gaps if gap not in state.review.all_gaps]
    return Outcome.GAPS
