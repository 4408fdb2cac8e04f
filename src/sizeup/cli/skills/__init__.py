"""List, search and manage the skills that stages can be given."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from typing import cast

from sizeup import config
from sizeup.cli import options, terminal
from sizeup.cli.skills.edit import edit
from sizeup.cli.skills.rules import STATE_STYLES
from sizeup.cli.skills.show import show, with_held_text
from sizeup.errors import UsageError
from sizeup.learning import outcome_jobs
from sizeup.records import SKILL_STAGES
from sizeup.skills.library import Library
from sizeup.skills.skill import Skill
from sizeup.text import count, one_line
from sizeup.workspace.git import Repo, discover, discover_if_any

_ACTIONS = {
    "list": "list every skill, with its origin and state",
    "search": "rank skills against a request",
    "show": "print a skill with its origin, refinements and record",
    "new": "start a skill in .agents/skills",
    "approve": "let later runs see a held skill and its held notes",
    "discard": "drop one house rule, or one refinement of a skill",
    "archive": "stop giving a skill in this repository",
    "restore": "bring an archived skill back",
    "export": "copy a skill and its refinements to .agents/skills, to share it",
}
_NEED_NO_REPOSITORY = ("list", "search", "show")


def configure(parser: ArgumentParser) -> None:
    options.add_repo(parser)
    options.add_json(parser)
    group = parser.add_subparsers(title="actions", dest="action", metavar="ACTION")
    for name, summary in _ACTIONS.items():
        action = group.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        if name == "search":
            options.add_request(action)
            action.add_argument("--limit", type=int, default=10, metavar="N", help="default: 10")
        elif name != "list":
            action.add_argument("name", metavar="NAME", help="the skill's name")
        if name == "new":
            action.add_argument("--description", metavar="TEXT", help="what it is for, and when")
            action.add_argument(
                "--issue-types", metavar="LIST", help="such as api,security; or any"
            )
            action.add_argument("--stages", metavar="LIST", help=f"of {', '.join(SKILL_STAGES)}")
            action.add_argument("--user", action="store_true", help="for all your projects")
        elif name == "discard":
            action.add_argument("note", type=int, metavar="N", help="its number in `skills show`")
        elif name == "export":
            action.add_argument("--force", action="store_true", help="replace an earlier copy")
        # With no default here, these keep what was given before the action.
        action.add_argument("-C", dest="repo", default=SUPPRESS, metavar="DIR", help="work in DIR")
        action.add_argument("--json", action="store_true", default=SUPPRESS, help="print JSON")


def main(args: Namespace) -> int:
    action = args.action or "list"
    alone = action in _NEED_NO_REPOSITORY or getattr(args, "user", False)
    optional = alone and not getattr(args, "issue", None)
    repo = discover_if_any(args.repo) if optional else discover(args.repo)
    settings = config.load(repo.root if repo else None)
    if repo:
        outcome_jobs.wait(repo)
    with Library(repo, settings, progress=lambda step: terminal.note((step, "dim"))) as library:
        if action == "list":
            _list(library, args)
        elif action == "search":
            _search(library, args)
        elif action == "show":
            show(library, library.require(args.name), args.json)
        else:
            skill, message = edit(library, args)
            if args.json:
                terminal.out_json(skill.row())
            else:
                terminal.out(message)
    return 0


def _list(library: Library, args: Namespace) -> None:
    skills = library.all()
    if args.json:
        terminal.out_json([skill.row() for skill in skills])
    else:
        terminal.table(
            [
                [(skill.name, "bold"), skill.origin, _state(skill), one_line(skill.description, 60)]
                for skill in skills
            ]
        )
        _point_to_held(library, skills)
    for path, why in library.problems:
        terminal.note(("warning: ", "yellow"), f"{path}: {why}")


def _state(skill: Skill) -> terminal.Piece:
    if skill.disabled:
        return "off", "dim"
    if skill.manual and skill.state != "archived":
        return "manual", "dim"
    return skill.state, STATE_STYLES[skill.state]


def _point_to_held(library: Library, skills: list[Skill]) -> None:
    noted = with_held_text(library)
    if waiting := [s.name for s in skills if s.state == "held" or s.name in noted]:
        terminal.note(
            f"\nText from a stranger's issue awaits approval in {count(len(waiting), 'skill')}: ",
            (f"sizeup skills show {waiting[0]}", "cyan"),
        )


def _search(library: Library, args: Namespace) -> None:
    if args.limit < 1:
        raise UsageError(f"--limit is {args.limit}.", "It must be a whole number above 0.")
    # Only --issue reads the repository, and with it there is one.
    text = options.read_request(args, cast(Repo, library.repo)).text
    if args.json:
        terminal.out_json(library.search(text, args.limit))
    elif found := library.match(text, args.limit):
        terminal.table(
            [
                [
                    (f"{score:.2f}", "green" if score >= library.score_beyond_chance else "dim"),
                    (skill.name, "bold"),
                    one_line(skill.description, 60),
                ]
                for skill, score in found
            ]
        )
    else:
        terminal.note("No skill shares a word with the request.")
