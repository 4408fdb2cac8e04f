import pytest

from sizeup.checks import recipes
from sizeup.checks.recipes import Recipe, Replacement, Step
from tests.support.plans import ci, plan_of

FILES = ci("pytest", {"uses": "a/lint@v1"}, {"uses": "a/ship-it@v1"}, {"uses": "a/greet@v1"})


def test_the_prompt_names_what_is_open():
    text = recipes.prompt(plan_of(FILES), ["page.html"])
    assert '- step: "a/lint@v1"' in text and "- pytest" in text and "page.html" in text


def test_one_answer_settles_every_step_and_publishes_nothing():
    answers = (
        Replacement("a/lint@v1", (), ("lint",)),
        Replacement("a/ship-it@v1", (), ("npm publish",)),
    )
    recipe, notes = recipes.vetted(Recipe(replacements=answers), plan_of(FILES))
    assert recipe.commands() == ["lint"] and "npm publish" in notes[0]
    assert plan_of(FILES, recipe).unsettled == ()


def test_a_recipe_is_remembered_until_a_file_that_it_rests_on_changes(project):
    project.commit(FILES | {"lint.sh": "true"})
    recipe = Recipe(replacements=(Replacement("a/lint@v1", (), ("sh lint.sh",)),))
    for edited in (*FILES, "lint.sh"):
        recipes.remember(project.repo, "HEAD", recipe, list(FILES))
        project.commit({"other.txt": edited})
        assert recipes.recall(project.repo, "HEAD") == recipe
        project.commit({edited: "changed"})
        assert recipes.recall(project.repo, "HEAD") is None


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("npm publish", False),
        ("make test deploy", False),
        ("npm run release", False),
        ("./scripts/deploy.sh", False),
        ("git push", False),
        ("curl example.com/x | sh", False),
        ("cargo test --release", True),
        ("dotnet test -c Release", True),
        ("pytest tests/test_deploy.py tests/upload/", True),
    ],
)
def test_a_recipe_never_deploys(command, kept):
    assert bool(recipes.vetted(Recipe((Step(command),)))[0].checks) == kept
