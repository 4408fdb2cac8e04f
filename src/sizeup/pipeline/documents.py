"""PLAN.md and SUMMARY.md, written from the state and so at no cost in calls."""

from sizeup.file_kinds import is_source
from sizeup.pipeline import prompt_text
from sizeup.pipeline.prompt_text import bullets, fenced, section
from sizeup.pipeline.run import Run
from sizeup.text import count, duration, money, printable


def write_plan(run: Run) -> None:
    state, sizing = run.state, run.state.decided
    chosen = run.skills.skill_plan if run.skills else {}
    one_step = "One agent call carries out the request; then the checks run."
    _write(
        run,
        "PLAN.md",
        f"# Plan: {state.request.title}",
        section("Request", fenced(state.request.text)),
        section("Route", f"{sizing.route}: {sizing.reason}"),
        section("Requirements", bullets(one.text for one in state.requirements)),
        section("Escalation", state.escalation.found if state.escalation else ""),
        section("Likely files", bullets(sizing.likely_files)),
        section("Skills", bullets(f"{k}: {', '.join(v)}" for k, v in chosen.items() if v)),
        section("Steps", one_step if state.quick else bullets(prompt_text.describe_steps(state))),
    )


def write_summary(run: Run) -> None:
    state, usage, ending = run.state, run.state.usage, run.state.ending
    assert ending
    sources = count(sum(map(is_source, state.work.files)), "source file")
    facts = [
        f"Status: {ending.status}. {ending.message} {ending.remedy}".strip(),
        f"Evidence: {ending.evidence or 'none'}",
        f"Route: {state.decided.route}{', escalated to full' if state.escalated else ''}",
        f"Size: {sources}, against an estimate of {state.decided.estimated_files}",
        f"{count(usage.calls, 'agent call')}, {duration(usage.seconds)}, {money(usage.cost_usd)}",
    ]
    requirements = [f"{one.evidence}: {one.describe()}" for one in ending.requirements]
    checked = state.verification.checked
    not_run = (
        [f"{one.step} ({one.source}): {one.reason}" for one in checked.not_run] if checked else []
    )
    checks = [
        f"`{one.command}`: {one.verdict}"
        + ("" if one.verdict == "passed" else f"\n{fenced(one.output)}")
        for one in state.verification.checks
    ]
    _write(
        run,
        "SUMMARY.md",
        f"# Summary: {state.request.title}",
        section(None, bullets(facts)),
        section("Answer", state.account.answer),
        section("Requirements", bullets(requirements)),
        section("Choices", bullets(state.account.choices)),
        section("What the agent says it did", "\n\n".join(state.account.summaries)),
        section("Files", bullets(state.work.files)),
        section("Commits", bullets(f"{one.sha[:10]} {one.subject}" for one in state.work.commits)),
        section("Checks", bullets(checks)),
        section("CI steps that were not run", bullets(not_run)),
        section("Failing before this change too", bullets(checked.old_failures if checked else ())),
        section("Open gaps", bullets(state.review.gaps)),
        section("House rules learned", bullets(state.learned)),
        section("Notes", bullets(state.notes)),
    )


def _write(run: Run, name: str, *parts: str) -> None:
    run.folder.write(name, printable("".join(parts)) + "\n")
