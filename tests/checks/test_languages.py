import json

import pytest

from sizeup.checks import languages
from sizeup.checks.manifests import Tree

UNITTEST = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): self.fail()\n"
PYTHON = {"pyproject.toml": "[project]\nname = 'p'\n", "tests/test_a.py": "def test_a(): pass"}
PYTEST = "python -m pip install pytest; python -m pytest -q"
NEEDS = {"dependencies": {"dep": "1"}}


def node(folder="", fields=None, **scripts):
    scripts = {name.replace("_", ":"): line for name, line in scripts.items()}
    return {f"{folder}package.json": json.dumps({"scripts": scripts, **(fields or {})})}


def member(name, *uses):
    fields = {"name": name, "main": "dist/a.js", "dependencies": dict.fromkeys(uses, "*")}
    return node(f"p/{name}/", fields, build="tsup")


@pytest.fixture
def tree(tmp_path):
    def holding(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return Tree(str(tmp_path), lambda: sorted(files))

    return holding


USUAL = {
    "nothing": ({"app.py": ""}, []),
    "pytest": ({"tests/test_a.py": "def test_a(): pass"}, [PYTEST]),
    "unittest": ({"tests/test_a.py": UNITTEST}, ["python -m unittest discover -s tests"]),
    "broken manifests": (
        {"test_a.py": UNITTEST, "pyproject.toml": "[broken", "package.json": "[1]"},
        ["python -m unittest discover"],
    ),
    "a fixture is no package": (PYTHON | node("tests/fixtures/a/", test="jest"), [PYTEST]),
    "no check is made up at the top": (
        {"api/go.mod": "", "api/test_a.py": UNITTEST} | node("web/", test="jest"),
        ["cd web && npm test", "cd api && go test ./..."],
    ),
    "npm's placeholder": (node(test='echo "Error: no test specified" && exit 1'), []),
    "a lock is frozen": (
        node("", NEEDS, test="jest") | {"package-lock.json": ""},
        ["npm ci; npm test"],
    ),
    "no lock is made": (node("", NEEDS, test="jest"), ["npm install --no-package-lock; npm test"]),
    "pnpm": (
        node("", NEEDS, test="jest") | {"pnpm-lock.yaml": ""},
        ["pnpm install --frozen-lockfile; pnpm test"],
    ),
    "bun": (node(test="jest") | {"bun.lock": ""}, ["bun run test"]),
    "a script that waits": (node(test="jest --watchAll", test_ci="jest"), ["npm run test:ci"]),
    "an application is not built": (
        node(build="tsc && vite build", check_types="tsc --noEmit", test="vitest"),
        ["npm run check:types", "npm test"],
    ),
    "unless only its build checks types": (
        node(build="tsc -b && vite build", test="vitest"),
        ["npm run build; npm test"],
    ),
    "a build that may need secrets": (node(build="next build") | {".env.example": ""}, []),
    "a library is built first, and its types are checked once": (
        node("", {"main": "lib/a.js"}, test="jest", typecheck="tsc --noEmit", build="tsc"),
        ["npm run build; npm test"],
    ),
    "a build that the tests would make too late for the types": (
        node("", {"main": "lib/a.js"}, build="x", types="tsc", pretest="npm run build", test="y"),
        ["npm run build; npm run types; npm test"],
    ),
    "a script that another calls": (
        node(lint="eslint .", pretest="npm run lint", test="jest"),
        ["npm test"],
    ),
    "members are built in order": (
        node("", {"workspaces": ["p/*"]}, test="jest") | member("app", "ui") | member("ui"),
        [
            "npm install --no-package-lock; cd p/ui && npm run build; cd p/app && npm run build; "
            "npm test"
        ],
    ),
    "cargo workspace": (
        {"Cargo.toml": "[workspace]\nmembers = ['c/*']", "c/a/Cargo.toml": ""},
        ["cargo test --workspace"],
    ),
    "maven beside gradle": ({"pom.xml": "", "build.gradle": "", "a/pom.xml": ""}, ["mvn -B test"]),
    "gradle": ({"build.gradle.kts": "", "gradlew": ""}, ["./gradlew check"]),
    "cmake": (
        {"CMakeLists.txt": "enable_testing()"},
        [
            "cmake -S . -B build/checks && cmake --build build/checks -j 4; "
            "ctest --test-dir build/checks --output-on-failure"
        ],
    ),
    "ruby": ({"Gemfile": "", ".rspec": ""}, ["bundle check || bundle install; bundle exec rspec"]),
    "php": (
        {"composer.json": '{"require-dev": {"phpunit/phpunit": "*"}}'},
        ["composer install --no-interaction --no-progress; vendor/bin/phpunit"],
    ),
    "an umbrella in elixir": (
        {"mix.exs": "", "mix.lock": "", "apps/a/mix.exs": ""},
        ["mix deps.get; mix test"],
    ),
    "dotnet": (
        {"A.csproj": "", "A.sln": "", "src/B/B.csproj": ""},
        ["dotnet build A.sln; dotnet test A.sln --no-build"],
    ),
}


@pytest.mark.parametrize(("files", "expected"), USUAL.values(), ids=USUAL)
def test_what_a_maintainer_would_run_without_ci(tree, files, expected):
    jobs = languages.usual_jobs(tree(files))
    shown = ["; ".join(map(str, job.steps)).replace("python3", "python") for job in jobs]
    assert shown == expected
    for step in (step for job in jobs for step in job.steps):
        assert languages.is_install(step.command) == (step.role == "setup")


@pytest.mark.parametrize(
    "command",
    [
        "npm ci --legacy-peer-deps",
        "cd web && yarn --frozen-lockfile",
        "pnpm -C web install",
        "python -Im pip install -U pip\nif [ -f r.txt ]; then pip install -r r.txt; fi",
        "python -m venv .venv\n. .venv/bin/activate\n.venv/bin/pip install -e '.[a]' \\\n  tox",
        "uv sync --python ${{ matrix.python }}  # and don't test yet",
        "go mod download",
        "uv sync\nmkdir data",
    ],
)
def test_a_step_that_only_installs(command):
    assert languages.is_install(command)


@pytest.mark.parametrize(
    "command",
    [
        "npm ci && npm test",
        "yarn test",
        "npm run install-check",
        "echo npm ci",
        "pip install .\npytest -v",
        "pip install $(./build-wheel)",
        'pip install poetry; echo ~/.local/bin >> "$GITHUB_PATH"',
        "go mod tidy -diff",
        "go install ./...",
        "mvn install",
        "bundle exec rake",
    ],
)
def test_a_step_that_does_more_is_never_skipped_as_set_up(command):
    assert not languages.is_install(command)


@pytest.mark.parametrize(
    ("check", "mend"),
    [
        ("uv run ruff format --check . --diff", "uv run ruff format ."),
        ("flake8 && black -l 79 --check --diff src", "black -l 79 src"),
        ('test -z "$(gofmt -s -l .)"', "gofmt -s -w ."),
        ("cargo fmt --all -- --check", "cargo fmt --all --"),
        ("npm run format:check", 'PATH="node_modules/.bin:$PATH" prettier --write .'),
        ("cd web && black --check .", None),
        ("ruff check .", None),
    ],
)
def test_a_format_check_has_a_command_that_mends(tree, check, mend):
    assert languages.formatter_for(check, tree(node(format_check="prettier -c ."))) == mend


@pytest.mark.parametrize(
    ("ended", "is_left_out"),
    [
        (["p/a test: Done", "p/b test: Failed"], False),
        (["p/a test: Failed"], True),
        (["p/b test$ vitest run", "p/a test: Failed"], True),
        (["p/a build: Done", "p/b build: Done", "p/a test: Failed"], True),
        ([], True),
    ],
)
def test_pnpm_has_left_no_package_out_if_each_with_that_script_ended(tree, ended, is_left_out):
    files = node(test="pnpm -r test") | node("demo/", start="vite")
    files |= node("p/a/", build="tsup", test="vitest") | node("p/b/", build="tsup", test="vitest")
    lines = [*ended, " ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL  a test: `vitest run`"]
    assert languages.left_packages_out(tree(files), "", lines) == is_left_out
