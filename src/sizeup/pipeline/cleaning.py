"""Frees what is safely elsewhere: idle workspaces, and the refs of landed and discarded runs."""

import shutil
from contextlib import suppress

from msgspec.structs import replace

from sizeup import locks
from sizeup.pipeline import finished_runs, lines
from sizeup.pipeline.lines import Fates
from sizeup.pipeline.run_folder import Folder
from sizeup.pipeline.state import State
from sizeup.workspace import objects, pool, run_refs
from sizeup.workspace.git import GitError, Repo, git, resolve
from sizeup.workspace.versions import Versions


def clean(repo: Repo) -> pool.Cleaned:
    cleaned, fates = pool.clean(repo), Fates(repo)
    freed, notes = [], list(cleaned.notes)
    for seen in list(lines.states(repo)):
        if seen.freed or seen.id in cleaned.busy or fates.of(seen) == "open":
            continue
        if not (lock := locks.try_hold(run_refs.owner_lock(repo, seen.id), timeout=0.1)):
            continue
        with lock:  # The user may have brought it back meanwhile, so it is judged again.
            state = Folder(repo, seen.id).load()
            notes += _free_run(repo, state)
            if state.freed:
                freed.append(state.id)
    for job in sorted(run_refs.owners(repo)):
        if not Folder(repo, job).exists():
            notes += _free_without_folder(repo, job)
    saved = tuple(ref for ref in cleaned.saved if resolve(repo.root, ref))
    return replace(cleaned, freed=tuple(freed), saved=saved, notes=tuple(notes))


def _free_run(repo: Repo, state: State) -> list[str]:
    """Frees a run if that loses nothing. Returns what to tell the user if it stays."""
    fates, discarded = Fates(repo), state.fate == "discarded"
    if not (discarded or fates.is_committed(state)):
        if fates.of(state) == "applied":
            return [f"Kept run {state.id}: its work is on no branch of yours yet."]
        return []
    # Discarding drops the run's own work, and not what the user has committed on its branch.
    safe = state.work.head if discarded else lines.saved_tip(repo, state)
    if not run_refs.free(repo, state.id, safe):
        return [f"Kept {run_refs.branch(state.id)}: it is checked out, or has commits of yours."]
    shutil.rmtree(Folder(repo, state.id).attachments, ignore_errors=True)
    state.freed, state.attachments = True, ()
    finished_runs.record_fate(repo, state, "discarded" if discarded else "applied")
    return []


def _free_without_folder(repo: Repo, job: str) -> list[str]:
    """For a `check` or a batch that was killed, and for a run whose folder the user deleted."""
    own = run_refs.Branch(repo, job)
    if job[0].isdecimal() and not any(job in name for name in own.refs):
        return []  # A run's id starts with the date. One with no refs may be about to begin.
    if not (lock := locks.try_hold(run_refs.owner_lock(repo, job))):
        return []
    with lock:
        if Folder(repo, job).exists():
            return []
        own = run_refs.Branch(repo, job)
        work = _work_in(repo, own)
        if work and not all(_is_on_a_branch(repo, own, commit) for commit in work):
            return [
                f"Kept the work of run {job}, whose folder is gone: no branch of yours has it. "
                f"See it with `git show {work[0][:12]}`, or drop it with `sizeup discard {job}`."
            ]
        run_refs.free(repo, job, work[0] if work else "")
        run_refs.forget(repo, job)
    return []


def discard_without_folder(repo: Repo, name: str) -> bool:
    """Frees a run of which only refs are left. False if `name` is no such run."""
    job = run_refs.id_of(name)
    if job not in run_refs.owners(repo) or Folder(repo, job).exists():
        return False
    with Folder(repo, job).held():
        run_refs.free(repo, job, "")
        run_refs.forget(repo, job)
    return True


def _work_in(repo: Repo, own: run_refs.Branch) -> list[str]:
    """The run's last commit, and any later snapshots. Empty if it made nothing."""
    names = (own.ref, run_refs.work_ref(own.run_id, None))
    found = [own.refs[name] for name in names if name in own.refs]
    if len(found) == 2 and objects.is_ancestor(repo.root, found[1], found[0]):
        return found[:1]
    return found


def _is_on_a_branch(repo: Repo, own: run_refs.Branch, commit: str) -> bool:
    prefix = run_refs.ref(own.run_id, "")
    kept = [target for name, target in own.refs.items() if name.startswith(prefix)]
    with suppress(GitError):
        # Among the run's refs is its starting point, from which all the others descend.
        base = git(repo.root, "merge-base", "--octopus", commit, *kept)
        work = Versions(repo.root, base, commit)
        tips = objects.branch_tips(repo.root)
        heads = (head for name, head in tips.items() if lines.is_users_branch(name))
        return any(work.in_history(head) == work.last for head in heads)
    return False
