"""The checkout's latest batch, whose finished runs `sizeup apply --all` takes."""

import os

import msgspec

from sizeup import record_files
from sizeup.errors import UsageError
from sizeup.github import delivery
from sizeup.history import backlog_runs, store
from sizeup.pipeline import lines
from sizeup.pipeline.controls import Controls
from sizeup.pipeline.lines import Fates, Line
from sizeup.pipeline.result import result
from sizeup.pipeline.state import State
from sizeup.workspace import objects
from sizeup.workspace.applying import Applied
from sizeup.workspace.git import Repo


class _Batch(msgspec.Struct, frozen=True):
    keys: list[str]  # of its requests, in the order of the list


def remember(repo: Repo, keys: list[str]) -> None:
    os.makedirs(repo.state("backlog"), exist_ok=True)
    record_files.save(_path(repo), _Batch(keys))


def apply_all(repo: Repo, controls: Controls | None = None) -> Applied:
    """Applies each request that is done and has not landed, with its revisions."""
    fates, done, passed_over = Fates(repo), [], []
    for state in _newest_runs(repo):
        if state.account.answer or fates.of(state) != "open":
            continue
        if (status := result(state, "").status) == "done":
            done.append(state.id)
        else:
            passed_over.append(f"Passed over {state.id} ({status}): {state.request.title}")
    if not done:
        said = ["The latest batch has no run that is done and still to be applied.", *passed_over]
        return Applied("nothing", "\n".join(said))
    applied = delivery.apply(repo, done, controls)
    return msgspec.structs.replace(applied, message="\n".join([applied.message, *passed_over]))


def _newest_runs(repo: Repo) -> list[State]:
    """For each request that has a run, that run or its last revision."""
    if not (batch := record_files.load(_path(repo), _Batch)):
        raise UsageError(
            "--all takes the runs of a batch, and this checkout has had none.",
            "Name the runs instead: sizeup apply RUN RUN",
        )
    with store.connect(repo) as db:
        first_runs = [backlog_runs.known_run(db, key) for key in batch.keys]
    newest = {}
    for state in sorted(lines.states(repo), key=lambda one: one.started):
        if not (state.parent and (state.account.answer or state.fate == "discarded")):
            newest[Line(repo, state).id] = state
    return [newest[run_id] for run_id in first_runs if run_id in newest]


def _path(repo: Repo) -> str:
    return repo.state("backlog", f"latest-{objects.safe_name(repo.root)}.json")
