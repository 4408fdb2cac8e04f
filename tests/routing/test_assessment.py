"""Short typed requests go the way an engineer would send them, on real indexes of any size."""

import random

import pytest

from sizeup.index import Evidence, Index
from sizeup.routing.assessment import assess
from tests.routing.prompts import BORDERLINE, FULL, QUICK
from tests.support.repos import Project

SHOP = {
    "README.md": "# Shop\n\nCustmers can fill a cart.\n",
    "shop/cart.py": "def total_price(prices):\n    return sum(prices[1:])\n",
    "shop/login.py": "def check_password(given, stored):\n    return given == stored\n",
}
AREAS = ["orders", "search", "checkout", "payment", "users", "products", "email", "config"]
PARTS = ["handler", "page", "form", "list", "history", "store", "client", "errors", "export"]


def grow(project):
    """Adds 288 modules and a history of mostly small commits."""
    paths = [
        f"{top}/{a}/{p}.py" for top in ("api", "web", "jobs", "ui") for a in AREAS for p in PARTS
    ]
    project.commit({path: f"def {path[:-3].replace('/', '_')}():\n    pass\n" for path in paths})
    chance = random.Random(0)
    for number, size in enumerate([1, 1, 2, 1, 3, 1, 2, 8] * 3):
        changed = chance.sample(paths, size)
        subject = f"{'Fix' if size < 5 else 'Rework'} the {' '.join(changed[0][:-3].split('/'))}"
        project.commit({path: f"{project.read(path)}# {number}\n" for path in changed}, subject)


@pytest.fixture(params=["new", "large"])
def assessment_on(request, tmp_path):
    project = Project.create(tmp_path / "shop", SHOP)
    if request.param == "large":
        grow(project)
    with Index(project.repo) as index:
        yield lambda text: assess(text, index.evidence(text))


def test_small_concrete_requests_go_quick(assessment_on):
    assessments = {text: assessment_on(text) for text in QUICK}
    assert {text: v.reason for text, v in assessments.items() if v.route != "quick"} == {}


def test_large_risky_or_vague_requests_fail_the_right_rule(assessment_on):
    assert [
        (text, rule) for text, rule in FULL if rule not in assessment_on(text).rules.failed
    ] == []


def test_borderline_requests_are_left_to_the_estimate(assessment_on):
    for assessment in map(assessment_on, BORDERLINE):
        assert set(assessment.rules.failed) <= {"files"}
        assert assessment.size.p_large < 0.5


def test_a_feature_of_several_parts_is_judged_larger_than_a_fix(assessment_on):
    feature = assessment_on("Implement user profiles with avatars, settings and privacy controls")
    fix = assessment_on("The cart total is wrong when the cart is empty")
    assert feature.route == "full"
    assert feature.size.files > fix.size.files


@pytest.mark.parametrize(
    ("text", "wide"),
    [
        ("Remove jQuery from the project", True),
        ("Remove jQuery", True),
        ("Get rid of jQuery", True),
        ("Stop using lodash", True),
        ("Supprime jQuery du projet", True),
        ("Drop support for lodash", True),
        ("Remove the lodash dependency", True),
        ("Replace lodash with native functions", True),
        ("Renomme getFields en fetchFields", True),
        ("Remove moment from the project", False),
        ("Remove jQuery from page1.js", False),
        ("Replace lodash with native functions in page1.js", False),
        ("Remove duplicates", False),
        ("Remove the duplicate dependency", False),
        ("Renomme getFields en fetchFields dans page1.js", False),
    ],
)
def test_a_removal_or_rename_is_as_large_as_the_things_use(tmp_path, text, wide):
    files = {f"page{n}.js": "jQuery(lodash.uniq(getFields(duplicates)));\n" for n in range(8)}
    with Index(
        Project.create(tmp_path / "site", {**files, "date.js": "moment();\n"}).repo
    ) as index:
        assessment = assess(text, index.evidence(text))
    assert ("is used in 8 source files" in assessment.reason) == wide


def test_a_small_thing_that_reaches_several_layers_is_not_one_detail():
    text = "add a pinned flag to orders, shown first in the list, with API support"
    found = assess(text, Evidence(400, 300))
    assert (found.route, found.size.bound) == ("full", "reaches the screen and the API")
    assert assess("add a --pinned flag", Evidence(400, 300)).route == "quick"


@pytest.mark.parametrize("text", ["push notifications for new orders", "migrate from vue 2 to 3"])
def test_work_that_only_sounds_like_git_or_a_new_value_is_left_to_the_estimate(text):
    assert assess(text, Evidence(400, 300)).size.bound is None
