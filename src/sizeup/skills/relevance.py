"""Ranks skills by how likely each is to be wanted for a request in one repository.

People name symptoms, and leave the stack unsaid. So search scores are joined with the subjects of
request and skill, and with the project's technologies, in one logistic model.
"""

from collections.abc import Iterable, Mapping, Sequence
from math import log, sqrt
from operator import mul
from typing import NamedTuple

from sizeup.file_kinds import any_matches
from sizeup.request import Request, reading, words
from sizeup.skills import stack, subjects, text_search
from sizeup.skills.library import Library, Match
from sizeup.skills.profiles import Profile
from sizeup.skills.skill import Skill
from sizeup.skills.subjects import About


class Features(NamedTuple):
    """What speaks for or against one skill. As weights, what each adds to the log odds."""

    constant: float
    words: float  # its search score for the request
    subject: float  # how well its subjects meet the request's
    field: float  # the same for whole fields, such as security
    topic_strength: float  # for a broad skill: how plainly the request is of its issue type
    leading_topic: float  # for a broad skill: that issue type is the request's main one
    subject_in_files: float  # the likely files are named for one of its subjects
    subject_in_project: float  # above 0 if the dependencies show one, below if they lack it
    whole_name_said: float  # the request has every telling word of its name
    name_meant: float  # the share of its name that the request is about
    name_unsaid: float  # the number of words in its name that the request neither says nor means
    technology_touched: float  # the request or its likely files use a technology in its name
    technology_used: float  # the project does; both count more for a technology few skills name
    technology_missing: float  # the share of those technologies that the project does not use
    mentions_missing: float  # its description names technologies, and the project has none
    builtin: float
    projects_own: float  # it was written for this project
    few_skills: float  # the fewer skills a user has, the more each was picked for their work


# `python -m benchmarks.typed_skills COLLECTIONS --fit` prints these.
WEIGHTS = Features(
    -5.7, 6.3, 4.7, 2.3, 1.0, 1.8, 1.1, 0.7, 0.7, 1.1, -0.6, 1.1, 1.3, -2.3, -1.2, 0.1, 0.2, 1.3
)  # fmt: skip
SURE = 0.6  # the log odds from which a skill is given; about 4% of requests then get a wrong one

_CANDIDATES = 45
_REQUEST_CHARACTERS = 3000
_LEADING_FILES = 3
_WHOLE_NAME_BONUS = 0.1  # added to a search score when the request says the skill's whole name


class Candidate(NamedTuple):
    skill: Skill  # without its body
    odds: float  # the logarithm of the odds that it is wanted
    features: Features
    profile: Profile


class Ranking(NamedTuple):
    """The usable skills that suit the project, best first, and what they were held against."""

    candidates: list[Candidate]
    about: About
    terms: Mapping[str, str]  # each of the request's stems, to a word as it was written
    technologies: frozenset[str]  # of the project and the request

    def evidence(self, candidate: Candidate) -> tuple[str, ...]:
        """The words of the request and the technologies that point to a candidate."""
        about, profile = self.about, candidate.profile
        shared = sorted(profile.subjects.keys() & about.subjects.keys() - {"feature", "bug"})
        shared.sort(key=lambda subject: -profile.subjects[subject] * about.subjects[subject])
        found = [self.terms[term] for term, _ in profile.name_terms if term in self.terms]
        found += [cue for subject in shared[:2] for cue in about.evidence[subject]]
        found += [one for one in profile.technologies if one in self.technologies]
        return tuple(dict.fromkeys(found))[:5]


class _Context(NamedTuple):
    """What each skill is compared with."""

    about: About
    terms: Mapping[str, str]
    touched: frozenset[str]  # the technologies of the request and its likely files
    used: frozenset[str]  # those, and the rest of the project's
    in_repository: bool
    subjects_in_files: set[str]
    subjects_in_project: Mapping[str, bool]
    rarity: Mapping[str, float]  # of each technology among the skills' names, from 0 to 1
    installed: int  # how many skills are not built in


def rank(library: Library, request: Request, likely_files: Sequence[str]) -> Ranking:
    """Ranks every broad skill, and the few dozen others that a quick look favours."""
    return library.remember(
        (request, tuple(likely_files)), lambda: _rank(library, request, likely_files)
    )


def _rank(library: Library, request: Request, likely_files: Sequence[str]) -> Ranking:
    about = subjects.of_request(request, likely_files)
    read = reading.read(request.text)
    prose = " ".join(w for w in read.prose[:_REQUEST_CHARACTERS].split() if "://" not in w)
    terms = {term: word.lower() for word in words.split(prose) for term in words.terms(word)}
    project = library.project.stack(likely_files)
    touched = project.touched | stack.with_implied(stack.named(prose))
    in_files = subjects.of_files(likely_files[:_LEADING_FILES])
    in_project = subjects.of_project(project.signs)
    fields = {subjects.field(subject) for subject in about.subjects}
    tags = {
        **dict.fromkeys(project.used, 0.3),
        **dict.fromkeys(filter(in_project.get, in_project), 0.3),
        **dict.fromkeys(in_files, 0.5),
        **dict.fromkeys(touched, 0.7),
        **{subject: w / (2 if subject in fields else 1) for subject, w in about.subjects.items()},
    }
    found = library.candidates(request.text, tags, _CANDIDATES, about.issue_type)
    size = max(found.size, 2)
    context = _Context(
        about,
        terms,
        touched,
        used=project.used | touched,
        in_repository=bool(library.repo),
        subjects_in_files=in_files,
        subjects_in_project=in_project,
        rarity={tag: 1 - log(holders) / log(size) for tag, holders in found.holders.items()},
        installed=found.installed,
    )
    files = (*likely_files, *read.paths)
    stack_is_known = any(map(stack.is_essential, project.used))
    matches = [
        match
        for match in found.matches
        if not (stack_is_known and _is_for_another_stack(match.profile, context.used))
        if not match.skill.paths or any_matches(match.skill.paths, files)
    ]
    plain = _plain_match(matches, terms, size)
    candidates = []
    for match in matches:
        features = _features(match, context)
        odds = sum(map(mul, WEIGHTS, features))
        odds = max(odds, SURE) if match is plain else odds
        candidates.append(Candidate(match.skill, odds, features, match.profile))
    candidates.sort(key=lambda candidate: (-candidate.odds, candidate.skill.name))
    return Ranking(candidates, about, terms, context.used)


def _plain_match(matches: list[Match], terms: Mapping[str, str], size: int) -> Match | None:
    """The best search match, if it is too good to be chance or is the project's skill by name.

    This finds skills on matters that the table of subjects does not know, such as a team's own.
    """
    best = max(matches, key=lambda match: match.score, default=None)
    if not best or best.skill.broad:
        return None
    name = best.profile.name_terms
    says_name = bool(name) and all(term in terms for term, _ in name)
    if says_name and best.skill.is_projects_own:
        return best
    score = best.score + _WHOLE_NAME_BONUS * says_name
    return best if score >= text_search.score_beyond_chance(size) else None


def _is_for_another_stack(profile: Profile, used: frozenset[str]) -> bool:
    return any(stack.is_essential(one) for one in profile.technologies if one not in used)


def _features(match: Match, context: _Context) -> Features:
    skill, profile, score = match
    wanted, used = context.about.subjects, context.used
    narrow = wide = in_files = in_project = not_in_project = 0.0
    for subject, weight in profile.subjects.items():
        if subject in subjects.FIELDS:
            wide = max(wide, weight * wanted.get(subject, 0) * (subject != "feature"))
        else:
            narrow += (weight * wanted.get(subject, 0)) ** 2
            wide = max(wide, weight * wanted.get(subjects.field(subject), 0) / 2)
        if subject in context.subjects_in_files:
            in_files = max(in_files, weight)
        if context.subjects_in_project.get(subject):
            in_project = max(in_project, weight)
        elif subject in context.subjects_in_project:
            not_in_project = max(not_in_project, weight)
    said = [term in context.terms for term, _ in profile.name_terms]
    meant = [max([0, *(wanted.get(one, 0) for one in named)]) for _, named in profile.name_terms]
    topic = context.about.topic_among(skill.issue_types) if skill.broad else None
    named, mentioned = profile.technologies, profile.mentions
    # Outside a repository nothing can be missing, and a broad skill needs no particular stack.
    can_miss = context.in_repository and not skill.broad
    installed = skill.origin != "builtin"

    def rarest(among: Iterable[str]) -> float:
        return max([0, *(context.rarity.get(one, 0) for one in named if one in among)])

    return Features(
        constant=1.0,
        words=score,
        subject=sqrt(narrow),
        field=wide,
        topic_strength=min(topic.strength, 5) / 4 if topic else 0.0,
        leading_topic=bool(topic and topic.issue_type == context.about.issue_type),
        subject_in_files=in_files,
        subject_in_project=in_project - can_miss * not_in_project,
        whole_name_said=bool(said) and all(said) and not skill.broad,
        name_meant=sum(meant) / (len(meant) or 1),
        name_unsaid=min(len(said) - sum(map(max, said, meant)), 3.0),
        technology_touched=rarest(context.touched) if named else 0.0,
        technology_used=rarest(used) if named else 0.0,
        technology_missing=can_miss * len(set(named) - used) / (len(named) or 1),
        mentions_missing=bool(mentioned and can_miss and used.isdisjoint((*named, *mentioned))),
        builtin=not installed,
        projects_own=skill.is_projects_own,
        few_skills=installed * 3 / sqrt(max(context.installed, 5)),
    )
