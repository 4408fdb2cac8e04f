from sizeup.skills import stack


def test_a_submodule_says_nothing_of_the_projects_stack(project):
    project.write({"tests/samples/go.mod": "module samples\n"})
    assert "golang" in stack.Project(str(project.path)).stack([])[0]
    project.write({"tests/samples/.git": "gitdir: ../../.git/modules/samples\n"})
    assert "golang" not in stack.Project(str(project.path)).stack([])[0]


def test_a_likely_page_of_the_manual_does_not_bring_in_its_theme(tmp_path):
    (tmp_path / "docs/_themes/flask").mkdir(parents=True)
    (tmp_path / "shop.py").touch()
    assert "flask" not in stack.Project(str(tmp_path)).stack(["docs/usage.rst"]).used
