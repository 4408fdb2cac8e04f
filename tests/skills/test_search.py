import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizeup.config import Settings
from sizeup.skills.library import Library
from tests.support.skills import REFUNDS, found, write_many, write_skill


@pytest.fixture
def folder(home):
    return home / ".agents/skills"


def test_the_body_is_searched_but_the_description_counts_for_more(folder):
    write_skill(folder, "a", "Keep the books.", "Mention a chargeback once.")
    write_skill(folder, "b", REFUNDS)
    assert found(None, "chargebacks") == ["b", "a"]


def test_a_phrase_beats_its_scattered_words(folder):
    write_skill(folder, "a", body="pelican walrus zebra crossing")
    write_skill(folder, "b", body="zebra pelican crossing walrus")
    assert found(None, "zebra crossing") == ["a", "b"]


def test_what_a_skill_is_not_for_is_no_match(folder):
    body = "## When not to use\n\n- walruses\n\n## Steps\n\nFeed the pelican."
    write_skill(folder, "birds", "Care for birds. Do not use for zebras.", body)
    assert (found(None, "zebra walrus"), found(None, "pelican")) == ([], ["birds"])


def test_a_request_that_a_skill_mostly_leaves_unexplained_does_not_fit(folder):
    write_skill(folder, "refunds", REFUNDS)
    with Library(None, Settings()) as library:
        near = library.search("Issue a refund through the gateway")[0]
        far = library.search("Paint the zebra gateway violet with glitter and varnish")[0]
        assert far.score < library.score_beyond_chance < near.score < 1


def test_text_without_spaces_is_searched(folder):
    write_skill(folder, "refunds", "处理退款和支付账本")
    assert found(None, "修复退款的错误") == ["refunds"]


def test_the_limit_is_filled_with_the_best_first(folder):
    write_many(folder, 30)
    with Library(None, Settings()) as library:
        hits = library.search("operate the gadget7 device", 25)
    assert (len(hits), hits[0].name) == (25, "tool7")
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


@given(st.text() | st.text("` \n'\"*:-abc\ud800"))
def test_any_text_is_a_valid_query(text):
    with Library(None, Settings()) as library:
        assert all(0 < hit.score < 1 for hit in library.search(text))


def test_a_comment_in_the_request_is_not_searched_for(folder):
    write_skill(folder, "a", body="pelican")
    write_skill(folder, "b", body="walrus")
    assert found(None, "<!--\nwalrus\n-->\npelican") == ["a"]
