"""Commands that an agent proposes, where a plain reading cannot settle a project's checks."""

import json
import os
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Annotated, Literal

import msgspec

from sizeup import atomic, record_files
from sizeup.checks.ci import purposes
from sizeup.checks.steps import CheckPlan
from sizeup.text import one_line, template
from sizeup.workspace.git import Repo, git
from sizeup.workspace.objects import a_few, split_z

MAX_COMMANDS = 12

_CANNOT_FAIL = r"\|\|\s*(?:true|:|exit 0)|;\s*(?:true|exit 0)\s*$|^\s*(?:true|:|echo [^&|;]*)\s*$"


class Step(msgspec.Struct, frozen=True):
    command: Annotated[str, msgspec.Meta(description="a shell line, run from the top folder")]


class Replacement(msgspec.Struct, frozen=True):
    """What stands for one step of CI. With no command, the step is left to CI."""

    step: Annotated[str, msgspec.Meta(description="the step's text, exactly as it is listed")]
    setup: Annotated[tuple[str, ...], msgspec.Meta(description="lines that only install")] = ()
    commands: Annotated[tuple[str, ...], msgspec.Meta(description="lines that do its work")] = ()


class Recipe(msgspec.Struct, frozen=True):
    checks: tuple[Step, ...] = ()
    setup: Annotated[tuple[str, ...], msgspec.Meta(description="installs dependencies")] = ()
    sources: Annotated[tuple[str, ...], msgspec.Meta(description="the files that say so")] = ()
    replacements: tuple[Replacement, ...] = ()

    def replacement(self, step: str) -> Replacement | None:
        return next((one for one in self.replacements if one.step.split() == step.split()), None)

    def commands(self) -> list[str]:
        replacing = (line for one in self.replacements for line in (*one.setup, *one.commands))
        return [*self.setup, *(step.command for step in self.checks), *replacing]

    def without(self, commands: Collection[str]) -> "Recipe":
        def kept(lines: Iterable[str]) -> tuple[str, ...]:
            return tuple(dict.fromkeys(line for line in lines if line not in commands))[
                :MAX_COMMANDS
            ]

        return Recipe(
            tuple(map(Step, kept(step.command for step in self.checks))),
            kept(self.setup),
            self.sources,
            tuple(Replacement(r.step, kept(r.setup), kept(r.commands)) for r in self.replacements),
        )


class _Stored(msgspec.Struct, frozen=True):
    recipe: Recipe
    contents: dict[str, str]  # git's name for the content of each file that it came from
    version: Literal[1] = 1


def prompt(plan: CheckPlan, unchecked_files: Sequence[str] = ()) -> str:
    """Asks for the plan's unsettled steps, and for checks that read `unchecked_files`."""
    known = dict.fromkeys(str(step) for job in plan.jobs for step in job.steps)
    unsettled = (
        f"- step: {json.dumps(one.step)}\n  in {one.source}; {one.reason}" for one in plan.unsettled
    )
    return template(
        "checks/prompts",
        "recipe",
        found="\n".join(f"- {one_line(command, 200)}" for command in known) or "(none)",
        missed=f"None of them reads {a_few(unchecked_files)}." if unchecked_files else "",
        unsettled="\n".join(unsettled) or "(none)",
    )


def vetted(recipe: Recipe, plan: CheckPlan | None = None) -> tuple[Recipe, list[str]]:
    """`recipe` without the commands that must not run or cannot fail, and a note for each.

    Each unsettled step of `plan` gets an answer, if only an empty one, so that it is asked once.
    """
    refused = {command: why for command in recipe.commands() if (why := _refusal(command))}
    unsettled = dict.fromkeys(one.step for one in plan.unsettled) if plan else ()
    unanswered = [Replacement(step) for step in unsettled if not recipe.replacement(step)]
    made = msgspec.structs.replace(recipe, replacements=(*recipe.replacements, *unanswered))
    made = made.without(refused)
    return made, [f"The proposed `{command}` was left out: {w}." for command, w in refused.items()]


def _refusal(command: str) -> str | None:
    found = purposes.obstacle(command)
    if purposes.may_reach_out(command) or (found and found.reason == purposes.PUBLISHES):
        return "it may deploy, publish, or act outside the project"
    if not command.strip() or "\0" in command or re.search(_CANNOT_FAIL, command):
        return "it cannot fail"
    return None


def recall(repo: Repo, commit: str) -> Recipe | None:
    """The remembered recipe, unless a file that it came from is different in `commit`."""
    stored = record_files.load(repo.state("recipe.json"), _Stored)
    if stored and stored.contents == _contents(repo, commit, list(stored.contents)):
        return stored.recipe
    return None


def remember(repo: Repo, commit: str, recipe: Recipe, sources: Sequence[str] = ()) -> None:
    """`sources` are the plan's. An empty recipe is kept too, so that it is asked for once."""
    named = [word for command in recipe.commands() for word in re.findall(r"[\w./-]+", command)]
    scripts = [word for word in named if os.path.isfile(f"{repo.root}/{word}")]
    paths = map(os.path.normpath, (*recipe.sources, *scripts, *sources))
    os.makedirs(repo.state(), exist_ok=True)
    stored = _Stored(recipe, _contents(repo, commit, [*paths]))
    atomic.write(repo.state("recipe.json"), json.dumps(msgspec.to_builtins(stored)).encode())


def _contents(repo: Repo, commit: str, paths: Sequence[str]) -> dict[str, str]:
    rows = (row.split("\t", 1) for row in split_z(git(repo.root, "ls-tree", "-r", "-z", commit)))
    listed = {path: facts.split()[2] for facts, path in rows}
    return {path: listed.get(path, "") for path in paths}
