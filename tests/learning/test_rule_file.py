import pytest

from sizeup.learning import rule_file


@pytest.mark.parametrize(
    "item",
    [
        "- Use cents. (paths: shop/**, a.py; stages: build)",
        "1. Use cents. (paths: shop/**, a.py; stages: build)",
        "* Use cents. (Stages: Build; Paths: `shop/**`, `a.py`).",
        "- Use\r\n  cents. (paths: shop/** a.py, stages: build)",
    ],
)
def test_a_rule_reads_the_same_however_a_teammate_typed_it(tmp_path, item):
    (tmp_path / "SKILL.md").write_text(f"---\nname: learned-rules\n---\nRules:\n\n{item}\n")
    expected = rule_file.Rule("Use cents.", ("shop/**", "a.py"), ("build",))
    assert rule_file.load(str(tmp_path / "SKILL.md")) == [expected]
