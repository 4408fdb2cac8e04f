"""Turns the run's work into commits that a maintainer would merge."""

from collections.abc import Sequence

from sizeup.checks.verification import Verdict
from sizeup.pipeline import calls, escalation, prompt_text
from sizeup.pipeline.prompt_text import Section, fenced, instruction
from sizeup.pipeline.run import Run
from sizeup.pipeline.schemas import BuildAnswer, read_reply
from sizeup.pipeline.stage_results import Outcome, Result
from sizeup.pipeline.stages import editing
from sizeup.pipeline.state import Commit
from sizeup.sanitize import defused
from sizeup.text import one_line
from sizeup.workspace import commit_style, objects
from sizeup.workspace.commits import CommitRefused, MessageRefused

MAX_REWORDINGS = 2


def deliver(run: Run) -> Result:
    """Commits the work, and says whether a commit hook refused it or changed it."""
    state = run.state
    try:
        with run.workspace.left_alone():
            if found := escalation.outgrown(run):
                return found
            run.save_work()
            commit_or_fold(run, state.work.message)
    except CommitRefused as refusal:
        repairable = state.verification.may_repair and not state.account.gave_up
        if not (repairable and names_a_changed_file(refusal, state.work.files)):
            raise
        state.verification.checks.append(Verdict("the commit hooks", "failed", refusal.cause))
        return Outcome.REFUSED
    verification = state.verification
    if verification.checked and not (verification.failing or state.account.gave_up):
        rewritten = run.workspace.changes(verification.checked.work, state.work.head)
        verification.unchecked_commit = bool(rewritten)
        if rewritten:
            verification.rechecks += 1
            return Outcome.REWRITTEN
    return Outcome.COMMITTED


def commit_or_fold(run: Run, message: str) -> None:
    """Makes the run's first commit. Later repairs and fixes join the commits that they mend."""
    state = run.state
    if state.has_own_commits:
        _fold(run)
    else:
        commit(run, message, state.request.text, "\n\n".join(state.account.summaries))


def commit(run: Run, message: str, purpose: str, summary: str) -> None:
    """Commits with the user's message, the agent's, or else one made of `purpose` and `summary`."""
    state, options = run.state, run.state.options
    if options.message and state.has_own_commits:
        _fold(run)
        return
    message = options.message or message or _message_from(purpose, summary)
    for rewordings_left in range(MAX_REWORDINGS, -1, -1):
        safe = message if state.trusted or options.message else defused(message)
        try:
            sha = run.workspace.commit(safe, signoff=options.signoff)
            break
        except MessageRefused as refusal:
            better = "" if options.message or not rewordings_left else _reword(run, safe, refusal)
            if better in ("", message):
                raise MessageRefused(
                    refusal.cause, f"Give one with `sizeup resume {state.id} --message TEXT`."
                ) from refusal
            message = better
    if sha:
        state.work.commits.append(Commit(sha, one_line(message)))
    _record_new_head(run)


def names_a_changed_file(refusal: CommitRefused, files: Sequence[str]) -> bool:
    """Whether a hook's refusal names a changed file, so that the builder could mend it."""
    return not isinstance(refusal, MessageRefused) and any(path in refusal.cause for path in files)


def _fold(run: Run) -> None:
    """Adds the uncommitted edits to the run's own commits."""
    state = run.state
    if not state.work.uncommitted:
        return
    state.work.commits[state.inherited_commits :] = [
        Commit(sha, objects.message_of(run.repo.root, sha, "%s"))
        for sha in run.workspace.fold(state.own_base)
    ]
    _record_new_head(run)


def _record_new_head(run: Run) -> None:
    state, workspace = run.state, run.workspace
    if workspace.head != state.work.head:
        state.work.head = state.work.snapshot = workspace.head
        state.work.files = workspace.changes(state.start.base, state.work.head)
    state.work.branch = workspace.branch
    run.note(*workspace.notes)


def _message_from(purpose: str, summary: str) -> str:
    subject, whole = commit_style.fallback_subject(purpose), one_line(purpose, 1000)
    subject_was_cut = whole.rstrip(".") != subject.rstrip(".")
    return "\n\n".join(filter(None, (subject, whole if subject_was_cut else "", summary)))


def _reword(run: Run, message: str, refusal: MessageRefused) -> str:
    sections = [
        instruction("reword", message=fenced(message), refusal=fenced(refusal.cause.strip())),
        *prompt_text.request(run),
        *prompt_text.work_so_far(run.state),
        Section(None, [editing.commit_rules(run)]),
    ]
    with run.read_only("build") as workspace:
        turn = calls.Turn(
            stage="build",
            label="commit message",
            thread=run.state.builder,
            sections=sections,
            shape=BuildAnswer,
            gets_guidance=False,
            workspace=workspace,
        )
        return read_reply(calls.call(run, turn).text).commit_message
