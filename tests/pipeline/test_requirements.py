"""Each requirement needs evidence of its own, and a finding needs a reproduction."""

import json
import shlex

import pytest

from sizeup.checks.verification import Proof
from sizeup.pipeline import gaps
from sizeup.pipeline.named_tests import find_tests
from sizeup.pipeline.requirements import Assessed, Requirement, assess, merged
from sizeup.pipeline.schemas import Finding, read_reply
from tests.pipeline.samples import FIXED, made
from tests.support.script import step

OLD, NEW, MENDED = "t.py::test_old", "t.py::test_new", "t.py::test_mended"
PROOF = Proof(passing=(OLD, NEW, MENDED), new_tests=(NEW,), fail_without=(MENDED,))
TEST = "from shop.cart import total_price\n\n\ndef test_{}():\n    assert total_price({}) == {}\n"
PINNING = {"tests/test_all.py": TEST.format("all", [1, 2], 3)}


@pytest.mark.parametrize(
    ("named", "reported"),
    [
        ("test_total", "tests/test_cart.py::CartTest::test_total"),
        ("tests/test_cart.py::test_total", "tests/test_cart.py::test_total[1-2]"),
        ("tests.test_cart.CartTest.test_total", "test_total (tests.test_cart.CartTest)"),
        ("test_total (tests.test_cart.CartTest)", "tests/test_cart.py::CartTest::test_total"),
        ("CartTest#addsPrices", "com.shop.CartTest::addsPrices()"),
        ("cart.test.ts > total > adds 1.5 and 2", "src/cart.test.ts::total adds 1.5 and 2"),
        ("rounds %s to cents", "cart.test.js::total > rounds 1.234 to cents"),
        ("rounds to cents", "cart.test.js::total rounds to cents: 1.234"),
        ("TestTotal/empty cart", "shop/cart::TestTotal/empty_cart"),
        ("cart::tests::adds_prices", "src/lib.rs::cart::tests::adds_prices"),
        ("合計を返す", "cart_spec.rb::Cart 合計を返す"),
    ],
)
def test_a_test_is_found_however_its_runner_spells_it(named, reported):
    assert find_tests([named], ["other.py::test_other", reported]) == [reported]


@pytest.mark.parametrize("named", ["test_total", "total_twice", "tests/test_cart.py", "test", "*"])
def test_part_of_a_name_finds_nothing(named):
    assert find_tests([named], ["tests/test_cart.py::test_total_twice"]) == []


def test_a_report_names_a_table_driven_test_once():
    tests = ("t.py::test_a[1-[x]]", "t.py::test_a[2]", "t.py::test_b", "t.py::test_c[1]")
    described = Assessed("Totals", "tested", tests).describe()
    assert described == "Totals (t.py::test_a, t.py::test_b and 1 more)"


def test_choices_are_kept_wherever_the_builder_put_them():
    written = {"status": "done", "choices": "A", "requirements": [{"id": 1, "choices": ["B", "C"]}]}
    assert read_reply(json.dumps(written)).choices == ("A", "B", "C")


@pytest.mark.parametrize(
    ("beside", "departures"),
    [
        ({"departure": "No CSV"}, ["No CSV"]),
        ({"departures": ["No CSV", "No TSV"]}, ["No CSV; No TSV"]),
        ({"departures": []}, []),
        ({"departure": "None"}, []),
        ({"departures": "No departures."}, []),
        ({"departures": "None - did as asked"}, []),
        ({"departures": "None, but for the CSV"}, ["None, but for the CSV"]),
        ({"departures": [{"id": 1, "departure": ""}]}, []),
        ({"departures": [{"id": 1, "departure": "No CSV"}]}, ["No CSV"]),
        ({"departures": {"1": None, "2": "No CSV"}}, ["No CSV"]),
    ],
)
def test_a_departure_counts_though_it_names_no_requirement(beside, departures):
    reply = read_reply(json.dumps({"status": "done"} | beside))
    assert [one.departure for one in merged([], reply.requirements)] == departures


def test_a_class_tells_two_tests_of_one_name_apart():
    reported = ["t.py::Old::test_empty", "t.py::New::test_empty"]
    assert find_tests(["t.py::Old::test_empty"], reported) == reported[:1]


@pytest.mark.parametrize(
    ("requirement", "evidence"),
    [
        (Requirement("a", tests=("test_new",)), "tested"),
        (Requirement("a", tests=("test_mended",)), "tested"),
        (Requirement("a", "keep", ("test_old",)), "tested"),
        (Requirement("a", tests=("test_old",)), "open"),
        (Requirement("a", tests=("test_invented",)), "open"),
        (Requirement("a", tests=()), "open"),
        (Requirement("a"), "open"),
        (Requirement("a", "docs"), "open"),
        (Requirement("a", tests=("test_new",), departure="Not quite."), "departed"),
    ],
)
def test_a_requirement_is_tested_only_by_a_telling_test_that_passed(requirement, evidence):
    assert assess([requirement, Requirement("b")], PROOF)[0].evidence == evidence


@pytest.mark.parametrize(
    ("kind", "change", "evidence"),
    [
        ("change", "code", "open"),
        ("keep", "code", "open"),
        ("tests", "code", "open"),
        ("docs", "code", "open"),
        ("change", "tests", "open"),
        ("tests", "tests", "tested"),
        (None, "prose", "open"),
        ("change", "prose", "open"),
        ("docs", "prose", "prose"),
    ],
)
def test_with_nothing_failing_before_only_asked_for_tests_or_docs_suffice(kind, change, evidence):
    proof = Proof(change=change, passing=(NEW,), new_tests=(NEW,))
    assert assess([Requirement("a", kind, ("test_new",))], proof)[0].evidence == evidence


def test_a_runner_that_names_no_test_can_show_one_requirement_but_not_two():
    proof, named = Proof(fail_without=("make test",)), Requirement("a", tests=("test_new",))
    assert assess([named], proof)[0].tests == ("make test",)
    assert {one.evidence for one in assess([named, named], proof)} == {"open"}


def reported(known, *requirements):
    reply = read_reply(json.dumps({"status": "done", "requirements": requirements}))
    return merged(known, reply.requirements)


def test_the_builder_cannot_drop_reword_or_reclassify_a_listed_requirement():
    known = [Requirement("Reject big files", "change"), Requirement("Log it", "change")]
    after = reported(
        known, {"id": "1", "text": "Note it", "kind": "docs", "tests": "test_a"}, "More"
    )
    assert after == [
        Requirement("Reject big files", "change", ("test_a",)),
        known[1],
        Requirement("More", tests=()),
    ]


def test_a_departure_stays_until_it_is_taken_back():
    departed = reported([], {"text": "Sort", "departure": ["Unstable"], "kind": 7})
    assert "Unstable" in reported(departed, {"id": 1, "tests": ["test_a"]})[0].departure
    assert reported(departed, {"id": 1, "departure": "None."})[0].departure == ""


@pytest.mark.parametrize(
    ("finding", "is_gap"),
    [
        (Finding("p", reproduction="fails"), True),
        (Finding("p", reproduction="passes"), False),
        (Finding("p", reproduction="missing"), False),
        (Finding("p", quote="must raise `ValueError`… for an empty cart"), True),
        (Finding("p", quote="the code must be fast"), False),
        (Finding("p"), False),
    ],
)
def test_a_finding_is_a_gap_only_if_it_is_reproduced_or_quotes_the_request(finding, is_gap):
    def attempt(command):
        return gaps.Tried(failed=command != "passes", could_start=command != "missing")

    request = "total() must raise ValueError, with a message, for an empty cart."
    found = gaps.sort([finding], [request], attempt, take_on_trust=False)
    assert (len(found.gaps), len(found.notes)) == (is_gap, not is_gap)


@pytest.fixture
def tested(project):
    project.commit({"tests/test_cart.py": TEST.format("empty", [], 0), "conftest.py": ""})


def test_the_review_is_told_just_what_is_open(project, tested, script):
    listed = ["Count the first price", "Round to cents", "Refuse negatives", "Empty carts are 0"]
    asked = [{"text": text, "kind": "keep" if "Empty" in text else "change"} for text in listed]
    script.on("intake", say={"p_large": 0.01, "skill_plan": {}, "requirements": asked})
    named = [(1, "test_all"), (2, "test_invented"), (4, "test_empty")]
    said = [{"id": number, "tests": [test]} for number, test in named]
    script.on("build", write=FIXED | PINNING, say={"status": "done", "requirements": said})

    result = project.json("run", "Fix total_price in shop/cart.py", "--agent-cmd", script.command)

    evidence = [one["evidence"] for one in result["requirements"]]
    assert evidence == ["tested", "reviewed", "reviewed", "tested"]
    assert (result["status"], result["evidence"]) == ("done", "reviewed")
    [build], [review] = script.calls("build"), script.calls("review")
    assert "in combination" in build.prompt
    assert "sized up as small" not in build.prompt and "costs money" not in build.prompt
    assert [text in review.prompt for text in listed] == [False, True, True, False]


def test_a_small_fix_is_one_call_where_the_runner_names_no_test(project, script, run):
    check = "python -c 'from shop.cart import *; assert total_price([1]) == 1'\n"
    project.commit({"tests/test_cart.sh": check, "sizeup.toml": 'checks = "sh tests/test_cart.sh"'})
    said = {"status": "done", "requirements": [{"text": "Sum", "tests": ["test_cart.sh"]}]}
    script.on("build", write=FIXED, say=said)
    result = run(unchecked=True)
    assert (result["evidence"], script.stages) == ("tested", ["build"])


def test_a_docs_fix_is_one_call(script, run):
    said = {"status": "done", "requirements": [{"text": "Fix the typo", "kind": "docs"}]}
    script.on("build", write={"README.md": "# Shop\n"}, say=said)
    result = run(request="Fix the typo in README.md", unchecked=True)
    assert (result["status"], result["evidence"], script.stages) == ("done", "prose", ["build"])


def test_a_departure_stands_first_with_the_revision_that_settles_it(project, script, run):
    asked = [{"text": "Sum"}, {"text": "Keep it's $name", "departure": "It is renamed."}]
    said = {"status": "done", "requirements": asked, "choices": ["Totals are floats."]}
    script.on("build", times=1, write=FIXED, say=said).on("build", write=made("name"))

    result = run(code=4)

    assert [one["evidence"] for one in result["requirements"]] == ["reviewed", "departed"]
    assert result["choices"] == ["Totals are floats."]
    assert "It is renamed." in project.sizeup("show").stdout.splitlines()[1]
    revise = shlex.split(result["remedy"].partition("If not: sizeup ")[2])
    assert project.json(*revise, "--check", "true")["status"] == "done"
    assert "It is renamed." in script.calls("review")[-1].prompt


def test_a_departure_that_is_only_in_the_summary_gets_a_review(tested, script, run):
    said = {"status": "done", "summary": "Summed, with two departures from the wording."}
    script.on("build", write=FIXED | PINNING, say=said)
    run(unchecked=True)
    assert "two departures" in script.calls("review")[0].prompt


def finding(reproduction):
    return {"gaps": [{"problem": "The total is wrong", "reproduction": reproduction}]}


@pytest.fixture
def planned(script):
    return script.plan(step("a")).step("a", write=made("a"))


def test_a_reproduced_gap_is_fixed_and_seen_to_pass(planned, run):
    command = "touch litter; echo saw $((6 * 7)); grep -q 'sum(prices)' shop/cart.py"
    planned.on("review", times=1, say=finding(command)).on("build", when="saw 42", write=FIXED)
    result = run("--full")
    assert (result["status"], result["files"]) == ("done", ["shop/a.py", "shop/cart.py"])


def test_the_report_tells_what_was_said_after_a_fix_from_what_was_said_before(script, run):
    before = {"status": "done", "choices": ["Round down"]}
    after = {"status": "done", "choices": ["Round down", "Round half up"]}
    script.plan(step("a")).on("build", when="## The gaps", write=FIXED, say=after)
    script.on("build", write=made("a"), say=before)
    script.on(
        "review", times=1, say=finding("grep -q 'sum(prices)' shop/cart.py") | {"notes": ["A"]}
    )
    script.on("review", say={"gaps": [], "notes": ["B"]})

    result = run("--full")

    assert result["choices"] == ["Round down", "In a later fix: Round half up"]
    remarks = [note for note in result["notes"] if "remarked" in note]
    assert remarks == ["The reviewer remarked: A", "After a fix, the reviewer remarked: B"]


def test_a_finding_that_only_the_reviewers_own_edit_shows_is_a_note(planned, run):
    planned.on("review", write={"broken": ""}, say=finding("test ! -e broken"))
    result = run("--full")
    assert (result["status"], len(planned.calls("build"))) == ("done", 1)
    assert any("The total is wrong" in note for note in result["notes"])


@pytest.mark.parametrize(("withdrawn", "code"), [([], 1), ([1], 0)])
def test_a_reproduction_that_still_fails_stays_open_unless_withdrawn(planned, run, withdrawn, code):
    planned.on("review", times=1, say=finding("false")).on("build", write=FIXED)
    planned.on("review", say={"gaps": [], "withdrawn": withdrawn})
    assert run("--full", code=code)["gaps"] == ["The total is wrong"] * code


def test_a_revision_is_sized_with_the_earlier_work_in_view(project, script):
    script.on("intake", say={"p_large": 0.01, "skill_plan": {}})
    script.on("build", write=FIXED | PINNING)
    project.json("run", "Fix total_price in shop/cart.py", "--agent-cmd", script.command)

    project.json("revise", "Rename yours", "--agent-cmd", script.command, code=None)

    first, second = (call.prompt for call in script.calls("intake"))
    assert "corrects work" not in first
    assert "It changed shop/cart.py" in second
    assert "asked for as: Fix total_price in shop/cart.py" in second


def test_no_finding_is_lost_however_many_there_are():
    remarks = [Finding(f"remark {number}") for number in range(30)]
    faults = [Finding(f"fault {number}", reproduction="false") for number in range(30)]

    found = gaps.sort(remarks + faults, [], lambda _: gaps.Tried(failed=True), take_on_trust=False)

    assert found.gaps == [f"fault {number}" for number in range(gaps.MAX_GAPS)]
    assert len(found.gaps) + len(found.notes) == 60


@pytest.mark.parametrize(("lines", "is_shown"), [(1, True), (1000, False)])
def test_a_long_diff_only_names_the_new_tests_that_passed(project, script, run, lines, is_shown):
    project.commit({"sizeup.toml": 'checks = ["python -m pytest"]\nsetup = []\n'})
    filler = {"shop/rates.py": "".join(f"RATE_{n} = {n}\n" for n in range(lines))}
    helper = {"tests/conftest.py": "SHOWN = 'always'\n"}
    script.plan(step("a")).step("a", write=FIXED | PINNING | filler | helper)

    project.json("run", "Fix total_price", "--full", *script.args, code=None)

    prompt = script.calls("review")[0].prompt
    assert ("+def test_all" in prompt) == is_shown
    assert all(text in prompt for text in ("tests/test_all.py", "+SHOWN", "+RATE_0"))
