"""A scratch clone with a home of its own, in which commands are timed."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from sizeup.file_kinds import is_source

_STOPWATCH = str(Path(__file__).with_name("stopwatch.py"))


class Sample(NamedTuple):
    seconds: float
    megabytes: float | None
    output: str


class Bench:
    """`project` is cloned and never written. `fixture` lends its skills and its history."""

    cpu_time = False  # of the command and its children, instead of wall time

    def __init__(self, home: Path, python: str, project: Path, fixture: Path) -> None:
        self.home, self.root, self.python = home, home / "project", python
        self.program = str(Path(python).with_name("sizeup"))
        self.env = {"HOME": str(home), "PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        self._history = fixture / "sizeup" / "history.db"
        self._skills = fixture / "skills"
        self.root.mkdir(parents=True)
        (home / ".claude").mkdir()
        (home / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.com\n")
        self.git("clone", "-q", "--shared", str(project), ".")
        listed = self.git("ls-files", "-z").split("\0")[:-1]
        sources = [path for path in listed if is_source(path) and (self.root / path).is_file()]
        self.target = sources[len(sources) // 2]
        self.settle()
        self.forget()

    def git(self, *args: str) -> str:
        return subprocess.check_output(["git", *args], cwd=self.root, env=self.env, text=True)

    def settle(self) -> None:
        """git reads again every file that is as new as its index, until that is rewritten."""
        time.sleep(1.1)
        self.git("status")

    def forget(self, *, skills: bool = True) -> None:
        """Removes the indexes, and all that was recorded since the start."""
        state, library = self.root / ".git" / "sizeup", self.home / ".claude" / "skills"
        shutil.rmtree(state, ignore_errors=True)
        state.mkdir()
        shutil.copy(self._history, state)
        shutil.rmtree(self.home / ".agents", ignore_errors=True)
        library.unlink(missing_ok=True)
        if skills:
            library.symlink_to(self._skills)

    def edit(self) -> None:
        with open(self.root / self.target, "a") as file:
            file.write(f"# edit {time.time_ns()}\n")

    def edit_skill(self) -> None:
        """Rewrites a skill of the user's own, since the lent ones are never written."""
        text = min(self._skills.iterdir()).joinpath("SKILL.md").read_text()
        own = self.home / ".agents" / "skills" / "own" / "SKILL.md"
        own.parent.mkdir(parents=True, exist_ok=True)
        own.write_text(text.replace("name: ", "name: own-", 1))

    @contextmanager
    def configured(self, settings: str) -> Iterator[None]:
        file = self.home / ".config" / "sizeup" / "config.toml"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(settings)
        try:
            yield
        finally:
            file.unlink()

    def sizeup(self, *args: str, stdin: str = "") -> Sample:
        return self.time(self.program, *args, stdin=stdin)

    def time(self, *command: str, stdin: str = "") -> Sample:
        done = subprocess.run(
            self.watched(*command),
            cwd=self.root,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
        )
        return self.reading(done.stderr + done.stdout)

    def watched(self, *command: str) -> list[str]:
        return [self.python, "-IS", _STOPWATCH, str(self.home / "reading"), *command]

    def reading(self, output: str) -> Sample:
        """What the stopwatch measured last."""
        wall, cpu, megabytes, status = (self.home / "reading").read_text().split()
        if status != "0":
            raise RuntimeError(f"A timed command failed:\n{output}")
        return Sample(float(cpu if self.cpu_time else wall), float(megabytes), output)
