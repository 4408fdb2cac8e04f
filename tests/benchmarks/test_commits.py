import json
import subprocess
import sys
from pathlib import Path

from benchmarks import commits
from tests.support.repos import Project

TEST = """\
import unittest, calc
class T(unittest.TestCase):
    def test_add(self): self.assertEqual(calc.add(2, 3), 5)
"""


def test_a_logic_fault_goes_in_code_and_not_in_a_comment_or_a_string():
    lines = ["# if a == b", "say('a == b')", "if a == b:"]
    text = "\n".join([*lines, ""])
    assert commits.mutated(text, lines) == text.replace("a == b:", "a != b:")
    assert commits.mutated(text, lines[:2]) is None


def test_a_replay_holds_done_to_the_projects_ci_and_can_be_resumed(tmp_path):
    files = {"calc.py": "", "Makefile": "test:\n\tpython -m unittest\n"}
    project = Project.create(tmp_path / "calc", files)
    sha = project.commit({"calc.py": "def add(a, b): return a + b\n", "test_calc.py": TEST})
    listed = {"name": "calc", "path": str(project.path), "ecosystem": "py", "held_out": False}
    listed |= {"commits": [sha], "setup": [], "ci": ["make test", "! grep 'import os' calc.py"]}
    (tmp_path / "projects.json").write_text(json.dumps([listed]))
    for stage in ("judge", "run", "run"):
        paths = [tmp_path / "projects.json", tmp_path / "work"]
        command = [sys.executable, "-m", "benchmarks.commits", stage, *paths]
        subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    rows = commits.Journal(tmp_path / "work/results.jsonl").rows()
    assert [(row["variant"], row["status"], bool(row.get("ci_failed"))) for row in rows] == [
        ("whole", "done", False),
        ("logic", "failed", False),
        ("lint", "done", True),
    ]
