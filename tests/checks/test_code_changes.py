import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizeup.checks import code_changes, comment_changes, variants
from tests.support.repos import Project

RUST = "pub fn one() -> u8 {\n    %d\n}\n\n#[cfg(test)]\nmod tests {\n%s}\n"
DOCTEST = "/// ```\n/// %s\n/// ```\nfn a() {}\n"
RUST_TEST = "    #[test]\n    fn is_two() {\n        assert_eq!(super::one(), 2);\n    }\n"


def change(tmp_path, before, after):
    project = Project.create(tmp_path / "p", {"app/main.py": "", **before})
    base, work = project.git("rev-parse", "HEAD"), project.commit(after)
    return project, work, code_changes.read(str(project.path), base, work)


@pytest.mark.parametrize(
    ("path", "old", "new", "role"),
    [
        ("a.py", "x = 1  # one\n", "# The count.\n\nx = 1\n", "prose"),
        ("a.py", "x = '# one'\n", "x = '# two'\n", "code"),
        ("a.py", 'x = """a\n\nb"""\n', 'x = """a\nb"""\n', "code"),
        ("a.py", "if x:\n    a()\n    b()\n", "if x:\n    a()\nb()\n", "code"),
        ("a.py", 'def f():\n    """One."""\n', 'def f():\n    """Two.\n\n    """\n', "examples"),
        ("a.py", 'run(\n    """select 1"""\n)\n', 'run(\n    """select 2"""\n)\n', "code"),
        ("a.py", "#!/bin/python\nx = 1\n", "# Mine.\n#!/bin/python\nx = 1\n", "code"),
        ("a.py", "x = 1 + \\\n  2\n", "x = 1 + \\\n  # Two.\n  2\n", "code"),
        ("app/prompts/greet.md", "a\n", "b\n", "data"),
        ("a.py", "x = 1\n", "# x = 1\n", "code"),
        ("a.js", "f(); // a\n", "/** B. */\nf();\n", "prose"),
        ("a.js", "x = <a>http://a.example</a>\n", "x = <a>http://b.example</a>\n", "code"),
        ("guide.rst", ">>> 1\n1\n", ">>> 1\n2\n", "examples"),
        ("a.ts", "f();\n", "// @ts-ignore\nf();\n", "code"),
        ("a.go", "package a\n", "//go:build linux\npackage a\n", "code"),
        ("a.go", "// A.\npackage a\n", "// B.\npackage a\n", "prose"),
        ("a.c", "#define A 1\n", "#define A 2\n", "code"),
        ("a.c", "#if 0\nint a;\n#endif\n", "#if 1\nint a;\n#endif\n", "code"),
        ("a.rs", "/// A.\nfn a() {}\n", "/// B.\nfn a() {}\n", "prose"),
        ("a.rs", DOCTEST % "a()", DOCTEST % "b()", "examples"),
        ("a.rs", "#[inline]\nfn a() {}\n", "#[cold]\nfn a() {}\n", "code"),
        ("a.php", "<?php\n#[A]\nclass B {}\n", "<?php\n#[C]\nclass B {}\n", "code"),
        ("a.sh", "#!/bin/sh\nls\n", "#!/bin/bash\nls\n", "code"),
        ("a.rs", RUST % (1, ""), RUST % (1, RUST_TEST), "test"),
        ("a.yml", "a: 1\n", "# Why.\na: 1\n", "prose"),
        ("a.yml", "a: |\n  # one\n", "a: |\n  # two\n", "data"),
        ("docs/conf.py", "a = 1\n", "a = 2\n", "data"),
        ("docs/guide.md", "a\n", "b\n", "prose"),
        ("requirements.txt", "a\n", "b\n", "data"),
        ("app/prompts/plan.txt", "a\n", "b\n", "data"),
        ("notes/today.md", "a\n", "b\n", "prose"),
        ("tests/data/page.md", "a\n", "b\n", "test"),
        ("uv.lock", "a\n", "b\n", "lock"),
    ],
)  # fmt: skip
def test_a_change_is_prose_only_if_no_program_can_tell(tmp_path, path, old, new, role):
    _, _, (changed,) = change(tmp_path, {path: old}, {path: new})
    assert changed.role == role


def test_taking_the_source_out_keeps_the_tests_beside_it(tmp_path):
    after = {"a.rs": RUST % (2, RUST_TEST), "new file.rs": "\n", "gone.rs": None, "tests/b.rs": "b"}
    project, work, files = change(tmp_path, {"a.rs": RUST % (1, ""), "gone.rs": "old\n"}, after)
    tree = variants.without_source(str(project.path), work, files)
    listed = project.git("ls-tree", "-r", "--name-only", tree).split("\n")
    assert listed == ["a.rs", "app/main.py", "gone.rs", "tests/b.rs"]
    assert project.git("show", f"{tree}:a.rs").split() == (RUST % (1, RUST_TEST)).split()
    ((file, (test,)),) = code_changes.new_tests(files).items()
    assert (file.path, test.name) == ("a.rs", "is_two")


def test_a_spoiled_program_keeps_what_says_when_it_is_compiled(tmp_path):
    project, work, files = change(tmp_path, {}, {"a.go": "//go:build arm\n\npackage a\n"})
    text = project.git("show", f"{variants.spoiled(str(project.path), work, files)}:a.go")
    assert text.startswith("//go:build arm\n\n)]}") and text.endswith("package a")


LINES = ["x = 1", "y = '#'", "if x:\n    y = 2", '"""Doc."""', "# note", "", "    # deep"]


@given(*[st.lists(st.sampled_from(LINES), max_size=3)] * 2)
def test_python_that_is_called_prose_compiles_to_the_same(one, other):
    old, new = "\n".join(["z = 0", *one, ""]), "\n".join(["z = 0", *other, ""])
    if comment_changes.only_wording("a.py", old, new) == "prose":
        assert ast.dump(ast.parse(old)) == ast.dump(ast.parse(new))
