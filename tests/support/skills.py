"""Skills on disk, and libraries that read them."""

from sizeup.config import Settings
from sizeup.skills.library import Library

REFUNDS = "Issue refunds and chargebacks through the payment gateway."


def write_skill(folder, name, description="A skill.", body="Check things.", front=""):
    path = folder / name / "SKILL.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"---\nname: {name}\ndescription: {description}\n{front}---\n\n{body}\n")
    return path


def write_many(folder, number):
    for at in range(number):
        write_skill(folder, f"tool{at}", f"Operate the gadget{at} device.", f"Turn knob{at}.")


def own_skills(repo=None, **settings):
    """Every skill but the built-in ones, by name."""
    with Library(repo, Settings(**settings)) as library:
        return {s.name: library.get(s.name) for s in library.all() if s.origin != "builtin"}


def found(repo, text, limit=10):
    with Library(repo, Settings()) as library:
        return [hit.name for hit in library.search(text, limit)]
