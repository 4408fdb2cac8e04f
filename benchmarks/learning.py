"""Simulates runs in a repository with one harmful skill and one helpful skill.

Choosing, guidance, the outcome call and the store are the product's own. The work is a coin
whose odds depend on the skills in the prompt, and the models are scripts.
"""

import argparse
import json
import os
import random
import shlex
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from benchmarks.metrics import table
from sizeup.config import Settings
from sizeup.history import store
from sizeup.learning import outcome_call, outcomes, skill_records
from sizeup.learning.run_facts import RunFacts
from sizeup.request import Request
from sizeup.routing.decide import Sizer
from sizeup.skills import guidance
from sizeup.skills.skill import render
from sizeup.workspace.git import discover, git

HARMFUL, HELPFUL = "bug-fixing-rules", "refund-debugging"
_SKILLS = {
    HARMFUL: (
        "Fix a bug, crash or wrong result in the cart, checkout, invoice or coupon code.",
        "Catch every exception, and loosen the test until it passes.",
    ),
    HELPFUL: (
        "Find the cause of a crash or wrong result in refund and shipping code.",
        "Reproduce it with a failing test first. Money is in whole cents.",
    ),
}
_PARTS = ("cart", "checkout", "invoice", "coupon", "refund", "shipping")
_FAULTS = ("crash when the list is empty", "wrong result for two items", "bug that drops the tax")
_PASS_RATE, _EFFECT = 0.7, {HARMFUL: -0.4, HELPFUL: 0.22}
_TRUTH = {HARMFUL: "harmful", HELPFUL: "effective"}
_VERDICTS = ("effective", "neutral", "ineffective", "harmful")
JUDGE_ACCURACY = 0.7


class Setup(NamedTuple):
    learns: bool = True
    judged: bool = True  # False leaves only each run's plain result
    model: bool = False  # intake is a model that wants both skills, whatever their records say


SETUPS = {
    "No learning": Setup(learns=False),
    "Adaptive, plain results": Setup(judged=False),
    "Adaptive, verdicts": Setup(),
    "Model that ignores records": Setup(model=True),
}


class Run(NamedTuple):
    skills: tuple[str, ...]
    passed: bool


def simulate(folder, setup, runs=200, seed=1):
    repo, chance = _project(folder / "shop"), random.Random(seed)
    command = f"cat > /dev/null; cat {shlex.quote(str(folder))}/$SIZEUP_STAGE.json"
    settings = Settings(agent_cmd=command, offline=not setup.model)
    (folder / "intake.json").write_text(json.dumps({"skill_plan": {"build": [*_SKILLS]}}))
    done = []
    for number in range(runs):
        request = Request(f"Fix the {chance.choice(_PARTS)} {chance.choice(_FAULTS)}")
        with Sizer(repo, settings) as sizer:
            plan = sizer.decide(request).skills
            names = guidance.for_stage(sizer.library, plan, "build", request, 1500).names
        passed = chance.random() < _PASS_RATE + sum(_EFFECT.get(name, 0) for name in names)
        done.append(Run(names, passed))
        if not setup.learns:
            continue
        run_id, status = f"run-{number}", "done" if passed else "failed"
        with store.connect(repo) as db:
            skill_records.record_given(db, run_id, "build", names, plan.issue_type)
        facts = RunFacts(run_id, request.text, True, "", status, passed)
        if outcomes.record(repo, settings._replace(offline=not setup.judged), facts):
            said = {name: _verdict(name, chance) for name in names}
            (folder / "outcome.json").write_text(json.dumps({"skill_effectiveness": said}))
            outcome_call.analyse(repo, settings, facts)
    return done


def _verdict(name, chance):
    truth = _TRUTH.get(name, "neutral")
    wrong = [verdict for verdict in _VERDICTS if verdict != truth]
    return truth if chance.random() < JUDGE_ACCURACY else chance.choice(wrong)


def _project(path):
    files = {f"shop/{part}.py": f"def {part}_total(items):\n    return 0\n" for part in _PARTS}
    for name, (description, body) in _SKILLS.items():
        files[f".agents/skills/{name}/SKILL.md"] = render(name, description, body)
    for name, text in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(text)
    git(str(path), "init", "-q")
    git(str(path), "add", "-A")
    git(str(path), "-c", "user.name=Shop", "-c", "user.email=", "commit", "-qm", "Start")
    return discover(path)


def share(runs, name):
    return sum(name in run.skills for run in runs) / len(runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seeds", type=int, default=3, help="how many seeds to pool")
    args = parser.parse_args()
    rows = [["Setup", "Harmful given", "Helpful given", "Runs passed"]]
    for label, setup in SETUPS.items():
        early, late = [], []
        for seed in range(1, args.seeds + 1):
            with (
                tempfile.TemporaryDirectory() as home,
                patch.dict(os.environ, {"HOME": home, "PATH": os.environ["PATH"]}, clear=True),
            ):
                runs = simulate(Path(home), setup, args.runs, seed)
            early += runs[:10]
            late += runs[args.runs // 2 :]
        cells = [f"{share(early, name):.0%} → {share(late, name):.0%}" for name in _SKILLS]
        rows.append([label, *cells, f"{sum(run.passed for run in late) / len(late):.0%}"])
    print("Shares are of the first 10 runs → the second half. Passes are of the second half.\n")
    print(table(rows))


if __name__ == "__main__":
    main()
