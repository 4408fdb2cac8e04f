"""A turn in one of the run's conversations: limits before it, the record after it."""

import re
import threading
from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

import msgspec
from msgspec.structs import astuple, replace

from sizeup import errors
from sizeup.agents import answers, choose, metered
from sizeup.agents.protocol import Call, Conversation, Failure, Reply
from sizeup.errors import AgentFailed, Paused, SizeupError
from sizeup.history import runs
from sizeup.pipeline import prompt_text, turn_guidance
from sizeup.pipeline.controls import Event
from sizeup.pipeline.prompt_text import Section
from sizeup.pipeline.run import Run
from sizeup.pipeline.state import Thread
from sizeup.pipeline.turn_guidance import TurnGuidance
from sizeup.records import Effort
from sizeup.text import tail
from sizeup.workspace.run_workspace import Workspace

T = TypeVar("T")

_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


class Turn(msgspec.Struct, frozen=True, kw_only=True):
    stage: str
    thread: Thread
    sections: Sequence[Section]
    label: str = ""
    about: str = ""  # a few words for the progress line
    access: Literal["read", "write"] = "read"
    shape: type | None = None  # of the structured answer
    after_failure: bool = False  # such a turn never runs at low effort
    gets_guidance: bool = True  # the stage's skills and house rules
    joined_stage: str = ""  # another stage whose work it does, and whose skills it gets too
    images: tuple[str, ...] = ()
    workspace: Workspace | None = None  # the run's own, unless given
    peers: int = 1  # calls that share what is left of the budget
    stop: threading.Event | None = None  # ends this call alone; its reply is then returned


def call(run: Run, turn: Turn) -> Reply:
    """Continues the turn's conversation, or else sends a prompt that stands alone."""
    thread = turn.thread
    reply = _send(run, turn)
    if reply.failure and reply.failure.kind == "lost":
        thread.conversation = None
        reply = _send(run, turn)
    only_this_call_stopped = turn.stop and turn.stop.is_set() and not run.controls.stop.is_set()
    if reply.failure and not (reply.failure.kind == "stopped" and only_this_call_stopped):
        raise _halt(run, reply.failure)
    return reply


def call_for(
    run: Run, turn: Turn, shape: type[T], fault: Callable[[T], str | None] = lambda _: None
) -> tuple[T, str]:
    """A valid answer of this shape and the reply's whole text, with one retry."""
    turn = replace(turn, shape=shape)
    for _ in range(2):
        reply = call(run, turn)
        try:
            answer = answers.parse(reply.text, shape)
        except answers.BadAnswer as error:
            problem = str(error)
        else:
            if not (found := fault(answer)):
                return answer, reply.text
            problem = found
        # A conversation that goes on is sent only the fault. A new one is sent everything again.
        again = [one._replace(send="fresh") for one in turn.sections if one.send != "continued"]
        again.append(
            Section("Your last answer", [prompt_text.fenced(tail(reply.text, 4000))], "fresh")
        )
        again.append(prompt_text.instruction("retry", problem=problem.rstrip(".")))
        turn = replace(turn, sections=again)
    raise AgentFailed(
        f"The agent's {turn.stage} answer was unusable twice: {problem.rstrip('.')}.",
        f"Resume to ask again, or choose another model for the {turn.stage} stage.",
    )


def _send(run: Run, turn: Turn) -> Reply:
    state, thread = run.state, turn.thread
    call = _describe(run, turn)
    if not choose.can_continue(run.settings, call):
        call = replace(call, conversation=None, fork=False)
        thread.conversation, thread.seen, thread.shared = None, [], False
    may_run = Section("Commands", [choose.abilities(run.settings, turn.stage).may_run(call)])
    text, sent = prompt_text.render(
        [*turn.sections, may_run], thread.seen if call.conversation else None
    )
    guidance = TurnGuidance()
    if turn.gets_guidance:
        guidance = turn_guidance.choose(run, turn.stage, thread.seen, turn.joined_stage)
    prompt = text + prompt_text.section(None, guidance.text)

    def remember(conversation: Conversation) -> None:
        with run.lock:
            thread.conversation, thread.shared = conversation, False
            run.save()

    def admitted(waited: float) -> None:
        run.budget.discount(waited / turn.peers)
        run.folder.write(f"prompts/{name}.md", prompt)
        turn_guidance.record(run, turn.stage, name, guidance)
        with run.lock:
            state.usage.open_calls += 1
            run.save()
        run.tell(Event(kind="started", stage=turn.stage, label=turn.label, text=turn.about))

    def record(spent: metered.Spent) -> None:
        run.finished(runs.Span(state.id, *astuple(spent)), turn.about)

    allowance, number = _admit(run, turn)
    label = re.sub(r"[^a-z0-9]+", "-", turn.label.lower())[:30].strip("-")
    name = "-".join(filter(None, (f"{number:02}", turn.stage, label)))
    call = replace(
        call,
        prompt=prompt,
        readable=(*call.readable, *guidance.skills.folders),
        max_cost=allowance,
        log=run.folder.file(f"logs/{name}.log"),
        on_conversation=remember,
    )
    meter = metered.Meter(record, run.controls.gate, turn.peers, admitted)
    try:
        reply = metered.call(run.settings, call, meter, turn.label)
    except Paused:  # by a shared limit, before the call was made
        with run.lock:
            state.usage.calls -= 1
        raise
    with run.lock:
        if reply.conversation:
            thread.conversation, thread.shared = reply.conversation, False
        elif not reply.failure:
            thread.conversation = None  # This agent keeps no conversation.
        if not reply.failure:
            thread.seen = [*dict.fromkeys([*thread.seen, *sent, *guidance.keys])]
        _count_reply(run, reply)
    return reply


def _describe(run: Run, turn: Turn) -> Call:
    """The call for a turn. `_send` fills in its prompt, its allowance and its log."""
    state, workspace = run.state, turn.workspace or run.workspace
    attached = run.attachments
    pictures = [path for path in attached if path.lower().endswith(_PICTURES)]
    new_pictures = [path for path in pictures if prompt_text.digest(path) not in turn.thread.seen]
    return Call(
        stage=turn.stage,
        prompt="",
        cwd=workspace.path,
        access=turn.access,
        timeout=min(run.settings.call_timeout, run.budget.seconds_left),
        schema=answers.schema(turn.shape) if turn.shape else None,
        schema_optional=turn.access == "write",
        effort=_effort(run, turn),
        images=(*new_pictures, *turn.images),
        keep=True,
        conversation=turn.thread.conversation,
        fork=turn.thread.shared and choose.abilities(run.settings, turn.stage).can_fork,
        commands=state.verification.commands,
        readable=(run.folder.attachments,) if attached else (),
        writable=workspace.writable,
        checkout=run.repo.checkout,
        trusted=state.trusted,
        host=workspace.agent_host,
        env=workspace.env,
        process_dir=run.folder.process_dir,
        stop=turn.stop or run.controls.stop,
        on_activity=lambda text: run.tell(
            Event(kind="activity", stage=turn.stage, label=turn.label, text=text)
        ),
    )


def _effort(run: Run, turn: Turn) -> Effort | None:
    state, chosen = run.state, choose.effort_for(run.settings, turn.stage)
    if turn.after_failure or state.escalated:
        return "medium" if chosen == "low" else chosen
    trivial = state.decided.trivial and not state.has_many_requirements
    return chosen or ("low" if trivial and turn.stage == "build" else None)


def _admit(run: Run, turn: Turn) -> tuple[float | None, int]:
    """Counts a call against the limits. Returns the most that it may cost, and its number."""
    if run.controls.stop.is_set():
        raise errors.interrupted()
    with run.lock:
        run.budget.admit()
        run.state.usage.calls += 1
        left = run.budget.cost_left
        return left / turn.peers if run.budget.limits_cost else None, run.state.usage.calls


def _count_reply(run: Run, reply: Reply) -> None:
    state = run.state
    state.usage.open_calls -= 1
    # A conversation that the agent could not find never reached a model, so it cost nothing.
    unsent = reply.failure and reply.failure.kind == "lost" and reply.cost_usd is None
    state.usage.add_cost(0 if unsent else reply.cost_usd)
    state.usage.list_price |= reply.list_price
    state.account.denied += [tool for tool in reply.denied if tool not in state.account.denied]
    run.note(*run.budget.warnings())
    if reply.cost_usd is None and "max_cost" in state.options.flags:
        run.note("The agent reports no cost, so --max-cost cannot count this run's calls.")


def _halt(run: Run, failure: Failure) -> SizeupError:
    """The error that pauses or stops the run after a call has failed."""
    match failure.kind:
        case "auth":
            return SizeupError(failure.cause, failure.remedy)
        case "limit":
            return Paused("rate_limit", failure.cause, failure.remedy, failure.retry_after)
        case "budget":
            return run.budget.out_of_money()
        case "timeout":
            return run.budget.out_of_time()
        case "stopped":
            return errors.interrupted()
        case "error" | "lost":
            return AgentFailed(failure.cause, failure.remedy)
