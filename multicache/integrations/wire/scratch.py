"""Short-lived facts, outside the cache's store, that a proxy's workers can share."""

import sqlite3
import threading
from pathlib import Path
from typing import Any

MAX_BYTES = 64 * 2**20
_PAGE_BYTES = 4096


class Scratch:
    """A mapping in a file, or in memory, that forgets its oldest entries when it is full."""

    def __init__(self, path: Path | None = None) -> None:
        self._lock = threading.Lock()
        self._db = sqlite3.connect(
            path or ":memory:", timeout=30, isolation_level=None, check_same_thread=False
        )
        self._db.executescript(
            f"PRAGMA page_size={_PAGE_BYTES}; PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF;"
            "CREATE TABLE IF NOT EXISTS facts (name TEXT UNIQUE, value);"
        )

    def get(self, name: str) -> Any:
        with self._lock:
            row = self._db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return row[0] if row else None

    def set(self, name: str, value: str | float) -> None:
        with self._lock:
            (pages,) = self._db.execute("PRAGMA page_count").fetchone()
            (free,) = self._db.execute("PRAGMA freelist_count").fetchone()
            if (pages - free) * _PAGE_BYTES > MAX_BYTES:
                self._db.execute(
                    "DELETE FROM facts WHERE rowid <= "
                    "(SELECT min(rowid) + (max(rowid) - min(rowid)) / 8 FROM facts)"
                )
            self._db.execute("REPLACE INTO facts VALUES (?, ?)", [name, value])
