"""Answers one hook event, and follows each task through its turns to record its real size."""

import time
import zlib
from collections.abc import Callable
from contextlib import suppress

from sizeup import config
from sizeup.errors import UsageError
from sizeup.file_kinds import is_source
from sizeup.hook import advice, edits, prompt_kinds
from sizeup.hook.conversation import Conversation, Task, forget_old, save_task
from sizeup.hook.hook_events import Event
from sizeup.index import ColdIndex, Index
from sizeup.learning.rule_guidance import RuleGuidance
from sizeup.records import FILE_LIMIT
from sizeup.skills.library import prepare
from sizeup.workspace.git import Repo, discover

Reply = Callable[[str], None]


def respond(event: Event, reply: Reply) -> None:
    """Calls `reply` once with what to tell the model, which is often nothing.

    Work that the answer does not depend on comes after that call, so a server can let the agent
    go on. The conversation stays locked meanwhile, which keeps its events in order.
    """
    try:
        repo = discover(event.cwd)
    except UsageError:
        return reply("")  # Hooks in the user's own settings also fire outside repositories.
    handle = {"start": _on_start, "prompt": _on_prompt, "tool": _on_tool, "stop": _on_stop}
    return handle[event.kind](event, repo, Conversation(repo, event.conversation), reply)


def _on_start(event: Event, repo: Repo, conversation: Conversation, reply: Reply) -> None:
    if event.context_lost and conversation.exists():
        with conversation:
            conversation.skills = []
    reply("")
    forget_old(repo)
    _refresh_index(repo)
    prepare(repo, config.load(repo.root))


def _on_prompt(event: Event, repo: Repo, conversation: Conversation, reply: Reply) -> None:
    with conversation:
        # A plugin and a settings file may both have started the hook.
        identity = f"{event.turn} {zlib.crc32(event.prompt.encode(errors='replace'))}"
        if event.turn and identity == conversation.last_prompt:
            return reply("")
        conversation.last_prompt = identity
        kind = prompt_kinds.kind(event.prompt, opening=not conversation.advised)
        task, conversation.task = conversation.task, None
        conversation.save()  # If time runs out below, this turn must not count for the last task.
        if kind == "task":
            return _start_task(event, repo, conversation, reply)
        reply("")
        # Once there is code to show for a task, a reply that asks for more is other work.
        if task and (kind == "assent" or (kind == "reply" and not task["record"]["actual_files"])):
            conversation.task = _start_turn(task, repo)
    return None


def _start_task(event: Event, repo: Repo, conversation: Conversation, reply: Reply) -> None:
    given = advice.for_task(repo, event.prompt, conversation.skills, planning=event.planning)
    reply(given.text)
    conversation.advised = True
    conversation.skills += given.skills
    if given.record:
        record = given.record._asdict()
        task = Task(record=record, baseline=[], clock=0, earlier=[], changed=[], warned=False)
        conversation.task = _start_turn(task, repo)
        save_task(task, repo)


def _start_turn(task: Task, repo: Repo) -> Task | None:
    """Starts from the files as they are now, since the user may have edited some meanwhile.

    Under a server, git looks while the model reads the prompt, before it can edit anything.
    Returns None if the task cannot be measured.
    """
    if not (baseline := edits.baseline(repo)):
        return None
    task["earlier"], task["baseline"] = task["changed"], list(baseline)
    task["clock"] = time.time()
    return task


def _on_tool(event: Event, repo: Repo, conversation: Conversation, reply: Reply) -> None:
    """Gives the rules for newly edited files, and warns once if a quick task is over the limit."""
    if not conversation.exists():
        return reply("")
    with conversation:
        if not (task := conversation.task):
            return reply("")
        changed_before = set(task["changed"])
        sources = _measure(task)
        rules = RuleGuidance()
        if not changed_before.issuperset(task["changed"]):
            rules = advice.for_edits(repo, task["changed"], conversation.skills)
        warning = ""
        if not task["warned"] and _over_limit(task, sources):
            warning = advice.for_outgrown(sources, chosen=bool(task["record"]["override"]))
        reply("\n\n".join(filter(None, (warning, rules.text))))
        conversation.skills += rules.keys
        if warning:
            task["warned"] = True
            save_task(task, repo)  # An interrupted turn has no stop event.
    return None


def _on_stop(event: Event, repo: Repo, conversation: Conversation, reply: Reply) -> None:
    """Records the outcome before it replies, since the agent may exit and end the server."""
    if not conversation.exists():
        return reply("")
    with conversation:
        if task := conversation.task:
            _end_turn(task, repo)
    reply("")
    return _refresh_index(repo) if task and task["changed"] else None


def _end_turn(task: Task, repo: Repo) -> None:
    _measure(task)
    record, now = task["record"], time.time()
    # Another hook may keep the turn going, and end it again.
    record["seconds"] = (record["seconds"] or 0) + now - task["clock"]
    task["clock"] = now
    if task["changed"]:  # A turn that only talked says nothing about size.
        record["status"] = "unverified"  # The hook runs no checks.
        save_task(task, repo)


def _measure(task: Task) -> list[str]:
    """Brings the task's size up to date, and returns its source files."""
    this_turn = edits.changed_since(edits.Baseline(*task["baseline"]))
    task["changed"] = sorted(this_turn.union(task["earlier"]))
    sources = list(filter(is_source, task["changed"]))
    record = task["record"]
    record["actual_files"] = len(sources) if task["changed"] else None
    escalated = _over_limit(task, sources) and not record["override"]
    record["escalation"] = "files" if escalated else None
    return sources


def _over_limit(task: Task, sources: list[str]) -> bool:
    return task["record"]["route"] == "quick" and len(sources) > FILE_LIMIT


def _refresh_index(repo: Repo) -> None:
    """Spares the next prompt the work, while the user is reading or typing."""
    with suppress(ColdIndex), Index(repo, wait=False):
        pass
