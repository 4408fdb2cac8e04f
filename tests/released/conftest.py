import json
import subprocess
from pathlib import Path

import pytest

from tests.support.repos import Project


@pytest.fixture
def stored(request):
    """What the release that the test module names in `RELEASE` wrote."""
    return Path(__file__).with_name("stored") / request.module.RELEASE


@pytest.fixture
def shop(tmp_path, script, stored):
    """The repository as the released program left it, with `script` as its runs' agent."""
    project = Project.create(tmp_path / "shop")
    pack = (stored / "objects.pack").read_bytes()
    subprocess.run(["git", "unpack-objects", "-q"], cwd=project.path, input=pack, check=True)
    for line in (stored / "refs.txt").read_text().splitlines():
        commit, ref = line.split()
        project.git("update-ref", ref, commit)
    project.git("reset", "-q", "--hard")
    for path in filter(Path.is_file, (stored / "sizeup").rglob("*")):
        content = path.read_bytes()
        for placeholder, value in ((b"@PROJECT@", project.path), (b"@AGENT@", script.command)):
            content = content.replace(placeholder, json.dumps(str(value))[1:-1].encode())
        project.write({Path(".git", path.relative_to(stored)): content})
    return project
