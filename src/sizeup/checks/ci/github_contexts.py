"""What a workflow's expressions see here: an ordinary pull request, opened by a person."""

from collections.abc import Mapping
from typing import Any

from sizeup.checks.ci import expressions, path_filters, yaml_files
from sizeup.checks.ci.expressions import Assumed, Partial, Pending, known_in_part
from sizeup.checks.manifests import Tree
from sizeup.records import table


def at_start(event: str, tree: Tree) -> dict[str, Any]:
    """The contexts and functions with which a workflow starts."""
    later = ("success", "failure", "always", "cancelled")
    return {
        "github": _github(event),
        "runner": known_in_part(
            "runner",
            {"os": "Linux", "arch": "X64", "debug": "", "temp": Pending("runner.temp")},
        ),
        # As for a pull request from a fork, secrets are empty.
        "secrets": Partial({}, lambda name: Assumed("", f"secrets.{name}")),
        "vars": Partial({}, lambda name: Assumed("", f"vars.{name}")),
        "inputs": {},
        "env": {},
        "matrix": {},
        "hashfiles": lambda *patterns: _hash_files(tree, patterns),
        **{name: lambda name=name: expressions.call(name) for name in later},
    }


def _github(event: str) -> Partial:
    def assumed(**values: str) -> dict[str, Assumed]:
        return {name: Assumed(text, f"github.{name}") for name, text in values.items()}

    person = {"login": Assumed("a-contributor", "github.actor"), "type": "User"}
    head = {"repo": known_in_part("github.event.pull_request.head.repo", {"fork": False})}
    pull_request = {
        "draft": False,
        "merged": False,
        "labels": [],
        "user": person,
        "head": known_in_part("github.event.pull_request.head", head),
    }
    details: dict[str, Any] = {"inputs": None, "schedule": None, "label": None, "sender": person}
    if event == "push":
        details["pull_request"] = None
        refs = assumed(ref="refs/heads/a-change", ref_name="a-change", head_ref="", base_ref="")
    else:
        details["pull_request"] = known_in_part("github.event.pull_request", pull_request)
        details |= {"action": "opened", "head_commit": None}
        refs = assumed(ref="refs/pull/1/merge", ref_name="1/merge", head_ref="a-change")
    known = {
        "event_name": event,
        "event": known_in_part("github.event", details),
        "workspace": Pending("github.workspace"),
        "ref_type": "branch",
        # These mostly label a report or a folder, so any value of the right kind will do.
        "sha": "HEAD",
        **dict.fromkeys(("run_id", "run_number", "run_attempt"), "1"),
        "token": Assumed("", "secrets.GITHUB_TOKEN"),
        **assumed(actor="a-contributor", triggering_actor="a-contributor"),
        **refs,
    }
    return known_in_part("github", known)


def _hash_files(tree: Tree, patterns: tuple[Any, ...]) -> Any:
    """A condition asks only whether there is such a file. An earlier step may yet make one."""
    texts = [expressions.as_text(pattern) for pattern in patterns]
    endings = tuple(text.rpartition("*")[2] for text in texts)
    likely = (path for path in tree.files if path.endswith(endings))
    if any(path_filters.selects(texts, path) for path in likely):
        return Assumed("a-hash", "hashFiles()")
    return expressions.unknown("hashFiles()")


def action_result(step_id: str, uses: str, given: Mapping[str, str], tree: Tree) -> dict[str, Any]:
    """What later steps see of an action that was not run."""
    outputs: dict[str, Any] = {"cache-hit": "false"}
    if uses.startswith("dorny/paths-filter") and "predicate-quantifier" not in given:
        outputs = _path_filters(given.get("filters", ""), tree)
    known = known_in_part(f"steps.{step_id}.outputs", outputs)
    return {"outputs": known, "outcome": "success", "conclusion": "success"}


def _path_filters(written: str, tree: Tree) -> dict[str, Pending]:
    """Each filter that is plain enough, as a call of our own function `changed`."""
    try:
        filters = yaml_files.load(written if ":" in written else tree.text("", written))
    except yaml_files.Unreadable:
        return {}
    outputs = {}
    for name, listed in table(filters).items():
        patterns = _flattened(listed)
        if all(isinstance(one, str) and path_filters.is_plain(one) for one in patterns):
            outputs[name] = expressions.call("changed", *patterns)
    return outputs


def _flattened(listed: Any) -> list[Any]:
    if not isinstance(listed, list):
        return [listed]
    return [pattern for item in listed for pattern in _flattened(item)]
