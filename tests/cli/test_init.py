import tomllib

import pytest

from tests.support.plans import ci

CHECK = "python -c 'import shop.cart; print(\"é 🛒\")'"


def init(project, script, *commands, **options):
    script.on("recipe", say={"checks": [{"command": command} for command in commands]})
    return project.sizeup("init", "--agent-cmd", script.command, **options)


def test_only_what_passes_and_deploys_nothing_is_written(project, script, tmp_path):
    project.commit({"sizeup.toml": "# Ours.\n[stages.plan]\nmodel = 'big'\n"})
    said = init(project, script, CHECK, "false", f"touch {tmp_path}/ran && make deploy").stderr
    written = tomllib.loads(project.read("sizeup.toml"))
    assert written == {"checks": [CHECK], "stages": {"plan": {"model": "big"}}}
    assert "# Ours." in project.read("sizeup.toml")
    assert "`false` was left out" in said and "may deploy" in said
    assert not (tmp_path / "ran").exists()
    assert project.git("status", "--porcelain") == "M sizeup.toml"


@pytest.mark.parametrize("commands", [(), ("false",), ("pytest || true",)])
def test_without_a_working_check_nothing_is_written(project, script, commands):
    assert "nothing was written" in init(project, script, *commands, code=1).stderr
    assert project.git("status", "--porcelain") == ""


def test_checks_that_the_user_wrote_are_not_replaced(project, script):
    project.write({"sizeup.toml": "checks = ['mine']\n"})
    assert "already names" in init(project, script, CHECK, code=2).stderr
    assert script.calls() == []


def test_offline_it_writes_what_is_detected(project):
    project.commit({"Makefile": "test:\n\tpython -c 'import shop.cart'\n"})
    assert project.json("init", "--offline")["checks"] == ["make test"]


def test_a_project_with_ci_gets_its_steps_tried_and_no_copy_of_them(project, script):
    project.commit(
        ci({"run": "test $MODE", "env": {"MODE": "on"}}, {"uses": "a/lint@v1"}, "./absent")
    )
    script.on("recipe", say={"replacements": [{"step": "a/lint@v1", "commands": [CHECK]}]})
    said = project.json("init", "--agent-cmd", script.command)
    assert (said["checks"], said["written"]) == (["test $MODE", CHECK], False)
    assert "`./absent` does not work here" in said["notes"][0]
    assert project.git("status", "--porcelain") == ""
    assert "a recipe for a/lint@v1" in project.sizeup("doctor", "--agent-cmd", "cat").stdout


def test_checks_that_appear_while_it_works_are_kept(project, script, tmp_path):
    agent = tmp_path / "agent.sh"
    mine = f"echo 'checks = []' > {project.path}/sizeup.toml"
    agent.write_text(f'{mine}; echo \'{{"checks": [{{"command": "test -d shop"}}]}}\'')
    assert "already names" in project.sizeup("init", "--agent-cmd", f"sh {agent}", code=2).stderr
    assert project.read("sizeup.toml") == "checks = []\n"


def test_a_settings_file_that_is_a_link_stays_one(project, script):
    (project.path / "shared.toml").write_bytes(b"max_calls = 5\r\n")
    (project.path / "sizeup.toml").symlink_to("shared.toml")
    init(project, script, CHECK)
    assert (project.path / "sizeup.toml").is_symlink()
    written = (project.path / "shared.toml").read_bytes()
    assert tomllib.loads(written.decode()) == {"checks": [CHECK], "max_calls": 5}
    assert written.count(b"\n") == written.count(b"\r\n")
