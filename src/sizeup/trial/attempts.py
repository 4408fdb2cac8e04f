"""One attempt by one arm at one task, in a clone that holds nothing later than its base."""

import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from sizeup import config
from sizeup.agents import metered
from sizeup.agents.protocol import Call
from sizeup.batch import scheduler
from sizeup.batch.limits import Limits, Ticket
from sizeup.checks import choosing
from sizeup.checks.manifests import Tree
from sizeup.errors import SizeupError
from sizeup.history import runs, store
from sizeup.learning import skill_records
from sizeup.pipeline import finished_runs, strangers
from sizeup.pipeline.controls import Controls, Event, Options
from sizeup.pipeline.run import Run
from sizeup.pipeline.run_folder import Folder
from sizeup.pipeline.schemas import read_reply
from sizeup.pipeline.state import State, Work
from sizeup.request import Request
from sizeup.trial import leftovers
from sizeup.trial.arms import Arm
from sizeup.trial.past_changes import PastChange
from sizeup.workspace import objects, pool, slot
from sizeup.workspace.disk import remove
from sizeup.workspace.git import Repo, discover, git_bytes
from sizeup.workspace.git_directory import isolated_clone
from sizeup.workspace.start import Start

_RUN_ID = "attempt"


class Attempt(msgspec.Struct, frozen=True, kw_only=True):
    status: str  # of the run; for the plain agent, "done" unless it failed or said otherwise
    route: str | None = None
    scored: bool = False
    solved: bool = False
    cost_usd: float | None
    seconds: float
    skills: tuple[str, ...] = ()
    message: str = ""
    work: str  # the commit that holds what it made
    diff: str = ""


def make(
    repo: Repo,
    task: PastChange,
    arm: Arm,
    options: Options,
    limits: Limits,
    stop: threading.Event,
    on_event: Callable[[Event], None],
) -> Attempt | None:
    """None if the attempt was stopped, so that a later trial goes on with it."""
    folder = os.path.join(
        leftovers.home(repo), objects.fingerprint(f"{task.base}{task.request}{arm.key}")
    )
    clone = _clone(repo, task, folder)
    hidden = _places_with_the_answer(repo, task, arm, folder)
    flags = {**arm.flags, "unreadable": hidden, "copy": task.copied}
    options = msgspec.structs.replace(options, flags=flags)
    request, start = Request(task.request, trusted=task.trusted), Start(task.base, task.base)
    carry_out = _with_plain_agent if arm.name == "plain" else _with_sizeup
    if not (made := carry_out(clone, request, options, start, limits, stop, on_event)):
        return None
    _copy_commits(clone, repo, task.base, made.work)
    objects.move_refs(repo.root, {unscored_ref(made.work): made.work})
    pool.remove_all(clone)
    remove(folder)
    return msgspec.structs.replace(made, diff=objects.diff(repo.root, task.base, made.work))


def _copy_commits(source: Repo, target: Repo, base: str, tip: str) -> None:
    wanted = f"{tip}\n^{base}\n".encode()
    pack = git_bytes(source.root, "pack-objects", "-q", "--revs", "--stdout", stdin=wanted)
    git_bytes(target.root, "unpack-objects", "-q", stdin=pack)


def unscored_ref(work: str) -> str:
    """Keeps an attempt that is paid for from git's garbage collection until it is scored."""
    return f"refs/sizeup/trials/{work}"


def _clone(repo: Repo, task: PastChange, folder: str) -> Repo:
    root = os.path.join(folder, os.path.basename(repo.root))
    finished_marker = f"{folder}/whole"  # A clone without it was cut off half-way.
    if not os.path.exists(finished_marker):
        remove(folder)
        os.makedirs(folder, mode=0o700)
        isolated_clone(repo, task.base, root)
        for path in task.copied:
            if os.path.isfile(f"{repo.root}/{path}") and not os.path.lexists(f"{root}/{path}"):
                os.makedirs(os.path.dirname(f"{root}/{path}"), exist_ok=True)
                shutil.copy2(f"{repo.root}/{path}", f"{root}/{path}")
        open(finished_marker, "w").close()
    return discover(root)._replace(stands_for=repo.root)


def _places_with_the_answer(repo: Repo, task: PastChange, arm: Arm, folder: str) -> tuple[str, ...]:
    """Where the real change can be found on this machine, for the agent's sandbox to hide."""
    hidden = [repo.root]
    if any(any(Path(repo.root).glob(f"{depth}/pyvenv.cfg")) for depth in ("*", "*/*")):
        # The workspace borrows packages from there, so only what has changed since is hidden.
        changed = objects.changed(repo.root, task.base, "HEAD")
        hidden = sorted({f"{repo.root}/{path.partition('/')[0]}" for path in changed})
    # Newer tasks start first, and their clones hold this task's answer.
    for clone in leftovers.clones(repo):
        if os.path.dirname(clone.root) != folder:
            hidden += [clone.root, slot.location(clone)]
    own = config.load(repo.root, **arm.flags).unreadable
    return (*own, *hidden, repo.common_dir, slot.location(repo))


def _with_sizeup(
    clone: Repo,
    request: Request,
    options: Options,
    start: Start,
    limits: Limits,
    stop: threading.Event,
    on_event: Callable[[Event], None],
) -> Attempt | None:
    result = scheduler.carry_out(
        clone,
        request,
        options,
        run_id=_RUN_ID,
        point=start,
        base="main",
        limits=limits,
        stop=stop,
        on_event=on_event,
    )
    if result.resumable and (limits.halt or stop.is_set() or result.paused_for == "rate_limit"):
        return None
    with store.connect(clone) as db:
        cost, given = _cost(db, result.cost_usd), skill_records.given(db, _RUN_ID)
    folder = Folder(clone, _RUN_ID)
    with folder.held():
        work = finished_runs.tip(clone, folder.load())
    return Attempt(
        status=result.status,
        route="escalated" if result.escalated else result.route,
        cost_usd=cost,
        seconds=result.seconds,
        skills=tuple(given),
        message=result.message,
        work=work,
    )


def _cost(db: sqlite3.Connection, run_cost: float | None) -> float | None:
    """The outcome call counts towards the price of a run."""
    return None if run_cost is None else run_cost + runs.outcome_cost(runs.spans(db, _RUN_ID))


def _with_plain_agent(
    clone: Repo,
    request: Request,
    options: Options,
    start: Start,
    limits: Limits,
    stop: threading.Event,
    on_event: Callable[[Event], None],
) -> Attempt | None:
    """One call with just the request, in a workspace that is set up and confined as a run's is."""
    settings = config.load(clone.checkout, **options.flags)
    if not request.trusted:
        strangers.require_sandbox(settings)
    began, base = time.monotonic(), start.base
    state = State(
        id=_RUN_ID,
        root=clone.root,
        request=request,
        options=options,
        start=start,
        work=Work.at(base),
    )
    run = Run(clone, settings, state, Controls(on_event=on_event, stop=stop), logs_events=False)
    try:
        workspace = run.workspace
        plan = choosing.plan(Tree(workspace.path, workspace.files), settings)
        steps = (step for job in plan.jobs for step in job.steps)
        call = Call(
            stage="plain",
            prompt=request.text,
            cwd=workspace.path,
            access="write",
            plain=True,
            timeout=settings.max_minutes * 60,
            max_cost=settings.max_cost,
            commands=tuple(str(step) for step in steps if step.role == "check"),
            writable=workspace.writable,
            checkout=clone.checkout,
            trusted=request.trusted,
            host=workspace.agent_host,
            env=workspace.env,
            process_dir=run.folder.process_dir,
            stop=stop,
        )
        for _ in range(scheduler.MAX_RESUMES + 1):
            workspace.restore(base)
            with Ticket(limits, stop) as ticket:
                reply = metered.call(settings, call, metered.Meter(lambda _: None, ticket))
            if not (reply.failure and reply.failure.kind == "limit"):
                break
        work = workspace.snapshot()
    except SizeupError:
        if limits.halt or stop.is_set():
            return None
        raise
    finally:
        run.close()
    if reply.failure and (limits.halt or reply.failure.kind in ("limit", "stopped")):
        return None
    finished = read_reply(reply.text).status in ("done", "unstated") and work != base
    return Attempt(
        status="done" if finished and not reply.failure else "failed",
        cost_usd=reply.cost_usd,
        seconds=round(time.monotonic() - began, 2),
        message=reply.failure.cause if reply.failure else "",
        work=work,
    )
