"""Plans whose tasks are headings, and files that hold no tasks."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizeup.batch import task_files
from sizeup.errors import UsageError

PLAN = """# Gift cards

Money is in whole cents. Do not migrate the database.

## Steps

### Task 1: Add the model
- [x] create cards.py
- [ ] write tests for it

```md
### Task 9: Only an example
```

### Task 2: Drop the vouchers
- [x] remove them

### Task 3: Redeem at checkout
#### Details
- [ ] write tests for it

## Afterwards
- [ ] tell the shop
"""


@pytest.fixture
def read(tmp_path):
    def read(text, name="file.md"):
        (tmp_path / name).write_text(text)
        return task_files.read(str(tmp_path / name))

    return read


def titles(backlog):
    return [item.request.title for item in backlog.items]


def blockers(backlog):
    place = {item.key: number for number, item in enumerate(backlog.items, 1)}
    return [[place[key] for key in item.after] for item in backlog.items]


@pytest.mark.parametrize("text", [PLAN, "\ufeff" + PLAN.replace("\n", "\r\n")])
def test_each_open_heading_is_a_request_with_its_steps_built_on_the_one_before(read, text):
    backlog = read(text)
    assert titles(backlog) == ["Task 1: Add the model", "Task 3: Redeem at checkout"]
    assert blockers(backlog) == [[], [1]]
    for item in backlog.items:
        assert "write tests for it" in item.request.text
        assert "> Money is in whole cents." in item.request.text
        assert "tell the shop" not in item.request.text
    assert "Left out 1 closed row: line 15." in backlog.notes
    assert "Left out 1 open item under no task's heading: line 23." in backlog.notes


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("T01: Cards", "T02: Checkout"),
        ("US-001: Cards", "US-002: Checkout"),
        ("Step 1: Cards", "Step 2: Checkout"),
        ("1. Add the cards", "2. Redeem at checkout"),
        ("Add the cards", "Redeem at checkout"),
    ],
)
@pytest.mark.parametrize("steps", ["- [ ] a.py\n- [ ] tests", "- Files: a.py", "Keep it small."])
def test_the_usual_ways_to_head_a_task(read, first, second, steps):
    text = f"# Gifts\n\n## Overview\nFor the sale.\n\n## {first}\n{steps}\n\n## {second}\n{steps}\n"
    assert titles(read(text)) == [first, second]


@pytest.mark.parametrize("names", [("Backend", "Build system"), ("Phase 1: Setup", "Phase 2: UI")])
def test_headings_that_only_group_checkboxes_are_no_tasks(read, names):
    text = f"# Tasks\n## {names[0]}\n- [ ] Fix a\n- [ ] Fix b\n## {names[1]}\n- [ ] Fix c\n"
    assert titles(read(text)) == ["Fix a", "Fix b", "Fix c"]


def test_a_stated_dependency_replaces_the_order(read):
    lines = ("", "**Depends on:** none", "Depends on: Tasks 1-2", "- Blocked by: Task 1")
    text = "".join(f"## Task {n}: Part {n}\n{line}\n" for n, line in enumerate(lines, 1))
    assert blockers(read(text)) == [[], [], [1, 2], [1]]


@pytest.mark.parametrize(
    "done", ["[x] Task 1: A", "Task 1: A ✅", "~~Task 1: A~~", "Task 1: A\n**Status:** Done"]
)
def test_a_task_that_is_marked_done_is_left_out(read, done):
    assert titles(read(f"## {done}\n\n## Task 2: Show what is done\n")) == [
        "Task 2: Show what is done"
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("about.md", "# Shop\n\nThis is a shop for the web.\n\n## History\n\nIt is an old one.\n"),
        ("about.md", "# Shop\n\nIt is a shop.\n\n## Features\n\n- Fast\n- Easy to use\n"),
        ("guide.md", "# Shop\n\nRun this:\n\n```sh\nmake\n```\n"),
        ("CHANGELOG.md", "# 1.2\n\n- Fix the cart\n"),
        ("notes.txt", "The meeting was on a Monday and it went on for a long time.\n"),
        ("cart.py", "total = 1\n"),
    ],
)
def test_a_file_without_tasks_is_refused(read, name, text):
    with pytest.raises(UsageError, match="cannot be used"):
        read(text, name)


@given(st.lists(st.sampled_from([*PLAN.splitlines(), "Depends on: Task 3", "## 2.", "#"])))
def test_any_mix_of_a_plans_lines_is_read_or_refused(read, lines):
    try:
        backlog = read("\n".join(lines))
    except UsageError as error:
        assert error.remedy
    else:
        assert all(item.request.text for item in backlog.items)


def test_an_opening_that_is_cut_is_named(tmp_path):
    (tmp_path / "plan.md").write_text("Use cents. " * 2000 + "\n\n## Task 1: Add the model\n")
    assert "only the first 20,000" in task_files.read(str(tmp_path / "plan.md")).notes[0]
