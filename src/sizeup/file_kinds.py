"""What kind of file a path names. Paths are relative to the repository, with forward slashes."""

from collections.abc import Iterable
from typing import Literal

from sizeup.text import word_set

Kind = Literal["source", "test", "doc", "other"]


_TEST_FOLDERS = word_set(
    "test tests testing spec specs __tests__ __test__ __mocks__ __snapshots__ __fixtures__ "
    "testdata test-data test_data fixtures e2e cypress integration_test integration-tests "
    "integration_tests unittests androidtest"
)
_DOC_FOLDERS = word_set("doc docs documentation")
_NEWS_FOLDERS = word_set("changelog changelogs changelog.d changelog_unreleased .changeset news.d")
_OTHER_FOLDERS = word_set(
    "vendor vendored _vendor third_party third-party thirdparty node_modules dist generated "
    "__generated__ __pycache__ .venv site-packages"
)
_LOCALE_FOLDERS = word_set("locale locales i18n l10n translations lang langs language languages")
_DOC_NAMES = word_set(
    "readme license licence copying notice authors contributors changelog changes history news "
    "releasenotes release-notes contributing"
)
_DOC_TYPES = word_set("md mdx markdown rst txt adoc asciidoc rdoc pdf")
_TEXT_SETTINGS = ("requirements", "constraints", "cmakelists", "robots")
_OTHER_TYPES = word_set(
    "png jpg jpeg gif svg ico icns webp avif bmp tif tiff psd mp3 mp4 mov webm wav ogg woff "
    "woff2 ttf otf eot po pot mo xlf xliff arb strings lock lockb map pyc log"
)
_LOCALE_TYPES = word_set("json yml yaml properties toml xml ftl ini resx")
_LOCKS = word_set(
    "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml go.sum go.work.sum packages.lock.json "
    "package.resolved gradle.lockfile .terraform.lock.hcl"
)
_GENERATED_ENDS = (
    ".min.js", ".min.css", ".pb.go", ".pb.gw.go", ".pb.cc", ".pb.h", "_pb2.py", "_pb2.pyi",
    "_pb2_grpc.py", ".g.dart", ".freezed.dart", ".designer.cs",
)  # fmt: skip
_CLASS_TYPES = word_set("java kt scala groovy cs php swift")
_SPEC_TYPES = word_set("rb cr lua coffee js jsx ts tsx")  # Elsewhere, a `_spec` file is plain code.
_FRONTEND_TYPES = word_set(
    "css scss sass less styl html htm jsx tsx vue svelte astro hbs ejs erb twig jinja njk tpl"
)
_FRONTEND_FOLDERS = word_set("frontend ui web webapp client components pages static public")
_SCHEMA_FOLDERS = word_set("migrations migration migrate alembic")
_SCHEMA_TYPES = word_set("prisma proto graphql graphqls avsc thrift dbml ddl")


def kind(path: str) -> Kind:
    """The kind "other" is an image, a lock file, a translation, or a vendored or generated file."""
    folders, name, suffix = _parts(path)
    if (
        suffix in _OTHER_TYPES
        or name in _LOCKS
        or name.endswith(_GENERATED_ENDS)
        or ".gen." in name
        or ".generated." in name
        or "_generated." in name
        or not _OTHER_FOLDERS.isdisjoint(folders)
        or (suffix in _LOCALE_TYPES and _is_translation(folders, name))
    ):
        return "other"
    if is_test(path):
        return "test"
    if (
        (suffix in _DOC_TYPES and not _is_text_setting(path.lower(), suffix))
        or name in _DOC_NAMES
        or path[-len(name) :].startswith(("LICENSE", "COPYING", "CHANGES", "CHANGELOG"))
        or not _DOC_FOLDERS.isdisjoint(folders)
        or not _NEWS_FOLDERS.isdisjoint(folders)
    ):
        return "doc"
    return "source"


def is_source(path: str) -> bool:
    """Whether a change to `path` counts towards the file limit. Configuration does."""
    return kind(path) == "source"


def is_test(path: str) -> bool:
    """Whether `path` is a test, or data that only tests use."""
    folders, name, suffix = _parts(path)
    stem = name.rpartition(".")[0]
    if suffix in _CLASS_TYPES and path[: -len(suffix) - 1].endswith(("Test", "Tests")):
        return True
    return (
        not _TEST_FOLDERS.isdisjoint(folders)
        or name.startswith("test_")
        or name in ("conftest.py", "tests.py", "test.py", "tests.rs", "test.rs", "test.js")
        or stem.endswith(("_test", "_tests", "-test", ".test", ".spec", ".cy", ".e2e"))
        or (stem.endswith("_spec") and suffix in _SPEC_TYPES)
        or suffix == "snap"
        or any(folder.endswith((".tests", ".test", "_test", "-test")) for folder in folders)
    )


def is_schema(path: str) -> bool:
    """Whether `path` is a database migration, or defines stored or exchanged data."""
    folders, name, suffix = _parts(path)
    if not is_source(path) or name == "__init__.py":
        return False
    return (
        suffix in _SCHEMA_TYPES
        or not _SCHEMA_FOLDERS.isdisjoint(folders)
        or name in ("schema.rb", "structure.sql")
        or (suffix == "sql" and any(word in path.lower() for word in ("schema", "migrat", "ddl")))
    )


def is_frontend(path: str) -> bool:
    """Whether `path` is part of what a browser shows."""
    folders, _, suffix = _parts(path)
    scripted = suffix in ("js", "ts", "mjs") and not _FRONTEND_FOLDERS.isdisjoint(folders)
    return (suffix in _FRONTEND_TYPES or scripted) and is_source(path)


def _parts(path: str) -> tuple[list[str], str, str]:
    *folders, name = path.lower().split("/")
    return folders, name, name.rpartition(".")[2] if "." in name else ""


def _is_text_setting(path: str, suffix: str) -> bool:
    return suffix == "txt" and any(word in path for word in _TEXT_SETTINGS)


def _is_translation(folders: list[str], name: str) -> bool:
    """English is taken to be the original, which a change to the interface has to edit."""
    english = any(part[:3] in ("en", "en-", "en_", "en.") for part in (*folders, name))
    return not english and not _LOCALE_FOLDERS.isdisjoint(folders)


def any_matches(patterns: Iterable[str], paths: Iterable[str]) -> bool:
    """Whether one of `paths` fits these patterns, which are read as in a .gitignore."""
    from pathspec import GitIgnoreSpec  # It is slow to load, and seldom needed.

    try:
        return any(map(GitIgnoreSpec.from_lines(patterns).match_file, paths))
    except ValueError:  # A pattern is malformed.
        return False
