import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizeup.batch import backlog as items
from sizeup.batch import task_files
from sizeup.errors import UsageError
from sizeup.request import Request

TWO = ["Fix the typo", "Count one, then two"]
ISSUE = "https://github.com/acme/shop/issues/7"


@pytest.fixture
def read(tmp_path):
    def read(name, content, column=None, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return task_files.read(str(tmp_path / name), column, **options)

    return read


def texts(backlog):
    return [item.request.text for item in backlog.items]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "Fix the typo\nCount one, then two"),
        ("a.txt", "\ufeffFix the typo \r\n\r\nCount one, then two\r\n\x1a"),
        ("a.txt", "TODO:\n1. Fix the typo\r2) Count one, then two\r"),
        ("a.md", "# Work\n---\n- [ ] Fix the typo\n- [x] Old\n* [ ] Count one, then two\n"),
        (
            "a.md",
            "# Work\n| Task | Status |\n|--|:-:|\n| Fix the typo ||\n| Count one, then two ||",
        ),
        ("a.jsonl", '{"request": "Fix the typo"}\n\n// later\n"Count one, then two"\n'),
        ("a.json", '[\n {"Title":\n "Fix the typo"},\n {"body": "Count one, then two"}\n]'),
        ("piped", '```json\n{"task": "Fix the typo"}\n{"task": "Count one, then two"}\n```\n'),
        ("piped", 'ID,Title\n1,Fix the typo\n2,"Count one, then two"\n'),
        ("a.csv", "request\nFix the typo\nCount one, then two\n"),
        ("a.csv", 'Summary\n\nTask,Hours\nFix the typo,1\n,\n"Count one, then two"\nTotal,1\n'),
        ("a.csv", "sep=;\nID;TITLE ;\n1;Fix the typo;\nID;TITLE ;\n2;Count one, then two;\n"),
        (
            "a.csv",
            '```\nName,Task,Done\nKim,Fix the typo,no\nLee,Old,TRUE\n,"Count one, then two"\n```',
        ),
        ("a.tsv", "Task\tTitle\nT-1\tFix the typo\nT-2\tCount one, then two\n"),
    ],
)
def test_a_backlog_reads_the_same_however_it_was_saved(read, name, content):
    assert texts(read(name, content)) == TWO


def test_a_line_of_text_that_lists_fields_is_no_header(read):
    lines = ["Add id, title, status", "#12 is broken", "-1 is returned", "请修复拼写"]
    assert texts(read("a.txt", "\n".join(lines))) == lines
    assert texts(read("a.csv", "\n".join(["request", *lines]))) == lines


def test_a_jira_export_gives_descriptions_and_labels_and_leaves_out_resolved_rows(read):
    backlog = read(
        "jira.csv",
        "Summary,Issue key,Status,Resolved,Labels,Labels,Description,"
        "Custom field (Acceptance Criteria)\n"
        'Pay by card,S-1,To Do,,pay,ui,"Two\n""lines""",It works\n'
        "Shipped,S-2,Live,21/Oct/26 9:12 AM,,,,\n"
        "full: Refunds,S-3,In Progress,,,,,\n",
        trusted=True,
    )
    assert [(item.source, item.request) for item in backlog.items] == [
        ("line 2", Request('Pay by card\n\nTwo\n"lines"\n\nIt works', labels=("pay", "ui"))),
        ("line 5", Request("Refunds", prefix="full")),
    ]
    assert backlog.notes == ("Left out 1 closed row: line 4.",)


def test_a_linear_export_leaves_out_completed_and_canceled_rows(read):
    head = "ID,Team,Title,Description,Status,Labels,Completed,Canceled\n"
    rows = (
        'E-1,E,Pay,,Todo,"Bug, UI",,\nE-2,E,Old,,Live,,2026-01-02T10:00:00Z,\nE-3,E,No,,Canceled,,,'
    )
    assert [item.request for item in read("a.csv", head + rows).items] == [
        Request("Pay", labels=("Bug", "UI"), trusted=False)
    ]


@pytest.mark.parametrize(
    ("more", "trusted"),
    [({}, False), ({"author_association": "NONE"}, False), ({"authorAssociation": "OWNER"}, True)],
)
def test_an_exported_issue_is_a_strangers_unless_it_says_otherwise(read, more, trusted):
    row = {"title": "quick: Pay<!-- psst -->", "url": ISSUE, "labels": [{"name": "bug"}], **more}
    [item] = read("a.jsonl", json.dumps(row)).items
    expected = ("Pay<!-- psst -->", "quick") if trusted else ("Pay", None)
    assert item.request == Request(*expected, ("bug",), trusted, ISSUE)
    assert item.key == items.key_of(Request("Any later wording", url=ISSUE))


def test_any_column_can_be_named(read):
    assert texts(read("a.csv", "Nr;Aufgabe\n1;Fix the typo\n", "aufgabe")) == TWO[:1]


def test_a_request_that_is_repeated_or_retyped_is_done_once(read):
    backlog = read("a.txt", "It's the café\nquick: It’s\xa0the  cafe\u0301\n")
    assert backlog.notes == ("Left out 1 repeat: line 2 repeats line 1.",)


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.jsonl", '"ok"\n{"title": \n{"id": 1}\n', "line 2: It is not valid JSON.*\n.*line 3"),
        ("a.jsonl", '"ok"\n["a", "b"]\n', "line 2: It is not an object"),
        ("a.jsonl", '{"request": 5}', "line 1: Its request is not a string"),
        ("a.jsonl", '{"request": "a", "trusted": "maybe"}', "line 1: Its trusted"),
        ("a.jsonl", '{"a":' * 100_000, "line 1: .*too deep"),
        ("a.csv", 'ID,Title\n1,"a\nb"\n2,\n', "line 4: It has no title"),
        ("a.csv", 'ID,Title\n1,ok\n2,"open\n3,lost\n', "line 3: A quote is not closed"),
        ("a.csv", "ID,Title\n1,one, two\n", "line 2: It has 3 cells"),
        ("a.csv", "ID,Title\n1,#NAME?\n", "line 2: The spreadsheet replaced"),
        ("a.csv", "Fix it,Bug\nAdd it,Task\nDrop it,Bug\n", "--column"),
        ("a.txt", "ok\n" + "x" * 1_000_001, "line 2: .*limit of 1,000,000"),
        ("a.txt", "\n".join(f"Fix {n}" for n in range(50_001)), "limit of 50,000"),
        ("a.txt", "café".encode("cp1252"), "not UTF-8"),
        ("a.txt", "ok\na\0b", "NUL character on line 2"),
        ("a.txt", "# nothing\n", "has no requests"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_what_is_wrong_is_named(read, name, content, said):
    with pytest.raises(UsageError, match=said):
        read(name, content)


WORDS = st.text("ab é,;|\t\n\"'", max_size=20).map(lambda text: f"Fix {text}.")


@given(st.lists(WORDS, min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_text_survives_a_table_and_json(read, bodies, delimiter):
    written = [f"{body} {number}" for number, body in enumerate(bodies)]
    table = io.StringIO()
    csv.writer(table, delimiter=delimiter).writerows([("ID", "Title"), *enumerate(written)])
    assert texts(read("a.csv", table.getvalue())) == written
    assert texts(read("a.jsonl", "\n".join(json.dumps({"task": t}) for t in written))) == written


@given(
    st.lists(st.sampled_from([*'{}[]",:\n #', "title", "null", "\\ud800", "1e999"])).map("".join),
    st.sampled_from(["a.txt", "a.csv", "a.jsonl"]),
)
def test_any_file_gives_requests_or_a_usage_error(read, content, name):
    try:
        assert all(texts(read(name, content)))
    except UsageError as error:
        assert name in error.cause


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"title": "Pay", "prompt": "By card"}'),
        ("a.jsonl", '{"text": "By card", "title": "Pay", "summary": "Pay", "name": "Kim"}'),
        ("a.csv", "Title,Summary,Task\nPay,By card,T-1\n"),
        ("a.csv", "Item,Issue\nBy card,Pay\n"),
    ],
)
def test_no_part_of_a_request_is_dropped(read, name, content):
    assert texts(read(name, content)) == ["Pay\n\nBy card"]


def test_a_total_has_only_numbers_and_is_named(read):
    backlog = read("a.csv", "Title,Notes,Hours\nSum,Add the function,2\nTotals:,,$2.50\n")
    assert texts(backlog) == ["Sum\n\nAdd the function"]
    assert backlog.notes == ("Left out 1 total: line 3.",)


def test_rows_that_link_to_one_issue_stay_apart_and_untrusted(read):
    backlog = read("a.csv", f"Title,Link\nPay,{ISSUE}\nRefund,{ISSUE}\nPay,{ISSUE}\n")
    assert [item.request for item in backlog.items] == [
        Request(f"{title}\n\nPart of {ISSUE}", trusted=False) for title in ("Pay", "Refund")
    ]


@pytest.mark.parametrize(
    "first", ["Status, title, priority columns should be sortable", "Status, title, id are wrong"]
)
def test_a_sentence_that_starts_with_fields_is_no_header(read, first):
    assert texts(read("a.txt", "\n".join([first, *TWO]))) == [first, *TWO]


def test_a_header_may_be_spaced_as_a_sentence_is(read):
    assert texts(read("piped", "Title, Status, Due date\nPay, Open, Monday\n")) == ["Pay"]


@pytest.mark.parametrize(
    ("fields", "trusted"),
    [
        ({"author": {"login": "passer-by"}}, False),
        ({"number": 7, "body": "Soon"}, False),
        ({"user": {"login": "passer-by"}, "body": None}, False),
        ({"iid": 7}, False),
        ({"web_url": "https://gitlab.example/group/sub/shop/-/issues/7"}, False),
        ({"author": {"login": "me"}, "trusted": True}, True),
        ({"id": 7, "body": "Soon"}, True),
        ({}, False),
        ({"id": "I_kwDOAbc123", "labels": [], "issueType": None}, False),
        ({"route": "quick"}, True),
        ({"Issue key": "S-1"}, False),
        ({"Reporter": "Kim"}, False),
        ({"identifier": "E-1"}, False),
        ({"url": "https://linear.app/acme/issue/E-1/pay"}, False),
        ({"link": "https://acme.atlassian.net/browse/S-1"}, False),
    ],
)
def test_an_export_without_a_link_is_known_by_its_other_fields(read, fields, trusted):
    [item] = read("a.json", json.dumps([{"title": "Pay", **fields}])).items
    assert item.request.trusted == trusted


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Key,Summary,Trusted\nS-1,Pay,\nS-2,Ship,no"),
        ("a.md", "| Key | Summary | Trusted |\n|-|-|-|\n| S-1 | Pay ||\n| S-2 | Ship | no |"),
    ],
)
def test_the_user_is_told_of_strangers_rows_and_can_vouch_for_them(read, name, content):
    backlog = read(name, content)
    assert [item.request.trusted for item in backlog.items] == [False, False]
    assert "add --trusted" in backlog.notes[0]
    assert [item.request.trusted for item in read(name, content, trusted=True).items] == [
        True,
        False,
    ]
