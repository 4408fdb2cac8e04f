from pathlib import Path

import pytest
import yaml

from sizeup.skills.skill import BUILTIN, is_slug, read
from sizeup.skills.subjects import ANY, GENERAL, ISSUE_TYPES

FILES = sorted(Path(BUILTIN).glob("*/SKILL.md"))


def test_there_are_seventeen():
    assert len(FILES) == 17


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.parent.name)
def test_each_keeps_to_the_agent_skills_format_and_to_its_length(path):
    before, front, body = path.read_text().split("---\n", 2)
    fields = yaml.safe_load(front)
    assert (before, set(fields)) == ("", {"name", "description", "license", "metadata"})
    assert fields["name"] == path.parent.name
    assert is_slug(fields["name"])
    assert 0 < len(fields["description"]) <= 1024
    assert all(isinstance(value, str) for value in fields["metadata"].values())
    assert 200 <= len(body.split()) <= 450


def test_every_issue_type_has_one():
    skills = [read(str(path), "builtin")[0] for path in FILES]
    pinned = {issue_type for skill in skills if skill.pinned for issue_type in skill.issue_types}
    assert pinned == {*ISSUE_TYPES, ANY} - {GENERAL}
