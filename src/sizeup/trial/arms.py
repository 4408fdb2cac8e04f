"""The arms of a trial: the set-ups that it compares."""

import os
import shutil
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

import sizeup
from sizeup import config
from sizeup.errors import UsageError
from sizeup.skills.library import Library
from sizeup.trial import leftovers
from sizeup.workspace import objects
from sizeup.workspace.disk import remove
from sizeup.workspace.git import Repo

MAX_ARMS = 8
_FORMS = "An arm is `plain`, `without:SKILL` or `SETTING=VALUE`, such as effort=low."


class Arm(msgspec.Struct, frozen=True):
    name: str
    flags: dict[str, Any]
    key: str  # changes with anything that would change its results
    skill: str | None = None  # the skill that this arm goes without


def define(repo: Repo, names: Sequence[str], flags: dict[str, Any]) -> list[Arm]:
    """`current`, and then the named arms. Raises before anything is spent."""
    names = list(dict.fromkeys(name.strip() for name in names if name.strip() != "current"))
    if len(names) >= MAX_ARMS:
        raise UsageError(f"A trial takes at most {MAX_ARMS} arms.", "Run several trials.")
    settings = config.load(repo.root, **flags)
    tried = list(filter(None, map(_skill_left_out, names)))
    folder = os.path.join(leftovers.home(repo), "skills")
    with Library(repo, settings) as library:
        texts = _copy_skills(library, tried, folder)
        states = library.learned.states()
    # An attempt's clone has no history, so it would not know which skills are archived.
    archived = [name for name in states if states[name] == "archived" and name not in tried]
    shared = {
        **flags,
        "skill_dirs": (*([folder] if tried else []), *settings.skill_dirs),
        "disabled_skills": (*settings.disabled_skills, *archived),
    }
    arms = []
    for name in ("current", *names):
        skill = _skill_left_out(name)
        own = dict(shared)
        if skill:
            own["disabled_skills"] = (*own["disabled_skills"], skill)
        elif name not in ("current", "plain"):
            own = _with_setting(own, name, repo)
        loaded = config.load(repo.root, **own)
        key = objects.fingerprint((sizeup.__version__, name == "plain", loaded, texts))
        arms.append(Arm(name, own, f"{objects.safe_name(name)}-{key}", skill))
    return arms


def _skill_left_out(arm_name: str) -> str | None:
    return arm_name.removeprefix("without:") if arm_name.startswith("without:") else None


def _copy_skills(library: Library, names: Sequence[str], folder: str) -> list[str]:
    """Copies the skills on trial to `folder`, as a task may be older than they are.

    Returns their texts.
    """
    remove(folder)
    os.makedirs(folder)
    texts = []
    for name in names:
        if not (skill := library.get(name)):
            raise UsageError(f"There is no skill named {name!r:.60}.", "See `sizeup skills list`.")
        if skill.state == "held":
            raise UsageError(
                f"{name} comes from a stranger's issue.",
                f"Read it with `sizeup skills show {name}`.",
            )
        texts.append(skill.body)
        if skill.origin != "builtin":
            shutil.copytree(os.path.dirname(skill.path), os.path.join(folder, skill.name))
    return texts


def _with_setting(flags: dict[str, Any], arm: str, repo: Repo) -> dict[str, Any]:
    """`flags` with the setting that an arm such as `effort=low` names."""
    name, equals, text = (part.strip() for part in arm.partition("="))
    if not equals:
        raise UsageError(f"Unknown arm {arm!r:.60}.", _FORMS)
    value: object = text
    with suppress(tomllib.TOMLDecodeError):
        value = tomllib.loads(f"value = {text}")["value"]
    if name.startswith("stages.") and name.count(".") == 2:
        _, stage, field = name.split(".")
        chosen = config.load(repo.root, **flags).stages
        stages = {
            known: {key: said for key, said in choice._asdict().items() if said}
            for known, choice in chosen.items()
        }
        stages.setdefault(stage, {})[field] = value
        name, value = "stages", stages
    kept = dict(flags)
    if name == "agent":
        kept.pop("agent_cmd", None)  # It would take precedence over the arm's agent.
    return kept | config.anchored({name: value}, ".", repo.root)
