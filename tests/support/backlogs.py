"""Backlogs for the scripted agent, and sizeup processes that run beside a test."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path


def request(number):
    return f"quick: Add note{number}x to notes/{number}.md"


def backlog(script, numbers, **rule):
    """Writes a backlog, and has the agent make one file for each of its requests."""
    for number in numbers:
        requirement = {"text": f"Add note {number}", "kind": "docs"}
        answer = {"status": "done", "summary": "Done.", "requirements": [requirement]}
        usual = {"write": {f"notes/{number}.md": "ok\n"}, "say": answer}
        script.on("build", when=f"note{number}x", **usual | rule)
    path = script.folder / "backlog.txt"
    path.write_text("".join(f"{request(number)}\n" for number in numbers))
    return path


def linked(script, blockers, **rule):
    """A backlog in which each number is built on those that `blockers` gives for it."""
    backlog(script, blockers, **rule)
    rows = (
        {"id": f"t{n}", "title": request(n), "depends_on": [f"t{one}" for one in after]}
        for n, after in blockers.items()
    )
    path = script.folder / "backlog.jsonl"
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def built(script):
    """The number of the request behind each build call, in order."""
    return [int(re.search(r"note(\d+)x", call.prompt)[1]) for call in script.calls("build")]


def objects(text):
    return [json.loads(line) for line in text.splitlines()]


def branches(project):
    """The files that each result branch adds to main."""
    names = project.git("for-each-ref", "--format=%(refname:short)", "refs/heads/sizeup").split()
    return sorted(project.git("diff", "--name-only", f"main...{name}") for name in names)


def notes(numbers):
    return sorted(f"notes/{number}.md" for number in numbers)


class Started(subprocess.Popen):
    """sizeup in the background, with its output in files."""

    def __init__(self, project, folder, *args, env=None):
        self.out_path, self.err_path = Path(f"{folder}.out"), Path(f"{folder}.err")
        with self.out_path.open("w") as out, self.err_path.open("w") as err:
            super().__init__(
                [project.command, *map(str, args)],
                cwd=project.path,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env={**os.environ, **(env or {})},
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    @property
    def out(self):
        return self.out_path.read_text()

    @property
    def err(self):
        return self.err_path.read_text()

    def ends(self, code):
        assert self.wait(200) == code, self.out + self.err
        return self


class Background:
    def __init__(self, folder):
        self._folder = folder
        self._started = []

    def __call__(self, project, *args, env=None):
        name = self._folder / f"process-{len(self._started)}"
        self._started.append(Started(project, name, *args, env=env))
        return self._started[-1]

    def close(self):
        for process in self._started:
            process.send_signal(signal.SIGCONT)
            process.terminate()
        for process in self._started:
            try:
                process.wait(30)
            finally:
                process.kill()
