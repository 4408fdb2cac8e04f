"""Looks over the set-up. It calls no model, and runs none of the project's commands."""

import os
import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from sizeup import config
from sizeup.config import Settings
from sizeup.doctor import agent_findings, check_findings
from sizeup.doctor.agent_findings import Finding
from sizeup.errors import SizeupError
from sizeup.history import store
from sizeup.skills.library import Library
from sizeup.text import count
from sizeup.workspace.git import GitError, Repo, discover, git, resolve
from sizeup.workspace.start import status

OLDEST_GIT = (2, 38)
COMMAND_TOPICS = ("set-up", "checks", "not run")  # doctor finds these, and runs none of them
_SKILL_FAULTS_SHOWN = 10


def examine(path: str, **flags: object) -> list[Finding]:
    """What there is for the project at `path`. One problem does not hide the others."""
    findings = _attempt("git", git_version)
    repo: Repo | None = None
    settings = config.Settings()
    try:
        repo = discover(path)
    except SizeupError as error:
        findings.append(_problem("repository", error))
    else:
        findings += _attempt("repository", partial(checkout, repo))
    root = repo.root if repo else None
    try:
        settings = config.load(root, **flags)
        findings += settings_files(root)
    except SizeupError as error:
        findings.append(_problem("settings", error))
    findings += _attempt("agents", partial(agent_findings.programs, settings))
    findings += _attempt("model", partial(agent_findings.stages, settings))
    findings += _attempt("agents", partial(agent_findings.set_up, settings, root))
    findings += _attempt("sandbox", partial(agent_findings.sandboxes, settings))
    if repo:
        findings += _attempt("checks", partial(check_findings.steps, repo, settings))
        findings += _attempt("history", partial(history, repo))
    findings += _attempt("skills", partial(skills, repo, settings))
    return findings + _attempt("hooks", partial(agent_findings.hooks, root))


def _attempt(topic: str, look: Callable[[], Iterable[Finding]]) -> list[Finding]:
    findings: list[Finding] = []
    try:
        findings.extend(look())  # keeps what came before an error
    except SizeupError as error:
        findings.append(_problem(topic, error))
    except OSError as error:
        findings.append(Finding(topic, str(error), "Check that path's permissions.", "problem"))
    return findings


def _problem(topic: str, error: SizeupError) -> Finding:
    return Finding(topic, error.cause, error.remedy, "problem")


def git_version() -> Iterator[Finding]:
    version = git("/", "--version").removeprefix("git version ")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        remedy = "Install git {}.{} or later.".format(*OLDEST_GIT)
        yield Finding("git", f"{version} is too old.", remedy, "problem")
    else:
        yield Finding("git", version)


def checkout(repo: Repo) -> Iterator[Finding]:
    yield Finding("repository", repo.root)
    if not resolve(repo.root):
        yield Finding("repository", "no commits yet", "Commit the project's files.", "note")
    elif os.path.exists(f"{repo.common_dir}/shallow"):
        remedy = "Estimates use history: run `git fetch --unshallow`."
        yield Finding("repository", "a shallow clone", remedy, "note")
    try:
        git(repo.root, "var", "GIT_COMMITTER_IDENT")
    except GitError:
        remedy = "Set user.name and user.email with `git config --global`."
        yield Finding("repository", "git does not know who you are.", remedy, "note")
    status(repo)  # refuses a checkout that no run can start from


def settings_files(root: str | None) -> Iterator[Finding]:
    paths = [config.user_file(), os.path.join(root, config.PROJECT_FILE) if root else ""]
    yield Finding("settings", ", ".join(filter(os.path.isfile, paths)) or "the defaults")


def history(repo: Repo) -> Iterator[Finding]:
    with store.connect(repo, timeout=5) as db:
        if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(verdict)  # for the store to explain
        with store.transaction(db):  # as a run would, to show that it can write
            [decisions] = db.execute("SELECT count(*) FROM runs").fetchone()
    yield Finding("history", f"{count(decisions, 'decision')}, in {repo.state()}")


def skills(repo: Repo | None, settings: Settings) -> Iterator[Finding]:
    if not settings.skills:
        yield Finding("skills", "switched off")
        return
    with Library(repo, settings) as library:
        found, faults = library.all(), library.problems
    origins = Counter(skill.origin for skill in found if skill.usable)
    yield Finding("skills", ", ".join(f"{n:,} {origin}" for origin, n in origins.most_common()))
    if held := [skill.name for skill in found if skill.state == "held"]:
        remedy = f"Read `sizeup skills show {held[0]}`, then approve or archive it."
        yield Finding("skills", f"{count(len(held), 'skill')} held for approval", remedy, "note")
    for path, why in faults[:_SKILL_FAULTS_SHOWN]:
        yield Finding("skills", path, why, "note")
    if rest := len(faults[_SKILL_FAULTS_SHOWN:]):
        yield Finding("skills", f"and {rest:,} more", "Mend those above to see them.", "note")
