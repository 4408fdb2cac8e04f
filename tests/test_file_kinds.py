import pytest

from sizeup import file_kinds

KINDS = {
    "source": [
        "shop/setting_spec.py", "pod_spec.go",
        "src/cart.py", "Makefile", ".gitignore", "package.json", "requirements-dev.txt",
        "CMakeLists.txt", ".github/workflows/test.yml", "src/contest.py", "src/Latest.java",
        "src/history.py", "src/i18n/format.ts", "locales/en.json", "go.mod", "bin/distribute",
    ],
    "test": [
        "lib/cart_spec.rb", "ui/cart_spec.ts",
        "tests/cart.py", "test_cart.py", "cart_test.go", "ui/Cart.spec.tsx", "src/CartTest.java",
        "conftest.py", "Shop.Tests/Cart.cs", "pkg/testdata/a.json", "src/__snapshots__/a.snap",
    ],
    "doc": ["README.md", "LICENSE", "CHANGELOG", "docs/conf.py", "notes.txt", ".changeset/a.md"],
    "other": [
        "logo.SVG", "uv.lock", "package-lock.json", "go.sum", "po/de.po", "locales/de.json",
        "vendor/x/y.go", "api/shop.pb.go", "web/app.min.js", "dist/app.js", "zz_generated.copy.go",
    ],
}  # fmt: skip


@pytest.mark.parametrize("kind", KINDS)
def test_only_code_and_configuration_are_source(kind):
    assert {path: file_kinds.kind(path) for path in KINDS[kind]} == dict.fromkeys(KINDS[kind], kind)
    assert set(map(file_kinds.is_source, KINDS[kind])) == {kind == "source"}


def test_schemas_are_told_from_code_that_mentions_them():
    schemas = ["app/migrations/0002_x.py", "db/migrate/1_a.rb", "db/schema.sql", "a.prisma"]
    others = ["database.py", "migrate.py", "docs/migration/a.md", "tests/migrations/a.py", "q.sql"]
    assert [path for path in schemas + others if file_kinds.is_schema(path)] == schemas


def test_front_end_files():
    shown = ["a/site.css", "App.tsx", "web/main.ts"]
    others = ["server/main.ts", "App.test.tsx", "docs/index.html", "ui/main.go"]
    assert [path for path in shown + others if file_kinds.is_frontend(path)] == shown
