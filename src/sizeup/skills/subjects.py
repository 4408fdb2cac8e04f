"""Reads what a request or a skill is about, by the table in data/subjects.txt."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence, Set
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from sizeup import file_kinds
from sizeup.request import Request, reading, words

GENERAL = "general"
ANY = "any"  # in a skill's issue types: it suits them all
FIELDS = (
    "security", "performance", "database", "frontend", "api", "infrastructure", "observability",
    "testing", "documentation", "architecture", "bug", "feature",
)  # fmt: skip
ISSUE_TYPES = (*FIELDS, GENERAL)

_SURE = 2.0  # a name or a sign in the headline. A hint counts half.
_DETAIL = 0.35  # the share that a cue keeps after the headline
_DETAIL_WORDS = 500
_NEAR = 5  # words between the two sides of "a+b"
_LEAD = 12  # words at the start of a description, where it says what the skill is
_ACTIVITIES = ("bug", "feature")  # these lead only when no subject does
_FILES_AS_WORDS = ("readme", "changelog", "dockerfile", "docker-compose")
_NEUTRAL = "=neutral"  # the list of phrases whose words would mislead one at a time
_CAMEL = re.compile("(?<=[a-z])(?=[A-Z])")
_NEGATED = re.compile(r"\b(?:can'?t|cannot|won'?t|(?:do|does|did|is|are|was|should|could)n'?t)\b")

NameWords = list[tuple[str, set[str]]]  # each word of a skill's name, with the subjects it names


class Topic(NamedTuple):
    issue_type: str
    strength: float
    evidence: tuple[str, ...]  # words of the request, or a likely file


class About(NamedTuple):
    """What a request is about."""

    topics: tuple[Topic, ...]  # its issue types, the leading one first
    minor_kind: Literal["slip", "chore"] | None  # only a typo (slip), or a rename or bump (chore)
    subjects: dict[str, float]  # from 0 to 1, by how plain the evidence is
    evidence: dict[str, tuple[str, ...]]  # for each subject

    @property
    def issue_type(self) -> str:
        return self.topics[0].issue_type if self.topics else GENERAL

    def topic_among(self, issue_types: Collection[str]) -> Topic | None:
        """The first of its topics that is one of these."""
        return next((topic for topic in self.topics if topic.issue_type in issue_types), None)


class _Match(NamedTuple):
    subject: str
    kind: str  # names, signs or hints
    places: tuple[int, ...]


class _Table(NamedTuple):
    parents: dict[str, str]
    lists: dict[tuple[str, str], list[str]]  # the cues of each subject and kind
    texts: dict[tuple[str, str], str]  # the same, as they are written
    vocabulary: frozenset[str]


@cache
def _table() -> _Table:
    with open(os.path.join(os.path.dirname(__file__), "data/subjects.txt"), encoding="utf-8") as f:
        lines = [line for line in f if line.strip() and line[0] != "#"]
    parents, texts = {}, {}
    subject = ""
    for line in lines:
        if line[0] != " ":
            subject, _, parent = line.strip().partition(" < ")
            parents[subject] = parent
            continue
        kind, _, listed = line.strip().partition(": ")
        texts[subject, kind] = listed
    lists = {key: text.split() for key, text in texts.items()}
    vocabulary = frozenset(words.split(" ".join(lines).replace("_", " ")))
    return _Table(parents, lists, texts, vocabulary)


@cache
def _cues_starting_with(word: str, only_names: bool) -> list[tuple[str, str, str]]:
    """Each such cue, after its subject and kind. A request needs few, so none is indexed ahead."""
    return [
        (subject, kind, cue)
        for (subject, kind), text in _table().texts.items()
        if word in text and kind != "packages"
        if not only_names or kind == "names" or subject == _NEUTRAL
        for cue in _table().lists[subject, kind]
        if word in cue and word in cue.lstrip("^").partition("+")[0].partition("_")[0].split("|")
    ]


@cache
def listed(name: str) -> frozenset[str]:
    """One of the table's plain word lists."""
    return frozenset(_table().lists[f"={name}", "signs"])


def field(subject: str) -> str:
    """The widest subject that `subject` is part of."""
    return _table().parents[subject] or subject


def names(subject: str) -> list[str]:
    """The words and phrases that authors use for a subject."""
    cues = _table().lists[subject, "names"]
    return [" ".join(word.partition("|")[0] for word in cue.split("_")) for cue in cues]


def of_project(signs: Set[str]) -> dict[str, bool]:
    """For each subject that dependencies and files can show, whether this project's do."""
    lists = _table().lists.items()
    return {one: not signs.isdisjoint(cues) for (one, kind), cues in lists if kind == "packages"}


def of_files(paths: Sequence[str]) -> set[str]:
    """The subjects that these files' names and folders name."""
    said = [word for path in paths for word in (*words.lowered(_CAMEL.sub(" ", path)), "")]
    return {match.subject for match in _matches(said, only_names=True)}


def of_request(request: Request, likely_files: Sequence[str] = ()) -> About:
    return _of_request(request.text, tuple(request.labels), *likely_files[:1])


@lru_cache(maxsize=8)
def _of_request(text: str, labels: tuple[str, ...], likeliest: str = "") -> About:
    read = reading.read(text)
    tasks = _tasks(_plain(read.title))
    minor_kinds = [_minor_kind(task) for task in tasks]
    if tasks and all(minor_kinds):
        return About((), "chore" if "chore" in minor_kinds else "slip", {}, {})
    kept = (task for task, minor_kind in zip(tasks, minor_kinds, strict=True) if not minor_kind)
    headline = [word for task in kept for word in task]
    if "Traceback (most recent call last)" in text:
        headline.append("traceback")
    for label in labels:
        headline += words.lowered(label)
    detail = _plain(read.words[len(read.title) :][:_DETAIL_WORDS])

    cues = _cues(headline, detail)
    if headline[:1] and headline[0] in listed("making"):
        cues.pop("bug", None)  # An error that new code should raise is no fault.
    elif read.report:
        cues["bug"].setdefault("how it is put", _SURE / 4)
    if (of_file := _field_of_file(likeliest)) in cues:
        cues[of_file][likeliest] = _SURE / 2
    strengths = {subject: sum(found.values()) for subject, found in cues.items()}
    evidence = {
        subject: tuple(sorted(found, key=found.__getitem__, reverse=True)[:3])
        for subject, found in cues.items()
    }
    topics = [
        Topic(name, strengths[name], evidence[name])
        for name in FIELDS
        if strengths.get(name, 0) >= (1 if name == "feature" else _SURE)
    ]
    topics.sort(key=lambda topic: (topic.issue_type in _ACTIVITIES, -topic.strength))
    writing = [topic for topic in topics if topic.issue_type == "documentation"]
    if writing and len(tasks) == 1 and (topics[0] in writing or headline[0] == "document"):
        topics = writing  # Writing about a subject is not work on it.
    elif not topics and headline[:1] == ["fix"]:
        topics = [Topic("bug", 1.0, ("fix",))]
    subjects = {name: min(1.0, (strength / 3) ** 1.3) for name, strength in strengths.items()}
    if topics and topics == writing:
        subjects = {s: w if field(s) == "documentation" else w / 3 for s, w in subjects.items()}
    return About(tuple(topics), None, subjects, evidence)


def in_description(description: str) -> dict[str, float]:
    """The subjects that a skill's description names, with more weight for those at its start."""
    found: dict[str, float] = defaultdict(float)
    for match in _matches(words.lowered(description)[:150], only_names=True):
        found[match.subject] += 0.4 if match.places[0] < _LEAD else 0.15
    return {subject: min(weight, 0.7) for subject, weight in found.items()}


def in_name(name: str) -> NameWords:
    title = words.lowered(name)
    named: list[set[str]] = [set() for _ in title]
    # The longest phrase has its words to itself: "load testing" is not about testing.
    longest = [0] * len(title)
    for match in sorted(_matches(title, only_names=True), key=lambda match: -len(match.places)):
        if all(longest[at] <= len(match.places) for at in match.places):
            for at in match.places:
                longest[at] = len(match.places)
                named[at].add(match.subject)
    return list(zip(title, named, strict=True))


def _cues(headline: list[str], detail: list[str]) -> dict[str, dict[str, float]]:
    """For each subject, the words that point to it and what each is worth."""
    cues: dict[str, dict[str, float]] = defaultdict(dict)
    for said, share in ((headline, 1.0), (detail, _DETAIL)):
        taken: dict[str, set[int]] = defaultdict(set)
        found = _matches(said, opens=said is headline)
        matches = [match for match in found if not match.subject.startswith("=")]
        # A word counts once for a subject, in the surest cue that holds it.
        for match in sorted(matches, key=lambda match: (match.kind == "hints", -len(match.places))):
            if match.kind == "hints" and said is detail and match.subject != "bug":
                continue
            worth = share * _SURE / (2 if match.kind == "hints" else 1)
            if (match.subject, match.kind) == ("injection", "names"):
                worth = 2 * _SURE  # "XSS" leaves no doubt, wherever it stands.
            for subject in {match.subject, field(match.subject)}:
                if taken[subject].isdisjoint(match.places):
                    taken[subject].update(match.places)
                    cues[subject].setdefault(" ".join(said[at] for at in match.places), worth)
    for word in headline:
        if word.endswith(("error", "exception")) and word not in ("error", "exception"):
            cues["bug"][word] = _SURE
    return cues


def _matches(said: list[str], *, only_names: bool = False, opens: bool = False) -> list[_Match]:
    """The cues that occur in `said`. With `opens`, it is the start of a request."""
    forms = list(map(_forms, said))
    found = [
        _Match(subject, kind, places)
        for at, here in enumerate(forms)
        for form in here
        for subject, kind, cue in _cues_starting_with(form, only_names)
        if (cue[0] != "^" or (opens and not at)) and (places := _places(cue, forms, at))
    ]
    neutral = {at for match in found if match.subject == _NEUTRAL for at in match.places}
    return [
        match
        for match in found
        if match.subject != _NEUTRAL and (len(match.places) > 1 or match.places[0] not in neutral)
    ]


def _places(cue: str, forms: list[tuple[str, ...]], at: int) -> tuple[int, ...]:
    """Where the words of `cue` stand, if it starts at `at`."""
    first, *others = _parsed(cue)
    if not _phrase_is_at(first, forms, at):
        return ()
    places = list(range(at, at + len(first)))
    for phrase in others:
        near = range(max(0, at - _NEAR), min(len(forms), at + len(first) + _NEAR))
        start = next((n for n in near if n not in places and _phrase_is_at(phrase, forms, n)), None)
        if start is None:
            return ()
        places += range(start, start + len(phrase))
    return tuple(sorted(places))


def _phrase_is_at(phrase: list[frozenset[str]], forms: list[tuple[str, ...]], at: int) -> bool:
    here = forms[at : at + len(phrase)]
    return len(here) == len(phrase) and not any(map(frozenset.isdisjoint, phrase, here))


@cache
def _parsed(cue: str) -> list[list[frozenset[str]]]:
    """A cue's phrases. Each is a list of words, and each word a set of alternatives."""
    phrases = cue.lstrip("^").split("+")
    return [[frozenset(word.split("|")) for word in phrase.split("_")] for phrase in phrases]


@lru_cache(maxsize=50_000)
def _forms(word: str) -> tuple[str, ...]:
    """The table's words that `word` is, or is a longer form of.

    By stems alone, "author" and "access" would read as authorization and accessibility.
    """
    vocabulary = _table().vocabulary
    if word[:1].isdigit() and (word not in vocabulary or (word.isdigit() and len(word) < 3)):
        return ("0",)
    starts = (word[:end] for end in range(max(3, len(word) - 6), len(word)))
    shorter = [form for s in starts for form in (s, s + "e", s + "y") if form in vocabulary]
    same = (form for form in shorter if words.stem(form) == words.stem(word))
    return tuple(vocabulary & {word, *same})


def _plain(said: Sequence[str]) -> list[str]:
    """The reader's words in their parts, without paths and quotations."""
    return [part for word in said for part in _parts(word)]


def _parts(word: str) -> Iterator[str]:
    if word.startswith(reading.NAME):
        word = word[1:]
        if word.startswith(_FILES_AS_WORDS):
            word = word.partition(".")[0]
        elif word != "ci/cd" and not _forms(word):
            return
    yield from words.lowered(_NEGATED.sub("not", word).removesuffix("'s").replace(",", ""))


def _tasks(headline: list[str]) -> list[list[str]]:
    """Splits "fix a typo and add a test" into its two tasks."""
    tasks: list[list[str]] = []
    for at, word in enumerate(headline):
        if not tasks or (word in listed("further") and headline[at - 1] in ("and", "then")):
            tasks.append([])
        tasks[-1].append(word)
    return tasks


def _minor_kind(task: list[str]) -> Literal["slip", "chore"] | None:
    matches = _matches(task)
    if any(match.subject == "=grave" for match in matches):
        return None
    # Further in, the word is the subject of other work: "add a dialog to rename a file".
    early = {m.subject: task[m.places[-1]] for m in matches if m.places[-1] < 6}
    making = task[0] in listed("making")
    if ("=slip" in early or "typo" in task[-2:]) and not making:
        return "slip"
    chore = early.get("=chore")
    return "chore" if chore and (not making or chore in ("comment", "gitignore")) else None


def _field_of_file(path: str) -> str:
    if file_kinds.is_frontend(path):
        return "frontend"
    if file_kinds.is_schema(path):
        return "api" if path.endswith((".proto", ".graphql")) else "database"
    if path.startswith(".github/workflows/") or path.endswith((".tf", "Dockerfile")):
        return "infrastructure"
    return ""
