"""Times sizeup's commands as multiples of a bare `python -c pass`, with their peak memory.

Ends with 1 if a figure is over its limit.
"""

import argparse
import os
import re
import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed import fixtures
from benchmarks.speed.bench import Bench
from benchmarks.speed.cases import CASES, Case
from sizeup.environment import cache_dir

MAX_MEGABYTES = 500


class Figure(NamedTuple):
    times: float
    bare_seconds: float
    megabytes: float | None

    def __str__(self) -> str:
        times = f"{self.times:.1f}" if self.times < 100 else f"{self.times:,.0f}"
        return f"{times}×" + (f", {self.megabytes:.0f} MB" if self.megabytes else "")


def measure(bench: Bench, case: Case, rounds: int) -> Figure:
    """The medians of the case and of bare starts that take turns with it."""
    bench.sizeup("route", "--offline", "Bring the indexes up to date")
    timed, bare = [], []
    with closing(case.samples(bench)) as samples:
        next(samples)  # Compiles bytecode, and makes the worktree of a run.
        for _ in range(max(1, rounds // 7) if case.slow else rounds):
            starts = (bench.time(bench.python, "-c", "pass") for _ in range(7 if case.slow else 1))
            bare += [start.seconds for start in starts]
            timed.append(next(samples))
    if bench.git("status", "--porcelain"):
        bench.git("checkout", "-q", ".")
    bench.settle()
    unit = statistics.median(bare)
    peak = max(sample.megabytes or 0 for sample in timed)
    return Figure(statistics.median(sample.seconds for sample in timed) / unit, unit, peak or None)


def misses(case: Case, figures: dict[str, Figure]) -> list[str]:
    limits = dict(zip(("ordinary", "large"), case.limits, strict=True))
    if "large" in figures:
        limits["huge"] = round(10 * figures["large"].times)
    found = []
    for name, figure in figures.items():
        if (limit := limits.get(name)) and figure.times > limit:
            found.append(f"{case.name} ({name}) takes {figure}, over its limit of {limit}×.")
        if (figure.megabytes or 0) > MAX_MEGABYTES:
            found.append(f"{case.name} ({name}) takes {figure}, over {MAX_MEGABYTES} MB.")
    return found


def arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("--sizes", nargs="*", choices=fixtures.SIZES, default=["ordinary", "large"])
    add("--repo", type=Path, action="append", default=[], help="also a clone of this repository")
    add("--repo-skills", choices=fixtures.SIZES, default="ordinary", help="the size they come from")
    add("--only", default="", metavar="REGEX", help="the cases whose names match")
    add("--rounds", type=int, default=21, help="of each case; a seventh as many of a slow one")
    add("--cpu", action="store_true", help="time by CPU, which a busy machine disturbs less")
    add("--python", default=sys.executable, help="of the environment that sizeup is installed in")
    add("--cache", type=Path, default=Path(cache_dir(), "speed"), help="keeps what is generated")
    return parser.parse_args(argv)


def main(argv: list[str] | None = None) -> int:
    args = arguments(argv)
    cases = [case for case in CASES if re.search(args.only, case.name)]
    subjects = [(size, None, size) for size in args.sizes]
    subjects += [(str(path), path.resolve(), args.repo_skills) for path in args.repo]
    table: dict[Case, dict[str, Figure]] = {case: {} for case in cases}
    for name, project, size in subjects:
        print(f"Preparing {name}", file=sys.stderr)
        fixture = fixtures.cached(args.cache.resolve(), size)
        with tempfile.TemporaryDirectory() as home:
            python = os.path.abspath(args.python)
            bench = Bench(Path(home), python, project or fixture / "project.git", fixture)
            bench.cpu_time = args.cpu
            for case in cases:
                table[case][name] = measure(bench, case, args.rounds)
                print(f"  {case.name}: {table[case][name]}", file=sys.stderr)
    print("| Case |", *(f"{Path(name).name} |" for name, *_ in subjects))
    print("|---|" + "--:|" * len(subjects))
    for case, row in table.items():
        print(f"| {case.name} |", *(f"{figure} |" for figure in row.values()))
    bare = statistics.median(f.bare_seconds for row in table.values() for f in row.values())
    missed = [miss for case, row in table.items() for miss in misses(case, row)]
    print(f"\nA bare start took {1000 * bare:.1f} ms.", *missed, sep="\n")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
