import pytest
import yaml

from sizeup.checks.choosing import wanted_by_ci
from tests.support.plans import checks, plan_of, reasons, steps_of

FILE = ".gitlab-ci.yml"


def test_jobs_run_by_stage_with_what_they_extend_include_and_refer_to():
    config = """
        include: [{local: /ci/base.yml}, {template: Jobs/SAST.gitlab-ci.yml}]
        .shared: &shared {variables: {A: b}}
        unit:
          <<: *shared
          extends: .node
          services: [postgres:16]
          script: [!reference [.lint, script], npm test]
        compile: {stage: build, script: ./compile, artifacts: {paths: [out]}}
        ship: {stage: deploy, script: ./ship, environment: production}
    """
    base = ".node: {image: 'node:20', before_script: [npm ci]}\n.lint: {script: [npm run lint]}"
    plan = plan_of({FILE: config, "ci/base.yml": base})
    assert [(step.command, step.role) for step in steps_of(plan)] == [
        ("./compile", "check"),
        ("npm ci", "setup"),
        ("npm run lint", "check"),
        ("npm test", "check"),
    ]
    unit = plan.jobs[1]
    assert (unit.env["A"], unit.versions, unit.needs) == ("b", {"node": "20"}, ("compile",))
    assert [service.image for service in unit.services] == ["postgres:16"]
    assert "deploy" in reasons(plan)["./ship"]
    assert [one.step for one in plan.unsettled] == ["include: Jobs/SAST.gitlab-ci.yml"]


@pytest.mark.parametrize(
    ("fields", "runs"),
    [
        ({"rules": [{"if": '$CI_PIPELINE_SOURCE == "merge_request_event"'}]}, True),
        ({"rules": [{"if": "$CI_COMMIT_TAG", "when": "never"}, {"when": "on_success"}]}, True),
        ({"rules": [{"if": "$CI_COMMIT_BRANCH =~ /^feature/"}]}, True),
        ({"only": ["merge_requests"]}, True),
        ({"except": ["tags"]}, True),
        ({"rules": [{"if": "$CI_COMMIT_TAG =~ /^v/"}]}, False),
        ({"rules": [{"if": "$CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH"}]}, False),
        ({"only": ["tags"]}, False),
        ({"when": "manual"}, False),
        ({"allow_failure": True}, False),
    ],
)
def test_rules_are_judged_for_a_merge_request(fields, runs):
    config = {"a": {"script": "pytest"}, "b": {"script": "./b", **fields}}
    plan = plan_of({FILE: yaml.safe_dump(config)})
    assert checks(plan) == ["pytest", *["./b"] * runs]
    assert ("./b" in reasons(plan)) != runs


def test_changes_are_a_path_filter():
    [job] = plan_of({FILE: "a: {script: ./a, rules: [{changes: ['api/**/*']}]}"}).jobs
    assert wanted_by_ci(job, ["api/a.py"]) and not wanted_by_ci(job, ["web/a.js"])


def test_a_job_that_extends_itself_is_refused():
    assert "circle" in plan_of({FILE: "a: {extends: a, script: x}"}).unsettled[0].reason
