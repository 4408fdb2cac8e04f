"""What the tests of every release share."""

import sqlite3
from contextlib import closing


def holds(record, **expected):
    """Checks these fields, and allows others that a later version adds."""
    assert {name: record[name] for name in expected} == expected


def rows(database, query):
    with closing(sqlite3.connect(database)) as db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(query)]


def history(shop):
    return shop.path / ".git/sizeup/history.db"


def addition(module, name, value):
    """An agent's rule that appends a constant to a module, and writes its test."""
    test = f"from shop import {module}\n\n\ndef test_it():\n    assert {module}.{name} == {value}\n"
    return {
        "write": {f"tests/test_{module}.py": test},
        "shell": f"echo '{name} = {value}' >> shop/{module}.py",
    }
