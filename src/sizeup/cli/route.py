"""Size up a request without doing it: quick or full, why, the likely files and the skills."""

import math
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from shlex import join
from textwrap import wrap

from sizeup.cli import options, terminal
from sizeup.cli.terminal import Piece
from sizeup.records import to_data
from sizeup.request import Request
from sizeup.routing.decide import Sizer, Workings, record
from sizeup.routing.decision import Decision
from sizeup.routing.estimator import causes
from sizeup.text import count, one_line
from sizeup.workspace.git import discover

_FILES_SHOWN = 5
_SECONDS_BETWEEN_LINES = 3


def configure(parser: ArgumentParser) -> None:
    options.add_request(parser)
    options.add_repo(parser)
    options.add_intake(parser)
    parser.add_argument("--explain", action="store_true", help="show what led to the decision")
    options.add_json(parser)


def main(args: Namespace) -> int:
    repo = discover(args.repo)
    settings = options.settings(args, repo)
    request = options.read_request(args, repo)
    progress = _Progress()
    with Sizer(repo, settings, progress=progress) as sizer:
        workings = sizer.work_out(request, args.force)
    decision = workings.decision
    record(repo, decision, request, settings, progress)
    if args.json:
        extra = {"explain": as_data(workings)} if args.explain else {}
        terminal.out_json({**to_data(decision), **extra})
        return 0
    _show(decision, files=not args.explain)
    if args.explain:
        show(workings)
    terminal.out()
    terminal.out(("Next: ", "dim"), (_run_command(args, request), "cyan"))
    return 0


class _Progress:
    """Prints a line for each phase ("Phase: count"), and again only while one drags on."""

    def __init__(self) -> None:
        self._shown: dict[str, float] = {}

    def __call__(self, message: str) -> None:
        phase, now = message.partition(":")[0], time.monotonic()
        if phase not in self._shown or now - self._shown[phase] >= _SECONDS_BETWEEN_LINES:
            self._shown[phase] = now
            terminal.note((message, "dim"))


def _show(decision: Decision, files: bool) -> None:
    colour = "green" if decision.route == "quick" else "yellow"
    terminal.out((decision.route, colour), "  ", (decision.reason, "bold"))
    terminal.out()
    marks: dict[bool, Piece] = {True: ("✓", "green"), False: ("✗", "red")}
    rules = decision.rules._asdict().items()
    terminal.table([(marks[rule.passed], name, rule.evidence) for name, rule in rules], "  ")
    rows: list[tuple[Piece, Piece]] = []
    if files:
        rows += _labelled("Files", list(decision.likely_files[:_FILES_SHOWN]) or ["none found"])
    plan = decision.skills.skill_plan
    stages = [s for s in plan if plan[s] and (decision.route == "full" or s == "build")]
    rows += _labelled("Skills", [f"{s}: {', '.join(plan[s])}" for s in stages] or ["none"])
    if pointers := decision.skills.pointers:
        rows += _labelled("May fit", wrap(", ".join(pointers), 88, break_on_hyphens=False))
    sizer = "the model" if decision.sized_by == "model" else "the offline estimator"
    rows += _labelled("Source", [f"sized by {sizer}; {decision.skills.selected_by} skill choice"])
    if decision.fallback:
        lines = wrap(decision.fallback, 88, break_long_words=False, break_on_hyphens=False)
        rows += _labelled("Note", lines)
    terminal.out()
    terminal.table(rows)


def _labelled(label: str, lines: list[str]) -> list[tuple[Piece, Piece]]:
    return [(("" if at else label, "dim"), line) for at, line in enumerate(lines)]


def _run_command(args: Namespace, request: Request) -> str:
    """The command that does the work, ready to paste when the request is short."""
    command = ["sizeup", "run"]
    if args.repo != ".":
        command += ["-C", args.repo]
    if chosen := args.force or request.prefix:
        command.append(f"--{chosen}")
    if args.issue or args.file:
        return join([*command, *(("--issue", args.issue) if args.issue else ("--file", args.file))])
    whole = request.text == request.title and not request.text.startswith("-")
    return join([*command, request.text if whole else "REQUEST"])


_COMMITS_SHOWN = 5


def as_data(workings: Workings) -> dict[str, object]:
    offline, evidence = workings.offline, workings.evidence
    return {
        "offline_p_large": offline.size.p_large,
        "bound": offline.size.bound,
        "moves": [
            {"cause": cause, "odds": round(math.exp(by), 2)}
            for cause, by in causes(offline.estimate)
        ],
        "likely_files": [{"path": file.path, "why": file.why} for file in evidence.likely],
        "symbols": evidence.symbols,
        "partners": evidence.partners,
        "similar_commits": evidence.similar,
    }


def show(workings: Workings) -> None:
    decision, evidence, offline = workings
    _section(
        "What moved the offline odds of a large change",
        [
            ((f"×{math.exp(by):.2f}", "yellow" if by > 0 else "green"), cause)
            for cause, by in causes(offline.estimate)
        ],
    )
    if offline.size.bound:
        terminal.out("  ", ("Overruled by a plain fact: ", "dim"), offline.size.bound)
    _section("Likely files", [(file.path, (file.why, "dim")) for file in evidence.likely])
    _section(
        "Symbols named",
        [
            (one_line(s.name, 40), (f"in {count(s.files, 'source file')}", "dim"))
            for s in evidence.symbols[:8]
        ],
    )
    _section(
        "Files that change with them",
        [
            (p.path, (f"with {p.of} in {count(p.together, 'commit')}", "dim"))
            for p in evidence.partners[:5]
        ],
    )
    _section(
        "Similar past commits",
        [
            ((past.commit[:8], "dim"), count(past.size, "source file"), one_line(past.subject, 64))
            for past in evidence.similar[:_COMMITS_SHOWN]
        ],
    )
    skills = decision.skills
    _section(
        f"Why these skills ({skills.issue_type}, complexity {skills.complexity_assessment.score})",
        [
            (name, ", ".join(stages), (one_line(why, 120), "dim"))
            for name, why in skills.skill_rationale.items()
            if (stages := [s for s, names in skills.skill_plan.items() if name in names])
        ],
    )


def _section(title: str, rows: Sequence[Sequence[Piece]]) -> None:
    if rows:
        terminal.out()
        terminal.out((title, "bold"))
        terminal.table(rows, "  ")
