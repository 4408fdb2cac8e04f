"""Every skill that this project can use, with what past runs say about each."""

import json
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from sizeup.config import Settings
from sizeup.errors import UsageError, did_you_mean
from sizeup.history.learned import Learned, State
from sizeup.records import SKILL_STAGES
from sizeup.request import Request
from sizeup.skills import mentions, skill_folders, stack, text_search
from sizeup.skills.profiles import Profile
from sizeup.skills.skill import (
    BUILTIN,
    FILE_NAME,
    Skill,
    Unreadable,
    builtin_names,
    read,
    read_parts,
    slug,
)
from sizeup.skills.skill_index import SkillIndex
from sizeup.sqlite_index import ColdIndex
from sizeup.workspace.git import Repo

T = TypeVar("T")

_MOST_MENTIONS = 300
_REMEMBERED = 8


class Hit(NamedTuple):
    name: str
    score: float  # from 0 to 1
    path: str


class Match(NamedTuple):
    skill: Skill
    profile: Profile
    score: float  # of the search, from 0 to 1


class Candidates(NamedTuple):
    matches: list[Match]
    holders: Mapping[str, int]  # how many skills have each tag
    size: int
    installed: int  # how many skills are not built in


class Library:
    """Without `wait`, a large index that is out of date is left to another process.

    The library is then not `complete`: it finds nothing, and `get` knows only built-in skills.
    """

    def __init__(
        self,
        repo: Repo | None,
        settings: Settings,
        wait: bool = True,
        progress: Callable[[str], None] | None = None,
    ) -> None:
        self.repo, self.settings = repo, settings
        nowhere = Repo("", os.devnull, os.devnull)  # outside a repository there is no history
        self.learned = Learned(repo or nowhere, timeout=2 if wait else 0.05)
        self._wait, self._progress = wait, progress
        self._stack = ExitStack()
        self._index: SkillIndex | None = None
        self._cold = False
        self._states: dict[str, State] = {}
        self._switches: skill_folders.Switches | None = None
        self._remembered: dict[Hashable, Any] = {}
        self.project = stack.Project(repo.root if repo else None)

    def __enter__(self) -> "Library":
        self.refresh()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def refresh(self) -> None:
        """Looks at the folders and the history again."""
        self._stack.close()
        self._index, self._cold, self._switches = None, False, None
        self._remembered = {}
        self._states = self._stack.enter_context(self.learned).states()

    def remember(self, key: Hashable, work: Callable[[], T]) -> T:
        """The result of `work`, kept until the next refresh. One request is asked about often."""
        if key not in self._remembered:
            if len(self._remembered) >= _REMEMBERED:
                self._remembered.clear()
            self._remembered[key] = work()
        return self._remembered[key]  # type: ignore[no-any-return]

    @property
    def index(self) -> SkillIndex:
        """Made on first use, so that work which needs no skills pays for none."""
        if not self._index:
            found = skill_folders.scan(skill_folders.places(self.repo, self.settings.skill_dirs))
            self._index = SkillIndex(
                self.repo, found, self._wait, self._progress, self._index_in_background
            )
            self._stack.callback(self._index.close)
        return self._index

    @property
    def complete(self) -> bool:
        if not self._cold:
            with self._noting_if_cold():
                self.index.ready()
        return not self._cold

    @property
    def problems(self) -> list[tuple[str, str]]:
        """Each file or configured folder that is not as its owner meant, and why."""
        missing = [
            (place.folder, "No such folder; correct skill_dirs.")
            for place in skill_folders.places(self.repo, self.settings.skill_dirs)
            if place.origin == "configured" and not os.path.isdir(place.folder)
        ]
        return missing + (self.index.problems() if self.complete else [])

    @property
    def score_beyond_chance(self) -> float:
        """The search score from which a skill matches by more than chance."""
        return text_search.score_beyond_chance(self.index.sizes()[0] if self.complete else 0)

    def get(self, name: str) -> Skill | None:
        """The skill with its body, in whatever state it is."""
        with suppress(Unreadable):
            for skill, _ in self._by_names([name.encode(errors="replace").decode()]).values():
                return skill._replace(body=read_parts(skill.path)[1])
            if self._cold and name in builtin_names():
                return self._read_builtin(name)
        return None

    def listed(self, names: Sequence[str]) -> list[Skill]:
        """The usable ones of these skills, in the same order, without their bodies."""
        skills = [skill for skill, _ in self._by_names(names).values()]
        found = {skill.name: skill for skill in (self.builtin() if self._cold else skills)}
        return [found[name] for name in names if name in found and found[name].usable]

    def builtin(self) -> list[Skill]:
        """The usable built-in skills, read from their files and not from the index."""
        return [skill for skill in map(self._read_builtin, builtin_names()) if skill.usable]

    def require(self, name: str) -> Skill:
        """The skill that a user asked for by name."""
        if skill := self.get(name) or self.get(slug(name)):
            return skill
        near = did_you_mean(slug(name), [skill.name for skill in self.all()])
        remedy = near or "`sizeup skills list` names them all."
        raise UsageError(f"There is no skill named {name!r:.80}.", remedy)

    def all(self) -> list[Skill]:
        """Every skill by name, in whatever state, without its body."""
        return sorted(skill for skill, _ in self._select("1").values())

    def refinements(self, name: str) -> tuple[str, ...]:
        return self.learned.refinements(name)

    def search(self, text: str, limit: int = 10) -> list[Hit]:
        found = self.match(text, limit)
        return [Hit(skill.name, round(score, 4), skill.path) for skill, score in found]

    def match(self, text: str, limit: int) -> list[tuple[Skill, float]]:
        """The usable skills whose words fit `text` best, best first, without their bodies."""
        sums = self._scores(text)
        order = [number for number in text_search.ordered(sums) if sums[number]]
        found: list[tuple[Skill, float]] = []
        step = min(limit, 1000) + 5
        for start in range(0, len(order), step):
            page = self._select(f"id IN ({','.join(map(str, order[start : start + step]))})")
            found += [(s, text_search.score(sums[n])) for n, (s, _) in page.items() if s.usable]
            if len(found) >= limit:
                break
        return sorted(found, key=lambda pair: (-pair[1], pair[0].name))[:limit]

    def candidates(
        self, text: str, tags: Mapping[str, float], limit: int, issue_type: str
    ) -> Candidates:
        """The `limit` best fits to the words and tags, with all broad or helpful skills."""
        sums = self._scores(text)
        with self._noting_if_cold():
            tagged = self.index.tagged(tags) if sums else []
            size, installed = self.index.sizes()
            if size <= limit:
                found = self._select("1")
            else:
                found = self._select(f"id IN ({_best_ids(sums, tagged, tags, limit)})")
                found |= self._select("broad")
            helpful = {
                name for s in SKILL_STAGES for name in self.learned.favourites(issue_type, s)
            }
            found |= self._by_names(helpful)
            matches = [
                Match(skill, profile, text_search.score(sums[number]) if number < len(sums) else 0)
                for number, (skill, profile) in found.items()
                if skill.usable
            ]
            return Candidates(matches, Counter(tag for tag, _, _ in tagged), size, installed)
        return Candidates([], {}, 0, 0)

    def named(self, request: Request) -> list[Skill]:
        """The skills that the user calls for by name, manual ones too. A stranger calls none."""
        if not request.trusted or not self.settings.skills:
            return []
        said = list(dict.fromkeys(mentions.possible_names(request.text)))[:_MOST_MENTIONS]
        found = {skill.name: skill for skill, _ in self._by_names(said).values() if skill.enabled}
        # Of "the code review skill", a skill called "review" is only the end.
        longest = (n for n in found if not any(other.endswith(f"-{n}") for other in found))
        return [found[name] for name in sorted(longest, key=said.index)]

    def _read_builtin(self, name: str) -> Skill:
        return self._with_state(read(os.path.join(BUILTIN, name, FILE_NAME), "builtin")[0])

    def _scores(self, text: str) -> list[float]:
        """Each skill's search sum by its id."""
        if not self._cold:
            with self._noting_if_cold():
                return self.index.rank(text)[0]
        return []

    def _by_names(self, names: Collection[str]) -> dict[int, tuple[Skill, Profile]]:
        return self._select(f"name IN ({','.join('?' * len(names))})", names) if names else {}

    def _select(
        self, where: str, values: Collection[object] = ()
    ) -> dict[int, tuple[Skill, Profile]]:
        if not self._cold:
            with self._noting_if_cold():
                rows = self.index.skills(where, values).items()
                return {
                    number: (self._with_state(skill), profile) for number, (skill, profile) in rows
                }
        return {}

    def _with_state(self, skill: Skill) -> Skill:
        """The skill with what the history and the user's settings say about it."""
        if self._switches is None:
            self._switches = skill_folders.switches(self.repo, self.settings.disabled_skills)
        found = self.index.files.get(skill.path)
        skill = self._switches.apply(skill, found[0].plugin if found else "")
        state = self._states.get(skill.name)
        if skill.origin == "generated":
            return skill._replace(state=state or "held")
        # Any other state is that of a generated skill which this one has replaced.
        return skill._replace(state=state) if state == "archived" else skill

    def _index_in_background(self) -> None:
        """Builds the index in a process of its own, which runs this module."""
        from sizeup.process import detach  # It loads psutil, which a warm index never needs.

        where = skill_folders.places(self.repo, self.settings.skill_dirs)
        configured = [place.folder for place in where if place.origin == "configured"]
        detach("sizeup.skills.library", json.dumps([self.repo, configured]))

    @contextmanager
    def _noting_if_cold(self) -> Iterator[None]:
        try:
            yield
        except ColdIndex:
            self._cold = True


def _best_ids(
    sums: list[float], tagged: list[tuple[str, int, float]], tags: Mapping[str, float], limit: int
) -> str:
    """The ids of the skills with the best rough scores, as an SQL list."""
    rough = defaultdict(float, dict.fromkeys(text_search.ordered(sums)[:limit], 0.0))
    for tag, number, weight in tagged:
        rough[number] += weight * tags[tag]
    for number in rough:
        rough[number] += 3 * text_search.score(sums[number]) if number < len(sums) else 0
    return ",".join(map(str, sorted(rough, key=rough.__getitem__, reverse=True)[:limit]))


def prepare(repo: Repo, settings: Settings, progress: Callable[[str], None] | None = None) -> None:
    """Brings the index up to date, or leaves that to another process if it would take long."""
    with Library(repo, settings, wait=False) as library:
        if not library.complete and progress:
            progress("Indexing skills")


if __name__ == "__main__":
    paths, folders = json.loads(sys.argv[1])
    with Library(Repo(*paths) if paths else None, Settings(skill_dirs=tuple(folders))) as warming:
        warming.index.ready()
