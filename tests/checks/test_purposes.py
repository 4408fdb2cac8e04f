import pytest

from sizeup.checks.ci import purposes


@pytest.mark.parametrize(
    ("command", "is_only_static"),
    [
        ("ruff check src tests", True),
        ("uv run mypy shop tests", True),
        ("python -m flake8 tests; .venv/bin/black --check tests", True),
        ("npx eslint src test", True),
        ("ruff check tests && pytest", False),
        ("uv run pytest --mypy -m mypy tests", False),
        ("make mypy test", False),
    ],
)
def test_a_linter_that_is_given_the_tests_folder_runs_no_tests(command, is_only_static):
    assert purposes.is_only_static(command) == is_only_static
