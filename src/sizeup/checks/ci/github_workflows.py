"""Reads the GitHub workflows that run for a change."""

import json
import posixpath
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import msgspec

from sizeup.checks.ci import (
    expressions,
    github_contexts,
    github_steps,
    local_versions,
    matrices,
    path_filters,
    purposes,
    written,
    yaml_files,
)
from sizeup.checks.ci.expressions import Contexts, Pending
from sizeup.checks.ci.github_steps import Scope, StepReader
from sizeup.checks.ci.matrices import Variant
from sizeup.checks.ci.written import NOT_FOR_THIS_RUN, WrittenJob
from sizeup.checks.manifests import Tree, items, join, strings
from sizeup.checks.steps import Job
from sizeup.records import at, table
from sizeup.workspace.service_records import Service

FOLDER = ".github/workflows"
MAX_DEPTH, MAX_JOBS = 10, 2000  # of reusable workflows, and of jobs and variants in one workflow

_LINUX, _THIS_MAC, _ELSEWHERE = range(3)


@dataclass(frozen=True)
class _Call:
    """How a workflow came to run: by an event, or from a job of another."""

    contexts: Contexts
    name: str  # with which the names of its jobs start
    paths: tuple[str, ...] = ()
    paths_ignore: tuple[str, ...] = ()
    after_merge: bool = False
    titles: tuple[str, ...] = ()
    condition: str = ""
    excuse: str = ""  # why none of its jobs runs
    depth: int = 0


def jobs(tree: Tree) -> Iterator[WrittenJob]:
    for name in tree.under(FOLDER):
        if "/" in name or not name.endswith((".yml", ".yaml")):
            continue
        path = join(FOLDER, name)
        try:
            workflow = yaml_files.load(tree.text("", path))
            if call := _trigger(workflow, name, tree):
                yield from _WorkflowReader(tree).read(path, workflow, call)[0]
        except yaml_files.Unreadable as error:
            yield written.unread(path, path, str(error))


def _trigger(workflow: Any, name: str, tree: Tree) -> _Call | None:
    """How the workflow runs for a change. None if it is for releases, a schedule or the like."""
    listed = at(workflow, "on")
    events = listed if isinstance(listed, dict) else dict.fromkeys(strings(listed))
    found = []  # each event that a change sets off, with its filters
    for event in ("pull_request", "pull_request_target", "merge_group"):
        types = strings(at(events, event, "types")) or ["opened"]
        if event in events and {"opened", "synchronize", "checks_requested"} & set(types):
            found.append((event, table(events, event)))
    push = table(events, "push")
    branches = strings(push.get("branches"))
    only_tags = {"tags", "tags-ignore"} & set(push) and not (branches or "branches-ignore" in push)
    every_branch = not branches or path_filters.selects(branches, "a-change")
    if "push" in events and not only_tags and (every_branch or not found):
        found.append(("push", push))
    if not found:
        return None
    event, filters = found[0]
    # A merge queue has no filters, and says nothing about which files a job reads.
    if any(other != filters for kind, other in found[1:] if kind == "push"):
        filters = {key: value for key, value in filters.items() if push.get(key) == value}
    reads_base = event == "pull_request_target" and "pull_request.head" not in json.dumps(workflow)
    return _Call(
        github_contexts.at_start("push" if event == "push" else "pull_request", tree),
        posixpath.splitext(name)[0],
        tuple(strings(filters.get("paths"))),
        tuple(strings(filters.get("paths-ignore"))),
        after_merge=event == "push" and not every_branch,
        titles=(posixpath.splitext(name)[0],),
        excuse="it runs on the base branch, and does not read the change" if reads_base else "",
    )


class _WorkflowReader:
    def __init__(self, tree: Tree) -> None:
        self._tree, self._budget = tree, MAX_JOBS

    def read(self, path: str, workflow: Any, call: _Call) -> tuple[list[WrittenJob], Contexts]:
        """The workflow's jobs, each after those that it needs, and what each gives to others."""
        listed = {name: table(job) for name, job in table(workflow, "jobs").items()}
        needs = {
            name: [need for need in strings(job.get("needs")) if need in listed]
            for name, job in listed.items()
        }
        env = table(expressions.value_of(at(workflow, "env"), call.contexts))
        found: dict[str, list[WrittenJob]] = {}
        results: dict[str, Any] = {}
        for name in _in_order(needs):
            contexts = {**call.contexts, "env": env, "needs": {n: results[n] for n in needs[name]}}
            inner = _for_job(name, listed[name], replace(call, contexts=contexts))
            earlier = [one.job.name for need in needs[name] for one in found[need]]
            job = {**listed[name], "needs": earlier, "defaults": _defaults(workflow, listed[name])}
            found[name], outputs = self._job(f"{path}: {name}", job, inner)
            results[name] = {"result": "success", "outputs": outputs}
        return [one for variants in found.values() for one in variants], {"jobs": results}

    def _job(
        self, source: str, job: Mapping[str, Any], call: _Call
    ) -> tuple[list[WrittenJob], Any]:
        matrix = expressions.value_of(at(job, "strategy", "matrix"), call.contexts)
        try:
            variants = matrices.expand(matrix)
        except matrices.TooLarge:
            return [written.unread("every step", source, "its matrix is too large")], {}
        hindrances = [_hindrance(job, {**call.contexts, "matrix": one}) for one in variants]
        least = min(hindrances)
        usable = [one for one, own in zip(variants, hindrances, strict=True) if own[0] == least[0]]
        if least[1]:
            call, usable = replace(call, excuse=call.excuse or least[1]), usable[:1]
        usable = [one for one in usable if matrices.is_native(one)] or usable
        groups = matrices.groups(usable, _work(job), lambda one: _distance(job, call, one))
        found, outputs = [], None
        for place, (suffix, (nearest, *others)) in enumerate(groups):
            strategy = {"job-index": place, "job-total": len(groups), "fail-fast": True}
            inner = replace(
                call,
                name=f"{call.name} ({suffix})" if suffix else call.name,
                contexts={**call.contexts, "matrix": nearest, "strategy": strategy},
            )
            self._spend()
            if "uses" in job:
                called, outputs = self._called(source, job, inner)
                found += called
                continue
            one, outputs = self._variant(source, job, inner)
            if re.search(r'"if": "(?:[^"\\]|\\.)*(?:matrix|env)\.', json.dumps(job.get("steps"))):
                for other in others:
                    self._spend()
                    contexts = {**inner.contexts, "matrix": other}
                    twin, _ = self._variant(source, job, replace(inner, contexts=contexts))
                    one = _with_checks_of(twin, one, other)
            found.append(written.left_out(one, call.excuse) if call.excuse else one)
        return found, outputs

    def _spend(self) -> None:
        self._budget -= 1
        if self._budget < 0:
            raise yaml_files.Unreadable(f"it holds more than {MAX_JOBS:,} jobs")

    def _variant(self, source: str, job: Mapping[str, Any], call: _Call) -> tuple[WrittenJob, Any]:
        contexts = dict(call.contexts)
        contexts["env"] = {
            **contexts["env"],
            **table(expressions.value_of(job.get("env"), contexts)),
        }
        services = _services(table(expressions.value_of(job.get("services"), contexts)))
        ports = {one.name: {"ports": {str(k): v for k, v in one.ports.items()}} for one in services}
        contexts["job"] = expressions.known_in_part("job", {"services": ports, "status": "success"})
        container = expressions.value_of(job.get("container"), contexts)
        contexts["env"] = {**table(container, "env"), **contexts["env"]}
        reader = StepReader(self._tree, source)
        after = reader.read(job.get("steps"), Scope(contexts, job["defaults"]))
        env, hidden = github_steps.variables(contexts["env"])
        image = expressions.fill_value(at(container, "image") or container).text
        doubt = github_steps.doubt_about(hidden)
        own_name = expressions.finish(expressions.as_text(job.get("name")), contexts)
        made = WrittenJob(
            job=Job(
                name=call.name,
                steps=(),
                env=env,
                services=services,
                versions=reader.versions,
                needs=tuple(job["needs"]) if reader.downloads_artifacts else (),
                paths=call.paths,
                paths_ignore=call.paths_ignore,
                condition=call.condition,
            ),
            steps=tuple(reader.steps),
            titles=(*call.titles, own_name),
            doubt=f"CI runs it in the image {image}" if image else doubt,
            deploys=bool(job.get("environment")),
            after_merge=call.after_merge,
        )
        outputs = table(expressions.value_of(job.get("outputs"), after))
        return made, {name: _for_other_jobs(name, value) for name, value in outputs.items()}

    def _called(
        self, source: str, job: Mapping[str, Any], call: _Call
    ) -> tuple[list[WrittenJob], Any]:
        """The jobs of a reusable workflow, and its outputs."""
        uses = str(job["uses"])
        path = join("", uses[2:])
        local = uses.startswith(("./", "$/")) and call.depth < MAX_DEPTH
        workflow = yaml_files.load(self._tree.text("", path)) if local else None
        if not workflow:
            one = written.unread(uses, source, "it is a workflow that is kept elsewhere")
            one = msgspec.structs.replace(one, titles=call.titles, after_merge=call.after_merge)
            outputs = expressions.unknown(f"the outputs of {uses}")
            return [written.left_out(one, call.excuse) if call.excuse else one], outputs
        declaration = at(workflow, "on", "workflow_call")
        given = table(expressions.value_of(job.get("with"), call.contexts))
        inputs = github_steps.declared_defaults(declaration, call.contexts)
        inputs |= {name.lower(): value for name, value in given.items()}
        contexts = {**call.contexts, "inputs": inputs, "matrix": {}, "env": {}}
        found, after = self.read(
            path, workflow, replace(call, contexts=contexts, depth=call.depth + 1)
        )
        declared = table(declaration, "outputs")
        return found, {n: expressions.value_of(at(o, "value"), after) for n, o in declared.items()}


def _in_order(needs: Mapping[str, list[str]]) -> list[str]:
    """The jobs as they are written, except that each comes after those that it needs."""
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        raise yaml_files.Unreadable("its jobs need each other in a circle") from error
    if len(needs) > MAX_JOBS:
        raise yaml_files.Unreadable(f"it holds more than {MAX_JOBS:,} jobs")
    ordered: dict[str, None] = {}
    while len(ordered) < len(needs):
        ready = (n for n in needs if n not in ordered and all(e in ordered for e in needs[n]))
        ordered[next(ready)] = None
    return list(ordered)


def _for_job(name: str, job: Mapping[str, Any], call: _Call) -> _Call:
    # The jobs before this one are taken to have passed.
    status = {"success": True, "always": True, "failure": False, "cancelled": False}
    functions = {function: lambda value=value: value for function, value in status.items()}
    holds = expressions.condition(job.get("if", True), {**call.contexts, **functions})
    own = holds.source if isinstance(holds, Pending) and "changed(" in holds.source else ""
    return replace(
        call,
        name=f"{call.name} / {name}",
        titles=(*call.titles, name),
        condition=" && ".join(filter(None, (call.condition, own))),
        excuse=call.excuse or ("" if holds else NOT_FOR_THIS_RUN),
    )


def _for_other_jobs(name: str, output: Any) -> Any:
    """What a job's steps work out stays in that job. A path filter holds anywhere."""
    if isinstance(output, Pending) and re.search(r"steps\[|env\[", output.source):
        return expressions.unknown(f"another job's output {name}")
    return output


def _defaults(workflow: Any, job: Mapping[str, Any]) -> dict[str, Any]:
    return {**table(workflow, "defaults", "run"), **table(job, "defaults", "run")}


def _hindrance(job: Mapping[str, Any], contexts: Contexts) -> tuple[tuple[bool, bool, int], str]:
    """Sorts the variants that can run here first, and says why the others are not run."""
    machine = expressions.value_of(job.get("runs-on"), contexts)
    if "uses" in job:  # The workflow that is called may take its machine from an input.
        machine = expressions.value_of(job.get("with"), contexts)
        machine = [v for k, v in table(machine).items() if matrices.is_platform(k)]
    labels = json.dumps(machine, default=lambda pending: "").lower()
    system = _LINUX
    if re.search("windows|macos", labels) and not re.search("ubuntu|linux", labels):
        system = _THIS_MAC if "macos" in labels and sys.platform == "darwin" else _ELSEWHERE
    tolerated = expressions.condition(job.get("continue-on-error", False), contexts) is True
    rank = (system == _ELSEWHERE, tolerated, system)
    if system == _ELSEWHERE:
        return rank, f"it runs on {'Windows' if 'windows' in labels else 'macOS'}"
    return rank, "CI lets this job fail" if tolerated else ""


def _work(job: Mapping[str, Any]) -> str:
    """The parts of a job that say what it does, as opposed to where, or under what name."""
    steps = [
        {key: value for key, value in table(step).items() if key != "name"}
        for step in items(job.get("steps"))
        if not re.search(r"setup-|cache|-artifact|codecov|coveralls", str(at(step, "uses")))
    ]
    return json.dumps([steps, *(job.get(key) for key in ("env", "defaults", "with"))])


def _distance(job: Mapping[str, Any], call: _Call, variant: Variant) -> list[Any]:
    """How far the tools that a variant sets up are from this machine's."""
    contexts = {**call.contexts, "matrix": variant}
    return [
        local_versions.distance(key.removesuffix("-version"), expressions.finish(str(v), contexts))
        for step in items(job.get("steps"))
        for key, v in table(step, "with").items()
        if key.removesuffix("-version") in local_versions.TOOLS and "matrix" in str(v)
    ]


def _with_checks_of(other: WrittenJob, own: WrittenJob, variant: Variant) -> WrittenJob:
    """`own`, with checks that CI runs only for another version, such as a lint on the newest."""
    skipped = {step.place for step in own.steps if step.reason == NOT_FOR_THIS_RUN}
    extra = {s.place: s for s in other.steps if s.place in skipped and s.reason != NOT_FOR_THIS_RUN}
    if not any(step.step and purposes.may_check(step.step.command) for step in extra.values()):
        return own
    doubt = f"CI runs it only with {', '.join(matrices.flat(variant).values())}"
    steps = (written.doubted(extra[s.place], doubt) if s.place in extra else s for s in own.steps)
    return msgspec.structs.replace(own, steps=tuple(steps))


def _services(listed: Mapping[str, Any]) -> tuple[Service, ...]:
    found = []
    for name, service in listed.items():
        image = expressions.fill_value(at(service, "image") if table(service) else service).text
        if image:  # A matrix switches a service off with an empty image.
            env, _ = github_steps.variables(table(service, "env"))
            ports = written.ports(items(at(service, "ports")))
            found.append(Service(name=name, image=image, env=env, ports=ports))
    return tuple(found)
