import os
import sqlite3

import pytest

from sizeup.config import Settings
from sizeup.history import runs, store, thresholds
from sizeup.history.thresholds import DEFAULT_CUTS
from sizeup.request import parse
from sizeup.routing.decide import ChoiceNeeded, Sizer, as_record, decide, overridden, route
from tests.support.repos import Project

OFFLINE = Settings(offline=True)
SMALL = "Fix the off-by-one in total_price"
LARGE = "Migrate from SQLite to PostgreSQL"


def recorded(project):
    with store.connect(project.repo) as db:
        return [runs.RunRecord(*row) for row in db.execute("SELECT * FROM runs")]


@pytest.mark.parametrize(
    ("mode", "text", "force", "taken", "advised", "how"),
    [
        ("auto", SMALL, None, "quick", "quick", None),
        ("auto", SMALL, "full", "full", "quick", "flag"),
        ("auto", f"quick: {LARGE}", None, "quick", "full", "prefix"),
        ("auto", f"quick: {SMALL}", "full", "full", "quick", "flag"),
        ("always_quick", LARGE, None, "quick", "full", "setting"),
        ("always_full", SMALL, None, "full", "quick", "setting"),
        ("always_full", f"Quick: {SMALL}", None, "quick", "quick", "prefix"),
        ("disabled", f"full: {SMALL}", None, "full", "quick", "prefix"),
        ("disabled", LARGE, "quick", "quick", "full", "flag"),
    ],
)
def test_the_user_wins_and_it_is_recorded(project, mode, text, force, taken, advised, how):
    settings = OFFLINE._replace(quick_mode_detection=mode)
    decision = route(project.repo, parse(text), settings, force)
    [row] = recorded(project)
    assert (decision.route, decision.advised, decision.override) == (taken, advised, how)
    assert (row.kind, row.route, row.advised, row.override) == ("route", taken, advised, how)


def test_disabled_detection_needs_a_choice(project):
    with pytest.raises(ChoiceNeeded, match="--quick or --full"):
        decide(project.repo, parse(SMALL), OFFLINE._replace(quick_mode_detection="disabled"))


def test_a_second_override_replaces_the_first_in_the_reason(project):
    advised = decide(project.repo, parse(SMALL), OFFLINE)
    switched = overridden(overridden(advised, "quick", "setting"), "full", "key")
    assert switched.reason == f"You switched to full; the rules advise quick. {advised.reason}"


@pytest.mark.parametrize("files", [None, {"README.md": "# New\n", "LICENSE": "MIT\n"}])
def test_a_repository_with_no_code_is_full_for_any_code(tmp_path, files):
    empty = Project.create(tmp_path / "new", files)
    decision = decide(empty.repo, parse("Fix the bug in the login form"), OFFLINE)
    assert decision.route == "full"
    assert not decision.rules.architecture.passed


def test_a_repository_of_prose_can_have_a_quick_fix(tmp_path):
    book = Project.create(tmp_path / "book", {"README.md": "# Teh book\n"})
    assert decide(book.repo, parse("Fix the typo in README.md"), OFFLINE).route == "quick"


def test_renaming_a_symbol_is_as_large_as_its_use(project):
    request = parse("Rename total_price to cart_total")
    assert decide(project.repo, request, OFFLINE).route == "quick"
    project.write({f"shop/view{n}.py": "from .cart import total_price\n" for n in range(8)})
    decision = decide(project.repo, request, OFFLINE)
    assert (decision.route, decision.estimated_files) == ("full", 9)
    assert "total_price" in decision.rules.files.evidence


def test_the_repositorys_tuned_cut_is_used(project):
    with store.connect(project.repo) as db:
        thresholds.record(db, DEFAULT_CUTS, {"offline": 0.001}, DEFAULT_CUTS, "auto")
    decision = decide(project.repo, parse(SMALL), OFFLINE)
    assert (decision.cut, decision.rules.failed) == (0.001, ("files",))


def test_a_damaged_store_is_kept_and_reported_and_does_not_stop_routing(project):
    os.makedirs(project.repo.state())
    store_file = project.path / ".git/sizeup/history.db"
    store_file.write_bytes(b"not a database" * 100)
    notes = []
    assert route(project.repo, parse(SMALL), OFFLINE, progress=notes.append).route == "quick"
    assert any("not recorded" in note and "damaged" in note for note in notes)
    assert store_file.read_bytes() == b"not a database" * 100


def test_a_locked_store_does_not_stop_a_decision_that_cannot_wait(project):
    route(project.repo, parse(SMALL), OFFLINE)
    other = sqlite3.connect(project.repo.state("history.db"), isolation_level=None)
    other.execute("BEGIN EXCLUSIVE")
    with Sizer(project.repo, OFFLINE, wait=False) as sizer:
        assert sizer.decide(parse(SMALL)).route == "quick"
    other.close()


def test_a_git_directory_that_cannot_hold_state_does_not_stop_routing(project):
    (project.path / ".git/sizeup").write_text("in the way")
    decision = route(project.repo, parse(SMALL), OFFLINE)
    assert (decision.route, decision.likely_files[0]) == ("quick", "shop/cart.py")


def test_requests_in_one_process_are_judged_apart(project):
    with Sizer(project.repo, OFFLINE) as sizer:
        first, second, third = (sizer.decide(parse(text)) for text in (SMALL, LARGE, SMALL))
    assert (first.route, second.route, third) == ("quick", "full", first)


def test_complexity_rises_with_the_work(project):
    texts = (
        "Fix the typo in README.md",
        "Replace print with logging everywhere",
        "build a todo app",
    )
    typo, sweep, product = (
        decide(project.repo, parse(text), OFFLINE).skills.complexity_assessment.score
        for text in texts
    )
    assert typo == 1
    assert 5 <= sweep < product <= 10


def test_a_task_seen_by_the_hook_has_an_unknown_cost(project):
    request = parse(SMALL)
    decision = decide(project.repo, request, OFFLINE)
    assert as_record(decision, request, OFFLINE, "hook", "id").cost_usd is None


def test_a_request_about_commits_has_no_likely_files_but_those_it_names(project):
    project.commit({"review.py": "# Review the last commit.\n"})
    assert decide(project.repo, parse("Review my last commit"), OFFLINE).likely_files == ()
    named = decide(project.repo, parse("Commit the change to shop/cart.py"), OFFLINE)
    assert named.likely_files == ("shop/cart.py",)


def test_the_agent_is_told_of_files_only_when_the_search_favours_a_few(project):
    project.commit({f"part{number}.py": "def load_widget(): pass\n" for number in range(30)})
    unsure = decide(project.repo, parse("Cache the widget"), OFFLINE)
    assert unsure.likely_files and not unsure.look_first
    assert decide(project.repo, parse(SMALL), OFFLINE).look_first[0] == "shop/cart.py"
