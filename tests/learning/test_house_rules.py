"""A rule's life in the history, and its line in the shared file."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizeup.history import store
from sizeup.learning import house_rules, outcomes, rule_file, rule_guidance
from sizeup.learning.house_rules import Correction, Proposal
from sizeup.learning.rule_file import Rule
from sizeup.text import tokens

CENTS = Rule("Keep money in whole cents.", ("shop/**",))
DECIMALS = Rule("Keep money as Decimal.")


@pytest.fixture
def db(project):
    with store.connect(project.repo) as db:
        yield db


def learn(db, rule, run="r1", source="revision", held=False, **known):
    proposal = Proposal(rule, Correction(source, f"said in {run}"), **known)
    lesson = house_rules.learn(db, proposal, run, held=held)
    return lesson and lesson.rule


def states(db):
    return [(rule.text, rule.state) for rule in house_rules.all_rules(db)]


def test_a_repeat_adds_evidence_and_paths_to_the_rule(db):
    first = learn(db, CENTS)
    learn(db, Rule("Amounts are integer cents.", ("api/**",)), "r2", "gap", repeats=first)
    learn(db, CENTS._replace(text="Always keep money in whole cents"), "r3")
    [rule] = house_rules.all_rules(db)
    assert (rule.text, rule.paths) == (CENTS.text, ("shop/**", "api/**"))
    assert [one.run_id for one in house_rules.evidence(db, rule)] == ["r1", "r2", "r3"]


def test_the_users_opposite_is_never_taken_for_a_repeat(db):
    learn(db, Rule("Name fields of public API responses in snake_case, not camelCase."))
    learn(db, Rule("Name fields of public API responses in camelCase, not snake_case."), "r2")
    assert len(house_rules.all_rules(db)) == 2


@pytest.mark.parametrize(
    ("first", "second", "in_force"),
    [
        ("revision", "revision", DECIMALS),
        ("check", "edit", DECIMALS),
        ("gap", "check", DECIMALS),
        ("revision", "gap", CENTS),
        ("edit", "check", CENTS),
    ],
)
def test_only_the_user_overrules_the_user(db, first, second, in_force):
    learn(db, DECIMALS, "r2", second, replaces=learn(db, CENTS, source=first))
    [rule] = house_rules.in_force(house_rules.all_rules(db))
    assert rule.text == in_force.text


def test_a_dropped_rule_comes_back_only_on_the_users_word(db):
    house_rules.archive(db, learn(db, CENTS), house_rules.DROPPED)
    assert learn(db, CENTS, "r2", "check") is None
    learn(db, CENTS, "r3")
    assert states(db) == [(CENTS.text, "archived"), (CENTS.text, "probation")]


def test_a_strangers_run_changes_no_rule_that_is_in_force(db):
    own = learn(db, CENTS)
    learn(db, CENTS._replace(paths=()), "r2", held=True, repeats=own)
    learn(db, DECIMALS, "r3", held=True, replaces=own)
    assert house_rules.in_force(house_rules.all_rules(db)) == [own]
    assert len(house_rules.evidence(db, own)) == 1
    learn(db, DECIMALS, "r4")  # The user's own words do not release the stranger's.
    assert [state for _, state in states(db)] == ["probation", "held", "probation"]


@pytest.mark.parametrize(("fate", "state"), [("applied", "curated"), ("discarded", "probation")])
def test_three_applied_runs_end_probation_and_discards_change_nothing(db, project, fate, state):
    rule = learn(db, CENTS)
    for run in "abc":
        house_rules.record_given(db, run, [rule])
        outcomes.learn_fate(project.repo, run, fate, trusted=True)
    assert states(db) == [(CENTS.text, state)]


def test_a_rule_that_misleads_three_runs_is_archived(db):
    rule = learn(db, CENTS)
    for run in "aab":
        house_rules.vote(db, rule, run, "prune")
    assert states(db) == [(CENTS.text, "probation")]
    house_rules.vote(db, rule, "c", "prune")
    assert states(db) == [(CENTS.text, "archived")]


def test_at_the_limit_a_rule_from_a_check_goes_before_the_users(db, monkeypatch):
    monkeypatch.setattr(house_rules, "MAX_RULES", 2)
    learn(db, CENTS)
    learn(db, Rule("Sort imports."), source="check")
    learn(db, Rule("Log with structlog."), source="gap")
    assert [state for _, state in states(db)] == ["probation", "archived", "probation"]


def chosen(rules, files, stage="build", request="Change it", given=()):
    return list(rule_guidance.for_task(rules, [stage], request, files, given).rules)


@pytest.mark.parametrize(
    ("paths", "files", "bears"),
    [
        ((), ["web/a.css"], True),
        (("shop/**",), ["shop/deep/cart.py"], True),
        (("shop/**",), ["web/a.css"], False),
        (("*.css",), ["web/a.css"], True),
        (("shop/**",), [], True),
        (("tests/**",), ["shop/cart.py"], True),
        (("**/*.test.ts",), ["web/cart.ts"], True),
        (("tests/**",), ["README.md"], False),
    ],
)
def test_a_rule_goes_to_the_tasks_whose_files_it_bears_on(paths, files, bears):
    assert bool(chosen([CENTS._replace(paths=paths)], files)) == bears


def test_a_rule_also_goes_to_a_request_on_its_subject_and_only_to_its_stages():
    assert chosen([CENTS], ["web/a.css"], request="Show the money in cents") == [CENTS]
    subjects = Rule("Begin commit subjects with the ticket.", stages=("build",))
    assert (chosen([subjects], []), chosen([subjects], [], "review")) == ([subjects], [])


def test_a_conversation_gets_400_tokens_at_most_and_the_nearest_rules_first():
    many = [Rule(f"Call helper{n} before every widget{n} is drawn.", id=n) for n in range(1, 60)]
    first = rule_guidance.for_task([CENTS, *many], ["build"], "Change it", ["shop/cart.py"])
    assert 350 < tokens(first.text) <= 400 and first.rules[0] == CENTS
    assert chosen([CENTS, *many], ["shop/cart.py"], given=first.keys) == []


@pytest.mark.parametrize("path", ["../x", "!shop", "*.{ts,tsx}", "*a*a*a*a*a*b", "a\\", ""])
def test_a_rule_with_an_odd_path_bears_on_every_file(path):
    assert rule_file.scoped("Do it.", ["shop/**", path], []).paths == ()


@given(
    st.lists(st.from_regex(r"[A-Za-z`(]{1,6}[a-z,;:.)]{0,4}", fullmatch=True), min_size=1),
    st.lists(st.from_regex(r"[a-z/]{1,5}\*{0,2}", fullmatch=True), max_size=3),
    st.sets(st.sampled_from(rule_file.STAGES)),
)
def test_a_rule_reads_back_from_its_file(tmp_path, words, paths, stages):
    rule = rule_file.scoped(" ".join(words), paths, stages)
    (tmp_path / "SKILL.md").write_text(rule_file.rendered([rule]))
    assert rule_file.load(str(tmp_path / "SKILL.md")) == [rule]


def test_a_file_edited_by_hand_is_read_and_survives_a_merge(tmp_path):
    body = "Ask Ada first.\n\n* Wrap long\n  lines. (paths: `docs/`)\n- Old rule.\n- Sort (stably)."
    (tmp_path / "SKILL.md").write_bytes(b"\xef\xbb\xbf" + body.replace("\n", "\r\n").encode())
    assert rule_file.load(str(tmp_path / "SKILL.md")) == [
        Rule("Wrap long lines.", ("docs/",)),
        Rule("Old rule."),
        Rule("Sort (stably)."),
    ]
    merged = rule_file.merged(body, [Rule("Wrap long lines."), CENTS], {"Old rule."})
    assert merged == body.replace("- Old rule.\n", "") + f"\n{CENTS.line()}"
