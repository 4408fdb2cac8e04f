"""The set-ups that a trial compares, and one attempt by one of them at one task."""

import os
import shutil
import sqlite3
import threading
import time
import tomllib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

import sizeup
from sizeup import config
from sizeup.agents import metered
from sizeup.agents.protocol import Call
from sizeup.batch import scheduler
from sizeup.batch.limits import Limits, Ticket
from sizeup.checks import detection
from sizeup.config import Settings
from sizeup.errors import SizeupError, UsageError
from sizeup.history import runs, store
from sizeup.learning import skill_records
from sizeup.pipeline import finished_runs, strangers
from sizeup.pipeline.controls import Controls, Event, Options
from sizeup.pipeline.run import Run
from sizeup.pipeline.run_folder import Folder
from sizeup.pipeline.schemas import read_reply
from sizeup.pipeline.state import State, Work
from sizeup.request import Request
from sizeup.skills.library import Library
from sizeup.trial import leftovers
from sizeup.trial.past_changes import Task
from sizeup.workspace import confinement, objects, pool
from sizeup.workspace.files import remove
from sizeup.workspace.git import Repo, discover, git_bytes
from sizeup.workspace.git_directory import isolated_clone
from sizeup.workspace.start import Start

MAX_ARMS = 8
_RUN_ID = "attempt"
_FORMS = "An arm is `plain`, `without:SKILL` or `SETTING=VALUE`, such as effort=low."


class Arm(msgspec.Struct, frozen=True):
    name: str
    flags: dict[str, Any]
    key: str  # changes with anything that would change its results
    skill: str | None = None  # the one that it goes without


class Attempt(msgspec.Struct, frozen=True, kw_only=True):
    status: str  # the run's; the bare agent's is "done" unless it fails or says otherwise
    route: str | None = None
    scored: bool = False
    solved: bool = False
    cost_usd: float | None
    seconds: float
    skills: tuple[str, ...] = ()
    message: str = ""
    work: str
    diff: str = ""


def define(repo: Repo, names: Sequence[str], flags: dict[str, Any]) -> list[Arm]:
    """`current`, and then the named arms. Raises before anything is spent."""
    names = list(dict.fromkeys(name.strip() for name in names if name.strip() != "current"))
    if len(names) >= MAX_ARMS:
        raise UsageError(f"A trial takes at most {MAX_ARMS} arms.", "Run several trials.")
    settings = config.load(repo.root, **flags)
    tried = [name.removeprefix("without:") for name in names if name.startswith("without:")]
    folder, texts, off = _skills(repo, settings, tried)
    shared = {
        **flags,
        "skill_dirs": (*([folder] if tried else []), *settings.skill_dirs),
        "disabled_skills": (*settings.disabled_skills, *off),
    }
    arms = []
    for name in ("current", *names):
        skill = name.removeprefix("without:") if name.startswith("without:") else None
        own = dict(shared)
        if skill:
            own["disabled_skills"] = (*own["disabled_skills"], skill)
        elif name not in ("current", "plain"):
            own = _with_setting(own, name, repo)
        loaded = config.load(repo.root, **own)
        key = objects.label(repr((sizeup.__version__, name == "plain", loaded, texts)))[-8:]
        arms.append(Arm(name, own, f"{objects.label(name)}-{key}", skill))
    return arms


def _skills(
    repo: Repo, settings: Settings, tried: Sequence[str]
) -> tuple[str, list[str], list[str]]:
    """Copies the skills on trial, which may be newer than any task.

    Returns their folder, their texts, and the names of the skills that are archived.
    """
    folder, texts = os.path.join(leftovers.home(repo), "skills"), []
    remove(folder)
    with Library(repo, settings) as library:
        for name in tried:
            if not (skill := library.get(name)):
                raise UsageError(
                    f"There is no skill named {name!r:.60}.", "See `sizeup skills list`."
                )
            if skill.state == "held":
                raise UsageError(
                    f"{name} comes from a stranger's issue.",
                    f"Read it with `sizeup skills show {name}`.",
                )
            texts.append(skill.body)
            if skill.origin != "builtin":
                shutil.copytree(os.path.dirname(skill.path), os.path.join(folder, skill.name))
        states = library.learned.states()
    os.makedirs(folder, exist_ok=True)
    return folder, texts, [n for n in states if states[n] == "archived" and n not in tried]


def _with_setting(flags: dict[str, Any], arm: str, repo: Repo) -> dict[str, Any]:
    name, equals, text = (part.strip() for part in arm.partition("="))
    if not equals:
        raise UsageError(f"Unknown arm {arm!r:.60}.", _FORMS)
    value: object = text
    with suppress(tomllib.TOMLDecodeError):
        value = tomllib.loads(f"value = {text}")["value"]
    if name.startswith("stages.") and name.count(".") == 2:
        _, stage, field = name.split(".")
        chosen = config.load(repo.root, **flags).stages
        rows = {s: {k: v for k, v in row._asdict().items() if v} for s, row in chosen.items()}
        name, value = "stages", {**rows, stage: {**rows.get(stage, {}), field: value}}
    kept = {k: v for k, v in flags.items() if not (k == "agent_cmd" and name == "agent")}
    return kept | config.anchored({name: value}, ".", repo.root)


def attempt(
    repo: Repo,
    task: Task,
    arm: Arm,
    options: Options,
    limits: Limits,
    stop: threading.Event,
    on_event: Callable[[Event], None],
) -> Attempt | None:
    """Works in a clone that ends at the task's base. None if it must go on in a later trial."""
    folder = os.path.join(
        leftovers.home(repo), objects.label(f"{task.base}{task.request}{arm.key}")[-8:]
    )
    clone = _clone(repo, task, folder)
    flags = {**arm.flags, "unreadable": _future(repo, task, arm, folder), "copy": task.copied}
    options = msgspec.structs.replace(options, flags=flags)
    request, start = Request(task.request, trusted=task.trusted), Start(task.base, task.base)
    work = _bare if arm.name == "plain" else _under_sizeup
    if not (made := work(clone, request, options, start, limits, stop, on_event)):
        return None
    wanted = f"{made.work}\n^{task.base}\n".encode()
    pack = git_bytes(clone.root, "pack-objects", "-q", "--revs", "--stdout", stdin=wanted)
    git_bytes(repo.root, "unpack-objects", "-q", stdin=pack)
    objects.move_refs(repo.root, {unscored_ref(made.work): made.work})
    pool.remove_all(clone)
    remove(folder)
    return msgspec.structs.replace(made, diff=objects.diff(repo.root, task.base, made.work))


def unscored_ref(work: str) -> str:
    """Keeps an attempt that is paid for from git's garbage collection until it is scored."""
    return f"refs/sizeup/trials/{work}"


def _clone(repo: Repo, task: Task, folder: str) -> Repo:
    root, whole = os.path.join(folder, os.path.basename(repo.root)), f"{folder}/whole"
    if not os.path.exists(whole):
        remove(folder)
        os.makedirs(folder, mode=0o700)
        isolated_clone(repo, task.base, root)
        for path in task.copied:
            if os.path.isfile(f"{repo.root}/{path}") and not os.path.lexists(f"{root}/{path}"):
                os.makedirs(os.path.dirname(f"{root}/{path}"), exist_ok=True)
                shutil.copy2(f"{repo.root}/{path}", f"{root}/{path}")
        open(whole, "w").close()
    return discover(root)._replace(stands_for=repo.root)


def _future(repo: Repo, task: Task, arm: Arm, folder: str) -> tuple[str, ...]:
    """Where the real change can be found on this machine, for the agent's sandbox to hide."""
    later = [repo.root]
    if any(any(Path(repo.root).glob(f"{depth}/pyvenv.cfg")) for depth in ("*", "*/*")):
        # The workspace borrows packages from there, so only what has changed since is hidden.
        changed = objects.changed(repo.root, task.base, "HEAD")
        later = sorted({f"{repo.root}/{path.partition('/')[0]}" for path in changed})
    # Newer tasks start first, and their clones hold this task's answer.
    for clone in leftovers.clones(repo):
        if os.path.dirname(clone.root) != folder:
            later += [clone.root, pool.location(clone)]
    own = config.load(repo.root, **arm.flags).unreadable
    return (*own, *later, repo.common_dir, pool.location(repo))


def _under_sizeup(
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
    """What learning from the run cost is part of its price."""
    return None if run_cost is None else run_cost + runs.outcome_cost(runs.spans(db, _RUN_ID))


def _bare(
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
    run = Run(clone, settings, state, Controls(on_event=on_event, stop=stop), trail=False)
    try:
        workspace = run.workspace
        call = Call(
            stage="plain",
            prompt=request.text,
            cwd=workspace.path,
            access="write",
            plain=True,
            timeout=settings.max_minutes * 60,
            max_cost=settings.max_cost,
            commands=tuple(map(str, detection.find(workspace.path, settings))),
            writable=workspace.writable,
            checkout=clone.checkout,
            trusted=request.trusted,
            confine=confinement.for_agent(workspace, ()),
            env=workspace.env,
            process_dir=run.folder.process_dir,
            stop=stop,
        )
        for _ in range(scheduler.MAX_RESUMES + 1):
            workspace.restore(base)
            with Ticket(limits, stop) as ticket, workspace.lent():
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
