"""sizeup's commands, mixed at random with the user's own use of git and with kills.

No work is lost, and none lands twice. Set LANDING_SEEDS=200 for a longer search.
"""

import itertools
import os
import random
import subprocess
import sys

import pytest

import sizeup

STEPS = 16
WRITES = ("os.rename", "os.remove", "os.link", "os.symlink")


class Feature:
    """A line of work. Each version adds a line, and takes out the last one's debugging."""

    def __init__(self, name):
        self.name, self.runs = name, []

    def edit(self):
        number = len(self.runs) + 1
        return (
            f"echo {self.name}-{number} >> {self.name}.txt; rm -f {self.name}.debug-{number - 1}; "
            f"echo x > {self.name}.debug-{number}"
        )

    def files(self, version):
        lines = "".join(f"{self.name}-{number}\n" for number in range(1, version + 1))
        return {f"{self.name}.txt": lines, f"{self.name}.debug-{version}": "x\n"} if version else {}


class Day:
    def __init__(self, project, seed):
        self.project, self.path, self.random = project, project.path, random.Random(seed)
        self.features, self.freed, self.numbers = [], set(), itertools.count()
        self.start = project.git("rev-parse", "HEAD")

    def git(self, *args):
        return subprocess.run(["git", *args], cwd=self.path, capture_output=True, text=True)

    def seen(self, feature):
        return {path.name: path.read_text() for path in self.path.glob(f"{feature.name}.*")}

    def version_here(self, feature):
        versions = range(len(feature.runs) + 1)
        found = [version for version in versions if feature.files(version) == self.seen(feature)]
        assert found, f"the checkout has a mixture of versions: {self.seen(feature)}"
        return found[0]

    def pick(self):
        alive = [one for one in self.features if not self.freed.intersection(one.runs)]
        return self.random.choice(alive) if alive else None

    def options(self, feature):
        agent = f"cat >/dev/null; {feature.edit()}"
        return {"agent_cmd": agent, "offline": True, "checks": "true", "force": "quick"}

    def killed(self, work):
        """Does `work` in a process that is killed at one of its writes."""
        fatal, writes = self.random.randrange(14), itertools.count()
        if not (child := os.fork()):
            sys.addaudithook(
                lambda event, _: (
                    event in WRITES and next(writes) == fatal and os.kill(os.getpid(), 9)
                )
            )
            try:
                work()
            finally:
                os._exit(0)
        os.waitpid(child, 0)

    # What sizeup is asked to do

    def run(self):
        feature = Feature(f"feature{next(self.numbers)}")
        result = sizeup.run(f"Add {feature.name}", self.path, **self.options(feature))
        feature.runs.append(result.id)
        self.features.append(feature)

    def revise(self):
        if feature := self.pick():
            request = f"Extend {feature.name} to {len(feature.runs) + 1}"
            result = sizeup.revise(
                request, self.path, run=feature.runs[-1], **self.options(feature)
            )
            assert result.status == "done", result
            feature.runs.append(result.id)

    def open(self):
        if feature := self.pick():
            message = f"Extend {feature.name} to {len(feature.runs) + 1} by hand"
            result = sizeup.open_run(
                feature.runs[-1], self.path, command=feature.edit(), checks="true", message=message
            )
            assert result.status == "done", result
            feature.runs.append(result.id)

    def apply(self):
        if feature := self.pick():
            self.land(feature, self.random.choice([len(feature.runs), len(feature.runs), 1]))

    def land(self, feature, version):
        wanted = max(version, self.version_here(feature))
        sizeup.apply(feature.runs[version - 1], self.path)
        assert self.seen(feature) == feature.files(wanted)
        assert sizeup.apply(feature.runs[version - 1], self.path).how == "already"

    def apply_killed(self):
        if feature := self.pick():
            self.killed(lambda: sizeup.apply(feature.runs[-1], self.path))
            self.project.sizeup("runs")

    def clean(self):
        if self.random.random() < 0.3:
            self.killed(lambda: sizeup.clean(self.path))
        freed = sizeup.clean(self.path).freed
        self.freed.update(freed)
        listed = self.git("for-each-ref").stdout
        history = self.git("log", "-p", "--exclude=sizeup/*", "--branches").stdout
        for feature in self.features:
            for version, run in enumerate(feature.runs, 1):
                if run not in listed and (run in freed or run not in self.freed):
                    assert f"+{feature.name}-{version}\n" in history, f"{run} is lost"
                    self.freed.add(run)

    # What the user does

    def commit(self):
        self.project.commit(
            {f"mine{next(self.numbers)}.txt": "mine\n"}, f"Mine {next(self.numbers)}"
        )

    def leave_uncommitted(self):
        self.project.write({"README.md": f"draft {next(self.numbers)}\n"})

    def reset(self):
        if self.git("rev-parse", "HEAD").stdout.strip() != self.start:
            self.git("reset", "--hard", "HEAD~1")

    def switch(self):
        branch = self.random.choice(["main", "side"])
        self.git("branch", branch, self.start)
        self.git("switch", "--discard-changes", branch)

    def cherry_pick(self):
        if (feature := self.pick()) and not self.seen(feature):
            self.git("cherry-pick", f"sizeup/{feature.runs[0]}")

    def squash(self):
        if self.git("rev-list", "--count", f"{self.start}..HEAD").stdout.strip() not in "01":
            self.git("reset", "--soft", "HEAD~2")
            self.git("commit", "-m", f"Squashed {next(self.numbers)}")

    def gc(self):
        self.git("reflog", "expire", "--expire=now", "--all")
        self.git("gc", "--prune=now")


COMMANDS = {"run": 2, "revise": 3, "open": 1, "apply": 5, "apply_killed": 2, "clean": 2}
USERS = ("commit", "leave_uncommitted", "reset", "reset", "switch", "cherry_pick", "squash", "gc")


@pytest.mark.parametrize("seed", range(int(os.environ.get("LANDING_SEEDS", 2))))
def test_no_work_is_lost_and_none_lands_twice(project, seed):
    day = Day(project, seed)
    day.run()
    choices = [*USERS, *(name for name, weight in COMMANDS.items() for _ in range(weight))]
    for name in day.random.choices(choices, k=STEPS):
        print(name)
        mine = {path: path.read_text() for path in project.path.glob("[mR]*")}
        getattr(day, name)()
        assert name in USERS or {path: path.read_text() for path in mine} == mine
        for feature in day.features:
            day.version_here(feature)
        subjects = project.git("log", "--format=%s").splitlines()
        assert len(subjects) == len(set(subjects))
    day.gc()
    for feature in day.features:
        if not day.freed.intersection(feature.runs):
            day.land(feature, len(feature.runs))
