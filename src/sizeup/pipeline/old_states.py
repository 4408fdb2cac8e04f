"""Converts a state.json of format 1 or 2 to the present format.

Both were one flat object. Format 2 only added fields to format 1, so one conversion serves both.
"""

import os
from typing import Any

from sizeup.pipeline.state import State
from sizeup.workspace import landings, run_refs
from sizeup.workspace.git import Repo, resolve

Json = dict[str, Any]

# Each record of format 3, with its fields as "present name: old name".
_RECORDS = {
    "work": {
        "head": "head",
        "snapshot": "work",
        "carry": "carry",
        "carried": "carried",
        "conflicts": "conflicts",
        "commits": "commits",
        "message": "message",
        "branch": "branch",
        "saved_ref": "saved_ref",
        "files": "files",
        "diffstat": "diffstat",
    },
    "account": {
        "summaries": "summaries",
        "answer": "answer",
        "gave_up": "gave_up",
        "unreadable": "unreadable",
        "denied": "denied",
    },
    "plan": {"steps": "tasks", "design": "design", "declined": "declined"},
    # `memory` and `baseline` only remembered what the checks had said, so they are left behind.
    "verification": {
        "commands": "commands",
        "snapshot": "judged",
        "checks": "checks",
        "checked": "checked",
        "proof": "proof",
        "repairs": "repairs",
        "stuck": "stuck",
        "rechecks": "rechecks",
        "unchecked_commit": "unchecked_commit",
    },
    "review": {
        "thread": "reviewer",
        "doubts": "doubts",
        "snapshot": "reviewed",
        "gaps": "gaps",
        "all_gaps": "feedback",
        "fixes": "fixes",
    },
}
# A fix is not among them: the checks come next in any case.
_PHASES_AFTER_THE_CHECKS = ("repair", "deliver", "prove", "review", "quality", "finish")


def upgraded(old: Json) -> Json:
    """`old` in the present format. Anything but format 1 or 2 is returned as it is."""
    if old.get("format") not in (1, 2):
        return old
    new = {**old, "format": 3, "phase": _phase(old)}
    for record, fields in _RECORDS.items():
        new[record] = {name: old[was] for name, was in fields.items() if was in old}
    new["review"]["passed"] = old.get("judge") == "quality"
    return new


def _phase(old: Json) -> object:
    """Unfinished work goes back through the checks, so that today's rules judge it."""
    phase = old.get("phase", "intake")
    if phase == "baseline":
        return "begin"
    needs_no_proof = old.get("answer") or old.get("declined") or old.get("gave_up")
    if phase in _PHASES_AFTER_THE_CHECKS and old.get("files") and not needs_no_proof:
        return "check"
    return phase


def record_work_in_checkout(repo: Repo, state: State) -> None:
    """Up to format 2, `--here` edited the checkout itself. What it left there counts as applied."""
    if not os.path.exists(marker := f"{run_refs.folder(repo, state.id)}/checkout.json"):
        return
    left = resolve(repo.root, run_refs.work_ref(state.id, None)) or state.work.snapshot
    landing = landings.Landing(state.start.base, left, state.root, None, None, state.id)
    landings.add(repo, state.id, landing)
    os.unlink(marker)
