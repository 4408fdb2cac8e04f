"""What a run owns in the user's repository: its branch, its refs, its folder and its lock."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from sizeup import locks, process
from sizeup.errors import UsageError
from sizeup.workspace import objects
from sizeup.workspace.git import Repo, git

# The folders of refs/sizeup/ that belong to no one run.
_SHARED = ("applied", "pushed", "trials")


def branch(run_id: str) -> str:
    return f"sizeup/{run_id}"


def id_of(name: str) -> str:
    """The id in `name`, which may be that of the run's branch."""
    return name.removeprefix(branch(""))


def ref(run_id: str, name: str) -> str:
    return f"refs/sizeup/{run_id}/{name}"


def work_ref(run_id: str, lane: str | None) -> str:
    return ref(run_id, "work" if lane is None else f"lanes/{objects.safe_name(lane)}")


def keeping(run_id: str, *commits: str) -> dict[str, str]:
    """The refs that keep `commits` from git's garbage collection until the run is freed."""
    return {ref(run_id, f"kept/{commit[:12]}"): commit for commit in commits}


def folders(repo: Repo) -> str:
    """Where every run has its folder."""
    return repo.state("runs")


def folder(repo: Repo, run_id: str) -> str:
    return f"{folders(repo)}/{run_id}"


def process_dir(repo: Repo, run_id: str) -> str:
    """Where the run's child processes are noted."""
    return f"{folder(repo, run_id)}/processes"


def owner_lock(repo: Repo, run_id: str) -> str:
    """The file that the process which drives the run keeps locked."""
    return f"{folder(repo, run_id)}/lock"


def owners(repo: Repo) -> set[str]:
    """The id of every run or job that has refs or a folder."""
    names = git(repo.root, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/sizeup/").split()
    with_folder = glob.glob("*/", root_dir=folders(repo))
    return {name.partition("/")[0] for name in (*names, *with_folder)}.difference(_SHARED)


@contextmanager
def temporary_job(repo: Repo, name: str) -> Iterator[str]:
    """An id for work that needs refs and workspaces, but is no run. They are freed at its end.

    If the process is killed first, its lock falls free, and `sizeup clean` frees them.
    """
    job = f"{name}-{os.urandom(4).hex()}"
    with locks.hold(owner_lock(repo, job)):
        try:
            yield job
        finally:
            forget(repo, job)


def forget(repo: Repo, job: str) -> None:
    """Ends the processes of a job that has no work to keep, and removes its refs and folder."""
    end_leftovers(repo, job)
    refs = git(repo.root, "for-each-ref", "--format=%(refname)", ref(job, "")).split()
    if refs:
        objects.move_refs(repo.root, dict.fromkeys(refs))
    shutil.rmtree(folder(repo, job), ignore_errors=True)


def mark_in_use(repo: Repo, run_id: str) -> BinaryIO:
    """A shared lock for each open workspace of a run. The first clears a dead run's ref locks."""
    if alone := locks.try_hold(repo.state("locks", run_id)):
        with alone:
            _remove_stale_ref_locks(repo, run_id)
    return locks.hold(repo.state("locks", run_id), shared=True)


def end_leftovers(repo: Repo, run_id: str) -> None:
    """Ends the processes of a run that died, unless it has been resumed since."""
    if alone := locks.try_hold(repo.state("locks", run_id)):
        with alone:
            process.reap(process_dir(repo, run_id))
            _remove_stale_ref_locks(repo, run_id)


def _remove_stale_ref_locks(repo: Repo, run_id: str) -> None:
    own = glob.escape(run_id)
    for pattern in (ref(own, "**/*.lock"), f"refs/heads/{branch(own)}.lock"):
        for lock in glob.glob(pattern, root_dir=repo.common_dir, recursive=True):
            os.unlink(f"{repo.common_dir}/{lock}")


class Branch:
    """The branch sizeup/RUN, which exists once the run has a commit."""

    def __init__(self, repo: Repo, run_id: str, *others: str) -> None:
        """Reads the run's refs, and any that match the patterns in `others`."""
        self.repo = repo
        self.run_id = run_id
        self.name = branch(run_id)
        self.ref = f"refs/heads/{self.name}"
        self.ours = ref(run_id, "tip")  # where we last put the branch
        form = "--format=%(refname) %(objectname) %(worktreepath)"
        # The brackets match a branch named just "sizeup", and not every branch under that name.
        asked = (self.ref, "refs/heads/sizeu[p]", ref(run_id, ""), *others)
        listed = git(repo.root, "for-each-ref", form, *asked).split("\n")
        rows = [line.split(" ", 2) for line in listed if line.startswith("refs/")]
        self.refs = {name: commit for name, commit, _ in rows}
        self.checked_out = next((path for name, _, path in rows if name == self.ref), "")
        self.current = next((name for name, _, path in rows if path == repo.root), None)

    def take(self, base: str, head: str) -> None:
        """Makes sure that the branch is ours to move, and puts it at `head`."""
        if "refs/heads/sizeup" in self.refs:
            raise UsageError(
                f"A branch named sizeup keeps git from making {self.name}.",
                "Rename it: git branch -m sizeup NEW-NAME",
            )
        self.refuse_if_checked_out("the run cannot add to it")
        tip = self.refs.get(self.ref)
        if tip not in (None, head, self.refs.get(self.ours)):
            raise UsageError(
                f"{self.name} has commits that the run did not make.",
                f"Keep them under another name first: git branch -m {self.name} NEW-NAME",
            )
        wanted = None if head == base else head
        if tip != wanted:  # The run was killed after a commit, before it had recorded that.
            objects.move_refs(self.repo.root, self.at(wanted))

    def keep(self, *commits: str) -> None:
        """Holds `commits` and their history, whatever the user does to their own branches."""
        wanted = keeping(self.run_id, *commits)
        if not wanted.keys() <= self.refs.keys():
            objects.move_refs(self.repo.root, wanted)

    def at(self, commit: str | None) -> dict[str, str | None]:
        """The ref moves that put the branch at `commit`."""
        return {self.ref: commit, self.ours: commit}

    def refuse_if_checked_out(self, consequence: str) -> None:
        if self.checked_out:
            raise UsageError(
                f"{self.name} is checked out in {self.checked_out}, so {consequence}.",
                "Switch to another branch there first.",
            )


def discard(repo: Repo, run_id: str) -> None:
    """Removes the run's branch. `restore` brings it back, until `free`."""
    with mark_in_use(repo, run_id):
        own = Branch(repo, run_id)
        own.refuse_if_checked_out("it cannot be discarded")
        if tip := own.refs.get(own.ref):
            objects.move_refs(repo.root, {ref(run_id, "discarded"): tip, own.ref: None})


def restore(repo: Repo, run_id: str) -> None:
    """Undoes `discard`."""
    with mark_in_use(repo, run_id):
        own, aside = Branch(repo, run_id), ref(run_id, "discarded")
        if aside in own.refs and own.ref not in own.refs:
            objects.move_refs(repo.root, {own.ref: own.refs[aside], aside: None})


def free(repo: Repo, run_id: str, tip: str) -> bool:
    """Deletes the run's refs, and so its snapshots, and its branch. Returns whether that is gone.

    The branch stays, or comes back, if it is checked out or holds commits that `tip` does not.
    """
    with mark_in_use(repo, run_id):
        marks = (f"refs/sizeup/applied/{tip}", f"refs/sizeup/pushed/{tip}")
        own = Branch(repo, run_id, *marks)
        last = own.refs.get(own.ref) or own.refs.get(ref(run_id, "discarded"))
        stays = bool(own.checked_out) or (
            last not in (None, tip, own.refs.get(own.ours))
            and not objects.is_ancestor(repo.root, str(last), tip)
        )
        gone = [name for name in own.refs if name.startswith(ref(run_id, "")) or name in marks]
        objects.move_refs(repo.root, {**dict.fromkeys(gone), own.ref: last if stays else None})
    return not stays
