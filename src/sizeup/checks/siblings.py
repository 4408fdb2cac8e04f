"""Copies the folders beside the checkout that its manifests depend on, such as `file:../lib`.

A workspace only reads the other folders beside it. An installer may have to build in these.
"""

import os
import re

import msgspec

from sizeup import record_files
from sizeup.checks import installed_files, languages
from sizeup.checks.manifests import Tree, join
from sizeup.workspace import artifacts
from sizeup.workspace.disk import remove

_RELATIVE_PATH = re.compile(r"(?<![\w./])(?:\.\./)+\w[\w.@-]*")


class _Copies(msgspec.Struct, frozen=True):
    # For each folder: a digest of the user's, and one of our copy.
    digests: dict[str, tuple[int, int]] = {}


def named_by(tree: Tree, checkout: Tree) -> list[str]:
    """Their paths from the top. The user's manifests count, so the agent cannot ask for more."""
    found = {
        join(os.path.dirname(manifest), path)
        for language in languages.LANGUAGES.values()
        for manifest in languages.dependency_files(tree, language)
        if re.fullmatch(language.manifests, os.path.basename(manifest))
        for path in _RELATIVE_PATH.findall(checkout.text("", manifest))
    }
    return sorted(path for path in found if re.fullmatch(r"\.\./[^/.][^/]*", path))


def copy(paths: list[str], checkout: str, root: str, record_path: str) -> int:
    """Brings the copies beside `root` up to date. Returns a digest of the user's folders."""
    known = dict((record_files.load(record_path, _Copies) or _Copies()).digests)
    total = 0
    for path in paths:
        source, target = (os.path.normpath(f"{top}/{path}") for top in (checkout, root))
        if target == root or not os.path.isdir(source):
            continue
        source = os.path.realpath(source)
        names = [n for n in os.listdir(source) if n != ".git" and not artifacts.is_secret(n)]
        users = installed_files.digest(source, names)
        if known.get(path) != (users, installed_files.digest(target, [""])):
            remove(target)
            for name in names:
                installed_files.copy(f"{source}/{name}", f"{target}/{name}", {})
            known[path] = users, installed_files.digest(target, [""])
            record_files.save(record_path, _Copies(known))
        total += users
    return total
