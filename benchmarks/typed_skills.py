"""Measures the choice of skills for requests as people type them.

    python -m benchmarks.typed_skills COLLECTIONS [--held-out]
    python -m benchmarks.typed_skills COLLECTIONS --fit
    python -m benchmarks.typed_skills COLLECTIONS --held-out --write-prompts FOLDER
    python -m benchmarks.typed_skills COLLECTIONS --held-out --answers FOLDER

COLLECTIONS is a folder with the skill collections that typed_requests/README.md names. Each project
becomes a temporary repository. Its files are empty, so the search for likely files
has only their names to go by. Each figure is also given for a row's labelled `files`.

For the model tier, --write-prompts saves the real intake prompts, with the instructions that they
share written once. --answers scores FOLDER/*.jsonl, whose lines are {"id": ..., "answer": {...}}.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain
from pathlib import Path
from statistics import mean, median
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression

from sizeup.config import Settings
from sizeup.front_matter import fields_of
from sizeup.index.evidence import Likely
from sizeup.request import Request
from sizeup.routing import model_answer, skill_choice
from sizeup.routing.decide import Sizer
from sizeup.routing.model_call import build_prompt
from sizeup.skills import guidance, relevance, select, skill_index
from sizeup.skills.plan import Complexity
from sizeup.skills.skill import BUILTIN, read_parts
from sizeup.text import tokens
from sizeup.workspace.git import discover

DATA = Path(__file__).parent / "typed_requests"
QUICK = Complexity(2, "")
INSTRUCTIONS = "## Your answer"
PROMPTS_A_FILE = 10


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines() if line.strip()]


@contextmanager
def empty_home():
    with (
        tempfile.TemporaryDirectory() as home,
        patch.dict(os.environ, HOME=home, PATH=os.environ["PATH"], clear=True),
    ):
        yield Path(home)


def each_row(rows, collections, own_skills=None):
    """Yields each row with a Sizer that is open on its project.

    `own_skills` gives, for a project's rows, a folder to install skills in and the skills' folders.
    """
    projects = json.loads((DATA / "projects.json").read_text())
    folders = (str(collections.resolve()),) if collections else ()
    with empty_home() as home:
        for name in dict.fromkeys(row["project"] for row in rows):
            root, its_rows = home / name, [row for row in rows if row["project"] == name]
            for path, content in projects[name].items():
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).write_text(content)
            git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com"]
            for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
                subprocess.run([*git, *command], cwd=root, check=True)
            index = root / ".git/sizeup" / skill_index.FILE
            index.parent.mkdir()
            if own_skills:
                (root / ".git/info/exclude").write_text(".agents\n.picked\n")
                place, skills = own_skills(its_rows)
                for number, skill in enumerate(skills):
                    shutil.copytree(skill, root / place / str(number) / skill.name)
                folders = (".picked",)
            elif built := next(home.glob(f"*/.git/sizeup/{skill_index.FILE}"), None):
                shutil.copy(built, index)  # Every project has the same skills.
            with Sizer(discover(root), Settings(offline=True, skill_dirs=folders)) as sizer:
                yield from ((row, sizer) for row in its_rows)


def likely_files(row, sizer):
    """The files that the search finds, and the labelled ones."""
    found = sizer.work_out(Request(row["text"])).decision.likely_files
    return {"found files": found, "labelled files": row["files"]}


@cache
def label(path):
    """Labels are the names in front matter, which a library may have had to change."""
    return fields_of(read_parts(path)[0]).get("name")


def intake(row, sizer):
    """The real intake prompt for a row, and the offline decision that it was made beside."""
    request, library = Request(row["text"]), sizer.library
    decision, evidence, _ = sizer.work_out(request)
    evidence = evidence._replace(likely=tuple(Likely(path, 1, "") for path in row["files"]))
    prompt = build_prompt(row["project"], request, evidence, library, decision.skills)
    return prompt, decision


def offline(row, sizer):
    """What each tier gives or offers for a row, and its tokens."""
    request, library = Request(row["text"]), sizer.library
    budget = library.settings.skill_budget
    prompt, _ = intake(row, sizer)
    results = {"In the model's shortlist": (prompt.offered, tokens(prompt.text))}
    for view, files in likely_files(row, sizer).items():
        plan = select.choose(library, request, files, QUICK)
        build = guidance.for_stage(library, plan, "build", request, budget)
        hook = guidance.for_hook(library, request, files, budget)
        mentioned = {key.partition("#")[0] for key in hook.keys}
        results[f"Given offline to a run, {view}"] = build.names, tokens(build.text)
        results[f"Given offline by the hook, {view}"] = hook.names, tokens(hook.text)
        results[f"Given or pointed to by the hook, {view}"] = mentioned, tokens(hook.text)
    return results


def answered(row, sizer, answer):
    request, library = Request(row["text"]), sizer.library
    prompt, decision = intake(row, sizer)
    read = model_answer.read(json.dumps(answer))
    plan = skill_choice.chosen(decision.skills, read, prompt.offered, {}, library.learned)
    build = guidance.for_stage(library, plan, "build", request, library.settings.skill_budget)
    anywhere = {name for names in plan.skill_plan.values() for name in names}
    return {
        "Given by the model, to build": (build.names, tokens(build.text)),
        "Given by the model, to any stage": (anywhere, 0),
    }


def report(rows, collections, measure):
    results, ours = {}, set(os.listdir(BUILTIN))
    with_wanted = 0
    for row, sizer in each_row(rows, collections):
        library = sizer.library
        wanted = set(row["wanted"]) & {label(skill.path) for skill in library.all()}
        with_wanted += bool(wanted)
        for tier, (names, size) in measure(row, sizer).items():
            given = {label(library.get(name).path) for name in names}
            results.setdefault(tier, []).append(
                (
                    bool(given & wanted) if wanted else None,
                    bool(given & wanted - ours) if wanted - ours else None,
                    bool(given - wanted - set(row["tolerable"])),
                    size or None,
                )
            )
    print(f"{len(rows)} requests, {with_wanted} with a wanted skill\n")
    print("| | Wanted | Wanted, from a collection | Off-topic | Median tokens, when any |")
    print("|---|--:|--:|--:|--:|")
    for tier, found in results.items():
        hit, theirs, wrong, sizes = (
            [value for value in column if value is not None] for column in zip(*found, strict=True)
        )
        stray = f"{mean(wrong):.1%}" if tier.startswith(("Given offline", "Given by")) else ""
        size = f"{median(sizes):.0f}" if sizes else ""
        print(f"| {tier} | {mean(hit):.0%} | {mean(theirs):.0%} | {stray} | {size} |")


def fit(rows, collections):
    """Prints the weights of `relevance`. A tolerable skill counts neither way.

    Libraries differ in size and in how they were put together, so each request is seen with
    four: all of the collections, none, and a few skills in the user's folder or the project's.
    Half of those few are wanted by one of the project's requests, and the rest are drawn by lot.
    """
    folders = {label(str(path)): path.parent for path in sorted(collections.rglob("SKILL.md"))}
    chance = random.Random(0)

    def few(place, its_rows):
        wanted = sorted({name for row in its_rows for name in row["wanted"]} & folders.keys())
        names = {*chance.sample(wanted, len(wanted) // 2), *chance.sample(sorted(folders), 6)}
        return place, [folders[name] for name in sorted(names)]

    features, wanted = [], []
    for row, sizer in chain(
        each_row(rows, collections),
        each_row(rows, None),
        each_row(rows, None, partial(few, ".picked")),
        each_row(rows, None, partial(few, ".agents/skills")),
    ):
        for files in likely_files(row, sizer).values():
            ranking = relevance.rank(sizer.library, Request(row["text"]), files)
            for candidate in [] if ranking.about.minor_kind else ranking.candidates:
                if (name := label(candidate.skill.path)) not in row["tolerable"]:
                    features.append(candidate.features[1:])
                    wanted.append(name in row["wanted"])
    model = LogisticRegression(C=0.5, max_iter=1000).fit(features, wanted)
    print(tuple(np.round([*model.intercept_, *model.coef_[0]], 1).tolist()))


def write_prompts(rows, collections, folder):
    folder.mkdir(parents=True, exist_ok=True)
    texts = []
    for row, sizer in each_row(rows, collections):
        opening, _, rest = intake(row, sizer)[0].text.partition("\n\n")
        own, _, instructions = rest.rpartition(INSTRUCTIONS)
        texts.append(f"===== id: {row['id']}\n{own}")
    schema = json.dumps(model_answer.SCHEMA, separators=(",", ":"))
    (folder / "instructions.txt").write_text(
        f"{opening}\n\n[each prompt goes here]\n\n{INSTRUCTIONS}{instructions}\n\n"
        f"Schema of an answer: {schema}\n\n"
        'Write one line for each prompt to a .jsonl file: {"id": ..., "answer": {...}}\n'
    )
    for start in range(0, len(texts), PROMPTS_A_FILE):
        path = folder / f"prompts-{start // PROMPTS_A_FILE:02}.txt"
        path.write_text("".join(texts[start : start + PROMPTS_A_FILE]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("collections", type=Path)
    parser.add_argument("--write-prompts", type=Path, metavar="FOLDER")
    parser.add_argument("--answers", type=Path, metavar="FOLDER")
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--held-out", action="store_true", help="measure on the rows kept aside")
    part.add_argument("--fit", action="store_true", help="fit the weights on the tuning rows")
    args = parser.parse_args()
    rows = lines(DATA / ("held_out.jsonl" if args.held_out else "tuning.jsonl"))
    if args.fit:
        fit(rows, args.collections)
    elif args.write_prompts:
        write_prompts(rows, args.collections, args.write_prompts)
    elif args.answers:
        found = [line for path in sorted(args.answers.glob("*.jsonl")) for line in lines(path)]
        answers = {line["id"]: line["answer"] for line in found}
        if missing := [row["id"] for row in rows if row["id"] not in answers]:
            parser.error(f"{len(missing)} requests have no answer, such as {missing[0]}")
        report(rows, args.collections, lambda row, sizer: answered(row, sizer, answers[row["id"]]))
    else:
        report(rows, args.collections, offline)


if __name__ == "__main__":
    main()
