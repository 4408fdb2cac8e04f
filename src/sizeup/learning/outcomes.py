"""Learns from a finished run: its plain result at once, and more from a model if there is more."""

import json
import os
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from sizeup import locks, process
from sizeup.config import Settings
from sizeup.history import runs, store
from sizeup.history.learned import all_records
from sizeup.learning import house_rules, outcome_call, outcome_jobs, skill_records, skill_states
from sizeup.learning.run_facts import RunFacts
from sizeup.workspace.git import Repo

ENOUGH_VERDICTS = 3  # on a skill, after which a run that simply went well adds nothing

_Job = tuple[Repo, Settings, RunFacts]


def record(repo: Repo, settings: Settings, facts: RunFacts) -> bool:
    """Stores the plain result, and says whether an outcome call is due."""
    if facts.status == "paused":
        return False
    with store.connect(repo) as db, store.transaction(db):
        is_news = skill_records.record_result(db, facts.run_id, facts.passed)
        if settings.offline:
            return False
        if facts.corrections:  # A call that was cut off is made again when the run is resumed.
            spans = runs.spans(db, facts.run_id)
            return is_news or not any(span.stage == "outcome" and span.ok for span in spans)
        return is_news and _teaches_about_skills(db, facts)


def _teaches_about_skills(db: sqlite3.Connection, facts: RunFacts) -> bool:
    went_wrong = facts.passed is False or bool(facts.review)
    return any(
        went_wrong
        or outcome_call.is_on_probation(db, skill)
        or skill_records.verdict_count(db, skill) < ENOUGH_VERDICTS
        or _is_suspect(db, skill)
        for skill in outcome_call.skills_to_judge(db, facts.run_id)
    )


def _is_suspect(db: sqlite3.Connection, skill: str) -> bool:
    """Whether it has harmed more than helped. Runs that pass unjudged would keep it in use."""
    return any(record.harmed > record.helped for record in all_records(db, skill))


def record_revision(repo: Repo, earlier_id: str, revision_id: str) -> None:
    with store.connect(repo) as db, store.transaction(db):
        skill_records.record_user_verdict(db, revision_id, revision=True)
        skill_records.record_user_verdict(db, earlier_id, revised=True)


def learn_fate(repo: Repo, run_id: str, fate: str | None, *, trusted: bool) -> None:
    """The user applied or discarded a run, or took that back. Their vote replaces the model's.

    A discard is no vote against house rules, which bear on good and bad results alike.
    """
    with store.connect(repo) as db, store.transaction(db):
        verdict = skill_records.record_user_verdict(db, run_id, fate=fate)
        if not trusted or verdict == "revised":
            return
        skill_states.withdraw_votes(db, run_id)
        for skill in outcome_call.skills_to_judge(db, run_id) if verdict else ():
            skill_states.vote(db, skill, run_id, "keep" if verdict == "applied" else "prune")
        if verdict == "applied" and (rules := house_rules.given(db, run_id)):
            for rule in rules:
                house_rules.vote(db, rule, run_id, "keep")
            house_rules.publish(db, repo)


def analyse_in_background(repo: Repo, settings: Settings, facts: RunFacts) -> None:
    """Starts the outcome call in a process of its own. If that fails, the plain result stands."""
    with suppress(OSError):
        job = Path(outcome_jobs.new_job(repo, facts.run_id))
        try:
            job.write_text(json.dumps((repo, settings, facts.bounded())))
            process.detach(__name__, str(job))
        except OSError:
            job.unlink(missing_ok=True)


def _work(job: Path) -> None:
    with job.open("rb") as file:
        locks.lock(file)
        try:
            os.utime(job, (0, 0))  # From here on, only the lock shows that the job is alive.
            outcome_call.analyse(*msgspec.convert(json.load(file), _Job))
        finally:
            job.unlink(missing_ok=True)


if __name__ == "__main__":
    _work(Path(sys.argv[1]))
