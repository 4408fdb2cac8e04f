"""Reads the jobs that `.gitlab-ci.yml` runs for a merge request."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from sizeup.checks import shell
from sizeup.checks.ci import expressions, gitlab_rules, matrices, path_filters, written, yaml_files
from sizeup.checks.ci.written import WrittenJob, WrittenStep
from sizeup.checks.manifests import Tree, items, join, strings
from sizeup.checks.steps import CiStep, Job
from sizeup.records import at, table
from sizeup.text import word_set
from sizeup.workspace.service_records import Service

FILE = ".gitlab-ci.yml"
MAX_DEPTH, MAX_FILES, MAX_LINES, MAX_VARIANTS = 11, 150, 2000, 200

_SHELL = ("bash", "-eo", "pipefail", "{0}")
_DEFAULTS = ("before_script", "after_script", "services", "image")
_NOT_JOBS = word_set("default include stages variables workflow spec cache") | set(_DEFAULTS)
_STAGES = ("build", "test", "deploy")
# A line that changes the shell for the lines after it.
_CHANGES_SHELL = re.compile(
    r"(?m)(?:^|[;&|{]|then|do)\s*(?:(?:cd|pushd|popd|export|source|\.|set|unset|eval|alias|shopt"
    r"|function)\s|\w+=(?:\"[^\"]*\"|'[^']*'|\$\(.*\)|\S*)\s*(?:$|;|&&)|\w+\(\))"
)
_SHELL_PROGRAMS = word_set("cd pushd popd source . set alias shopt pwd")


def jobs(tree: Tree) -> Iterator[WrittenJob]:
    if not tree.text("", FILE):
        return
    try:
        elsewhere: list[str] = []
        config = _with_includes(tree, FILE, set(), elsewhere)
        names = [name for name in config if name not in _NOT_JOBS and name[:1] != "."]
        found = {name: _resolved(config, name) for name in names if table(config, name)}
        stages = [".pre", *(strings(config.get("stages")) or _STAGES), ".post"]
        order = {stage: place for place, stage in enumerate(stages)}
        ordered = sorted(
            found, key=lambda name: order.get(str(found[name].get("stage", "test")), 0)
        )
        made: dict[str, list[WrittenJob]] = {}
        for name in ordered:
            needs = [job.job.name for n in _sources(name, found, made) for job in made[n]]
            made[name] = list(_variants(name, found[name], config, tuple(needs)))
    except yaml_files.Unreadable as error:
        yield written.unread(FILE, FILE, str(error))
        return
    for label in elsewhere:
        yield written.unread(f"include: {label}", FILE, "it is a file that is kept elsewhere")
    yield from (job for variants in made.values() for job in variants)


def _with_includes(tree: Tree, path: str, seen: set[str], elsewhere: list[str]) -> dict[str, Any]:
    seen.add(path)
    if len(seen) > MAX_FILES:
        raise yaml_files.Unreadable(f"it includes more than {MAX_FILES} files")
    own = table(yaml_files.load(tree.text("", path)))
    config: dict[str, Any] = {}
    for entry in items(own.get("include")):
        local = entry if isinstance(entry, str) and "://" not in entry else at(entry, "local")
        pattern = join("", str(local).lstrip("/"))
        paths = (
            [p for p in tree.files if path_filters.matches(pattern, p)]
            if "*" in pattern
            else [pattern]
        )
        if not local or at(entry, "inputs"):
            elsewhere.append(" ".join(strings(entry) or strings(list(table(entry).values()))))
            continue
        for included in paths:
            if included not in seen:
                config = _merged(config, _with_includes(tree, included, seen, elsewhere))
    return _merged(config, own)


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if both else value
    return merged


def _extended(
    config: Mapping[str, Any], name: str, budget: list[int], depth: int = 0
) -> dict[str, Any]:
    _spend(budget, depth)
    job: dict[str, Any] = {}
    for parent in strings(at(config, name, "extends")):
        job = _merged(job, _extended(config, parent, budget, depth + 1))
    return _merged(job, table(config, name))


def _spend(budget: list[int], depth: int) -> None:
    budget[0] -= 1
    if depth > MAX_DEPTH or budget[0] < 0:
        raise yaml_files.Unreadable("its jobs refer to each other in a circle, or too often")


def _resolved(config: Mapping[str, Any], name: str) -> dict[str, Any]:
    """A job with what it extends, refers to and has by default."""
    budget = [MAX_LINES]

    def flat(value: Any, depth: int = 0) -> Iterator[Any]:
        _spend(budget, depth)
        if isinstance(value, yaml_files.Reference):
            owner, *keys = strings(value) or [""]
            yield from flat(at(_extended(config, owner, budget), *keys), depth + 1)
        elif isinstance(value, list):
            yield from (one for item in value for one in flat(item, depth + 1))
        elif value is not None:
            yield value

    own = _extended(config, name, budget)
    defaults = {key: config[key] for key in _DEFAULTS if key in config} | table(config, "default")
    job = {**_inherited(defaults, at(own, "inherit", "default")), **own}
    shared = _inherited(table(config, "variables"), at(own, "inherit", "variables"))
    job["variables"] = {**shared, **table(own, "variables")}
    listed = ("before_script", "script", "after_script", "rules", "services")
    return job | {key: list(flat(job[key])) for key in listed if key in job}


def _inherited(values: Mapping[str, Any], wanted: Any) -> dict[str, Any]:
    return {k: v for k, v in values.items() if wanted in (None, True) or k in strings(wanted)}


def _sources(name: str, found: Mapping[str, Any], earlier: Mapping[str, Any]) -> list[str]:
    """The earlier jobs whose artifacts a job gets."""
    job = found[name]
    named = job.get("dependencies", job.get("needs"))
    if named is None:
        stage = job.get("stage", "test")
        named = [other for other in earlier if found[other].get("stage", "test") != stage]
    names = [str(at(entry, "job") or entry) for entry in items(named)]
    return [other for other in names if other in earlier and at(found[other], "artifacts", "paths")]


def _variants(
    name: str, job: Mapping[str, Any], config: Mapping[str, Any], needs: tuple[str, ...]
) -> Iterator[WrittenJob]:
    parallel = job.get("parallel")
    shards: list[tuple[str, Mapping[str, Any]]] = [("", {})]
    if isinstance(parallel, int):
        numbers = range(1, min(parallel, MAX_VARIANTS) + 1)
        shards = [
            (f"{n}/{parallel}", {"CI_NODE_INDEX": n, "CI_NODE_TOTAL": parallel}) for n in numbers
        ]
    elif listed := items(at(parallel, "matrix")):
        try:
            variants = [variant for entry in listed for variant in matrices.expand(entry)]
        except matrices.TooLarge as error:
            raise yaml_files.Unreadable(f"the matrix of {name} is too large") from error
        # Each value is a variable, which any program may read.
        groups = matrices.groups(variants[:MAX_VARIANTS], "toJSON(matrix)", lambda variant: 0)
        shards = [(suffix, nearest) for suffix, (nearest, *_) in groups]
    for suffix, extra in shards:
        own = {**job, "variables": {**job["variables"], **extra}}
        yield _job(name, f"{name} ({suffix})" if suffix else name, own, needs)


def _job(name: str, title: str, job: Mapping[str, Any], needs: tuple[str, ...]) -> WrittenJob:
    source = f"{FILE}: {name}"
    if "script" not in job:
        return written.unread(name, source, "its steps are in a pipeline or a file of their own")
    values = {
        key: expressions.as_text(at(value, "value") if isinstance(value, dict) else value)
        for key, value in job["variables"].items()
    }
    when = gitlab_rules.when(job, values)
    env = _variables(values)
    image = expressions.as_text(at(job, "image", "name") or job.get("image"))
    image = re.sub(r"\$\{?(\w+)\}?", lambda found: values.get(found[1], ""), image)
    version = re.fullmatch(r"(?:.*/)?(python|node|golang|ruby|php|rust):(\d[\d.]*).*", image)
    lines = [expressions.as_text(line) for line in (*job.get("before_script", ()), *job["script"])]
    steps = [
        WrittenStep(label=label.strip(), source=source, place=(place,), step=step)
        for place, (label, script) in enumerate(_scripts(lines))
        for step in [CiStep(command=expressions.escaped(script), source=source, shell=_SHELL)]
    ]
    reason = "it runs after the job, and cannot fail it"
    steps += [
        WrittenStep(label=str(line).strip(), source=source, fate="left_out", reason=reason)
        for line in job.get("after_script", ())
    ]
    made = WrittenJob(
        job=Job(
            name=title,
            steps=(),
            env=env,
            services=tuple(_service(entry, env) for entry in job.get("services", ())),
            versions={version[1].removesuffix("lang"): version[2]} if version else {},
            needs=needs,
            condition=when.condition,
        ),
        steps=tuple(steps),
        titles=(str(job.get("stage", "")), name),
        doubt=f"CI runs it in the image {image}" if image and not version else "",
        deploys="environment" in job,
        after_merge=when.after_merge,
    )
    return written.left_out(made, when.excuse) if when.excuse else made


def _scripts(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Each step's own text, and its script. GitLab runs all the lines in one shell, so a step
    starts with the earlier lines that only change the shell, such as `cd` and `export`."""
    earlier: list[str] = []
    for place, line in enumerate(lines):
        rest = "\n".join(lines[place:])
        if not _CHANGES_SHELL.search(line) or place == len(lines) - 1:
            yield line, "\n".join([*earlier, line])
        elif all(words[0] in _SHELL_PROGRAMS for words in shell.commands(line)):
            earlier.append(line)
        else:  # It also does work, which must not be done twice.
            yield rest, "\n".join([*earlier, rest])
            return


def _variables(values: Mapping[str, str]) -> dict[str, str]:
    """A job's variables, which may name each other, without those that only CI can fill in."""
    known = {"CI_PROJECT_DIR": "${{ github.workspace }}"}
    waiting = dict(values)
    reference = re.compile(r"\$\$|\$\{(\w+)\}|\$(\w+)")
    for _ in range(MAX_DEPTH):
        for name, value in list(waiting.items()):
            if all((m[1] or m[2]) in known for m in reference.finditer(value) if m[0] != "$$"):
                text = expressions.escaped(waiting.pop(name))
                filled = reference.sub(lambda m: known.get(m[1] or m[2], "$"), text)
                known[name] = filled[: expressions.MAX_TEXT]
    return known


def _service(entry: Any, env: Mapping[str, str]) -> Service:
    image = str(at(entry, "name") or entry)
    name = str(at(entry, "alias") or image.partition(":")[0].replace("/", "-"))
    own = {key: expressions.as_text(value) for key, value in table(entry, "variables").items()}
    return Service(name=name, image=image, env={**env, **own})
