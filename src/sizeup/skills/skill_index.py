"""The skill index on disk. An update reads only the files that changed."""

import json
import os
import sqlite3
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

import sizeup
from sizeup.skills import skill, text_search
from sizeup.skills.profiles import Profile
from sizeup.skills.skill import Skill, Unreadable, read_parts, slug
from sizeup.skills.skill_folders import Files, Listing
from sizeup.skills.text_search import IMPACT_BITS, Text
from sizeup.sqlite_index import ColdIndex, Progress, SqliteIndex
from sizeup.workspace.git import Repo

FILE = "skills.db"
FEW = 40  # so many changed files are read even by a caller who does not wait

_HELD_KEYS = 300_000  # whose postings are gathered in memory, about 60 MB


class SkillIndex(SqliteIndex):
    VERSION = 4  # Raise it, too, when data/ or what is inferred from a skill changes.
    # `name` is null for a file that is unreadable, or hidden by another of the same name.
    # A tag is one of a skill's subjects, or a technology in its name.
    TABLES = """
        CREATE TABLE skills (
            id INTEGER PRIMARY KEY, path BLOB, stamp TEXT, problem TEXT, name TEXT, own_name TEXT,
            description TEXT, origin TEXT, broad INTEGER, manual INTEGER, traits TEXT
        );
        CREATE INDEX by_name ON skills (name);
        CREATE INDEX broad ON skills (broad) WHERE broad;
        CREATE TABLE tags (tag TEXT, id INTEGER, weight REAL, PRIMARY KEY (tag, id)) WITHOUT ROWID;
        CREATE TABLE terms (id INTEGER PRIMARY KEY, keys BLOB, body BLOB);
        CREATE TABLE postings (key INTEGER PRIMARY KEY, holders BLOB);
        CREATE TABLE summary (signature TEXT, skills INTEGER, last_id INTEGER, installed INTEGER)
    """

    def __init__(
        self,
        repo: Repo | None,
        listing: Listing,
        wait: bool,
        progress: Progress,
        warmer: Callable[[], object] | None = None,
    ) -> None:
        # Each worktree has its own project skills, so its own index.
        git_dir = repo.git_dir if repo else None
        super().__init__(FILE, git_dir, wait=wait, progress=progress, warmer=warmer)
        self.files = listing.files
        self._signature = f"{sizeup.__version__} {listing.signature}"

    def ready(self) -> None:
        self.read(lambda _: None)

    def skills(
        self, where: str = "1", values: Iterable[object] = ()
    ) -> dict[int, tuple[Skill, Profile]]:
        """The skills that meet an SQL condition, by id, without their bodies."""
        select = (
            "SELECT id, name, description, path, origin, broad, manual, traits"
            f" FROM skills WHERE name NOT NULL AND ({where})"
        )
        bound = tuple(values)
        return self.read(lambda db: {row[0]: _skill(*row[1:]) for row in db.execute(select, bound)})

    def sizes(self) -> tuple[int, int]:
        """How many skills can be searched, and how many of those are not built in."""
        skills, installed = self.read(
            lambda db: tuple(db.execute("SELECT skills, installed FROM summary").fetchone())
        )
        return skills, installed

    def tagged(self, tags: Collection[str]) -> list[tuple[str, int, float]]:
        """Each of these tags with a skill that has it, and how much it marks that skill."""
        select = f"SELECT * FROM tags WHERE tag IN ({','.join('?' * len(tags))})"
        return self.read(lambda db: db.execute(select, tuple(tags)).fetchall())

    def problems(self) -> list[tuple[str, str]]:
        select = "SELECT path, problem FROM skills WHERE problem NOT NULL ORDER BY path"
        return self.read(lambda db: [(os.fsdecode(path), why) for path, why in db.execute(select)])

    def rank(
        self, text: str, weights: Sequence[float] = text_search.WEIGHTS
    ) -> text_search.Ranking:
        asked = text_search.Query(text)
        keys = ",".join(str(key) for terms in asked.fields for key in terms)

        def work(db: sqlite3.Connection) -> text_search.Ranking:
            def stored(number: int) -> tuple[bytes, bytes]:
                ((keys, body),) = db.execute("SELECT keys, body FROM terms WHERE id = ?", (number,))
                return keys, body

            ((skills, last_id),) = db.execute("SELECT skills, last_id FROM summary")
            postings = dict(db.execute(f"SELECT * FROM postings WHERE key IN ({keys})"))
            return text_search.rank(asked, postings, stored, skills, last_id, weights)

        return self.read(work)

    def is_fresh(self, db: sqlite3.Connection) -> bool:
        return db.execute("SELECT signature FROM summary").fetchall() == [(self._signature,)]

    def update(self, db: sqlite3.Connection) -> None:
        files = self.files
        kept, gone = set(), []
        for number, stored, stamp in db.execute("SELECT id, path, stamp FROM skills"):
            if (path := os.fsdecode(stored)) in files and files[path][1] == stamp:
                kept.add(path)
            else:
                gone.append(number)
        if len(gone) > len(kept):  # Starting again is quicker than picking most of it apart.
            self._announce_or_refuse(len(files))
            kept, gone = set(), []
            for table in ("skills", "tags", "terms", "postings"):
                db.execute(f"DELETE FROM {table}")
        else:
            self._announce_or_refuse(max(len(files) - len(kept), len(gone)))
        _remove_from_search(db, gone)
        db.executemany("DELETE FROM skills WHERE id = ?", zip(gone))
        db.execute("DELETE FROM tags WHERE id NOT IN (SELECT id FROM skills)")
        taken = {name for (name,) in db.execute("SELECT own_name FROM skills")}
        _add_to_search(
            db, _insert_skills(db, files, [path for path in files if path not in kept], taken)
        )
        _assign_names(db, files)
        hidden = db.execute("SELECT id FROM terms JOIN skills USING (id) WHERE name IS NULL")
        _remove_from_search(db, [number for (number,) in hidden])
        _add_to_search(db, _newly_named(db))
        db.execute("DELETE FROM summary")
        db.execute(
            "INSERT INTO summary SELECT ?, count(), ifnull(max(id), 0), total(origin != 'builtin')"
            " FROM terms JOIN skills USING (id)",
            (self._signature,),
        )

    def _announce_or_refuse(self, changed: int) -> None:
        """Reading many files is long work, which a caller who does not wait leaves to others."""
        if changed > FEW and not self.wait:
            raise ColdIndex
        if changed > FEW and self.progress:
            self.progress(f"Indexing {changed:,} skills")


def _skill(
    name: str, description: str, path: bytes, origin: Any, broad: int, manual: int, traits: str
) -> tuple[Skill, Profile]:
    issue_types, stages, attended, pinned, paths, profile = json.loads(traits)
    return Skill(
        name,
        description,
        "",
        os.fsdecode(path),
        origin,
        tuple(issue_types),
        tuple(stages),
        bool(broad),
        bool(manual),
        attended,
        tuple(paths),
        pinned=pinned,
    ), Profile(*profile)


def _insert_skills(
    db: sqlite3.Connection, files: Files, paths: list[str], taken: set[str]
) -> Iterator[tuple[int, Text]]:
    """Adds a row for each path, and yields its text for search unless its name is taken."""
    for path in paths:
        place, stamp = files[path]
        try:
            one, profile, warning = skill.read_for_index(path, place.origin)
        except Unreadable as error:
            _insert(db, path=os.fsencode(path), stamp=stamp, problem=f"Skipped: {error}.")
            continue
        number = _insert(
            db,
            path=os.fsencode(path),
            stamp=stamp,
            problem=warning or None,
            own_name=one.name,
            description=one.description,
            origin=one.origin,
            broad=one.broad,
            manual=one.manual,
            traits=json.dumps(
                [one.issue_types, one.stages, one.attended, one.pinned, one.paths, profile]
            ),
        )
        tags = profile.subjects | dict.fromkeys(profile.technologies, 1.0)
        db.executemany(f"INSERT INTO tags VALUES (?, {number}, ?)", tags.items())
        if one.name not in taken and not one.manual:
            yield number, text_search.text_of(one.name, one.description, one.body)
        taken.add(one.name)


def _insert(db: sqlite3.Connection, **row: object) -> int:
    insert = f"INSERT INTO skills ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
    return db.execute(insert, tuple(row.values())).lastrowid or 0


def _newly_named(db: sqlite3.Connection) -> Iterator[tuple[int, Text]]:
    """The texts that search lacks: of skills whose name was taken, and that now have one."""
    for number, name, description, path in db.execute(
        "SELECT id, own_name, description, path FROM skills"
        " WHERE name NOT NULL AND NOT manual AND id NOT IN (SELECT id FROM terms)"
    ).fetchall():
        try:
            body = read_parts(os.fsdecode(path))[1]
        except Unreadable:
            body = ""  # It changed a moment ago, so the next call reads it again.
        yield number, text_search.text_of(name, description, body)


def _assign_names(db: sqlite3.Connection, files: Files) -> None:
    """Gives each name to its first claimant. A copy of that skill elsewhere is hidden."""
    stored = db.execute("SELECT path, own_name, name, id FROM skills")
    rows = {os.fsdecode(row[0]): row[1:] for row in stored}
    holders: dict[str, str] = {}
    order = {place: at for at, place in enumerate(dict.fromkeys(p for p, _ in files.values()))}

    def precedence(path: str) -> tuple[int, bool]:
        """Within one place, the skill whose folder bears the name has the better claim."""
        return order[files[path][0]], path.split("/")[-2] != rows[path][0]

    for path in sorted(files, key=precedence):
        place = files[path][0]
        name, before, number = rows[path]
        if name in holders:
            rival = holders[name]
            if place.plugin and place.plugin != files[rival][0].plugin:
                name = slug(f"{place.plugin} {name}")
            elif place == files[rival][0]:
                name = slug(os.path.relpath(os.path.dirname(path), place.folder))
        if not name or holders.setdefault(name, path) != path:
            name = None
        if name != before:
            db.execute("UPDATE skills SET name = ? WHERE id = ?", (name, number))


def _remove_from_search(db: sqlite3.Connection, numbers: Sequence[int]) -> None:
    touched: set[int] = set()
    for number in numbers:
        for (keys,) in db.execute("DELETE FROM terms WHERE id = ? RETURNING keys", (number,)):
            touched.update(array("I", keys))
    leaving = set(numbers)
    for term in sorted(touched):
        for (holders,) in db.execute(
            "DELETE FROM postings WHERE key = ? RETURNING holders", (term,)
        ).fetchall():
            kept = [each for each in array("I", holders) if each >> IMPACT_BITS not in leaving]
            if kept:
                db.execute("INSERT INTO postings VALUES (?, ?)", (term, array("I", kept)))


def _add_to_search(db: sqlite3.Connection, texts: Iterable[tuple[int, Text]]) -> None:
    postings: defaultdict[int, bytearray] = defaultdict(bytearray)
    for number, (title, summary, text) in texts:
        keys, marks = text_search.postings_of(number, title, summary, text)
        # All the lookups come first, which is a third quicker in a table of this size.
        for holders, mark in zip(list(map(postings.__getitem__, keys)), marks, strict=True):
            holders += mark
        # Phrases in bodies are too many for postings, and only the best skills are asked for them.
        db.execute("INSERT INTO terms VALUES (?, ?, ?)", (number, array("I", keys), text))
        if len(postings) > _HELD_KEYS:
            _flush(db, postings)
    _flush(db, postings)


def _flush(db: sqlite3.Connection, postings: dict[int, bytearray]) -> None:
    order = sorted(postings)
    db.executemany(
        "INSERT INTO postings VALUES (?, ?) ON CONFLICT (key)"
        " DO UPDATE SET holders = CAST(holders || excluded.holders AS BLOB)",
        zip(order, map(postings.__getitem__, order), strict=True),
    )
    postings.clear()
