"""Turns an issue and its comments into a request, and judges whose words they are."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import msgspec

from sizeup import request as requests
from sizeup.errors import UsageError
from sizeup.github import remotes
from sizeup.github.client import ELSEWHERE, Client, Forbidden, Host
from sizeup.request import INSIDERS, Request
from sizeup.sanitize import visible
from sizeup.text import one_line
from sizeup.workspace.git import Repo

_NUMBER = r"([1-9][0-9]{0,9})"
_LINK = rf"(?:https?://)?([\w.-]+)(?::\d+)?/({remotes.SLUG})/(?:issues|pull)/{_NUMBER}(?:[/?#].*)?"


class Issue(NamedTuple):
    number: int
    request: Request


class User(msgspec.Struct, frozen=True):
    login: str = "ghost"


class Label(msgspec.Struct, frozen=True):
    name: str = ""


class Comment(msgspec.Struct, frozen=True, kw_only=True):
    body: str | None = None
    user: User | None = None
    author_association: str = "NONE"
    updated_at: str = ""


class Posted(Comment, frozen=True, kw_only=True):
    """An issue as the API and the `issues` event give it."""

    number: int
    title: str
    state: str = "open"
    html_url: str = ""
    labels: tuple[Label | str, ...] = ()
    comments: int | None = None
    pull_request: dict[str, object] | None = None


class _Named(msgspec.Struct):
    full_name: str


def read_issue(repo: Repo, reference: str, note: Callable[[str], None] | None = None) -> Request:
    """`reference` is 12, #12, OWNER/NAME#12 or the issue's address."""
    slug, number = _located(reference.strip(), Host.configured())
    home = None
    with Client() as client:
        try:
            home = remotes.find(repo, client.host).home.slug
        except UsageError:
            if not slug:
                raise
        slug = slug or home or ""
        posted = client.get(f"/repos/{slug}/issues/{number}", Posted, f"issue {slug}#{number}")
        if posted.pull_request is not None:
            raise UsageError(f"{slug}#{number} is a pull request.", "Name an issue.")
        slug = (linked(posted.html_url, client.host) or (slug,))[0]  # it may have been moved
        if note and posted.state == "closed":
            note(f"Issue {slug}#{number} is closed, so this may be done already.")
        return as_request(client, slug, posted, ours=_is_home(client, slug, home))


def labelled(repo: Repo, label: str) -> list[Issue]:
    """The open issues that have `label`, oldest first."""
    if not label.strip():
        raise UsageError("The label is empty.", "Name one of the repository's labels.")
    with Client() as client:
        slug = remotes.find(repo, client.host).home.slug
        query = {"labels": label.strip(), "state": "open", "sort": "created", "direction": "asc"}
        listed = client.pages(f"/repos/{slug}/issues", list[Posted], f"{slug}'s issues", **query)
        # Pages overlap when the list changes while it is read.
        found = {one.number: one for one in listed if one.pull_request is None}
        return [Issue(number, as_request(client, slug, one)) for number, one in found.items()]


def linked(url: str | None, host: Host) -> tuple[str, int] | None:
    """The repository and number in the address of one of this host's issues."""
    found = re.fullmatch(_LINK, url or "")
    return (found[2], int(found[3])) if found and host.serves(found[1]) else None


def as_request(
    client: Client, slug: str, posted: Posted, *, ours: bool = True, until: str | None = None
) -> Request:
    """Standing counts only if the repository is `ours`. Comments after `until` are left out."""
    name = f"{slug}#{posted.number}"
    insider = trusted = ours and _is_insider(client, slug, posted)
    title = " ".join(visible(posted.title).split()) or f"Issue {posted.number}"
    parts = [title, visible(posted.body or "").strip("\n")]
    size = sum(map(len, parts))
    path = f"/repos/{slug}/issues/{posted.number}/comments"
    comments = client.pages(path, list[Comment], f"comments on {name}")
    for comment in () if posted.comments == 0 else comments:
        said = visible(comment.body or "").strip("\n")
        if not said.strip() or (until and comment.updated_at > until):
            continue
        known = ours and _is_insider(client, slug, comment)
        trusted &= known
        who = one_line((comment.user or User()).login)
        parts.append(
            f"Comment by {who} ({'maintainer' if known else 'outsider'}):\n{_quoted(said)}"
        )
        if (size := size + len(parts[-1])) > requests.MAX_CHARACTERS:
            break
    text = "\n\n".join(filter(None, parts))
    if len(text) > requests.MAX_CHARACTERS:
        raise UsageError(
            f"{name} with its comments is over the limit of "
            f"{requests.MAX_CHARACTERS:,} characters.",
            "Sum it up in a new issue.",
        )
    typed = Request(text)
    with suppress(UsageError):  # it says "quick:" and no more
        typed = requests.parse(text)
    labels = (one if isinstance(one, str) else one.name for one in posted.labels)
    return Request(
        typed.text,
        prefix=typed.prefix if insider else None,
        labels=tuple(one_line(visible(label)) for label in labels),
        trusted=trusted,
        url=posted.html_url or f"{client.host.site}/{slug}/issues/{posted.number}",
    )


def _is_insider(client: Client, slug: str, post: Comment) -> bool:
    """A private member of the organisation is shown as an outsider, so their access decides."""
    if post.author_association in INSIDERS:
        return True
    try:
        return bool(post.user and client.sees_access and client.may_write(slug, post.user.login))
    except Forbidden:
        client.sees_access = False
    except UsageError:
        pass  # a bot or a deleted user
    return False


def _quoted(text: str) -> str:
    """`text`, in which no line can pass for the start of another comment."""
    return re.sub(r"(?m)^(?=Comment by )", "> ", text)


def _located(reference: str, host: Host) -> tuple[str | None, int]:
    if found := re.fullmatch(rf"(?:({remotes.SLUG})#|#)?{_NUMBER}", reference):
        return found[1], int(found[2])
    if place := linked(reference, host):
        return place
    if found := re.fullmatch(_LINK, reference):
        raise UsageError(f"That issue is on {found[1]}, and your GitHub is {host.name}.", ELSEWHERE)
    raise UsageError(
        f"{reference!r:.80} does not name an issue.", "Give its number, OWNER/NAME#N or its URL."
    )


def _is_home(client: Client, slug: str, home: str | None) -> bool:
    """Anyone is the owner of their own repository, so standing elsewhere means nothing here."""
    if home and slug.lower() != home.lower():
        home = client.get(f"/repos/{home}", _Named, home).full_name  # it may have been renamed
    return slug.lower() == (home or "").lower()
