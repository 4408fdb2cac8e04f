import pytest

from sizeup.config import Settings
from sizeup.history import store
from sizeup.learning import skill_records, skill_states
from sizeup.request import Request
from sizeup.skills import plan as plans
from sizeup.skills import select
from sizeup.skills.library import Library
from sizeup.skills.plan import Complexity, GeneratedSkill
from tests.support.skills import REFUNDS, write_many, write_skill

LOGIN = "Add OAuth login page"


@pytest.fixture
def folder(project):
    return project.path / ".agents/skills"


@pytest.fixture
def choose(project):
    def choose(text, files=(), size=5, labels=(), **settings):
        with Library(project.repo, Settings(**settings)) as library:
            request = Request(text, labels=labels)
            return select.choose(library, request, files, Complexity(size, ""))

    return choose


def test_each_stage_gets_its_own_skills_each_with_a_reason(choose):
    plan = choose(LOGIN)
    assert (plan.issue_type, plan.secondary_domains) == ("security", ("frontend",))
    assert {stage: set(names) for stage, names in plan.skill_plan.items()} == {
        "plan": {"brainstorming", "product-thinking", "security-audit"},
        "design": {"security-audit"},
        "build": {"security-audit"},
        "review": {"two-stage-review", "security-audit"},
        "compound_quality": {"adversarial-quality", "validation-thoroughness", "security-audit"},
    }
    assert set(plan.skill_rationale) == {n for names in plan.skill_plan.values() for n in names}
    assert "oauth" in plan.skill_rationale["security-audit"]


def test_a_skill_that_only_may_fit_is_pointed_to(choose):
    assert choose(LOGIN).pointers[0] == "frontend-design"
    plan = choose("Add a slow effect that wears off")
    assert (plan.skill_plan["build"], plan.pointers[0]) == ((), "performance")


@pytest.mark.parametrize("text", ["Fix typo on the login page", "Bump react to 19.1"])
def test_a_typo_or_a_chore_gets_nothing_in_any_stage(choose, text):
    plan = choose(text, ["web/login.tsx"], size=2)
    assert (plan.skill_rationale, plan.pointers) == ({}, ())


def test_a_threat_is_recognised_in_another_language(choose):
    assert choose("Corrige la inyección SQL").skill_plan["build"] == ("security-audit",)


def test_a_skill_pinned_to_an_issue_type_is_given_for_all_work_of_that_type(choose, folder):
    write_skill(folder, "ours", "What we do.", front="metadata:\n  issue-types: frontend\n")
    assert "ours" in choose(LOGIN).skill_plan["build"]
    assert "ours" not in choose("Fix the XSS").skill_plan["build"]


def test_planning_advice_is_only_for_larger_work(choose):
    assert choose("Add a wish list", size=2).skill_plan["plan"] == ()
    assert choose("Add a wish list").skill_plan["plan"] == ("brainstorming", "product-thinking")


def test_labels_and_likely_files_are_evidence(choose):
    assert choose("Tighten the check", labels=("security",)).issue_type == "security"
    assert choose("Change the header", ["web/Top.tsx"]).issue_type == "frontend"
    assert choose("Change the header", ["net/packet.c"]).issue_type == "general"


def test_words_in_code_and_logs_are_not_the_subject(choose):
    text = "Sort the names\n\n```\npassword oauth xss deploy docker\n```\n    login database sql"
    assert choose(text).skill_plan["build"] == ()


def test_no_skills_keeps_the_issue_type(choose):
    plan = choose(LOGIN, skills=False)
    assert (plan.issue_type, any(plan.skill_plan.values())) == ("security", False)


def test_a_users_skill_is_given_when_its_words_fit_and_not_otherwise(choose, folder):
    write_skill(folder, "refunds", REFUNDS)
    assert choose("Allow partial refunds").skill_plan["build"] == ("refunds",)
    assert "refunds" not in choose(LOGIN).skill_rationale
    assert not choose("Fix a typo in refunds").skill_rationale


def test_a_users_broad_skill_takes_the_place_of_ours_when_it_fits_better(choose, folder):
    write_skill(
        folder,
        "secure-coding",
        "Security rules: secure ways to add an OAuth login.",
        "OAuth login rules.",
    )
    assert choose(LOGIN).skill_plan["build"] == ("secure-coding",)
    both = ("security-audit", "secure-coding")  # Ours fits better here, but the team's is kept.
    assert choose("Fix the XSS in comments").skill_plan["build"] == both


def test_a_skill_for_one_tool_is_not_given_for_its_whole_field(choose, folder):
    write_skill(folder, "drupal-security", "Security for Drupal modules and their permissions.")
    assert choose("Fix the XSS in comments").skill_plan["build"] == ("security-audit",)


def test_a_skill_for_another_language_gives_way(choose, folder):
    for language in ("python", "golang"):
        write_skill(folder, f"{language}-retries", "Retry with backoff and jitter.")
    plan = choose("Retry with backoff", ["client/send.go"])
    assert plan.skill_plan["build"] == ("golang-retries",)


def test_skills_pinned_to_any_work_are_all_given_in_their_stages_alone(choose, folder):
    for name in ("house", "tone"):
        write_skill(folder, name, front="metadata:\n  issue-types: any\n  stages: build\n")
    plan = choose("Sort the names").skill_plan
    assert (set(plan["build"]), plan["design"]) == ({"house", "tone"}, ())


def test_outcomes_change_the_answer_to_the_same_request(project, choose):
    def judge(run_id):
        with store.connect(project.repo) as db:
            skill_records.record_given(db, run_id, "build", ["security-audit"], "security")
            skill_records.record_result(db, run_id, False)
            skill_records.record_verdict(db, run_id, "security-audit", "harmful")

    judge("first")
    assert "security-audit" in choose(LOGIN).skill_plan["build"]
    for run_id in "abcd":
        judge(run_id)
    assert "security-audit" not in (*choose(LOGIN).skill_plan["build"], *choose(LOGIN).pointers)


def test_held_archived_and_manual_skills_are_neither_chosen_nor_offered(project, choose, folder):
    write_skill(folder, "refunds", REFUNDS, front="disable-model-invocation: true\n")
    write_skill(project.path / ".git/sizeup/skills", "gateway", REFUNDS)
    with store.connect(project.repo) as db:
        skill_states.archive(db, "security-audit")
    text = "Fix XSS in refunds through the payment gateway"
    with Library(project.repo, Settings()) as library:
        offered = {skill.name for skill in select.shortlist(library, Request(text))}
    assert not {"refunds", "gateway", "security-audit"} & {
        *offered,
        *choose(text).skill_rationale,
    }


def test_the_shortlist_is_bounded_and_keeps_a_skill_for_every_field(project, folder):
    write_many(folder, 80)
    write_skill(folder, "tool7", "Operate the zeppelin device.")
    with Library(project.repo, Settings()) as library:
        offered = select.shortlist(library, Request("Operate the zeppelin device"), limit=30)
    names = [skill.name for skill in offered]
    assert (len(set(names)), names[0]) == (30, "tool7")
    assert {"two-stage-review", "security-audit", "performance"} <= set(names)


def test_a_saved_plan_loads_as_it_was(choose, tmp_path):
    plan = choose(LOGIN)._replace(generated_skills=(GeneratedSkill("a", "b", "ç"),))
    plans.save(plan, tmp_path / "plan.json")
    assert plans.load(tmp_path / "plan.json") == plan


@pytest.mark.parametrize("text", [None, "", "[]", "{}", '{"skill_plan": 3', '{"version": 99}'])
def test_a_missing_or_damaged_plan_loads_as_none(tmp_path, text):
    if text is not None:
        (tmp_path / "plan.json").write_text(text)
    assert plans.load(tmp_path / "plan.json") is None


@pytest.mark.parametrize("shape", ["{ask}\n\n{comment}", "{comment}\n{ask}", "{ask} {comment}"])
def test_the_comments_of_an_issue_template_choose_no_skill(choose, folder, shape):
    write_skill(folder, "stripe", "Take payments with Stripe.")
    ask = "Add a --verbose flag"
    comment = "<!--\nFound a security vulnerability? Mail us.\nDonate with Stripe.\n-->"
    assert choose(shape.format(ask=ask, comment=comment)) == choose(ask)


def test_an_error_that_new_code_should_raise_is_no_fault(choose):
    assert choose("Add half(x). It raises ValueError if x is negative.").issue_type == "feature"
