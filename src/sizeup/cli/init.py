"""Try this project's set-up and checks on a copy of the checkout, and ask the agent for any that
cannot be read from its files. In a project without CI, write those that work to sizeup.toml."""

import codecs
import json
import os
import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from sizeup import atomic, config
from sizeup.agents import answers, choose
from sizeup.agents.protocol import Call
from sizeup.checks import job_choice, recipe_trial, recipes, verification
from sizeup.checks.recipes import Recipe
from sizeup.checks.second_workspace import SecondWorkspace
from sizeup.checks.steps import CiStep
from sizeup.cli import options, terminal
from sizeup.cli.check import show_progress
from sizeup.config import sources
from sizeup.errors import SizeupError, UsageError
from sizeup.pipeline.checkout_check import copy_of_checkout
from sizeup.pipeline.controls import Controls
from sizeup.text import count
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
    _present_settings(path)
    controls = Controls(on_event=show_progress)
    with (
        copy_of_checkout(repo, settings, "init", controls) as (start, context),
        context.scratch("recipe", start.base) as workspace,
        SecondWorkspace(context, workspace) as second,
    ):
        plan = job_choice.for_files(context, workspace, None)
        recipe, notes = Recipe(), list[str]()
        if not settings.offline and (plan.unsettled or not plan.from_ci):
            proposed = _ask(context, workspace, recipes.prompt(plan))
            workspace.restore(start.base)
            recipe, notes = recipe_trial.tried(context, second, plan, proposed)
            recipes.remember(repo, start.base, recipe, plan.sources)
            plan = job_choice.for_files(context, workspace, recipe)
        working, failures = recipe_trial.working_checks(second, plan)
    notes += failures
    # A copy of CI's steps would lose their variables and services, and fall behind it.
    checks = _as_settings(working, notes) if not plan.from_ci else list(map(str, working))
    for note in notes:
        terminal.note(("note: ", "yellow"), note)
    if not checks:
        raise SizeupError(
            "No check was found that passes on the present files, so nothing was written.",
            f"Name one with `checks` in {config.PROJECT_FILE}. The logs are in {context.log_dir}.",
        )
    values = {"setup": recipe.setup if settings.setup is None else (), "checks": checks}
    lines = "" if plan.from_ci else _write(path, values)
    if args.json:
        terminal.out_json({"path": path, **values, "notes": notes, "written": bool(lines)})
    elif lines:
        terminal.out(lines, f"\nWrote that to {config.PROJECT_FILE}. Read it, then commit it.")
    else:
        working_here = count(len(checks), "step")
        terminal.out(f"Ready: {working_here} of your CI can run here. No settings are needed.")
    return 0


def _present_settings(path: str) -> Collection[str]:
    """The names of the settings in the project's file. Its own checks are never replaced."""
    present = sources.from_file(path, project=True) if os.path.isfile(path) else {}
    if "checks" in present:
        raise UsageError(
            f"{config.PROJECT_FILE} already names this project's checks.",
            "Delete its `checks` setting to have them found again.",
        )
    return present


def _as_settings(steps: Sequence[CiStep], notes: list[str]) -> list[str]:
    for step in steps:
        if step.env:
            notes.append(f"The checks in {step.source} cannot be written as a setting.")
    lines = (
        f"cd {shlex.quote(step.folder)} && {step.command}" if step.folder else step.command
        for step in steps
        if not step.env
    )
    return list(dict.fromkeys(lines))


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


def _write(path: str, values: Mapping[str, Sequence[str]]) -> str:
    """Puts the settings at the top of the file, where a key belongs to no table. Gives them."""
    present = _present_settings(path)  # The file may have changed while the checks ran.
    lines = "".join(_toml(name, own) for name, own in values.items() if own and name not in present)
    rest = Path(path).read_bytes().removeprefix(codecs.BOM_UTF8) if os.path.isfile(path) else b""
    ending = "\r\n" if b"\r\n" in rest else "\n"
    top = (lines + "\n" * bool(rest)).replace("\n", ending)
    atomic.write(os.path.realpath(path), top.encode() + rest)  # A link stays a link.
    return lines
