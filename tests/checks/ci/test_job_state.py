import os
import subprocess

import pytest
import yaml

from sizeup.checks import choosing
from sizeup.checks.ci.job_state import JobState
from sizeup.config import Settings
from tests.support.plans import ci, tree_of


@pytest.fixture
def run(tmp_path):
    """Runs a project's jobs in a real shell. Gives the lines that they print, and their top."""

    def printed(files, **settings):
        tree, lines = tree_of(files), []
        for job in choosing.plan(tree, Settings(**settings)).jobs:
            state = JobState(job, tree.root, str(tmp_path))
            for written in filter(state.enabled, job.steps):
                step, env = state.prepared(written, os.environ)
                (tmp_path / "script").write_text(step.command)
                argv = [word.replace("{0}", str(tmp_path / "script")) for word in step.shell]
                folder = os.path.join(tree.root, step.folder)
                done = subprocess.run(argv, cwd=folder, env=env, stdout=subprocess.PIPE, text=True)
                state.finished(written, done.returncode == 0)
                lines += done.stdout.replace(tree.root, "TOP").splitlines()
        return lines

    return printed


def test_later_steps_get_what_earlier_ones_export(run):
    export = """
        echo A=exported >> $GITHUB_ENV; echo B=exported >> $GITHUB_ENV
        printf 'LINES<<END\\none\\nx=two\\nEND\\n' >> $GITHUB_ENV
        echo n=7 >> $GITHUB_OUTPUT
        mkdir $RUNNER_TEMP/bin; ln -s /bin/echo $RUNNER_TEMP/bin/say
        echo $RUNNER_TEMP/bin >> $GITHUB_PATH
    """
    use = {
        "run": 'say $CI $A ${{ env.A }} $B ${{ env.B }} $C ${{ steps.first.outputs.n }} "$LINES"',
        "env": {"B": "own"},
    }
    env = {"A": "job", "C": "${{ github.workspace }}/c"}
    assert run(ci({"id": "first", "run": export}, use, "./absent", env=env)) == [
        "true exported exported own own TOP/c 7 one",
        "x=two",
    ]


def test_conditions_see_how_earlier_steps_ended(run):
    steps = [
        {"id": "try", "run": "false", "continue-on-error": True},
        {"run": "echo tolerated", "if": "steps.try.outcome == 'failure'"},
        {"run": "echo not yet", "if": "failure()"},
        "false",
        "echo skipped",
        {"run": "echo skipped too", "if": "steps.try.conclusion == 'success'"},
        {"run": "echo anyway", "if": "${{ !cancelled() && runner.os == 'Linux' }}"},
        {"run": "echo either way", "if": "runner.os == 'Linux' || always()"},
        {"run": "echo failed", "if": "failure() && github.repository == 'a/b'"},
    ]
    assert run(ci(*steps, "./test")) == ["tolerated", "anyway", "either way", "failed"]


def test_a_step_that_waits_for_a_printed_output_runs(run):
    first = {"id": "a", "run": "expr '::set-output name=lint::yes' > /dev/null"}
    steps = ("nvm install 20", first, {"run": "echo lint", "if": "steps.a.outputs.lint != ''"})
    assert run(ci(*steps)) == ["lint"]


def test_a_composite_action_has_its_own_inputs_steps_and_outputs(run):
    action = {
        "inputs": {"who": {"default": "nobody"}, "loud": {"default": False}},
        "outputs": {"said": {"value": "${{ steps.a.outputs.text }}!"}},
        "runs": {
            "using": "composite",
            "steps": [
                {"id": "a", "run": "echo text=${{ inputs.who }}$MARK >> $GITHUB_OUTPUT"},
                {"run": "echo ${{ github.action_path }}", "if": "inputs.loud == 'false'"},
            ],
        },
    }
    given = {"who": "${{ steps.a.outputs.text }}-in"}
    steps = [
        {"id": "a", "run": "echo text=out >> $GITHUB_OUTPUT"},
        {"id": "act", "uses": "./act", "with": given, "env": {"MARK": "?"}},
        "echo ${{ steps.a.outputs.text }} ${{ steps.act.outputs.said }}",
        "./absent",
    ]
    assert run(ci(*steps) | {"act/action.yml": yaml.safe_dump(action)}) == [
        "TOP/act",
        "out out-in?!",
    ]


def test_a_link_in_place_of_the_exports_is_not_followed(run, tmp_path):
    (tmp_path / "private").write_text("KEY=mine\n")
    steps = (f"ln -sf {tmp_path}/private $GITHUB_ENV", "printenv KEY || expr none")
    assert run(ci(*steps)) == ["none"]
    assert (tmp_path / "private").read_text() == "KEY=mine\n"


def test_a_configured_check_may_hold_what_looks_like_an_expression(run):
    assert run({}, checks=("echo '${{ secrets.A }}'",)) == ["${{ secrets.A }}"]


def test_gitlabs_lines_share_a_shell(run):
    config = """
        variables: {OUT: $CI_PROJECT_DIR/$NAME, NAME: out}
        default:
          before_script: [export A=1, cd api]
        test:
          parallel: 2
          script:
            - expr "$A $OUT $CI_NODE_INDEX/$CI_NODE_TOTAL $PWD"
            - cd .. && expr back
            - expr $PWD
    """
    lines = run({".gitlab-ci.yml": config, "api/a": ""})
    assert lines == [line for n in "12" for line in (f"1 TOP/out {n}/2 TOP/api", "back", "TOP")]
