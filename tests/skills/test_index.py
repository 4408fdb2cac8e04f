import json
import os
import resource
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sizeup import locks
from sizeup.config import Settings
from sizeup.index import freshness
from sizeup.request import Request
from sizeup.skills import guidance, select, skill, skill_index
from sizeup.skills.library import Library
from tests.support.repos import SIZEUP
from tests.support.skills import REFUNDS, found, own_skills, write_many, write_skill

SEARCH = [SIZEUP, "skills", "search", "refunds", "--json"]


@pytest.fixture
def folder(home):
    write_skill(home / ".claude/skills", "ledger", REFUNDS)
    return home / ".claude/skills"


def index_file(project):
    return Path(project.repo.state(skill_index.FILE))


def test_only_an_edited_skill_is_read_again(project, folder, monkeypatch):
    assert found(project.repo, "refunds") == ["ledger"]
    path = folder / "ledger/SKILL.md"
    before, read, real = path.stat(), [], skill.read_for_index
    monkeypatch.setattr(
        skill, "read_for_index", lambda at, place: read.append(at) or real(at, place)
    )
    time.sleep(0.02)
    path.write_text(path.read_text().replace("refunds", "walruse"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (found(project.repo, "refunds"), found(project.repo, "walruse")) == ([], ["ledger"])
    assert read == [str(path)]


TEXTS = st.none() | st.lists(st.sampled_from(["walrus", "tusk", "cache", "ice"]), min_size=1)


@settings(max_examples=10)
@given(st.lists(st.tuples(st.sampled_from([".agents", ".claude"]), st.sampled_from("ab"), TEXTS)))
def test_any_edits_leave_the_index_as_a_new_one_would_be(project, home, edits):
    def scores():
        with Library(project.repo, Settings()) as library:
            return library.search("walrus tusk cache ice", 30)

    scores()
    for agent, name, text in edits:
        shutil.rmtree(home / agent / "skills" / name, ignore_errors=True)
        if text:
            write_skill(home / agent / "skills", name, text[0], " ".join(text))
        scores()
    grown = scores()
    index_file(project).unlink()
    assert grown == scores()


def run_sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(statement)


DAMAGE = {
    "garbage": lambda path: path.write_bytes(b"junk" * 5000),
    "emptied": lambda path: path.write_bytes(b""),
    "truncated": lambda path: os.truncate(path, 30_000),
    "pages zeroed": lambda path: path.write_bytes(
        path.read_bytes()[:24576].ljust(path.stat().st_size, b"\0")
    ),
    "table lost": lambda path: run_sql(path, "DROP TABLE postings"),
    "odd postings": lambda path: run_sql(path, "UPDATE postings SET holders = x'ffffff'"),
    "wild postings": lambda path: run_sql(path, "UPDATE postings SET holders = x'ffffffff'"),
    "rows lost": lambda path: run_sql(path, "DELETE FROM terms"),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_index_is_rebuilt_in_place(project, folder, home, damage):
    found(project.repo, "refunds")
    damage(index_file(project))
    assert found(project.repo, "refunds") == ["ledger"]
    assert not (home / ".cache").exists()


def test_where_the_repository_cannot_be_written_the_cache_or_memory_serves(project, folder, home):
    Path(project.repo.state()).write_text("in the way, even of root")
    assert found(project.repo, "refunds") == ["ledger"]
    assert list((home / ".cache").rglob(skill_index.FILE))
    shutil.rmtree(home / ".cache")
    (home / ".cache").write_text("in the way")
    assert found(project.repo, "refunds") == ["ledger"]


def test_a_full_disk_does_not_stop_a_search(project, folder):
    def full():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

    # Under the limit, Python would leave bytecode files cut short.
    command = [sys.executable, "-B", *SEARCH]
    done = subprocess.run(command, cwd=project.path, capture_output=True, preexec_fn=full)
    assert json.loads(done.stdout)[0]["name"] == "ledger"
    assert found(project.repo, "refunds") == ["ledger"]


@pytest.mark.parametrize("damaged", [False, True])
def test_32_processes_at_once_get_the_same_answer(project, folder, damaged):
    write_many(folder, 60)
    if damaged:
        found(project.repo, "refunds")
        DAMAGE["garbage"](index_file(project))
    crowd = [subprocess.Popen(SEARCH, cwd=project.path, stdout=subprocess.PIPE) for _ in range(32)]
    (answer,) = {process.communicate()[0] for process in crowd}
    assert json.loads(answer)[0]["name"] == "ledger"


def test_a_large_cold_index_is_not_waited_for_but_warms_by_itself(project, folder):
    write_many(folder, skill_index.FEW + 1)
    request = Request("Add OAuth login page")
    with Library(project.repo, Settings(), wait=False) as library:
        plan = select.choose(library, request, (), select.UNSIZED)
        given = guidance.for_stage(library, plan, "build", request, 1500)
        assert (library.complete, plan.selected_by) == (False, "static")
        assert given.names == ("security-audit",) and "- frontend-design: " in given.text
    deadline = time.monotonic() + 60
    while not index_file(project).stat().st_size:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    found(project.repo, "refunds")  # waits for the lock
    with Library(project.repo, Settings(), wait=False) as library:
        assert library.search("refunds")[0].name == "ledger"


def test_a_caller_who_does_not_wait_is_not_held_up_by_a_writer(project, folder):
    found(project.repo, "refunds")
    with (
        locks.hold(project.repo.state("skills.db.lock")),
        Library(project.repo, Settings(), wait=False) as library,
    ):
        assert (library.search("refunds"), library.complete) == ([], False)


def test_a_warm_search_imports_nothing_heavy(project, folder):
    found(project.repo, "refunds")
    command = [sys.executable, "-X", "importtime", *SEARCH]
    lines = subprocess.run(command, cwd=project.path, capture_output=True, text=True).stderr
    imported = {line.split()[-1] for line in lines.splitlines()}
    assert "sizeup.skills.text_search" in imported
    assert not imported & {"yaml", "msgspec"}


def test_a_first_route_waits_for_the_library_that_another_process_indexes(project, folder):
    write_many(folder, skill_index.FEW + 5)
    done = project.sizeup("route", REFUNDS, "--offline", "--json")
    assert "Indexing skills" in done.stderr
    assert "ledger" in json.loads(done.stdout)["skills"]["skill_plan"]["build"]


def test_the_background_process_builds_the_same_index(project, folder):
    def tables():
        with closing(sqlite3.connect(index_file(project))) as db:
            return list(db.iterdump())

    write_many(folder, skill_index.FEW + 5)
    project.sizeup("skills", "list")
    expected = tables()
    index_file(project).unlink()
    warm = [sys.executable, "-m", "sizeup.skills.library", json.dumps([project.repo, []])]
    subprocess.run(warm, check=True)
    assert tables() == expected


def test_a_process_that_lives_on_sees_each_kind_of_change(home, monkeypatch):
    monkeypatch.setattr(freshness, "settle", lambda seen, since: seen)  # as if none were new
    folder = home / ".agents/skills"
    assert own_skills() == {}
    path = write_skill(folder, "one", "First.")
    (folder / "group/two").mkdir(parents=True)
    assert own_skills()["one"].description == "First."
    time.sleep(0.02)  # File times move in ticks.
    path.write_text(path.read_text().replace("First", "Other"))
    assert own_skills()["one"].description == "Other."
    write_skill(folder / "group", "two")
    assert set(own_skills()) == {"one", "two"}
    path.unlink()
    assert set(own_skills()) == {"two"}
