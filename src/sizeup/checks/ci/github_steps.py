"""Reads the steps of one GitHub job, with those of the project's own composite actions."""

import json
import posixpath
import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sizeup.checks.ci import expressions, github_contexts, known_actions, yaml_files
from sizeup.checks.ci.expressions import STATUS, Contexts, Partial, Pending
from sizeup.checks.ci.written import NOT_FOR_THIS_RUN, Fate, WrittenStep, doubted
from sizeup.checks.manifests import Tree, is_inside, items, join
from sizeup.checks.steps import CiStep
from sizeup.records import at, table
from sizeup.text import some

MAX_DEPTH, MAX_STEPS = 10, 1000  # of actions within actions, and of steps in one job

_SHELLS = {
    "": "bash -e {0}",
    "bash": "bash --noprofile --norc -eo pipefail {0}",
    "sh": "sh -e {0}",
    "python": "python {0}",
}


@dataclass(frozen=True)
class Scope:
    """What surrounds a list of steps: their job, or a composite action."""

    contexts: Contexts
    defaults: Mapping[str, Any]  # `shell` and `working-directory`
    place: tuple[int, ...] = ()
    env: tuple[tuple[str, Any], ...] = ()  # what the steps that use the action set
    condition: str = ""
    may_fail: bool = False
    skipped: bool = False


class StepReader:
    def __init__(self, tree: Tree, source: str) -> None:
        self.steps: list[WrittenStep] = []
        self.versions: dict[str, str] = {}
        self.downloads_artifacts = False
        self._tree, self._source = tree, source
        self._exporting = ""  # the earlier scripts that write to GITHUB_ENV
        self._budget = MAX_STEPS
        self._checkout = ""  # where CI puts the project
        self._replaced = False  # another repository has been checked out in its place

    def read(self, steps: Any, scope: Scope) -> Contexts:
        """Adds to `self.steps`, and gives the contexts as they are after the last step."""
        results: dict[str, Any] = {}
        contexts = {**scope.contexts, "steps": results}
        for number, step in enumerate(items(steps)):
            self._budget -= 1
            inner = self._scope_of(table(step), replace(scope, contexts=contexts), number)
            if "uses" in table(step):
                result = self._uses(step, inner)
            else:
                script = at(step, "run")
                result = self._command(table(step), inner, script, expressions.as_text(script))
            if step_id := at(step, "id"):
                skipped = {"outputs": {}, "outcome": "skipped", "conclusion": "skipped"}
                results[str(step_id)] = skipped if inner.skipped else result
        return contexts

    def _scope_of(self, step: Mapping[str, Any], outer: Scope, number: int) -> Scope:
        contexts = self._with_env(outer.contexts, dict(outer.env))
        env = {**dict(outer.env), **table(expressions.value_of(step.get("env"), contexts))}
        contexts = self._with_env(outer.contexts, env)
        holds = expressions.condition(step.get("if", True), contexts)
        own = holds.source if isinstance(holds, Pending) else ""
        if STATUS.search(str(step.get("if"))) and not STATUS.search(own):
            own = f"(always() && {own})" if own else "always()"
        tolerated = expressions.condition(step.get("continue-on-error", False), contexts)
        return Scope(
            contexts,
            outer.defaults,
            (*outer.place, number),
            tuple(env.items()),
            " && ".join(filter(None, (outer.condition, own))),
            outer.may_fail or tolerated is True,
            outer.skipped or not holds,
        )

    def _with_env(self, contexts: Contexts, own: Mapping[str, Any]) -> Contexts:
        """A step's own variables win over what earlier steps exported, and those over the job's."""

        def exported(name: str) -> Any:
            return Pending(f"env['{name}']") if self._exporting and "'" not in name else None

        shared = {k: v for k, v in table(contexts["env"]).items() if k not in self._exporting}
        return {**contexts, "env": Partial({**shared, **own}, exported)}

    def _add(
        self, step: Mapping[str, Any], scope: Scope, label: str, fate: Fate, /, **fields: Any
    ) -> None:
        if scope.skipped and fate != "provided":
            fate, fields = "left_out", {"reason": NOT_FOR_THIS_RUN}
        name = expressions.finish(expressions.as_text(step.get("name")), scope.contexts)
        self.steps.append(
            WrittenStep(
                label=label.strip(), source=self._source, name=name, place=scope.place, fate=fate,
                **fields,
            )
        )  # fmt: skip

    def _command(self, step: Mapping[str, Any], scope: Scope, written: Any, label: str) -> Any:
        """Adds a step that runs a script, and gives what later steps see of it."""
        settings = {**scope.defaults, **step}
        script, folder, shell = (
            expressions.fill(text, scope.contexts)
            for text in (written, settings.get("working-directory"), settings.get("shell"))
        )
        env, hidden = variables(dict(scope.env))
        secrets = [name for names in hidden.values() for name in names if is_secret(name)]
        missing = [*script.unknown, *folder.unknown, *shell.unknown]
        missing += [n for key, names in hidden.items() if key in script.text for n in names]
        step_id = ".".join([*map(str, scope.place[:-1]), str(step["id"])]) if "id" in step else ""
        made = CiStep(
            command=script.text,
            source=self._source,
            folder=self._from_top(folder.text),
            shell=_shell(shell.text),
            env=env,
            may_fail=scope.may_fail,
            id=step_id,
            condition=scope.condition,
            doubt=doubt_about(hidden),
        )
        fate, reason = _obstacle(made, missing, shell.text)
        if self._replaced:
            fate, reason = "left_out", "it checks another repository"
        elif fate == "run" and "uses" not in step:
            label = str(made)
        self._add(step, scope, label, fate, reason=reason, step=made, secrets=tuple(secrets))
        if "GITHUB_ENV" in script.text and not scope.skipped:
            self._exporting += script.text
        # An output that a step prints, in the old way, is not read. A condition on it holds.
        if fate != "run" or "::set-output" in script.text:
            return expressions.unknown(f"steps.{step.get('id')}")
        return Pending(f"steps['{step_id}']")

    def _from_top(self, folder: str) -> str:
        """A folder by its path from the project's top, which CI may check out below its own."""
        paths = (posixpath.join("/ci", path) for path in (_in_workspace(folder), self._checkout))
        return join("", posixpath.relpath(*paths))

    def _note_checkout(self, given: Mapping[str, str]) -> None:
        path = _in_workspace(given.get("path", ""))
        if known_actions.other_repository(given):
            self._replaced |= not path
        elif "base" not in given.get("ref", ""):
            self._checkout = path

    def _uses(self, step: Mapping[str, Any], scope: Scope) -> Any:
        uses = str(step["uses"])
        inputs = table(expressions.value_of(step.get("with"), scope.contexts))
        inputs = {name.lower(): value for name, value in inputs.items()}
        if uses.startswith(("./", "$/")):
            return self._composite(step, scope, join("", uses[2:]), inputs)
        given = {name: expressions.fill_value(value).text for name, value in inputs.items()}
        found = known_actions.meaning(uses, given, self._tree)
        if not scope.skipped:
            self.versions |= {k: "" if "${{" in v else v for k, v in found.versions.items()}
            self.downloads_artifacts |= uses.startswith("actions/download-artifact")
            if uses.startswith("actions/checkout"):
                self._note_checkout(given)
        if found.command:
            own = {**step, "working-directory": found.folder, "shell": "bash"}
            filled = replace(scope, contexts=_late(scope.contexts))
            if found.install:
                self._command(own, filled, found.install, uses)
                self.steps[-1] = doubted(self.steps[-1], found.install_doubt)
            self._command(own, filled, found.command, uses)
        else:
            lack = "" if scope.skipped else found.lack
            self._add(step, scope, uses, found.fate, reason=found.reason, lack=lack)
        return github_contexts.action_result(str(step.get("id")), uses, given, self._tree)

    def _composite(
        self, step: Mapping[str, Any], scope: Scope, folder: str, inputs: Mapping[str, Any]
    ) -> Any:
        uses, tree = str(step["uses"]), self._tree
        try:
            action = yaml_files.load(
                tree.text(folder, tree.first(folder, "action.yml", "action.yaml"))
            )
            problem = "it is an action that is not made of steps"
        except yaml_files.Unreadable as error:
            action, problem = None, str(error)
        if len(scope.place) > MAX_DEPTH or self._budget < 0:
            action, problem = None, "its actions are nested too deeply, or hold too many steps"
        if at(action, "runs", "using") != "composite":
            lack = f"it comes after {uses}, which was not run"
            self._add(step, scope, uses, "unsettled", reason=problem, lack=lack)
            return expressions.unknown(f"steps.{step.get('id')}")
        given = {**declared_defaults(action, scope.contexts), **inputs}
        # An action's inputs are always text.
        texts = {
            k: v if isinstance(v, Pending | str) else expressions.as_text(v)
            for k, v in given.items()
        }
        path = expressions.call("format", "{0}/{1}", Pending("github.workspace"), folder)
        github = scope.contexts["github"]
        contexts = {
            **scope.contexts,
            "inputs": texts,
            "github": Partial({**github, "action_path": path}, github.missing),
        }
        steps = at(action, "runs", "steps")
        env = scope.env
        if "GITHUB_ACTION_PATH" in json.dumps(steps):
            env = (*env, ("GITHUB_ACTION_PATH", path))
        after = self.read(steps, replace(scope, contexts=contexts, defaults={}, env=env))
        outputs = {
            name: expressions.value_of(at(output, "value"), after)
            for name, output in table(action, "outputs").items()
        }
        return {"outputs": outputs, "outcome": "success", "conclusion": "success"}


def declared_defaults(declaration: Any, contexts: Contexts) -> dict[str, Any]:
    """The default of each input of an action or a reusable workflow."""
    empty = {"boolean": False, "number": 0}
    return {
        name.lower(): expressions.value_of(
            table(declared).get("default", empty.get(str(at(declared, "type")), "")), contexts
        )
        for name, declared in table(declaration, "inputs").items()
    }


def variables(values: Mapping[str, Any]) -> tuple[dict[str, str], dict[str, tuple[str, ...]]]:
    """The variables that can be set here, and for each of the others what only CI knows."""
    filled = {name: expressions.fill_value(value) for name, value in values.items()}
    known = {name: one.text for name, one in filled.items() if not one.unknown}
    return known, {name: one.unknown for name, one in filled.items() if one.unknown}


def doubt_about(hidden: Collection[str]) -> str:
    return f"it may need {some(list(hidden), 3)}, which only CI can set" if hidden else ""


def is_secret(name: str) -> bool:
    return name.startswith("secrets.")


def _in_workspace(folder: str) -> str:
    return join("", re.sub(r"^\$\{\{ github\.workspace \}\}/?", "", folder))


def _late(contexts: Contexts) -> Contexts:
    """Contexts for text that has been filled once: what was pending then stays so."""
    return {**contexts, "steps": Pending("steps")}


def _shell(written: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(_SHELLS.get(written, written)))
    except ValueError:
        return ()


def _obstacle(step: CiStep, missing: list[str], shell: str) -> tuple[Fate, str]:
    if secrets := [name.removeprefix("secrets.") for name in missing if is_secret(name)]:
        return "left_out", f"it needs the secret {some(list(dict.fromkeys(secrets)), 3)}"
    if missing == ["tojson() of an object"]:
        return "left_out", "it reads CI's own records"
    if missing:
        return "unsettled", f"only CI knows {some(list(dict.fromkeys(missing)), 3)}"
    texts = [step.command, step.folder, *step.shell, *step.env, *step.env.values()]
    if not step.command.strip() or any("\0" in text for text in texts):
        return "left_out", "it has no command that a shell can run"
    if not any("{0}" in word for word in step.shell):
        return "unsettled", f"it is written for the shell {shell}"
    if not is_inside(step.folder):
        return "unsettled", "it runs in a folder outside the project"
    return "run", ""
