"""Chooses the house rules that bear on a task, and words them for a prompt."""

from collections.abc import Collection, Sequence
from typing import NamedTuple
from zlib import crc32

from sizeup.config import Settings
from sizeup.file_kinds import any_matches, is_source, is_test
from sizeup.history.learned import Learned
from sizeup.learning import house_rules, rule_file, similarity
from sizeup.learning.rule_file import Rule
from sizeup.records import RULES_SKILL
from sizeup.skills import skill_folders
from sizeup.skills.skill import Skill
from sizeup.text import template, tokens
from sizeup.workspace.git import Repo

MAX_TOKENS = 400
_SHARED_TERMS = 2  # with the request, from which a rule bears on it whatever its paths
_REQUEST_CHARACTERS = 6000


class RuleGuidance(NamedTuple):
    text: str = ""
    rules: tuple[Rule, ...] = ()
    keys: tuple[str, ...] = ()  # to pass as `given` later in a conversation


def switched_on(repo: Repo, settings: Settings, learned: Learned) -> bool:
    """Whatever switches off a skill switches off both the learning and the giving of rules."""
    if not settings.skills or learned.states().get(RULES_SKILL) == "archived":
        return False
    switches = skill_folders.switches(repo, settings.disabled_skills)
    return not switches.apply(Skill(RULES_SKILL, "", "", "", "generated"), "").disabled


def known(repo: Repo, settings: Settings, learned: Learned) -> list[Rule]:
    """This clone's rules that are not held, and then those that the team shares."""
    stored: list[Rule] = learned.read(house_rules.all_rules, [])
    own = [rule for rule in stored if rule.state != "held"]
    shared: dict[str, Rule] = {}
    for place in skill_folders.places(repo, settings.skill_dirs):
        if place.origin != "generated":
            shared |= {rule.text: rule for rule in rule_file.load(rule_file.path_in(place.folder))}
    for rule in own:
        shared.pop(rule.text, None)
    return [*own, *shared.values()]


def in_force(repo: Repo, settings: Settings, learned: Learned) -> list[Rule]:
    rules = house_rules.in_force(known(repo, settings, learned))
    return rules if rules and switched_on(repo, settings, learned) else []


def for_task(
    rules: Sequence[Rule],
    stages: Collection[str],
    request: str,
    files: Sequence[str],
    given: Collection[str] = (),
) -> RuleGuidance:
    """The rules for a turn that does the work of `stages`, less those that are among `given`.

    `files` are those that the task has changed or is likely to. With none, any rule may bear on it.
    """
    asked = similarity.terms(request[:_REQUEST_CHARACTERS]) if rules else frozenset()
    ranked = []
    for rule in rules:
        shared_terms = len(asked & similarity.terms(rule.text))
        on_path = bool(rule.paths) and _on_path(rule, files)
        for_stage = not rule.stages or any(stage in rule.stages for stage in stages)
        if for_stage and (on_path or not (rule.paths and files) or shared_terms >= _SHARED_TERMS):
            ranked.append(((shared_terms + on_path, rule.state == "curated", rule.id or 0), rule))

    wording = "rules-to-review" if "review" in stages else "rules-to-follow"
    opening = template("learning/prompts", wording) + "\n"
    # The room is shared out before `given` is looked at, so that later turns add no overflow.
    room, fresh = MAX_TOKENS - tokens(opening) - 1, []
    for _, rule in sorted(ranked, key=lambda pair: pair[0], reverse=True):
        if (size := tokens(f"\n{_line(rule)}")) <= room:
            room -= size
            fresh += [rule] if _key(rule) not in given else []
    if not fresh:
        return RuleGuidance()
    text = "\n".join([opening, *map(_line, fresh)])
    return RuleGuidance(text, tuple(fresh), tuple(map(_key, fresh)))


def _on_path(rule: Rule, files: Sequence[str]) -> bool:
    """A task that changes code will write tests, though no search can name them beforehand."""
    examples = (pattern.replace("*", "x") for pattern in rule.paths)
    about_tests = any(is_test(example) or is_test(f"{example}/x") for example in examples)
    return (about_tests and any(map(is_source, files))) or any_matches(rule.paths, files)


def _line(rule: Rule) -> str:
    return rule._replace(stages=()).line()


def _key(rule: Rule) -> str:
    return f"{RULES_SKILL}#{crc32(rule.text.encode(errors='replace')):08x}"
