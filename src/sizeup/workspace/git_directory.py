"""Git directories that share nothing writable with the user's: a workspace's, and a trial's.

A workspace's is for the agent, set-up, checks and hooks. sizeup never runs git in it: its own
calls name the user's git directory. So it is made of plain files, and made anew at every turn.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from sizeup.workspace import artifacts, git_settings, lfs, objects
from sizeup.workspace.disk import remove
from sizeup.workspace.files import Files, copy_index, users_files
from sizeup.workspace.git import Repo, discover, git
from sizeup.workspace.git_settings import Config, read_config

BORROWED_REFS = ("refs/heads/", "refs/remotes/", "refs/tags/", "refs/replace/")
_COPIED = ("info/exclude", "info/attributes", "info/grafts", "shallow")
_KEYS = "git-crypt"
_OWN_SETTINGS = [
    ("core.repositoryformatversion", "1"), ("core.bare", "false"), ("core.fsmonitor", "false"),
    ("core.splitindex", "false"), ("gc.auto", "0"), ("maintenance.auto", "false"),
    ("commit.gpgsign", "false"), ("tag.gpgsign", "false"), ("lfs.skipdownloaderrors", "true"),
]  # fmt: skip


def hook_files(repo: Repo, config: Config) -> dict[str, str]:
    """The user's hooks, by name. Hook managers name an ignored folder that only they have."""
    named = dict(config).get("core.hookspath")
    folder = os.path.join(repo.root, os.path.expanduser(named or f"{repo.common_dir}/hooks"))
    names = os.listdir(folder) if os.path.isdir(folder) else []
    paths = {name: f"{folder}/{name}" for name in names if "." not in name}
    return {
        n: path for n, path in paths.items() if os.path.isfile(path) and os.access(path, os.X_OK)
    }


class GitDirectory:
    """The git directory `path` of `files`, which borrows the objects of their repository."""

    def __init__(self, path: str, files: Files, config: Config, refs: Mapping[str, str]) -> None:
        self.repo = files.repo
        self.path = path
        self.files = files
        self.config = config
        self.refs = refs
        self.index = f"{path}/index"
        self._copied_tips: list[str] = []  # of the history that a stranger's has been given

    def build(
        self,
        branch: str,
        head: str,
        index: str,
        *,
        for_stranger: bool = False,
        shallow: bool = False,
    ) -> None:
        """Replaces whatever was there.

        One that is `for_stranger` has only the history of `head`, plain settings and no keys.
        A `shallow` one has `head` alone.
        """
        if os.path.islink(self.path) or not os.path.isdir(self.path):
            remove(self.path)
            os.makedirs(self.path)
        for name in set(os.listdir(self.path)) - {"modules"}:  # submodules that set-up fetched
            remove(f"{self.path}/{name}")
        for name in ("objects/info", "refs/heads", "refs/tags", "info", "hooks"):
            os.makedirs(f"{self.path}/{name}")
        _copy_local_files(self.repo, self.path, _COPIED if for_stranger else (*_COPIED, _KEYS))
        with suppress(FileNotFoundError):
            shutil.copy(f"{self.repo.git_dir}/info/sparse-checkout", f"{self.path}/info")
        refs = dict(self.refs)
        if shallow:
            self._copy_without_history(head)
        elif for_stranger:
            refs, copy = self._own_history(head, index)
            self._write("objects/info/alternates", f"{copy}\n")
        else:
            self._write("objects/info/alternates", f"{self.repo.common_dir}/objects\n")
        refs[f"refs/heads/{branch}"] = head
        self._write("HEAD", f"ref: refs/heads/{branch}\n")
        self._write("packed-refs", "".join(f"{refs[name]} {name}\n" for name in sorted(refs)))
        names = (re.fullmatch(r"filter\.(git-crypt.*)\.clean", key) for key, _ in self.config)
        keyless_filters = [name[1] for name in names if name and for_stranger]
        viewers = {f"diff.{name}.textconv" for name in keyless_filters}
        settings = [row for row in self._settings(head, for_stranger) if row[0] not in viewers]
        # git runs the clean filter even on a skipped file, if that is as new as the index.
        settings += [
            (f"filter.{name}.clean", "git cat-file blob :0:%f") for name in keyless_filters
        ]
        self._write("config", git_settings.as_text(settings))
        excluded = [
            *artifacts.LEFTOVERS,
            *(f"/{_as_ignore_line(path)}" for path in self.files.left_out),
        ]
        self._write("info/exclude", "".join(f"\n{line}" for line in excluded) + "\n")
        for name, hook in hook_files(self.repo, self.config).items():
            self._write(f"hooks/{name}", f'#!/bin/sh\nexec {shlex.quote(hook)} "$@"\n')
            os.chmod(f"{self.path}/hooks/{name}", 0o755)
        copy_index(index, self.index)
        if keyless_filters:
            self._skip_files_of(keyless_filters)
        remove(f"{self.files.path}/.git")
        Path(self.files.path, ".git").write_bytes(os.fsencode(f"gitdir: {self.path}\n"))

    def _own_history(self, head: str, index: str) -> tuple[dict[str, str], str]:
        """Copies what `head` and `index` hold. Gives the refs within that, and the copy's folder.

        The user's objects also hold their stash, other branches and whatever they once staged.
        """
        copy = f"{self.path}-history"
        if os.path.realpath(pack := f"{copy}/objects/pack") != pack or not os.path.isdir(pack):
            remove(copy)
            os.makedirs(pack)
            self._copied_tips = []
        merged = ("for-each-ref", "--format=%(refname)", f"--merged={head}", *BORROWED_REFS)
        names = set(git(self.repo.root, *merged).splitlines())
        refs = {name: commit for name, commit in self.refs.items() if name in names}
        with self.files.scratch() as draft:
            copy_index(index, draft)
            tips = [head, self.files.git("write-tree", index=draft), *refs.values()]
        if not set(tips) <= set(self._copied_tips):
            _copy_objects(self.repo, copy, [*tips, *(f"^{tip}" for tip in self._copied_tips)])
            self._copied_tips += tips
        return refs, f"{copy}/objects"

    def _copy_without_history(self, head: str) -> None:
        os.makedirs(f"{self.path}/objects/pack", exist_ok=True)
        _copy_objects(self.repo, self.path, (f"--shallow {head}", head))
        Path(self.path, "shallow").write_text(f"{head}\n")

    def _skip_files_of(self, filters: Iterable[str]) -> None:
        """Without their key these filters fail, and even `git status` with them."""
        listed = (
            self.files.git("ls-files", "-z", "--", f":(attr:filter={name})", index=self.index)
            for name in filters
        )
        flags = ("--skip-worktree", "-z", "--stdin")
        self.files.git("update-index", *flags, index=self.index, stdin="".join(listed))

    def _write(self, name: str, text: str) -> None:
        with open(f"{self.path}/{name}", "ab") as file:
            file.write(os.fsencode(text))

    def _settings(self, head: str, for_stranger: bool) -> Config:
        given = dict(self.config)
        settings = [*git_settings.carried(self.config, for_stranger=for_stranger), *_OWN_SETTINGS]
        if not os.geteuid():  # In the sandbox, root's files have another owner than in the index.
            settings.append(("core.checkstat", "minimal"))
        if len(head) > 40:
            settings.append(("extensions.objectformat", "sha256"))
        if "core.hookspath" in given:  # It may be in the global file, which is read here too.
            settings.append(("core.hookspath", f"{self.path}/hooks"))
        if not for_stranger and (store := given.get("lfs.storage")):
            settings.append(("lfs.storage", os.path.join(self.repo.common_dir, store)))
        remotes = [key[:-3] for key in given if re.fullmatch(r"remote\..+\.url", key)]
        return settings + [(f"{key}pushurl", "/a-workspace-does-not-push") for key in remotes]


def borrowing_from(git_dir: str) -> dict[str, str]:
    """Variables under which git can also read the objects of `git_dir`."""
    return {"GIT_ALTERNATE_OBJECT_DIRECTORIES": git_settings.quoted(f"{git_dir}/objects")}


def isolated_clone(repo: Repo, commit: str, folder: str) -> Repo:
    """A repository in `folder`, checked out at `commit`, that holds nothing later."""
    commit = git(repo.root, "rev-parse", "--verify", f"{commit}^{{commit}}")
    folder = os.path.abspath(folder)
    own, hashes = f"{folder}/.git", "sha256" if len(commit) > 40 else "sha1"
    git(repo.root, "init", "-q", "--template=", "-b", "main", f"--object-format={hashes}", folder)
    form = "--format=%(refname) %(objectname)"
    listed = git(repo.root, "for-each-ref", form, f"--merged={commit}", "refs/tags/").splitlines()
    refs = {"refs/heads/main": commit} | dict(line.partition(" ")[::2] for line in listed)
    _copy_objects(repo, own, refs.values())
    _copy_local_files(repo, own, (*_COPIED, _KEYS))
    config = read_config(repo)
    settings = [
        row for row in git_settings.carried(config) if row[0].startswith(("filter.", "user."))
    ]
    if os.path.isdir(
        store := os.path.join(repo.common_dir, dict(config).get("lfs.storage", "lfs"))
    ):
        settings.append(("lfs.storage", store))
    with open(f"{own}/config", "ab") as file:
        file.write(os.fsencode(git_settings.as_text(settings)))
    objects.move_refs(folder, refs)
    objects.internal_git(folder, "read-tree", "--reset", "-u", commit, env=lfs.AS_POINTERS)
    clone = discover(folder)
    files = users_files(clone._replace(stands_for=repo.checkout))
    lfs.fill_in(files, f"{store}/objects", files.index)
    return clone


def _copy_objects(repo: Repo, git_dir: str, revisions: Iterable[str]) -> None:
    # pack-objects drafts its file among the source's objects, perhaps on another file system.
    into = {"GIT_OBJECT_DIRECTORY": f"{git_dir}/objects", **borrowing_from(repo.common_dir)}
    wanted = "".join(f"{name}\n" for name in revisions).encode()
    packing: tuple[str, ...] = ("pack-objects", "-q", "--revs", "--delta-base-offset", "--window=0")
    packing += ("--missing=allow-promisor",)  # what a partial clone lacks is not downloaded
    git(repo.root, *packing, f"{git_dir}/objects/pack/pack", stdin=wanted, env=into)


def _copy_local_files(repo: Repo, target: str, names: Iterable[str]) -> None:
    os.makedirs(f"{target}/info", exist_ok=True)
    for name in names:
        if os.path.isdir(source := f"{repo.common_dir}/{name}"):
            shutil.copytree(source, f"{target}/{name}")
        elif os.path.exists(source):
            shutil.copyfile(source, f"{target}/{name}")


def _as_ignore_line(path: str) -> str:
    return re.sub(r"([][*?\\ ])", r"\\\1", path).replace("\n", "?")
