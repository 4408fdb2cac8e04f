"""Find out what helps on this repository. Past changes are asked for again under each arm, and
judged by the tests that came with them. Running it again skips the attempts that are done."""

import os
import threading
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Sequence

import msgspec

from sizeup import config
from sizeup.agents import choose
from sizeup.batch.limits import Limits
from sizeup.cli import options, progress, terminal, watch
from sizeup.cli.batch import amount
from sizeup.errors import SizeupError, UsageError
from sizeup.pipeline.controls import Event, Options
from sizeup.text import count, duration, money, one_line
from sizeup.trial import arms, experiment, summary
from sizeup.trial.arms import Arm
from sizeup.trial.attempts import Attempt
from sizeup.trial.experiment import Experiment, Findings
from sizeup.trial.past_changes import Examiner, PastChange
from sizeup.workspace.git import Repo, discover

MAX_TASKS = 1000


def configure(parser: ArgumentParser) -> None:
    options.add_repo(parser)
    parser.add_argument("--tasks", type=int, default=20, metavar="N", help="how many (default: 20)")
    parser.add_argument(
        "--commit",
        action="append",
        default=[],
        metavar="REF",
        help="take this one; may be repeated",
    )
    parser.add_argument(
        "--against",
        action="append",
        metavar="ARM",
        help="plain (the default), without:SKILL or SETTING=VALUE; may be repeated",
    )
    parser.add_argument("--dry-run", action="store_true", help="list the tasks and the likely cost")
    options.add_jobs(parser, "attempts")
    parser.add_argument("--again", action="store_true", help="also redo the attempts that are done")
    parser.add_argument(
        "--max-wait",
        type=amount,
        default=30,
        metavar="MINUTES",
        help="how long to wait out a rate limit (default: 30)",
    )
    parser.add_argument("--html", metavar="FILE", help="write a page with plots and every diff")
    options.add_run(parser)
    options.add_json(parser)


def main(args: Namespace) -> int:
    _check(args)
    repo = discover(args.repo)
    settings, flags = options.settings(args, repo), options.flags(args)
    flags.pop("max_cost", None)  # It limits the whole trial, not each attempt.
    stop = threading.Event()
    with watch.interruptible(), experiment.examining(repo, settings, stop) as examiner:
        chosen_arms = arms.define(repo, args.against or ["plain"], flags)
        for arm in () if args.dry_run else chosen_arms:
            choose.require_all(config.load(repo.root, **arm.flags))
        tasks, passed_over = _find(examiner, args)
        if args.dry_run:
            return _dry_run(repo, args, chosen_arms, tasks, passed_over)
        limits = Limits(settings.max_cost, args.jobs, args.max_wait * 60, _note)
        display = _Progress(len(tasks) * len(chosen_arms))
        trial = Experiment(
            examiner, chosen_arms, Options(force=args.force), limits, display.event, display.result
        )
        findings = trial.carry_out(tasks, args.jobs, again=args.again)
    left = len(tasks) - len(findings.tasks)
    if args.json:
        listed = [_listed(task) for task in findings.tasks]
        for number, row in enumerate(listed):
            row["attempts"] = {
                name: {k: v for k, v in msgspec.to_builtins(made[number]).items() if k != "diff"}
                for name, made in findings.attempts.items()
            }
        scores = msgspec.to_builtins(findings.scores)
        facts = {"passed_over": passed_over, "unfinished": left, "notes": findings.notes}
        terminal.out_json({"tasks": listed, "arms": scores, **facts})
    else:
        _show(findings)
    if args.html:
        terminal.save(args.html, summary.page(repo, os.path.basename(repo.root), findings))
    if left:
        halt = limits.halt or SizeupError("A rate limit did not lift.")
        _note(f"{count(left, 'task')} unfinished. {halt.cause} Run it again to go on.")
        return halt.exit_code if limits.halt else 3
    return 0


def _show(findings: Findings) -> None:
    scores = findings.scores
    terminal.note()
    terminal.out("\n".join(summary.opening(scores)), "\n")
    terminal.table([[(head, "dim") for head in summary.HEADS], *summary.rows(scores)])
    if ranges := summary.range_rows(scores):
        terminal.out("\n", summary.confidence(scores))
        terminal.table([[(head, "dim") for head in summary.RANGE_HEADS], *ranges])
    for note in findings.notes:
        terminal.out("\n", note)


def _check(args: Namespace) -> None:
    if args.pr:
        raise UsageError("A trial leaves no branches, so it opens no pull request.", "Drop --pr.")
    options.check_count("--tasks", args.tasks, MAX_TASKS)
    options.check_count("--jobs", args.jobs, options.MAX_JOBS)
    if args.html and not os.access(os.path.dirname(os.path.abspath(args.html)), os.W_OK):
        raise UsageError(
            f"Cannot write {args.html}.", "Name a file in a folder that you can write."
        )


def _find(examiner: Examiner, args: Namespace) -> tuple[list[PastChange], list[dict[str, str]]]:
    tasks, passed_over = [], []
    _note("Looking for past changes whose tests fail before them and pass after.")
    for task in examiner.candidates(args.tasks, args.commit, _testing):
        if task.passed_over:
            passed_over.append({"commit": task.commit, "reason": task.passed_over})
        else:
            tasks.append(task)
            terminal.note((progress.name("task"), "green"), f"{task.commit[:7]}  {task.subject}")
    for reason, times in Counter(one["reason"] for one in passed_over).most_common():
        terminal.note((progress.name("skipped"), "dim"), f"{count(times, 'commit')}: {reason}")
    if 0 < len(tasks) < args.tasks and not args.commit:
        looked = count(len(tasks) + len(passed_over), "commit")
        _note(
            f"The last {looked} hold only {count(len(tasks), 'task')} of the {args.tasks} wanted."
        )
    if not tasks and not args.dry_run:
        raise SizeupError(
            "No recent commit has a test that fails before it and passes after.",
            "See that the tests run with `sizeup doctor`, or name older ones with --commit.",
        )
    return tasks, passed_over


def _dry_run(
    repo: Repo,
    args: Namespace,
    chosen_arms: Sequence[Arm],
    tasks: Sequence[PastChange],
    passed_over: list[dict[str, str]],
) -> int:
    cost, priced = experiment.likely_cost(repo, len(tasks) * len(chosen_arms))
    if args.json:
        unrun = dict.fromkeys(("solved", "false_done", "cost_usd", "seconds", "verdict"))
        terminal.out_json(
            {
                "tasks": [_listed(task) for task in tasks],
                "arms": [{"name": arm.name, **unrun} for arm in chosen_arms],
                "passed_over": passed_over,
                "likely_cost_usd": round(cost, 2),
            }
        )
        return 0
    heads = [(head, "dim") for head in ("commit", "source files", "tests", "request")]
    rows = [
        [t.commit[:7], str(t.source_files), str(len(t.tests)), one_line(t.request)] for t in tasks
    ]
    terminal.table([heads, *rows])
    guess = (
        f"a guess of {money(experiment.GUESSED_COST)} an attempt, as no run here has a price yet"
    )
    basis = f"the mean of your last {count(priced, 'run')}" if priced else guess
    size = f"{count(len(tasks), 'task')} under {count(len(chosen_arms), 'arm')}"
    terminal.out(f"\n{size} would cost about {money(cost)}, from {basis}.")
    return 0


def _listed(task: PastChange) -> dict[str, object]:
    facts = {"commit": task.commit, "request": task.request, "tests": task.tests}
    return {**facts, "source_files": task.source_files}


def _testing(task: PastChange) -> None:
    terminal.note(progress.name(""), (f"{task.commit[:7]}  running its tests", "dim"))


def _note(text: str) -> None:
    terminal.note((progress.name("note"), "yellow"), text)


class _Progress:
    def __init__(self, total: int) -> None:
        self._total, self._done, self._lock = total, 0, threading.Lock()

    def event(self, task: PastChange, arm: Arm, event: Event) -> None:
        if event.kind == "started" and event.stage != "check":
            terminal.note(
                progress.name(""), (f"{task.commit[:7]}  {arm.name}: {event.stage}", "dim")
            )

    def result(self, task: PastChange, arm: Arm, made: Attempt) -> None:
        facts = f", reported {made.status}, {duration(made.seconds)}, {money(made.cost_usd)}"
        with self._lock:
            self._done += 1
            terminal.note(
                progress.name(f"{self._done}/{self._total}"),
                f"{task.commit[:7]}  {arm.name}: ",
                ("solved", "green") if made.solved else ("not solved", "red"),
                (facts, "dim"),
            )
