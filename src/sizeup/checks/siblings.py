"""Gives a workspace the folders beside the checkout that its manifests depend on."""

import os
import re

import msgspec

from sizeup import record_files
from sizeup.checks import installed_files, languages
from sizeup.checks.manifests import Tree, join
from sizeup.workspace.files import remove

_RELATIVE_PATH = re.compile(r"(?<![\w./])(?:\.\./)+\w[\w.@-]*")


class _Copies(msgspec.Struct, frozen=True):
    # For each folder: a digest of the user's, and one of our copy.
    digests: dict[str, tuple[int, int]] = {}


def named_by(tree: Tree) -> list[str]:
    """The folders such as `../lib` that a manifest names, by their paths from the top."""
    found = {
        join(os.path.dirname(manifest), path)
        for language in languages.LANGUAGES.values()
        for manifest in languages.dependency_files(tree, language)
        if re.fullmatch(language.manifests, os.path.basename(manifest))
        for path in _RELATIVE_PATH.findall(tree.text("", manifest))
    }
    return sorted(path for path in found if re.fullmatch(r"\.\./[^/.][^/]*", path))


def copy(paths: list[str], checkout: str, root: str, record_path: str) -> int:
    """Brings the copies beside `root` up to date. Returns a digest of the user's folders.

    They are copies and not links, since an installer may build in them.
    """
    known = dict((record_files.load(record_path, _Copies) or _Copies()).digests)
    total = 0
    for path in paths:
        source, target = (os.path.normpath(f"{top}/{path}") for top in (checkout, root))
        if target == root or not os.path.isdir(source):
            continue
        source = os.path.realpath(source)
        users = installed_files.digest(source, set(os.listdir(source)) - {".git"})
        if known.get(path) != (users, installed_files.digest(target, [""])):
            remove(target)
            installed_files.copy(source, target, {})
            known[path] = users, installed_files.digest(target, [""])
            record_files.save(record_path, _Copies(known))
        total += users
    return total
