"""What the user and a skill's author say about when it is given."""

import json

import pytest

from sizeup.config import Settings
from sizeup.request import Request
from sizeup.routing import skill_choice
from sizeup.skills import guidance, select, skill_folders
from sizeup.skills.library import Library
from tests.support import side_model
from tests.support.skills import write_skill

side = side_model.side

KAFKA = "Make the Kafka consumer retry"
MANUAL = "disable-model-invocation: true\n"


@pytest.fixture
def given(project):
    def given(text, files=(), trusted=True, **settings):
        request = Request(text, trusted=trusted)
        with Library(project.repo, Settings(**settings)) as library:
            plan = select.choose(library, request, files, select.UNSIZED)
            return guidance.for_stage(library, plan, "build", request, 1500).names

    return given


def kafka(home, **more):
    about = "Use when changing Kafka consumers."
    return write_skill(home / ".claude/skills", "kafka-consumers", about, **more)


SWITCHES = {
    "override": (".claude/settings.json", '{"skillOverrides": {"kafka-consumers": "off"}}'),
    "denial": (".claude/settings.json", '{"permissions": {"deny": ["Skill(kafka-consumers *)"]}}'),
    "all denied": (".claude/settings.json", '{"permissions": {"deny": ["Skill"]}}'),
    "managed": ("managed/managed-settings.json", '{"skillOverrides": {"kafka-consumers": "off"}}'),
    "managed part": ("managed/managed-settings.d/a.json", '{"permissions": {"deny": ["Skill"]}}'),
    "comment": (".gemini/settings.json", '// x\n{"skills": {"disabled": ["kafka-consumers"]}}'),
    "gemini": (".gemini/settings.json", '{"skills": {"disabled": ["kafka-consumers"]}}'),
    "codex": (".codex/config.toml", '[[skills.config]]\npath = "PATH"\nenabled = false'),
}


@pytest.mark.parametrize(("file", "text"), SWITCHES.values(), ids=SWITCHES)
def test_a_skill_that_is_switched_off_is_never_given_or_offered(
    project, home, given, file, text, monkeypatch
):
    monkeypatch.setattr(skill_folders, "CLAUDE_MANAGED", f"{home}/managed")
    path = kafka(home)
    assert "kafka-consumers" in given(KAFKA)
    (home / file).parent.mkdir(parents=True, exist_ok=True)
    (home / file).write_text(text.replace("PATH", str(path)))
    assert "kafka-consumers" not in (*given(KAFKA), *given(f"/kafka-consumers {KAFKA}"))
    with Library(project.repo, Settings()) as library:
        assert "kafka" not in guidance.for_hook(library, Request(KAFKA), (), 1500).text
        assert "kafka-consumers" not in {
            s.name for s in skill_choice.to_offer(library, Request(KAFKA), ())
        }


def test_a_skills_files_stay_readable_later_in_the_conversation(project, home):
    folder, request = str(kafka(home).parent), Request(KAFKA)
    with Library(project.repo, Settings()) as library:
        first = guidance.for_stage(library, None, "build", request, 1500)
        later = guidance.for_stage(library, None, "build", request, 1500, first.keys)
    assert first.folders == later.folders == (folder,) and "kafka-consumers" not in later.names


def test_our_own_setting_switches_off_any_skill(given):
    assert given("Fix the XSS") == ("security-audit",)
    assert given("Fix the XSS", disabled_skills=("security-audit",)) == ()


def test_an_override_can_leave_a_skill_to_the_user(home, given):
    kafka(home)
    overrides = {"skillOverrides": {"kafka-consumers": "user-invocable-only"}}
    (home / ".claude/settings.json").write_text(json.dumps(overrides))
    assert (given(KAFKA), given("/kafka-consumers")) == ((), ("kafka-consumers",))


@pytest.mark.parametrize(
    "text",
    [
        "/ship-notes for v2",
        "Fix the typo, then $ship-notes",
        "Sort it with the ship notes skill.",
        "Sort it, following `ship-notes`",
        "Use skill ship-notes",
    ],
)
def test_a_named_skill_is_given_even_if_manual_but_not_to_a_stranger(home, given, text):
    write_skill(home / ".claude/skills", "ship-notes", front=MANUAL)
    assert (given(text), given(text, trusted=False)) == (("ship-notes",), ())


@pytest.mark.parametrize(
    "text",
    ["Sort the /ship list", "Sort a/ship", "Don't use the ship skill", "Go\n```\n/ship\n```"],
)
def test_an_address_a_refusal_or_pasted_text_names_no_skill(home, given, text):
    write_skill(home / ".claude/skills", "ship", front=MANUAL)
    assert given(text) == ()


def test_the_model_cannot_drop_a_named_skill(side, project):
    write_skill(project.path / ".claude/skills", "ship-notes", front=MANUAL)
    side.say("intake", {"skill_plan": {"build": ["performance"]}})
    assert side.decide("/ship-notes v2").skills.skill_plan["build"] == ("ship-notes", "performance")


@pytest.mark.parametrize("paths", ['"src/**/*.{py,go}, lib/"', '["*.go"]'])
def test_a_skill_with_paths_is_only_for_those_files(home, given, paths):
    kafka(home, front=f"paths: {paths}\n")
    assert given(KAFKA, ["src/a/b.go"]) == ("kafka-consumers",)
    assert given(KAFKA, ["web/b.ts"]) == ()


def test_a_skill_that_needs_a_person_is_for_the_hook_and_not_for_a_run(project, home, given):
    kafka(home, body="Ask one question at a time, and wait for approval.")
    assert given(KAFKA) == ()
    with Library(project.repo, Settings()) as library:
        assert guidance.for_hook(library, Request(KAFKA), (), 1500).names == ("kafka-consumers",)


def test_a_skill_with_a_built_in_name_is_judged_by_its_own_description(home, given):
    write_skill(home / ".claude/skills", "frontend-design", "Visual identity and typography.")
    assert "frontend-design" not in given("Show a spinner in the modal")
    assert "frontend-design" in given("The typography looks dated")


def test_the_manifests_decide_between_skills_for_different_stacks(project, home):
    for name in ("django", "rails", "laravel"):
        write_skill(home / ".claude/skills", f"{name}-security", "Authorization and CSRF.")
    symptom = "change the id in the url and you see another customer"
    project.commit({"api/Gemfile": "gem 'rails'"}, "Start")

    def for_a_stack(text):
        with Library(project.repo, Settings()) as library:
            plan = select.choose(library, Request(text), (), select.UNSIZED)
        return {n for n in (*plan.skill_plan["build"], *plan.pointers) if n.endswith("-security")}

    assert for_a_stack(symptom) == {"rails-security"}
    assert "django-security" in for_a_stack("Add CSRF protection to the new Django service")
