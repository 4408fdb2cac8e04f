"""Have the agent propose this project's set-up and checks, try them on a copy of the checkout, and
write those that work to sizeup.toml."""

import json
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from sizeup import atomic, config
from sizeup.agents import answers, choose
from sizeup.agents.protocol import Call
from sizeup.checks import job_choice, recipe_trial, recipes, verification
from sizeup.checks.recipes import Recipe, Step
from sizeup.checks.second_workspace import SecondWorkspace
from sizeup.cli import options, terminal
from sizeup.cli.check import show_progress
from sizeup.config import sources
from sizeup.errors import SizeupError, UsageError
from sizeup.pipeline.checkout_check import copy_of_checkout
from sizeup.pipeline.controls import Controls
from sizeup.workspace.git import discover
from sizeup.workspace.run_workspace import Workspace


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--offline", action="store_true", default=None, help="ask no agent; use what is detected"
    )
    options.add_agent(parser)
    options.add_repo(parser)
    options.add_json(parser)


def main(args: Namespace) -> int:
    repo = discover(args.repo)
    settings = options.settings(args, repo)._replace(checks=None)
    path = os.path.join(repo.root, config.PROJECT_FILE)
    present = sources.from_file(path, project=True) if os.path.isfile(path) else {}
    if "checks" in present:
        raise UsageError(
            f"{config.PROJECT_FILE} already names this project's checks.",
            "Delete its `checks` setting to have them found again.",
        )
    with (
        copy_of_checkout(repo, settings, "init", Controls(on_event=show_progress)) as (
            start,
            context,
        ),
        context.scratch("recipe", start.base) as workspace,
    ):
        found = job_choice.for_files(context, workspace, None)
        steps = [step for job in found.jobs for step in job.steps if step.role == "check"]
        proposed = Recipe(tuple(Step(str(step)) for step in steps))
        if not settings.offline:
            proposed = _ask(context, workspace, recipes.prompt(found))
            workspace.restore(start.base)
        with SecondWorkspace(context, workspace) as second:
            recipe, notes = recipe_trial.tried(context, second, found, proposed)
    for note in notes:
        terminal.note(("note: ", "yellow"), note)
    if not recipe.checks:
        raise SizeupError(
            "No check was found that passes on the present files, so nothing was written.",
            f"Name one with `checks` in {config.PROJECT_FILE}. The logs are in {context.log_dir}.",
        )
    values = {
        "setup": recipe.setup if settings.setup is None else (),
        "checks": [step.command for step in recipe.checks],
    }
    lines = "".join(_toml(name, commands) for name, commands in values.items() if commands)
    _prepend(path, lines)
    if args.json:
        terminal.out_json({"path": path, **values, "notes": notes})
    else:
        terminal.out(lines, f"\nWrote that to {config.PROJECT_FILE}. Read it, then commit it.")
    return 0


def _ask(context: verification.Context, workspace: Workspace, prompt: str) -> Recipe:
    agent, model = choose.for_stage(context.settings, "plan")
    os.makedirs(context.log_dir, exist_ok=True)
    with context.step("", "asking the agent for a recipe") as step:
        reply = agent.call(
            Call(
                stage="recipe",
                prompt=prompt,
                cwd=workspace.path,
                access="read",
                timeout=context.settings.call_timeout,
                schema=answers.schema(Recipe),
                model=model,
                max_cost=context.settings.max_cost,
                log=os.path.join(context.log_dir, "recipe.log"),
                process_dir=context.process_dir,
            )
        )
        step.ok = not reply.failure
    if reply.failure:
        raise SizeupError(reply.failure.cause, reply.failure.remedy)
    try:
        return answers.parse(reply.text, Recipe)
    except answers.BadAnswer as error:
        raise SizeupError(error.cause, "Try again, or use `sizeup init --offline`.") from error


def _toml(name: str, commands: Sequence[str]) -> str:
    # TOML's strings are JSON's, but for the pairs that JSON writes for characters past U+FFFF.
    rows = "".join(f"    {json.dumps(command, ensure_ascii=False)},\n" for command in commands)
    return f"{name} = [\n{rows}]\n"


def _prepend(path: str, lines: str) -> None:
    """At the top, a key belongs to no table."""
    rest = Path(path).read_text(encoding="utf-8-sig") if os.path.isfile(path) else ""
    atomic.write(path, f"{lines}\n{rest}".rstrip().encode() + b"\n")
