"""Making a new store, and telling one of ours from any other file."""

import sqlite3
import time
from pathlib import Path

from multicache.errors import StoreError
from multicache.stores.base import FORMAT_VERSION
from multicache.stores.rules import check_format

APPLICATION_ID = int.from_bytes(b"mcch")
# Checking every page of a larger file would hold up each start. Its damage shows when it is read.
_MOST_PAGES_CHECKED = 8192


def is_blank(db: sqlite3.Connection, name: str) -> bool:
    """Whether the database is yet to be laid out. Raises unless it is that, or ours."""
    application, version, tables = db.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not (application or version or tables):
        return True
    if application != APPLICATION_ID:
        raise StoreError(f"{name} is another program's database, not a multicache store.")
    check_format(name, version)
    return False


def check_intact(db: sqlite3.Connection, name: str) -> None:
    if db.execute("PRAGMA page_count").fetchone()[0] <= _MOST_PAGES_CHECKED:
        (finding,) = db.execute("PRAGMA quick_check(1)").fetchone()
        if finding != "ok":
            raise StoreError(f"{name} is damaged: {finding.splitlines()[-1]}.")


def lay_out(db: sqlite3.Connection) -> None:
    """Create the tables, inside the caller's transaction (which `executescript` would commit)."""
    statement = ""
    for line in Path(__file__).with_name("schema.sql").read_text().splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            db.execute(statement)
            statement = ""
    # Counters start from the time, so that a file made anew repeats no id of the one before it.
    start = time.time_ns() // 1000
    db.execute("INSERT INTO state (serial, fence) VALUES (?, ?)", (start, start))
    db.execute("INSERT INTO changes VALUES (?, '', 0, NULL, 0)", (start,))
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
