"""A pull request's title and body. A cheap model writes the summary, with the pr-quality skill.

Only our own line may close an issue, and no line may mention anyone.
"""

import re
from collections.abc import Iterable, Sequence

import msgspec

from sizeup.agents import answers, metered
from sizeup.agents.protocol import Reply
from sizeup.errors import SizeupError
from sizeup.history import runs
from sizeup.pipeline import prompt_text
from sizeup.pipeline.controls import Event
from sizeup.pipeline.prompt_text import bullets, fenced, section
from sizeup.pipeline.result import EVIDENCE
from sizeup.pipeline.run import Run
from sizeup.pipeline.state import State
from sizeup.sanitize import defused, visible
from sizeup.skills import guidance, select
from sizeup.skills.library import Library
from sizeup.text import count, duration, money, one_line, template
from sizeup.workspace import objects
from sizeup.workspace.git import git
from sizeup.workspace.objects import diff

# With these, the whole stays under the 65,536 characters that GitHub takes.
_SUMMARY = 10_000
_LINE = 200
_LINES = 30
_REQUIREMENTS = 60
_SHORT_LIST = 12
STAGE = "pull_request"
_PART = 12_000  # characters of each piece of material
_TEMPLATE = r"(?i)(\.github/|docs/)?pull_request_template\.(md|txt)"


def title(text: str) -> str:
    return defused(one_line(visible(text), 100))


def body(
    state: State,
    summary: str,
    closes: str | None,
    cautions: Iterable[str],
    under: Iterable[str] = (),
) -> str:
    """`under` has the address or the name of each run that this one is built on."""
    usage, ending = state.usage, state.ending
    assert ending
    checks = [f"{_code(one.command)}: {one.verdict}" for one in state.verification.checks[:_LINES]]
    warnings = [
        *cautions,
        *(state.verification.proof.review[:_LINES] if state.verification.proof else ()),
    ]
    if ending.status != "done":
        warnings[:0] = f"This change is unverified. {ending.message}".splitlines()
    if not state.trusted:
        warnings.insert(0, "The request holds text from outside the project. Read every line.")
    route = "quick, escalated to full" if state.escalated else state.decided.route
    cost = f"{money(usage.cost_usd)}, {count(usage.calls, 'agent call')}, {duration(usage.seconds)}"
    evidence = f"**{ending.evidence}**: {EVIDENCE[ending.evidence]}." if ending.evidence else ""
    asked = [
        f"**{one.evidence}**: {inert(one_line(one.describe(), _LINE))}"
        for one in ending.requirements
    ]
    checked = state.verification.checked
    not_run = [f"{one.step}: {one.reason}" for one in checked.not_run] if checked else []
    first = bullets(list(under)[-_LINES:])
    return "".join(
        (
            f"Closes {closes}" if closes else "",
            section("Summary", quoted(summary) if summary.strip() else inert(state.request.title)),
            section("Before you merge", bullets(inert(one_line(one, _LINE)) for one in warnings)),
            section(
                "Built on", first and f"Merge these first. Their commits are here too.\n\n{first}"
            ),
            section("Requirements", bullets(_first(asked, _REQUIREMENTS))),
            section("Choices", _plain_list(state.account.choices)),
            section("Evidence", evidence),
            section("Changes", _changes(state.work.diffstat)),
            section("Checks", bullets(checks) or "None ran."),
            section("Left to CI", _plain_list(not_run)),
            section(
                "Failing before this change too",
                _plain_list(checked.old_failures if checked else ()),
            ),
            section("Cost", f"{cost}. Made by sizeup in run `{state.id}` (route: {route})."),
        )
    ).strip()


def _first(lines: Sequence[str], most: int) -> list[str]:
    return [*lines[:most], *([f"and {len(lines) - most} more"] if lines[most:] else [])]


def _plain_list(lines: Sequence[str]) -> str:
    return bullets(inert(one_line(line, _LINE)) for line in _first(lines, _SHORT_LIST))


def quoted(text: str) -> str:
    """A quotation ends whatever fence or list the text leaves open."""
    return "\n".join(f"> {line}".rstrip() for line in inert(text, _SUMMARY).split("\n"))


def _changes(diffstat: dict[str, tuple[int, int]]) -> str:
    lines = [f"{_code(path)} +{new} -{old}" for path, (new, old) in diffstat.items()]
    more = [f"and {count(len(lines) - _LINES, 'more file')}"] if lines[_LINES:] else []
    return bullets(lines[:_LINES] + more)


def inert(text: str, limit: int = _LINE) -> str:
    """Markdown that mentions no one, refers to no issue, and holds no HTML or image."""
    shown = visible(text[:limit]).strip() + ("…" if len(text) > limit else "")
    return re.sub(r"<(?=\S)|!(?=\[)", "\\g<0>\u200b", defused(shown))


def _code(text: str) -> str:
    line = one_line(" ".join(text.split()), _LINE)
    ticks = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


class Written(msgspec.Struct, frozen=True):
    title: str
    description: str


def write(run: Run) -> Written:
    """Without a model, or a usable answer from it, the agent's own report stands in."""
    state, settings = run.state, run.settings
    earlier = state.parent.exchanges if state.parent else ()
    # A list of requirements says more than the summaries of each turn would.
    summaries = state.account.summaries if len(state.requirements) < 2 else []
    plain = Written(
        one_line(earlier[0].question) if earlier else state.request.title,
        "\n\n".join([*(one.answer for one in earlier), *summaries]),
    )
    if settings.offline or run.budget.cost_left <= 0:
        return plain
    try:
        reply = _ask(run)
    except SizeupError:  # neither a shared limit nor a missing agent holds back finished work
        return plain
    try:
        written = answers.parse(reply.text, Written)
        if written.title.strip() and written.description.strip() and not reply.failure:
            return written
    except answers.BadAnswer:
        pass
    run.note("No usable description came from the model, so the pull request has the agent's own.")
    return plain


def _ask(run: Run) -> Reply:
    prompt = _prompt(run)

    def begin(_waited: float) -> None:
        run.folder.write(f"prompts/{STAGE}.md", prompt)
        run.tell(Event(kind="started", stage="describe", text="the pull request"))

    def record(spent: metered.Spent) -> None:
        cost = spent.cost_usd
        run.finished(runs.Span(run.state.id, "describe", *msgspec.structs.astuple(spent)[1:]))
        run.state.usage.calls += 1
        run.state.usage.add_cost(cost)
        run.save()
        run.record(lambda db: runs.add_cost(db, run.state.id, cost, calls=1))

    return metered.side_call(
        run.settings,
        STAGE,
        prompt,
        answers.schema(Written),
        metered.Meter(record, run.controls.gate, admitted=begin),
        checkout=run.repo.root,
        trusted=run.state.trusted,
        process_dir=run.folder.process_dir,
        stop=run.controls.stop,
    )


def _prompt(run: Run) -> str:
    state, root = run.state, run.repo.root
    places = ("--name-only", "-z", state.start.base, "--", ".", ".github/", "docs/")
    paths = objects.split_z(git(root, "ls-tree", *places))
    form = next((path for path in paths if re.fullmatch(_TEMPLATE, path)), None)
    material = {
        "The project's template": form
        and git(root, "cat-file", "-p", f"{state.start.base}:{form}"),
        "Earlier requests for the same work": "\n\n".join(
            one.question for one in (state.parent.exchanges if state.parent else ())
        ),
        "The request": state.request.text,
        "The agent's report": prompt_text.render(prompt_text.work_so_far(state), None)[0],
        "The diff": diff(root, state.start.base, state.work.head),
    }
    parts = (section(name, fenced(text[:_PART])) for name, text in material.items() if text)
    return template("github/prompts", "description") + _guidance(run) + "".join(parts)


def _guidance(run: Run) -> str:
    if not run.settings.skills:
        return ""
    request, budget = run.state.request, run.settings.skill_budget
    plan = (run.skills or select.nothing(request, (), select.UNSIZED))._replace(
        skill_plan={STAGE: ("pr-quality",)},
        skill_rationale={"pr-quality": "You are writing a pull request's title and description."},
    )
    with Library(run.repo, run.settings) as library:
        return "\n\n" + guidance.for_stage(library, plan, STAGE, request, budget).text.rstrip()
