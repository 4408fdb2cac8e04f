"""Replays real commits through `sizeup run`, whole and spoiled, and holds each verdict to the
project's own CI commands.

A scripted agent applies the commit, repairs nothing, and finds no gap when it reviews. So the
figures show what the checks and the proof catch, with no help from a model.

PROJECTS is a JSON list. Each project has:
  name, ecosystem, path (of a clone), kind ("library", "application" or "monorepo"), held_out
  commits    their hashes
  setup, ci  shell lines that install, and that check. Write them from the project's CI by hand.
  warm       optional lines that fill the package caches for anything else that CI installs
  revision   optional: a shell line that edits one file in one part of the project

There are three stages, and each goes on from where it stopped:
  install    runs `setup` and `warm`, and nothing else. It needs the package indexes.
  judge      spoils each commit, and asks the CI commands about every version
  run        runs sizeup on the whole commits, and on the spoiled ones that CI refuses

The last two run those projects' code. Use an emptied environment and scripts/offline, with the
package managers set to work from their caches.
"""

import argparse
import fcntl
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sizeup.file_kinds import is_source

Row = dict[str, Any]

# The faults that CI may miss come first. A commit is spoiled until CI has refused enough versions.
SPOILS = ("logic", "lint", "types", "syntax")
# What is appended to a changed file, by its suffix: a linter's fault, then a type checker's.
_SCRIPT_LINT = "var unusedValue = 1; debugger;"
FAULTS = {
    ".py": ("import os, sys", 'def _spoiled() -> int:\n    return "one"'),
    ".js": (_SCRIPT_LINT, None),
    ".ts": (_SCRIPT_LINT, "export const spoiled: number = 'one'"),
    ".go": ("func spoiled() {\n\tx := 1\n\tx = x\n}", 'var spoiled int = "one"'),
    ".rs": ("fn spoiled() -> bool {\n    return 1 == 1;\n}", 'const SPOILED: u8 = "one";'),
    ".c": ("static int spoiled(void) { int unused; return 0; }", "int spoiled = {1, 2}[0].x;"),
    ".rb": ("def spoiled() unused = 1;; nil end", None),
    ".java": ("class Spoiled { java.util.List raw; }", 'class Spoiled { int one = "one"; }'),
    ".cs": ("class Spoiled { int unused; }", 'class Spoiled { int one = "one"; }'),
    ".php": ("$unused=1 ;", "function spoiled(): int\n{\n    return 'one';\n}"),
}
MUTATIONS = {
    " === ": " !== ", " !== ": " === ", " == ": " != ", " != ": " == ", " && ": " || ",
    " || ": " && ", " is not ": " is ", " and ": " or ", " < ": " >= ", " > ": " <= ",
    " + ": " - ", "if not ": "if ", " True": " False", " true": " false",
}  # fmt: skip
# The pause stands for an agent's work, during which sizeup sets up and runs the base.
AGENT = """\
cat > /dev/null
case $SIZEUP_STAGE in
build)
    if [ ! -e {stamp} ]; then sleep {pause}; {edit}; touch {stamp}; fi
    echo Done. ;;
*) echo '{{"gaps": []}}' ;;
esac
"""
DEPENDENCY_FILES = r"lock|package\.json|pyproject|requirements|setup\.(?:py|cfg)|go\.mod|Cargo"
STEP_SECONDS = 600
TIMED_OUT = 124  # the exit code of `timeout`


def git(folder: Path, *args: str) -> str:
    command = ["git", "-C", str(folder), *args]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def first_failure(folder: Path, lines: list[str], seconds: float = STEP_SECONDS) -> Row | None:
    for line in lines:
        argv = ["timeout", str(seconds), "env", "CI=true", "bash", "-ec", line]
        done = subprocess.run(
            argv, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
        )
        if done.returncode:
            return {
                "line": line,
                "code": done.returncode,
                "output": (done.stdout + done.stderr)[-600:],
            }
    return None


def spoil(folder: Path, sha: str, variant: str) -> bool:
    """Spoils one of the commit's source files in `folder`. False if none lends itself to that."""
    changed = git(folder, "diff", "--name-only", "--diff-filter=AM", f"{sha}^", sha).split("\n")
    for name in filter(is_source, changed):
        path = folder / name
        if path.suffix not in FAULTS:
            continue
        text = path.read_text()
        if variant == "logic":
            added = git(folder, "diff", "-U0", f"{sha}^", sha, "--", name)
            # Failing that, a line that the commit did not touch is broken in passing.
            new = mutated(text, re.findall(r"(?m)^\+(?!\+\+)(.*)", added) + text.split("\n"))
        else:
            lint, types = FAULTS[path.suffix]
            fault = {"syntax": "this is ) not code (", "lint": lint, "types": types}[variant]
            new = fault and f"{text}\n{fault}\n"
        if new:
            path.write_text(new)
            return True
    return False


def mutated(text: str, lines: list[str]) -> str | None:
    """`text` with one operator turned round, on the first of `lines` whose code has one."""
    for line in lines:
        code = re.split(r"#|//|/\*|^\s*\*|[\"'`]", line)[0]
        for old, new in MUTATIONS.items():
            if old in code and re.search(r"[(=]|\b(?:if|return|while)\b", code):
                return text.replace(f"{line}\n", line.replace(old, new, 1) + "\n", 1)
    return None


class Journal:
    """Rows in a file of JSON lines, to which several runs of this program may add."""

    def __init__(self, path: Path) -> None:
        self._path = path
        path.touch()

    def rows(self, **wanted: object) -> list[Row]:
        found = map(json.loads, self._path.read_text().splitlines())
        return [row for row in found if wanted.items() <= row.items()]

    def add(self, row: Row) -> Row:
        with self._path.open("a") as file:
            file.write(json.dumps(row) + "\n")
        told = row.get("status") or ("refused" if row["ci_failed"] else "passed")
        print(row["project"], row["sha"], row["variant"], told, file=sys.stderr)
        return row


class Replay:
    """Two clones of a project: the user's, where sizeup runs, and one that stands for CI."""

    def __init__(self, project: Row, work: Path) -> None:
        self.project, name = project, project["name"]
        self.folder = work / name
        self.user, self.ci = (self.folder / side / name for side in ("user", "ci"))
        for clone in (self.user, self.ci):
            if not clone.exists():
                clone.parent.mkdir(parents=True, exist_ok=True)
                git(work, "clone", "-q", project["path"], str(clone))

    def install(self, sha: str) -> None:
        """Fills the caches, once for each state of the files that name dependencies."""
        for revision in (f"{sha}^", sha):
            listing = git(self.ci, "ls-tree", "-r", revision).splitlines()
            named = "".join(line for line in listing if re.search(DEPENDENCY_FILES, line))
            mark = self.folder / f"installed-{zlib.crc32(named.encode())}"
            if mark.exists():
                continue
            self._check_out(revision)
            lines = self.project["setup"] + self.project.get("warm", [])
            if failure := first_failure(self.ci, lines):
                print(self.project["name"], revision, failure, file=sys.stderr)
            else:
                mark.touch()

    def judge(self, sha: str, verdicts: Journal, refusals: int) -> None:
        for variant in ("whole", *SPOILS):
            about = self._about(sha, variant)
            if not verdicts.rows(**about):
                self._check_out(sha)
                if variant != "whole" and not spoil(self.ci, sha, variant):
                    continue
                patch = f"--output={self._patch(sha, variant)}"
                git(self.ci, "diff", "--binary", "--ignore-submodules", patch, f"{sha}^")
                whole = verdicts.rows(sha=sha, variant="whole")
                verdict = self._run_ci(10 + 3 * whole[0]["ci_seconds"] if whole else STEP_SECONDS)
                if whole and (verdict["ci_failed"] or {}).get("code") == TIMED_OUT:
                    continue  # It loops for ever, which says nothing about the choice of checks.
                verdicts.add(about | verdict)
            refused = [row["variant"] for row in verdicts.rows(sha=sha) if row["ci_failed"]]
            if "whole" in refused or len(refused) >= refusals:
                return

    def run(self, sha: str, verdicts: Journal, results: Journal, sizeup: str, kinds: str) -> None:
        whole, *spoiled = verdicts.rows(sha=sha)
        wanted = [whole] if kinds != "spoiled" else []
        wanted += [row for row in spoiled if row["ci_failed"] and kinds != "whole"]
        wanted = [row for row in wanted if not results.rows(sha=sha, variant=row["variant"])]
        if whole["ci_failed"] or not wanted:
            return
        git(self.user, "checkout", "-qf", "-B", "replay", f"{sha}^")
        git(self.user, "clean", "-qffdx")
        request = git(self.user, "log", "-1", "--format=%s", sha)
        for variant in (row["variant"] for row in wanted):
            edit = shlex.join(["git", "apply", str(self._patch(sha, variant))])
            pause = 2 * whole["ci_seconds"] + whole["setup_seconds"] if variant == "whole" else 0
            if variant == "whole":  # What passed on a spoiled version would spare it some jobs.
                shutil.rmtree(self.user / ".git/sizeup/results", ignore_errors=True)
            row = self._sizeup([sizeup, "run", "--quick"], request, edit, pause)
            results.add(self._about(sha, variant) | row | self._ci_on_result(row))
            if variant == "whole" and row["status"] == "done" and "revision" in self.project:
                command = [sizeup, "revise", "--run", row["id"]]
                row = self._sizeup(command, "Change that one line", self.project["revision"], 0)
                results.add(self._about(sha, "revision") | row | self._ci_on_result(row))

    def _about(self, sha: str, variant: str) -> Row:
        return {"project": self.project["name"], "sha": sha, "variant": variant}

    def _patch(self, sha: str, variant: str) -> Path:
        return self.folder / f"{sha}-{variant}.patch"

    def _check_out(self, revision: str) -> None:
        git(self.ci, "checkout", "-qf", "--detach", revision)
        git(self.ci, "clean", "-qffdx", "-e", "node_modules")  # Set-up brings that up to date.

    def _run_ci(self, seconds: float = STEP_SECONDS) -> Row:
        """One pass of CI on the files as they are, which are committed first, as in CI."""
        git(self.ci, "commit", "-qa", "--allow-empty", "--no-verify", "-m", "For CI")
        started = time.monotonic()
        failure = first_failure(self.ci, self.project["setup"])
        installed = time.monotonic()
        return {
            "ci_failed": failure or first_failure(self.ci, self.project["ci"], seconds),
            "setup_seconds": round(installed - started, 2),
            "ci_seconds": round(time.monotonic() - installed, 2),
        }

    def _ci_on_result(self, row: Row) -> Row:
        """CI judges what sizeup committed, at once, so that both are timed under the same load."""
        if row["status"] != "done":
            return {}
        git(self.ci, "fetch", "-q", str(self.user), row["branch"])
        self._check_out("FETCH_HEAD")
        return self._run_ci()

    def _sizeup(self, command: list[str], request: str, edit: str, pause: float) -> Row:
        agent, stamp = self.folder / "agent.sh", self.folder / "edited"
        stamp.unlink(missing_ok=True)
        agent.write_text(AGENT.format(stamp=shlex.quote(str(stamp)), pause=pause, edit=edit))
        options = ["--offline", "--json", "--agent-cmd", shlex.join(["sh", str(agent)]), "-"]
        done = subprocess.run(
            [*command, *options], input=request, cwd=self.user, capture_output=True, text=True
        )
        if not done.stdout or not stamp.exists():
            return {"status": "error", "message": (done.stderr + done.stdout)[-1000:]}
        result = json.loads(done.stdout)
        kept = ("id", "status", "evidence", "message", "notes", "branch", "not_run", "old_failures")
        seconds = time.time() - stamp.stat().st_mtime
        timing = {"seconds": round(seconds, 2), "load": round(os.getloadavg()[0], 1)}
        return {name: result.get(name) for name in kept} | timing


def in_turns(projects: list[Row], most: int | None) -> list[tuple[Row, str]]:
    """Each project's first commit, then each one's second, so that a run cut short covers all."""
    numbered = [
        (turn, project, sha)
        for project in projects
        for turn, sha in enumerate(project["commits"][:most])
    ]
    return [(project, sha) for _, project, sha in sorted(numbered, key=lambda one: one[0])]


def summary(projects: list[Row], rows: list[Row]) -> Iterator[str]:
    groups = {
        "tuned on": [one["name"] for one in projects if not one["held_out"]],
        "held out": [one["name"] for one in projects if one["held_out"]],
        "all": [one["name"] for one in projects],
    }
    for title, names in groups.items():
        own = [row for row in rows if row["project"] in names]
        yield f"{title}: {len({row['project'] for row in own})} projects"
        for label, variants in (
            ("whole", ["whole"]),
            ("revision", ["revision"]),
            ("spoiled", SPOILS),
        ):
            if chosen := [row for row in own if row["variant"] in variants]:
                yield f"  {label}: {_figures(chosen)}"
    ecosystems = {one["name"]: one["ecosystem"] for one in projects}
    for label, variants in (("whole", ["whole"]), ("spoiled", SPOILS)):
        counts = Counter(ecosystems[row["project"]] for row in rows if row["variant"] in variants)
        yield f"{label} by ecosystem: {dict(counts)}"
    for row in rows:
        if row.get("ci_failed") or (row["status"] == "done") == (row["variant"] in SPOILS):
            told = row.get("ci_failed") or row["message"]
            yield f"{row['project']} {row['sha']} {row['variant']}: {row['status']}: {told}"


def _figures(rows: list[Row]) -> str:
    ends = Counter(row["status"] for row in rows).most_common()
    text = f"{len(rows)} runs, " + ", ".join(f"{number} {status}" for status, number in ends)
    if done := [row for row in rows if row["status"] == "done"]:
        ratio = statistics.median(row["seconds"] / max(row["ci_seconds"], 0.01) for row in done)
        total = sum(row["seconds"] for row in done) / sum(row["ci_seconds"] for row in done)
        text += f"; done but CI fails: {sum(bool(row['ci_failed']) for row in done)}"
        text += f"; last edit to verdict, against one pass: median {ratio:.2f}, in sum {total:.2f}"
    return text


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("stage", choices=("install", "judge", "run", "report"))
    parser.add_argument("projects", type=Path, metavar="PROJECTS")
    parser.add_argument("work", type=Path, metavar="DIR", help="for the clones and the results")
    parser.add_argument("--results", default="results.jsonl", metavar="NAME")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these projects")
    parser.add_argument("--commits", type=int, metavar="N", help="the first N of each project")
    parser.add_argument("--refusals", type=int, default=2, metavar="N", help="for each commit")
    parser.add_argument(
        "--kinds",
        choices=("all", "whole", "spoiled"),
        default="all",
        help="what to run: only whole commits are timed, and need a quiet machine",
    )
    parser.add_argument("--sizeup", default=str(Path(sys.executable).with_name("sizeup")))
    args = parser.parse_args()
    projects = json.loads(args.projects.read_text())
    projects = [one for one in projects if not args.only or one["name"] in args.only]
    work = args.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    verdicts, results = Journal(work / "verdicts.jsonl"), Journal(work / args.results)
    for project, sha in in_turns(projects, args.commits) if args.stage != "report" else ():
        # Several runs of this program may share the work, but never one project's clones.
        with (work / f"{project['name']}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            replay = Replay(project, work)
            if args.stage == "install":
                replay.install(sha)
            elif args.stage == "judge":
                replay.judge(sha, verdicts, args.refusals)
            elif verdicts.rows(sha=sha):
                replay.run(sha, verdicts, results, args.sizeup, args.kinds)
    if args.stage in ("run", "report"):
        names = {project["name"] for project in projects}
        print(
            "\n".join(summary(projects, [row for row in results.rows() if row["project"] in names]))
        )


if __name__ == "__main__":
    main()
