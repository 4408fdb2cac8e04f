import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizeup.checks import defined_tests, languages

PYTHON = """\
import unittest
from calc import add


class T(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
"""
NEW_METHOD = "\n    def test_sub(self):\n        self.assertEqual(sub(3, 2), 1)\n"
JEST = """\
import { add } from './calc';

describe('calc', () => {
  it('adds', () => {
    expect(add(2, 3)).toBe(5);
  });
});
"""
NEW_CASE = "  it('takes away', () => {\n    expect(sub(3, 2)).toBe(1);\n  });\n"
GO = 'package a\n\nimport (\n\t"testing"\n)\n\nfunc TestA(t *testing.T) {\n\tcheck(t, 1)\n}\n'


def names(path, text):
    return [test.name for test in defined_tests.tests_in(languages.suite_style(path), text)]


def only_adds(path, old, new):
    return defined_tests.only_adds_tests(languages.suite_style(path), old, new)


@pytest.mark.parametrize(
    ("path", "text", "name"),
    [
        ("a.py", "class T:\n    async def test_a(self): ...\n", "test_a"),
        ("a.py", "def test_a():\n    def test_inner(): ...\n", "test_a"),
        ("a.py", "@mark.parametrize(\n    'n', [1]\n)\ndef test_a(n): ...\n", "test_a"),
        ("a.py", 'def test_a():\n    x = """\ndef test_text(): ...\n"""\n', "test_a"),
        ("a.go", "func TestMain(m *testing.M) {}\nfunc TestA(t *testing.T) {}\n", "TestA"),
        ("a.js", "describe('d', () => {\n  it('adds up', () => {})\n})\n", "adds up"),
        ("a.ts", "it(\n  'a long title',\n  () => {},\n)\n", "a long title"),
        ("a.ts", "test.each([\n  [1],\n])('takes %i', (n) => {\n  f(n)\n})\n", "takes %i"),
        ("a.rs", "mod tests {\n    #[test]\n    fn adds() {\n    }\n}\n", "adds"),
        ("a.java", "@Test(expected = E.class)\npublic void addsUp() {}\n", "addsUp"),
        ("a.cs", "[Theory]\n[InlineData(1)]\npublic void AddsUp(int a)\n{\n}\n", "AddsUp"),
        ("a.php", "public function testAdds(): void {}\n", "testAdds"),
        ("a.rb", "it 'adds up' do\nend\n", "adds up"),
    ],
)
def test_tests_are_found_by_name(path, text, name):
    assert names(path, text) == [name]


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("t.py", PYTHON, PYTHON.replace("import add", "import add, sub") + NEW_METHOD),
        ("t.py", PYTHON, PYTHON + "\n\ndef two():\n    return 2\n\n\ndef test_b():\n    two()\n"),
        ("t.py", PYTHON, PYTHON + "\n\nclass U:\n    def setUp(self): ...\n" + NEW_METHOD),
        ("t.py", PYTHON, PYTHON + '\n\ndef test_b():\n    assert f("string or True")\n'),
        ("t.py", PYTHON, "\ufeff# Sums.\n" + PYTHON.replace("\n", "\r\n")),
        ("t.js", JEST, JEST.replace("  it('adds'", NEW_CASE + "  it('adds'")),
        ("t.js", JEST, JEST.replace("{ add }", "{\n  add,\n  sub,\n}")[:-4] + NEW_CASE + "});\n"),
        ("t.go", GO, GO.replace('\t"testing"', '\t"os"\n\t"testing"') + "func TestB(t *T) {}\n"),
    ],
)
def test_new_tests_and_their_helpers_are_no_edit(path, old, new):
    assert only_adds(path, old, new)


@pytest.mark.parametrize(
    ("path", "old", "was", "now"),
    [
        ("t.py", PYTHON, "5)", "6)"),
        ("t.py", PYTHON, "(self):\n", "(self):\n        return\n"),
        ("t.py", PYTHON, "    def test_add", "    @unittest.skip('')\n    def test_add"),
        (
            "t.py",
            PYTHON,
            "    def test_add",
            "    def setUp(self): self.skipTest()\n    def test_add",
        ),
        ("t.py", PYTHON, "import add\n", "import add\nadd = lambda a, b: 5\n"),
        ("t.py", PYTHON, "import add\n", "import add\nfrom fakes import add\n"),
        ("t.py", PYTHON, "import add\n", "import add\npytestmark = skip\n"),
        ("t.py", PYTHON, "from calc", "from fakes"),
        ("t.py", PYTHON, "5)\n", "5)\n    def test_add(self): pass\n"),
        ("t.py", PYTHON, "def test_add", "def check_add"),
        ("t.js", JEST, "  it('adds'", NEW_CASE.replace("it(", "it.only(") + "  it('adds'"),
        ("t.js", JEST, "describe(", "jest.mock('./calc');\ndescribe("),
        ("t.js", JEST, "  it('adds'", "  return;\n  it('adds'"),
        ("t.go", GO, "package a", "//go:build never\npackage a"),
    ],
)
def test_whatever_could_reach_an_old_test_is_an_edit(path, old, was, now):
    assert not only_adds(path, old, old.replace(was, now))


@pytest.mark.parametrize(
    "text",
    [PYTHON, "def test_add(): pass\n", "@slow\ndef test_add(\n    a,\n):  # why\n    pass\n"],
)
def test_a_test_that_is_made_to_fail_starts_with_a_failure(text):
    made = defined_tests.made_to_fail(languages.suite_style("a.py"), text, ["test_add"])
    (test,) = (node for node in ast.walk(ast.parse(made)) if isinstance(node, ast.FunctionDef))
    assert ast.unparse(test.body[0]) == "assert 0"


LINES = ["def test_a():", "    x = 1", "class T:", "  @m", ")", '"""', "\ty", "", "# c", "import a"]


@given(st.lists(st.sampled_from(LINES), max_size=12).map("\n".join))
def test_a_file_that_did_not_change_has_no_edit(text):
    assert only_adds("t.py", text, text)
