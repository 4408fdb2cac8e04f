"""Builds prompts from the templates in `prompts/` and the run's state.

A prompt is a list of sections. A conversation that goes on is sent only those that are new to it,
and a fresh one is sent all that it needs to stand alone.
"""

import hashlib
import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Literal, NamedTuple

from sizeup.file_kinds import is_test
from sizeup.pipeline.run import Run
from sizeup.pipeline.state import PlanStep, State
from sizeup.text import template
from sizeup.workspace import objects

WHOLE_DIFF_CHARACTERS = 12_000
DIFF_CHARACTERS = 60_000
LIST_ITEMS = 100

wording = partial(template, "pipeline/prompts")


class Section(NamedTuple):
    heading: str | None
    items: Sequence[str]
    # When the items are sent: "once" to each conversation, "always" in every turn, only to a
    # "fresh" conversation, or only to one that is "continued".
    send: Literal["once", "always", "fresh", "continued"] = "once"
    listed: bool = False
    scope: str = ""  # such as a run's id; "once" then means once for each scope
    joined_by: str = "\n\n"


def digest(item: str) -> str:
    return hashlib.sha256(item.encode(errors="replace")).hexdigest()[:12]


def render(sections: Iterable[Section], seen: Sequence[str] | None) -> tuple[str, list[str]]:
    """The prompt, and the digests of what it says. `seen` is None for a fresh conversation."""
    text, known = "", set(seen or ())
    sent: list[str] = []
    for one in sections:
        if one.send == ("continued" if seen is None else "fresh"):
            continue
        items = list(filter(None, one.items))
        if one.send == "once":
            items = [item for item in items if digest(one.scope + item) not in known]
            sent += (digest(one.scope + item) for item in items)
        text += section(one.heading, bullets(items) if one.listed else one.joined_by.join(items))
    return text.strip(), sent


def section(heading: str | None, body: str) -> str:
    if not body:
        return ""
    return f"\n\n## {heading}\n\n{body}" if heading else f"\n\n{body}"


def bullets(items: Iterable[str]) -> str:
    listed = ["- " + item.replace("\n", "\n  ") for item in items]
    if len(listed) > LIST_ITEMS:
        listed[LIST_ITEMS:] = [f"- and {len(listed) - LIST_ITEMS} more"]
    return "\n".join(listed)


def fenced(text: str) -> str:
    """`text` in a fence that nothing in it can close."""
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}\n{text}\n{fence}"


def instruction(name: str, **values: object) -> Section:
    """A turn's opening. Our own words come first, so that no request is read as a command."""
    return Section(None, [wording(name, **values)], "always")


def request(run: Run) -> list[Section]:
    state = run.state
    warning = "" if state.request.trusted else wording("untrusted") + "\n\n"
    earlier = [
        f"{fenced(one.question)}\n{one.answer}".strip()
        for one in (state.parent.exchanges if state.parent else ())
    ]
    if earlier and not state.trusted:
        earlier.insert(0, wording("untrusted"))
    where = []
    if folder := state.options.folder:
        where.append(f"The user typed this in the folder `{folder}`.")
    if state.root in state.request.text:
        where.append(f"You work in a copy of {state.root}: look for its files here.")
    left_open = state.parent.left_open if state.parent else ()
    edited = state.parent.edited_by_hand if state.parent else ()
    answers = [f"{one.question}\nAnswer: {one.answer}" for one in state.exchanges]
    return [
        Section("Earlier requests, which this one follows up", earlier, "fresh"),
        Section(
            "The request", [warning + fenced(state.request.text), " ".join(where)], scope=state.id
        ),
        Section(
            "What the user has added since. It is part of the request, and wins where they differ",
            state.corrections,
            listed=True,
            scope=state.id,
        ),
        Section("The user has edited these by hand since", edited, listed=True, scope=state.id),
        Section("What the earlier work left open", left_open, listed=True, scope=state.id),
        Section("Files from the user, to read", run.attachments, listed=True),
        Section("What the user has answered", answers, listed=True),
    ]


def numbered_requirements(state: State) -> Section:
    """The builder names its tests by these numbers."""
    lines = [f"{number}. {one.text}" for number, one in enumerate(state.requirements, 1)]
    lines += [
        wording("departed", number=number, departure=one.departure)
        for number, one in enumerate(state.requirements, 1)
        if one.departure
    ]
    heading = "Its requirements in short (the request's own words decide)"
    return Section(heading, lines, scope=state.id, joined_by="\n")


def where_to_look(run: Run) -> Section:
    """Only for a fresh conversation. One that goes on knows the files already."""
    items = list(run.state.decided.look_first)
    return Section("Where a search suggests looking first", items, "fresh", listed=True)


def conflicts(state: State) -> Section:
    heading = "Earlier work was merged onto newer code. Resolve the conflict markers in"
    return Section(heading, state.work.conflicts, listed=True, scope=state.id)


def describe_step(step: PlanStep) -> str:
    lines = [step.objective]
    if step.files:
        lines.append(f"Files: {', '.join(step.files)}")
    return "\n".join([*lines, *(f"Done when: {one}" for one in step.done_when)])


def describe_steps(state: State) -> list[str]:
    return [
        f"{step.id}: {describe_step(step)}"
        + (f"\nAfter: {', '.join(step.depends_on)}" if step.depends_on else "")
        for step in state.plan.steps
    ]


def work_so_far(state: State) -> list[Section]:
    return [
        Section("Work that is already done", state.account.summaries),
        Section("Changed files", state.work.files, "fresh", listed=True),
    ]


def failures(state: State) -> Section:
    parts = []
    for one in state.verification.failing:
        parts.append(f"`{one.command}` printed:\n{fenced(one.output)}")
        if one.older:
            parts.append(f"Older than the change:\n{bullets(one.older)}")
    if parts and state.verification.checked and state.verification.checked.ignored:
        ignored = bullets(state.verification.checked.ignored)
        parts.append(f"Git ignores these, so no commit or check has them:\n{ignored}")
    return Section("Failing checks", parts, "always")


def change(run: Run, since: str) -> list[str]:
    """The diff from `since` to the run's work, as a section's items.

    A long one only names the new test files. They are much of it, and have been run.
    """
    text = objects.diff(run.repo.root, since, run.state.work.snapshot)
    tests = _new_test_files(run, since) if len(text) > WHOLE_DIFF_CHARACTERS else []
    if tests:
        text = objects.diff(run.repo.root, since, run.state.work.snapshot, without=tests)
    cut = "The diff was cut here. Read the other changed files yourself."
    left_out = f"These new test files pass, and are not shown:\n{bullets(tests)}"
    return [
        f"From commit {since[:12]}:\n{fenced(text[:DIFF_CHARACTERS])}" if text else "",
        cut if len(text) > DIFF_CHARACTERS else "",
        left_out if tests else "",
    ]


def _new_test_files(run: Run, since: str) -> list[str]:
    """The added files whose tests passed and are in no doubt, unless only tests changed."""
    proof, work = run.state.verification.proof, run.state.work.snapshot
    if not proof or proof.change != "code":
        return []
    added = objects.changed(run.repo.root, since, work, "--find-renames", "--diff-filter=A")
    passed = {name.partition("::")[0] for name in proof.new_tests}
    doubts = " ".join((*proof.review, *proof.unverified))
    settled = [path for path in added if is_test(path) and path in passed and path not in doubts]
    return settled[:LIST_ITEMS]
