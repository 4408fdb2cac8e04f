"""Infers what a skill is for from its name and description."""

from collections.abc import Collection
from typing import NamedTuple

from sizeup.request import words
from sizeup.skills import stack, subjects, text_search
from sizeup.skills.subjects import ANY, FIELDS

WORK = ("plan", "design", "build", "review")  # the stages of a skill about a subject

_STAGES_IN_NAMES = ("plan", "review", "compound_quality")
_MAIN_SUBJECT = 0.3  # the weight from which a subject gives a skill its issue type


class Profile(NamedTuple):
    """What a skill is matched with a request by."""

    subjects: dict[str, float]  # each from 0 to 1
    technologies: list[str]  # in its name
    mentions: list[str]  # other technologies, in its description
    name_terms: list[tuple[str, list[str]]]  # the other stems of its name, each with its subjects


class Purpose(NamedTuple):
    issue_types: tuple[str, ...]
    stages: tuple[str, ...]
    broad: bool  # it suits any work of its issue types, not one tool or product
    profile: Profile


def infer(name: str, description: str, *, pinned: bool, has_builtin_name: bool) -> Purpose:
    """`pinned`: its author named its issue types, which makes it broad."""
    summary = text_search.without_exclusions(description)
    name_words = subjects.in_name(name)
    described = subjects.in_description(summary)
    stage_words = {stage: subjects.listed(f"stage-{stage}") for stage in _STAGES_IN_NAMES}
    stages = tuple(
        stage for stage, marks in stage_words.items() if any(w in marks for w, _ in name_words)
    )
    fields = _whole_fields(name_words, subjects.listed("filler").union(*stage_words.values()))
    if fields is None:
        broad = False
    elif not fields:
        broad = bool(stages)  # The name is only a stage, as "writing-plans" is.
    else:
        broad = len(fields) == 1 and _covers_field(fields[0], described, has_builtin_name)

    about = _with_name(described, name_words)
    issue_types = (fields or (ANY,)) if broad else _issue_types(about)
    if not broad or fields:
        # A skill about a subject also serves whoever builds, whatever else its name suggests.
        stages = (*stages, "build") if stages else WORK
    broad |= pinned
    if has_builtin_name and not broad:
        # A built-in's name is so general that it says nothing of a narrow skill that shares it.
        name, name_words, about = "", [], described
    return Purpose(issue_types, stages, broad, _profile(name, name_words, summary, about, broad))


def _whole_fields(
    name_words: subjects.NameWords, ignored: Collection[str]
) -> tuple[str, ...] | None:
    """The fields in a name such as "secure-coding". None if any word is narrower than a field."""
    found: set[str] = set()
    for word, named in name_words:
        if word not in ignored:
            if word not in subjects.listed("whole") or named.isdisjoint(FIELDS):
                return None
            found |= named.intersection(FIELDS)
    return tuple(sorted(found))


def _covers_field(field: str, described: dict[str, float], has_builtin_name: bool) -> bool:
    """False if the description is about one part of the field, or about another matter."""
    parts = [weight for one, weight in described.items() if subjects.field(one) == field != one]
    whole = described.get(field, 0)
    return max(parts, default=0) <= whole and (whole > 0 or not has_builtin_name)


def _with_name(described: dict[str, float], name_words: subjects.NameWords) -> dict[str, float]:
    """A subject in the name outweighs any that is only in the description."""
    named = sorted({subject for _, found in name_words for subject in found})
    return described | {subject: 0.75 + described.get(subject, 0) / 2.8 for subject in named}


def _issue_types(about: dict[str, float]) -> tuple[str, ...]:
    main = sorted((one for one in about if about[one] >= _MAIN_SUBJECT), key=lambda s: -about[s])
    fields = dict.fromkeys(map(subjects.field, main))
    return tuple(one for one in fields if one in FIELDS and one != "feature")[:3]


def _profile(
    name: str, name_words: subjects.NameWords, summary: str, about: dict[str, float], broad: bool
) -> Profile:
    in_name = stack.named(name, f"For {summary}")
    ignored = subjects.listed("filler").union(*in_name.values())
    name_terms = [
        (term, sorted(named))
        for word, named in name_words
        if word not in ignored
        for term in words.terms(word)[:1]
    ]
    # In a broad skill's description, technologies are only examples.
    mentions = [] if broad else [one for one in stack.named(summary) if one not in in_name]
    return Profile(about, list(in_name), mentions, name_terms)
