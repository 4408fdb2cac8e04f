"""Pushes a finished run and opens its pull request, once however often it is asked to."""

import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

import msgspec

from sizeup import config, locks
from sizeup.errors import SizeupError
from sizeup.github import description, issues, receipts
from sizeup.github.client import Client, Invalid
from sizeup.github.receipts import Receipt
from sizeup.github.remotes import Target
from sizeup.pipeline.controls import Controls, Event
from sizeup.pipeline.run import Run
from sizeup.pipeline.run_folder import Folder
from sizeup.pipeline.state import State
from sizeup.request import Request, key_of
from sizeup.workspace import applying, objects, run_refs
from sizeup.workspace.git import Repo, current_branch, resolve

Chain = list[tuple[State, Receipt | None]]  # a run and those that it revises, newest first


class _Source(msgspec.Struct):
    full_name: str = ""


class _Head(msgspec.Struct):
    ref: str = ""
    repo: _Source | None = None


class Pull(msgspec.Struct):
    html_url: str
    number: int = 0
    state: str = "open"
    merged_at: str | None = None
    body: str | None = None
    draft: bool = True
    head: _Head = msgspec.field(default_factory=_Head)


def check(
    repo: Repo,
    requests: Sequence[Request],
    controls: Controls,
    base: str | None = None,
    *,
    updating: str | None = None,
) -> dict[Request, str]:
    """Raises unless a pull request can be opened. Gives those that `requests` have already."""
    tell = controls.on_event or (lambda _: None)
    tell(Event(kind="activity", stage="pr", text="checking the remote and the token"))
    with Client(controls.stop) as client:
        target = Target(repo, client, current_branch(repo) if base is None else base)
        earlier = _open_pulls(client, target, requests) if requests else {}
    said = f"The pull request will go to {target.base} of {target.home}"
    if theirs := target.unpushed(resolve(repo.root)):
        said += f", without your {theirs}"
    if updating:
        said = f"The work will go to {updating}, if that is still open"
    if not earlier:
        tell(Event(kind="note", text=f"{said}."))
    return earlier


def try_opening(slug: str, branch: str) -> None:
    """Raises if GitHub says that the token may not open pull requests.

    The workflow's token cannot read the setting that forbids it. So we ask for a pull request
    from a branch into itself, which can never be opened, and see why it is refused.
    """
    fields = {"title": "sizeup checks its access", "head": branch, "base": branch}
    with Client() as client, suppress(Invalid):
        client.post(f"/repos/{slug}/pulls", fields, object, "opening pull requests")


def describe(repo: Repo, run_id: str, controls: Controls) -> None:
    """Writes the description ahead of `publish`, where no token is in reach."""
    folder = Folder(repo, run_id)
    with folder.held():
        receipt, state = receipts.load(folder) or Receipt(), folder.load()
        _describe(
            Run(repo, config.load(repo.root, **state.options.flags), state, controls), receipt
        )
        receipts.save(folder, receipt)


def publish(repo: Repo, run_id: str, controls: Controls, *, offline: bool = False) -> None:
    """Whatever happens is written to the run's receipt. If `offline`, no agent is started."""
    folder = Folder(repo, run_id)
    with folder.held():
        receipt = receipts.load(folder) or Receipt()
        if receipt.own:
            return
        receipt.url, receipt.notes, receipt.cause, receipt.remedy = None, [], "", ""
        receipt.wanted = True
        state = folder.load()
        flags = {**state.options.flags, "offline": True} if offline else state.options.flags
        began = time.monotonic()
        try:
            run = Run(repo, config.load(repo.root, **flags), state, controls)
            run.tell(Event(kind="started", stage="pr", text="opening the pull request"))
            try:
                chain = receipts.revisions(repo, state)
                with locks.hold(repo.state("locks", f".pull-{key_of(chain[-1][0].request)}")):
                    _publish(run, receipt, chain)
            finally:
                seconds = time.monotonic() - began
                run.tell(Event(kind="finished", stage="pr", ok=bool(receipt.url), seconds=seconds))
        except SizeupError as error:
            receipt.cause, receipt.remedy = error.cause, error.remedy
        except KeyboardInterrupt:
            pass  # a receipt with neither an address nor a cause reads as an interruption
        finally:
            receipts.save(folder, receipt)


def _publish(run: Run, receipt: Receipt, chain: Chain) -> None:
    state, request = run.state, chain[-1][0].request  # a revision answers the first request
    branch = run_refs.branch(state.id)  # under --here too, where the run's branch is the user's
    with Client(run.controls.stop) as client:
        target = Target(run.repo, client, receipt.started_on)
        if pull := _pull_of_branch(client, target, branch):
            receipt.url, receipt.own = pull.html_url, True
            return
        last, added = _last_pull(run.repo, client, target, chain)
        if last and last.state == "open":
            _update(run, receipt, client, target, last, added, request)
            return
        receipt.branch = ""
        if earlier := _open_pulls(client, target, [request]):
            receipt.url = earlier[request]
            receipt.notes.append(
                "The pull request is an earlier run's, and nothing was pushed. To offer this "
                f"run's work instead, close it and run `sizeup resume {state.id}`."
            )
            return
        stack = receipts.stack_of(run.repo, state)
        start = stack.origin if stack else state.start
        # An earlier try may have pushed the branch, and people may have added to it since.
        if not target.outbound.tips([branch]):
            if last and last.merged_at:
                tip = _added_to(run.repo, added, target.tip, target.base)
            else:
                tip = target.commits(start, state.work.head)
            target.outbound.push(tip, branch)
        cautions = _cautions(run, target)
        receipt.body = _body(run, receipt, client, target, request, cautions)
        title = description.title(receipt.title) or f"Run {state.id}"
        pull = _create_pull(client, target, branch, request, title, receipt.body)
    receipt.url, receipt.own, receipt.notes = pull.html_url, True, cautions
    if last:
        receipt.notes.append(f"{last.html_url} is no longer open, so this is a new pull request.")
    if not pull.draft:
        receipt.notes.append(f"{target.home} has no draft pull requests, so the title says Draft.")


def _last_pull(
    repo: Repo, client: Client, target: Target, chain: Chain
) -> tuple[Pull | None, list[State]]:
    """The newest pull request of a run that this one revises, and the runs since, oldest first."""
    for place, (state, receipt) in enumerate(chain):
        if not (place and receipt and receipt.wanted):
            continue
        branch = receipt.branch or run_refs.branch(state.id)
        if receipt.branch and not receipt.own:  # its update failed, before or after the push
            tip = target.fetched(branch)
            if not (tip and receipt.pushed and objects.is_ancestor(repo.root, receipt.pushed, tip)):
                continue
        if pull := _pull_of_branch(client, target, branch):
            return pull, [state for state, _ in reversed(chain[:place])]
    return None, []


def _update(
    run: Run,
    receipt: Receipt,
    client: Client,
    target: Target,
    pull: Pull,
    added: list[State],
    request: Request,
) -> None:
    """Adds commits to the pull request's branch, and never takes any away."""
    root, state = run.repo.root, run.state
    receipt.branch = branch = pull.head.ref
    if not (tip := target.fetched(branch)):
        raise SizeupError(f"{target.fork} no longer has {branch}.", "Restore that branch.")
    if not (receipt.pushed and objects.is_ancestor(root, receipt.pushed, tip)):
        receipt.pushed = _added_to(run.repo, added, tip, branch)
        receipts.save(run.folder, receipt)
        target.outbound.push(receipt.pushed, branch)
    cautions = _cautions(run, target)
    if not cautions and objects.changed(root, state.work.head, receipt.pushed):
        cautions.append("The checks ran on other code than the pull request's branch now has.")
    body = _body(run, receipt, client, target, request, cautions)
    now = (pull.body or "").replace("\r\n", "\n")
    ours = (one.body for _, one in receipts.revisions(run.repo, state) if one and one.body)
    if old := next((text for text in ours if text in now), None):
        whole = now.replace(old, body, 1)
    else:  # People have rewritten it, and their words stay.
        whole = now if body in now else f"{now}\n\n---\n\n{body}".strip()
    path = f"/repos/{target.home}/pulls/{pull.number}"
    client.patch(path, {"body": whole}, "the pull request's description")
    receipt.url, receipt.own, receipt.notes, receipt.body = pull.html_url, True, cautions, body


def _added_to(repo: Repo, revisions: list[State], tip: str, branch: str) -> str:
    """`tip` with each revision's own commits on top."""
    for state in revisions:
        commits = applying.replay(repo, state.own_base, state.work.head, tip)
        if commits is None:
            raise SizeupError(
                f"The work of run {state.id} conflicts with what {branch} has now.",
                "Add it by hand with "
                f"`git cherry-pick {state.own_base[:12]}..{state.work.head[:12]}`.",
            )
        tip = commits[-1] if commits else tip
    return tip


def _cautions(run: Run, target: Target) -> list[str]:
    stack = receipts.stack_of(run.repo, run.state)
    start = stack.origin if stack else run.state.start
    if start.dirty or target.unpushed(start.head):
        return ["The checks ran with unpublished local work, which was not pushed."]
    return []


def _body(
    run: Run,
    receipt: Receipt,
    client: Client,
    target: Target,
    request: Request,
    cautions: list[str],
) -> str:
    _describe(run, receipt)
    stack, under = receipts.stack_of(run.repo, run.state), []
    for run_id in stack.runs if stack else ():
        theirs = receipts.load(Folder(run.repo, run_id))
        under.append(theirs.url if theirs and theirs.url else f"run `{run_id}`")
    closes = _issue(client, target, request)
    return description.body(run.state, receipt.text, closes, cautions, under)


def _describe(run: Run, receipt: Receipt) -> None:
    if not receipt.title:
        written = description.write(run)
        run.save()
        receipt.title, receipt.text = written.title, written.description


def _issue(client: Client, target: Target, request: Request) -> str | None:
    if not (found := issues.linked(request.url, client.host)):
        return None
    slug, number = found
    return f"#{number}" if slug.lower() == target.home.lower() else f"{slug}#{number}"


def _pull_of_branch(client: Client, target: Target, branch: str) -> Pull | None:
    """The pull request of a run, whether or not it is still open."""
    found = _listed(client, target, state="all", head=_head(target, branch))
    return next((pull for pull in found if pull.head.ref == branch), None)


def _open_pulls(client: Client, target: Target, requests: Iterable[Request]) -> dict[Request, str]:
    """The addresses of their open ones. Anyone can copy the mark, but not push where we do."""
    ours = {target.home.lower(), target.fork.lower()}
    marked = {
        mark: pull.html_url
        for pull in _listed(client, target, state="open")
        if pull.head.repo and pull.head.repo.full_name.lower() in ours
        for mark in re.findall(r"<!-- sizeup:\w+ -->", pull.body or "")
    }
    return {one: url for one in requests if (url := marked.get(_mark(one)))}


def _create_pull(
    client: Client, target: Target, branch: str, request: Request, title: str, body: str
) -> Pull:
    fields = {
        "title": title,
        "body": f"{body}\n\n{_mark(request)}",
        "head": branch if target.fork == target.home else _head(target, branch),
        "base": target.base,
    }
    path, what = f"/repos/{target.home}/pulls", "the new pull request"
    extras: dict[str, bool] = {"draft": True}
    while True:
        try:
            return client.post(path, {**fields, **extras}, Pull, what)
        except Invalid as error:
            said = error.cause.lower()
            if "draft pull requests are not supported" in said and extras.pop("draft", False):
                fields["title"] = f"Draft: {title}"
            elif re.search("fork.collab", said) and "maintainer_can_modify" not in extras:
                extras["maintainer_can_modify"] = False  # which only a fork's owner may grant
            else:
                raise


def _listed(client: Client, target: Target, **query: str) -> list[Pull]:
    path = f"/repos/{target.home}/pulls"
    return list(client.pages(path, list[Pull], f"{target.home}'s pull requests", **query))


def _head(target: Target, branch: str) -> str:
    return f"{target.fork.partition('/')[0]}:{branch}"


def _mark(request: Request) -> str:
    return f"<!-- sizeup:{key_of(request)} -->"
