"""The actions of `sizeup skills` that change something."""

import os
import shutil
import tempfile
from argparse import Namespace
from collections.abc import Mapping, Sequence

from sizeup.cli.skills import rules
from sizeup.errors import UsageError
from sizeup.front_matter import fields_of
from sizeup.history import store
from sizeup.learning import refinements, skill_states
from sizeup.records import RULES_SKILL
from sizeup.skills.library import Library
from sizeup.skills.skill import (
    FILE_NAME,
    MAX_NAME,
    NOTES,
    Skill,
    is_slug,
    pins,
    read,
    read_parts,
    render,
    slug,
)
from sizeup.skills.skill_folders import SHARED
from sizeup.text import count
from sizeup.workspace.git import Repo


def edit(library: Library, args: Namespace) -> tuple[Skill, str]:
    """Does the action. Gives the skill as it now is, and what to tell the user."""
    if args.action == "new":
        return _new(library, args)
    assert library.repo
    skill = library.require(args.name)
    if args.action == "export":
        message = _export(library, library.repo, skill, args.force)
    elif skill.name == RULES_SKILL and args.action == "approve":
        message = rules.approve(library.repo)
    elif skill.name == RULES_SKILL and args.action == "discard":
        message = rules.discard(library.repo, skill, args.note)
    else:
        message = _change_state(library.repo, skill, args)
    library.refresh()
    return library.require(skill.name), message


def _new(library: Library, args: Namespace) -> tuple[Skill, str]:
    given = {"issue-types": args.issue_types, "stages": args.stages}
    metadata = {key: value for key, value in given.items() if value}
    if mistake := pins({"metadata": metadata}).mistake:
        raise mistake
    root = library.repo.root if library.repo and not args.user else os.path.expanduser("~")
    path = new(root, args.name, args.description, metadata)
    skill, _ = read(path, "user" if args.user else "project")
    return skill, f"Created {path}\nWrite its checks, and say in its description when to use it."


def _export(library: Library, repo: Repo, skill: Skill, force: bool) -> str:
    if skill.state in ("held", "archived"):
        verb = "approve" if skill.state == "held" else "restore"
        raise UsageError(
            f"{skill.name} is {skill.state}.",
            f"Read it with `sizeup skills show {skill.name}`, then {verb} it.",
        )
    if skill.name == RULES_SKILL:
        skill, force = rules.to_share(repo, skill), True  # A merge loses nothing.
    path = export(repo.root, skill, library.refinements(skill.name), force=force)
    if skill.origin == "generated":
        with store.connect(repo) as db:
            skill_states.restore(db, skill.name)  # A person vouched for it, so it must not lapse.
    return f"Wrote {path}\nCommit its folder to share it."


def _change_state(repo: Repo, skill: Skill, args: Namespace) -> str:
    name = skill.name
    with store.connect(repo) as db:
        if args.action == "archive":
            skill_states.archive(db, name)
            return f"Archived {name}. To undo: sizeup skills restore {name}"
        if args.action == "restore":
            return f"Restored {name} ({skill_states.restore(db, name)})."
        if args.action == "discard":
            if args.note not in [note.id for note in refinements.of_skill(db, name)]:
                remedy = f"`sizeup skills show {name}` gives their numbers."
                raise UsageError(f"{name} has no refinement {args.note}.", remedy)
            refinements.discard(db, args.note)
            return f"Discarded refinement {args.note} of {name}."
        if skill.origin == "generated" and not skill_states.generated(db, name):
            skill_states.add(db, name, skill.description, "", held=True)  # its history was lost
        approved = skill_states.approve(db, name)
    if approved.skill:
        return f"Approved {name} and {count(approved.notes, 'note')}. It is now on probation."
    if approved.notes:
        return f"Approved {count(approved.notes, 'note')} on {name}."
    return f"Nothing of {name} was held."


MAX_EXPORT_BYTES = 50_000_000

_OUTLINE = """# {title}

List the checks that someone new to this project would miss. Keep each one concrete.

## Before editing

## Before finishing
"""


def new(root: str, name: str, description: str | None, metadata: Mapping[str, str]) -> str:
    """Starts a skill under `root`, and gives the path of its file."""
    if not is_slug(name):
        example = slug(name) if is_slug(slug(name)) else "release-checks"
        raise UsageError(
            f"{name!r:.80} cannot name a skill.",
            f"Use up to {MAX_NAME} lower-case letters, digits and hyphens, such as {example}.",
        )
    folder = _destination(root, name)
    if os.path.lexists(folder):
        raise UsageError(f"{folder} already exists.", "Edit that skill, or choose another name.")
    title = name.replace("-", " ").capitalize()
    text = render(name, description or f"{title}.", _OUTLINE.format(title=title), metadata)
    return _publish(folder, text, [])


def export(root: str, skill: Skill, notes: Sequence[str], *, force: bool = False) -> str:
    """Copies a skill, with its notes and supporting files, into the project at `root`."""
    folder = _destination(root, skill.name)
    if os.path.lexists(folder) and not force:
        raise UsageError(f"{folder} already exists.", "Add --force to replace its SKILL.md.")
    fields = fields_of(read_parts(skill.path)[0])
    fresh = [f"- {note}" for note in notes if note not in skill.body]
    heading = [] if f"## {NOTES}" in skill.body else ["", f"## {NOTES}", ""]
    body = "\n".join([skill.body, *heading, *fresh]) if fresh else skill.body
    kept = {
        key: {"true": True, "false": False}.get(value, value) if isinstance(value, str) else value
        for key, value in fields.items()
        if key not in ("name", "description", "when_to_use")
    }
    text = render(skill.name, skill.description, body, extra=kept)
    return _publish(folder, text, [] if os.path.lexists(folder) else _supporting(skill.path))


def _destination(root: str, name: str) -> str:
    folder = os.path.join(root, SHARED, name)
    inside = os.path.realpath(folder).startswith(os.path.join(os.path.realpath(root), ""))
    if not inside and root != os.path.expanduser("~"):
        raise UsageError(f"{folder} leads outside the project.", "Replace the link by a folder.")
    return folder


def _supporting(path: str) -> list[tuple[str, str]]:
    """Each file beside a skill, with its relative path. Hidden files and links stay behind."""
    top, found, size = os.path.dirname(path), [], 0
    for folder, inner, names in os.walk(top):
        inner[:] = [n for n in inner if n[0] != "." and n not in ("node_modules", "__pycache__")]
        for file in (os.path.join(folder, name) for name in names if name[0] != "."):
            if file != path and os.path.isfile(file) and not os.path.islink(file):
                found.append((file, os.path.relpath(file, top)))
                size += os.path.getsize(file)
    if size > MAX_EXPORT_BYTES:
        raise UsageError(f"{top} holds over 50 MB.", "Copy the files that the skill needs by hand.")
    return found


def _publish(folder: str, text: str, files: Sequence[tuple[str, str]]) -> str:
    """Writes aside and renames, so that a full disk leaves nothing half written."""
    os.makedirs(os.path.dirname(folder), exist_ok=True)
    path = os.path.join(folder, FILE_NAME)
    with tempfile.TemporaryDirectory(prefix=".", dir=os.path.dirname(folder)) as aside:
        draft = os.path.join(aside, "skill")
        os.mkdir(draft)
        for source, relative in files:
            os.makedirs(os.path.dirname(target := os.path.join(draft, relative)), exist_ok=True)
            shutil.copy(source, target)
        with open(os.path.join(draft, FILE_NAME), "w", encoding="utf-8") as file:
            file.write(text)
        if os.path.isdir(folder):
            os.replace(file.name, path)
        else:
            os.rename(draft, folder)
    return path
