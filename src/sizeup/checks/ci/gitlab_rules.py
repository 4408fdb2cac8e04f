"""Whether a GitLab job runs for a merge request, by its `rules`, `only`, `except` and `when`."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from sizeup.checks.ci import expressions, path_filters
from sizeup.checks.ci.expressions import Pending
from sizeup.checks.ci.written import NOT_FOR_THIS_RUN
from sizeup.checks.manifests import items, strings
from sizeup.records import at, table

_COMMON = {"CI": "true", "CI_DEFAULT_BRANCH": "main", "CI_COMMIT_TAG": None}
_MERGE_REQUEST = {
    "CI_PIPELINE_SOURCE": "merge_request_event",
    "CI_MERGE_REQUEST_ID": "1",
    "CI_MERGE_REQUEST_IID": "1",
    "CI_COMMIT_BRANCH": None,
    "CI_COMMIT_REF_NAME": "a-change",
}
_TOKEN = re.compile(r"""\$\{?(\w+)\}?|"([^"]*)"|'([^']*)'""")
_MATCH = re.compile(r"\$\{?\w+\}?\s*[=!]~\s*(?:/(?:\\.|[^/\\])*/\w*|\$\w+)")


class When(NamedTuple):
    excuse: str = ""  # why it does not count for a change
    condition: str = ""  # its path filter
    after_merge: bool = False


def when(job: Mapping[str, Any], variables: Mapping[str, str]) -> When:
    """A change sets off a pipeline for its merge request, its branch, and then the main branch."""
    for pipeline, ref in ((_MERGE_REQUEST, "merge_requests"), (_push("a-change"), "branches")):
        found = _in_pipeline(job, {**variables, **_COMMON, **pipeline}, {ref})
        if found.excuse != NOT_FOR_THIS_RUN:
            return found
    found = _in_pipeline(job, {**variables, **_COMMON, **_push("main")}, {"main", "master"})
    return found._replace(after_merge=True)


def _push(branch: str) -> dict[str, str | None]:
    return {
        **dict.fromkeys(_MERGE_REQUEST),
        "CI_PIPELINE_SOURCE": "push",
        "CI_COMMIT_BRANCH": branch,
        "CI_COMMIT_REF_NAME": branch,
    }


def _in_pipeline(job: Mapping[str, Any], variables: Mapping[str, Any], refs: set[str]) -> When:
    only, never = (strings(at(job, key, "refs") or job.get(key)) for key in ("only", "except"))
    if (only and not (refs | {"pushes"}) & set(only)) or refs & set(never):
        return When(NOT_FOR_THIS_RUN)
    rules = [table(rule) for rule in items(job.get("rules"))] or [table(job, "only")]
    excuse, filters = NOT_FOR_THIS_RUN, []  # the filter of each rule that may add the job
    for rule in rules:
        holds = _holds(str(rule["if"]), variables) if "if" in rule else True
        changes = strings(at(rule, "changes", "paths") or rule.get("changes"))
        if not holds:
            continue
        settings = {**job, **rule}
        if (
            settings.get("when") in ("manual", "on_failure")
            or settings.get("allow_failure") is True
        ):
            excuse = "CI starts it by hand, or lets it fail"
        elif settings.get("when") != "never":
            plain = changes and all(map(path_filters.is_plain, changes))
            filters.append(
                f"{expressions.call('changed', *changes).source} == 'true'" if plain else ""
            )
        if holds is True and not changes and "exists" not in rule:
            break
    if not filters:
        return When(excuse)
    return When(condition=" || ".join(filters) if all(filters) else "")


def _holds(rule: str, variables: Mapping[str, Any]) -> bool | Pending:
    """A rule's `if`, read as an expression of GitHub's. A match with a pattern is not known."""

    def translated(found: re.Match[str]) -> str:
        if found[1]:
            return f"variables['{found[1]}']"
        return "'" + (found[2] or found[3] or "").replace("'", "''") + "'"

    def matched(found: re.Match[str]) -> str:
        name = re.match(r"\$\{?(\w+)", found[0])
        unset = name and variables.get(name[1], "") is None
        return str("!~" in found[0]).lower() if unset else "a_match"

    expression = _TOKEN.sub(translated, _MATCH.sub(matched, rule))
    return expressions.condition(
        expression, {"variables": expressions.known_in_part("CI", variables)}
    )
