"""The manual agrees with the product."""

import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from sizeup import config
from sizeup.cli import parser
from sizeup.cli.main import COMMANDS
from sizeup.config.settings import CEILINGS, USER_ONLY
from sizeup.pipeline.result import EVIDENCE, EXIT_CODES, RunResult
from tests.pipeline.samples import FIXED

TOP = Path(__file__).parents[1]
PAGES = [TOP / "README.md", *sorted((TOP / "docs").glob("*.md"))]


def blocks(language):
    return [
        pytest.param(code, id=f"{page.name}-{number}")
        for page in PAGES
        for number, code in enumerate(re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text()))
    ]


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run(project, script, monkeypatch, code):
    script.on("build", write=FIXED)
    script.on("review")
    monkeypatch.setenv("SIZEUP_AGENT_CMD", script.command)
    monkeypatch.setenv("SIZEUP_CHECKS", shlex.join([sys.executable, "-c", "import shop.cart"]))
    monkeypatch.setenv("SIZEUP_OFFLINE", "1")
    done = subprocess.run([sys.executable, "-c", code], cwd=project.path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("text", blocks("toml"))
def test_settings_examples_load(text):
    Path(config.user_file()).parent.mkdir(parents=True)
    Path(config.user_file()).write_text(text)
    settings = config.load(None)
    assert all(hasattr(settings, name) for name in tomllib.loads(text))


@pytest.mark.parametrize("text", blocks("(?:sh|console)"))
def test_command_examples_parse(text):
    for line in re.findall(
        r"(?m)^(?:\$ )?(?:scripts/)?sizeup ((?:'[^'\n]*'|[^|><&\n])*)", text.replace("\\\n", "")
    ):
        assert parser.parse(parser.build(COMMANDS), shlex.split(line, comments=True)).main


def test_the_readmes_first_command_routes_a_request(project):
    line = re.search(r"(?m)^scripts/sizeup (.*)", PAGES[0].read_text())[1]
    assert project.sizeup(*shlex.split(line, comments=True)).stdout.startswith("quick")


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="argparse lays out help differently")
def test_the_command_reference_is_current():
    made = subprocess.check_output([sys.executable, TOP / "scripts/reference.py"], text=True)
    assert (TOP / "docs/commands.md").read_text() == made


def section(page, heading):
    return (TOP / "docs" / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        ("Anyone may set", set(config.Settings._fields) - USER_ONLY - CEILINGS),
        ("A project may only lower", CEILINGS),
        ("Only you may set", USER_ONLY),
    ],
)
def test_every_setting_is_in_the_right_table(heading, names):
    listed = re.findall(r"(?m)^\| `(\w+)` \|", section("configuration.md", heading))
    assert sorted(listed) == sorted(names)


def test_every_status_has_its_exit_code_and_every_evidence_its_row():
    rows = dict(re.findall(r"(?m)^\| `(\w+)` \| (\d*)", section("runs.md", "Status")))
    codes = {status: str(code) for status, code in EXIT_CODES.items()}
    assert rows == codes | dict.fromkeys(EVIDENCE, "")


def test_every_field_of_a_result_is_named():
    named = re.findall(r"`(\w+)`", section("configuration.md", "From Python"))
    assert set(RunResult.__struct_fields__) <= set(named)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page",
    [*PAGES, TOP / "CHANGELOG.md", TOP / "benchmarks/README.md"],
    ids=lambda page: str(page.relative_to(TOP)),
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)\)", PAGES[0].read_text()))
    assert listed == {page.name for page in PAGES[1:]}
