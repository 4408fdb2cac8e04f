"""A checkout's repository on GitHub, git's traffic with it, and where a pull request goes."""

import os
import re
import tempfile
from pathlib import Path

import msgspec

from sizeup import process
from sizeup.environment import child_env
from sizeup.errors import SizeupError, UsageError
from sizeup.github.client import ELSEWHERE, LOG_IN, Client, Host
from sizeup.history import runs
from sizeup.text import count, duration, printable, tail
from sizeup.workspace import objects, run_refs
from sizeup.workspace.applying import without_snapshot
from sizeup.workspace.git import GitError, Repo, as_variables, git, resolve
from sizeup.workspace.git_settings import read_config
from sizeup.workspace.start import Start

SLUG = r"[A-Za-z0-9_-]+/(?!\.\.?(?:[/#]|$))[A-Za-z0-9_.-]+?"  # owner/name
_ADDRESS = rf"(?:\w+://)?(?:[^/]*@)?(\w[\w.-]*)(?::\d+/|:/?|/)({SLUG})(?:\.git)?/?"
TIMEOUT = 900.0
_PUSH = ("push", "--quiet", "--no-follow-tags", "--recurse-submodules=no")
_FETCH = (
    "fetch", "--quiet", "--no-tags", "--no-prune", "--refmap=", "--no-write-fetch-head",
    "--no-recurse-submodules", "--no-auto-maintenance",
)  # fmt: skip
_HELPER = '!f() { echo username=x-access-token; echo "password=$SIZEUP_PUSH_TOKEN"; }; f'
# git hands its environment to hooks, so the user's pre-push hook is started through this one.
_HOOK = """#!/bin/sh
unset SIZEUP_PUSH_TOKEN GIT_CONFIG_COUNT
[ ! -x "$SIZEUP_PUSH_HOOK" ] || exec "$SIZEUP_PUSH_HOOK" "$@"
"""


class Remote(msgspec.Struct, frozen=True):
    name: str | None  # None if only a variable names the repository
    slug: str

    def is_at(self, slug: str) -> bool:
        return self.slug.lower() == slug.lower()


class Remotes(msgspec.Struct, frozen=True):
    home: Remote  # has the issues, and takes the pull requests
    push: Remote  # the same, or the user's fork


def find(repo: Repo, host: Host) -> Remotes:
    config = dict(read_config(repo))
    names = git(repo.root, "remote").splitlines()
    known = {}
    for name in names:
        # `url.*.insteadOf` may turn a short name into GitHub's, or GitHub's into a mirror's.
        written = config.get(f"remote.{name}.url", "")
        if slug := _slug(written, host) or _slug(git(repo.root, "remote", "get-url", name), host):
            known[name] = Remote(name, slug)
    chosen = [name for name in known if config.get(f"remote.{name}.gh-resolved") == "base"]
    home = next((known[n] for n in (*chosen, "upstream", "origin", *known) if n in known), None)
    if slug := _named("GH_REPO") or (None if home else _named("GITHUB_REPOSITORY")):
        unnamed = Remote("origin" if "origin" in names and not known else None, slug)
        home = next((one for one in known.values() if one.is_at(slug)), unnamed)
    if not home:
        raise UsageError(
            f"This checkout has no remote on {host.name}.",
            f"Add one with `git remote add origin URL`, or set GH_REPO to OWNER/NAME. {ELSEWHERE}",
        )
    push = known.get(config.get("remote.pushdefault", "")) or known.get("origin") or home
    return Remotes(home, push)


def _named(variable: str) -> str | None:
    slug = os.environ.get(variable, "").strip()
    if slug and not re.fullmatch(SLUG, slug):
        raise UsageError(f"{variable} is {slug!r:.60}.", "It must be OWNER/NAME.")
    return slug or None


def _slug(address: str, host: Host) -> str | None:
    found = re.fullmatch(_ADDRESS, address)
    if not found or ":" not in address:
        return None
    by_ssh = address.startswith("ssh://") or "://" not in address
    ours = host.serves(found[1]) or (by_ssh and host.serves(_behind(found[1])))
    return found[2] if ours else None


def _behind(alias: str) -> str:
    """The host that a name in the user's ssh settings stands for. No connection is made."""
    settings = process.run(["ssh", "-G", alias], cwd="/", env=None, timeout=10).output
    found = re.search(r"(?m)^hostname (\S+)", settings)
    return found[1] if found else alias


class Transport:
    """Uses the user's own git credentials, or failing those the token."""

    def __init__(self, repo: Repo, client: Client, remote: str, *, pushing: bool) -> None:
        self._repo = repo
        self._client = client
        self._remote = remote
        self._url = git(repo.root, "remote", "get-url", *["--push"] * pushing, "--", remote)
        self._with_token = False

    def try_push(self, branch: str) -> None:
        """Has the remote accept us as a writer. Nothing is sent."""
        self._log_in(*_PUSH, "--dry-run", "--no-verify", "--", self._remote, f"HEAD:{_ref(branch)}")

    def push(self, commit: str, branch: str) -> None:
        self._git(*_PUSH, "--", self._remote, f"{commit}:{_ref(branch)}")

    def tips(self, branches: list[str]) -> dict[str, str]:
        """The commit of each of `branches` that the remote has."""
        listing = self._log_in("ls-remote", "--heads", "--", self._url, *map(_ref, branches))
        found = re.findall(r"(?m)^([0-9a-f]{40,})\trefs/heads/(.+)$", listing)
        return {name: commit for commit, name in found if name in branches}

    def fetch(self, branch: str) -> None:
        """Gets a branch's commits, and moves none of the user's refs."""
        self._git(*_FETCH, "--", self._url, _ref(branch))

    def _log_in(self, *args: str) -> str:
        """Runs a command that changes nothing, and so finds the credentials that work."""
        try:
            return self._git(*args)
        except SizeupError:
            ours = re.sub(r"//[^/]*@", "//", self._url).startswith(f"{self._client.host.site}/")
            if self._with_token or not (ours and self._client.token):
                raise
        self._with_token = True
        return self._git(*args)

    def _git(self, *args: str) -> str:
        with tempfile.TemporaryDirectory(prefix="hooks-", dir=self._repo.git_dir) as hooks:
            lent = self._token_variables(hooks) if self._with_token else {}
            done = process.run(
                ["git", *args],
                cwd=self._repo.root,
                env=child_env({"GIT_TERMINAL_PROMPT": "0", **lent}),
                timeout=TIMEOUT,
                stop=self._client.stop,
            )
        if done.ended == "stopped":
            raise KeyboardInterrupt
        if done.ended == "exit" and not done.code:
            return done.output
        said = re.sub(r"(?<=//)[^/\s]*@", "", printable(tail(done.output.strip(), 2000)))
        raise SizeupError(
            f"git {args[0]} failed for the remote {self._remote}: "
            + (f"it took over {duration(TIMEOUT)}." if done.ended == "timeout" else f"\n{said}\n"),
            f"Check that `git push {self._remote}` works here without asking for a password.",
        )

    def _token_variables(self, hooks: str) -> dict[str, str]:
        """git asks the helper only for our own site, even after a redirect."""
        assert self._client.token
        Path(hooks, "pre-push").write_text(_HOOK)
        os.chmod(f"{hooks}/pre-push", 0o700)
        where = ("--path-format=absolute", "--git-path", "hooks/pre-push")
        settings = {
            "credential.helper": "",  # the user's own helpers would store the token
            f"credential.{self._client.host.site}.helper": _HELPER,
            "core.hooksPath": hooks,
            "core.fsmonitor": "false",
        }
        return {
            "SIZEUP_PUSH_TOKEN": self._client.token,
            "SIZEUP_PUSH_HOOK": git(self._repo.root, "rev-parse", *where),
            **as_variables(settings),
        }


def _ref(branch: str) -> str:
    return f"refs/heads/{branch}"


class _Repository(msgspec.Struct):
    full_name: str = ""
    default_branch: str = ""
    archived: bool = False


class Target:
    """Making one proves that the token, the remote and the base branch are all there."""

    def __init__(self, repo: Repo, client: Client, started_on: str) -> None:
        self._repo = repo
        found = find(repo, client.host)
        if not (found.home.name and found.push.name):
            raise UsageError(
                f"No remote of this checkout leads to {found.home.slug}.",
                "Add one with `git remote add NAME URL`.",
            )
        if not client.token:
            raise UsageError(f"--pr needs a token for {client.host.name}.", LOG_IN)
        if not resolve(repo.root):
            raise UsageError("--pr needs a commit to build on.", "Make a first one, and push it.")
        about = {
            one: client.get(f"/repos/{one.slug}", _Repository, one.slug)
            for one in dict.fromkeys((found.home, found.push))
        }
        # A remote keeps its old address when a repository is renamed.
        self.home = about[found.home].full_name or found.home.slug
        self.fork = about[found.push].full_name or found.push.slug
        if about[found.home].archived:
            raise UsageError(f"{self.home} is archived.", "Unarchive it, or leave out --pr.")

        self.outbound = Transport(repo, client, found.push.name, pushing=True)
        self.outbound.try_push(run_refs.branch(runs.new_id()))
        same = found.home == found.push
        inbound = self.outbound if same else Transport(repo, client, found.home.name, pushing=False)
        config = dict(read_config(repo))
        follows = config.get(f"branch.{started_on}.remote") == found.home.name
        tracked = config.get(f"branch.{started_on}.merge", "") if follows else ""
        default = about[found.home].default_branch
        names = [
            name for name in (started_on, tracked.removeprefix("refs/heads/"), default) if name
        ]
        tips = inbound.tips(names)
        if not tips:
            raise UsageError(
                f"{self.home} has no branch {default or started_on} to merge into.",
                f"Push it first: git push {found.home.name} HEAD",
            )
        self.base = next(name for name in names if name in tips)
        self.tip = tips[self.base]
        if not resolve(repo.root, self.tip):
            inbound.fetch(self.base)

    def fetched(self, branch: str) -> str | None:
        """The tip of a branch that we have pushed, with whatever people have added to it."""
        tip = self.outbound.tips([branch]).get(branch)
        if tip and not resolve(self._repo.root, f"{tip}^{{commit}}"):
            self.outbound.fetch(branch)
        return tip

    def shared(self, head: str | None) -> str:
        """The newest commit that both `head` and the base branch have."""
        try:
            return git(self._repo.root, "merge-base", self.tip, head or "")
        except GitError as error:
            raise UsageError(
                f"Your branch shares no history with {self.base} of {self.home}.",
                "Push your branch first. In a shallow clone, run `git fetch --unshallow`.",
            ) from error

    def unpushed(self, head: str | None) -> str | None:
        """How many of the user's commits the base branch lacks, in words."""
        theirs = objects.commits_between(self._repo.root, self.shared(head), head or "")
        return f"{count(len(theirs), 'commit')} that {self.base} lacks" if theirs else None

    def commits(self, start: Start, tip: str) -> str:
        """The tip of the run's commits, free of all that the user has not published."""
        public = msgspec.structs.replace(start, head=self.shared(start.head))
        try:
            return without_snapshot(self._repo, public, tip)
        except SizeupError as error:
            if type(error) is not SizeupError or not (theirs := self.unpushed(start.head)):
                raise
            raise SizeupError(
                f"The run's changes build on unpublished work of yours, with {theirs}.",
                f"Push your branch to {self.home}, or use `sizeup apply` and offer both yourself.",
            ) from error
