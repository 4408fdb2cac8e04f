import pytest

from sizeup.cli.keyboard import edited


@pytest.mark.parametrize(
    ("typed", "finished", "left"),
    [
        ("use é\n\nand", ["use é"], "and"),
        ("tabz\x7fs\r", ["tabs"], ""),
        ("wrong\x15keep this \x17that", [], "keep that"),
        ("up\x1b[A\x1bOB\x07!", [], "up!"),
    ],
)
def test_a_line_is_edited_as_in_a_shell(typed, finished, left):
    assert edited("", typed) == (finished, left)
