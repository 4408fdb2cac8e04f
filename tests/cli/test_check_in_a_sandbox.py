"""The hook tells an agent to finish with `sizeup check`, so it must work in the agent's sandbox."""

import json
import re
import shutil
import subprocess

import pytest

from tests.support.model_server import Say, Shell
from tests.support.repos import SIZEUP

TEST = "import unittest, app\nclass T(unittest.TestCase):\n    def test_f(self): assert app.f()\n"
SANDBOX = {"enabled": True, "allowUnsandboxedCommands": False, "failIfUnavailable": True}


@pytest.mark.skipif(
    not (shutil.which("bwrap") and shutil.which("socat")), reason="needs bubblewrap and socat"
)
@pytest.mark.parametrize("folder", [".", "shop"])  # From a subfolder, .git is read-only too.
def test_check_proves_a_change_inside_the_sandbox_of_claude_code(project, use_agent, folder):
    settings = 'checks = ["python -m unittest"]\n'
    project.commit({"app.py": "def f(): return 1\n", "test_app.py": TEST, "sizeup.toml": settings})
    more = "    def test_two(self): self.assertEqual(app.f(), 2)\n"
    project.write({"app.py": "def f(): return 2\n", "test_app.py": TEST + more})
    talk = use_agent("claude").when("Check it", Shell(f"{SIZEUP} check; echo exit=$?"), Say("Ok."))
    chosen = json.dumps({"permissions": {"allow": ["Bash"]}, "sandbox": SANDBOX})
    words = ["claude", "-p", "--settings", chosen]
    subprocess.run(words, cwd=project.path / folder, input="Check it", text=True, check=True)
    assert re.findall(r"exit=(\d+)", talk.requests[-1].text) == ["0"], talk.requests[-1].text
