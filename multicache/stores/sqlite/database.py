"""Connections to one SQLite database: opening, locking, waiting and failing."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from multicache.errors import StoreError
from multicache.stores.outage import BRIEF_WAIT, PATIENT_WAIT, Outage
from multicache.stores.sqlite.layout import check_intact, is_blank, lay_out
from multicache.stores.sqlite.texts import PAGE_SIZE

_POLL_SECONDS = 0.001
_CACHE_KIB = 8000
_BULK_CACHE_KIB = 64_000
_SETUP = f"""
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA synchronous = NORMAL;
    PRAGMA cache_size = -{_CACHE_KIB};
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA journal_size_limit = {32 * 2**20};
"""


class _Line:
    """A connection for one thread at a time, opened when it is needed."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.db: sqlite3.Connection | None = None
        self.outage = Outage()

    def hang_up(self) -> None:
        if self.db is not None:
            self.db.close()
            self.db = None


class Database:
    """Reads and writes have a connection each, so a writer that waits never holds up a hit."""

    def __init__(self, path: str | None, *, read_only: bool) -> None:
        self.name = "The store in memory" if path is None else f"The store {path!r}"
        self._read_only = read_only
        self._closed = False
        self._log_holds_withdrawn = False
        self._writer = _Line()
        self._reader = self._writer if path is None else _Line()
        self._lines = [self._writer] if path is None else [self._writer, self._reader]
        try:
            self._path = None if path is None else Path(path).expanduser().resolve()
            if self._path is None:
                self._writer.db = self._connect(0)
                lay_out(self._writer.db)
            else:
                self._prepare(self._path)
        except (sqlite3.Error, OSError, ValueError, RuntimeError) as error:
            raise StoreError(self._explain(error)) from error

    def read(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        line = self._reader
        if line.outage.cause:
            line.outage.check()
        with line.lock:
            try:
                if line.db is None:
                    line.db = self._connect(BRIEF_WAIT)
                rows = line.db.execute(sql, parameters).fetchall()
            except sqlite3.Error as error:
                raise line.outage.begin(self._explain(error)) from error
        line.outage.end()
        return rows

    @contextmanager
    def write(
        self, *, patient: bool = False, durable: bool = False
    ) -> Iterator[sqlite3.Connection]:
        """One transaction. Any commit survives a crash; a durable one survives a power cut too."""
        if self._read_only:
            raise StoreError(f"{self.name} is open read-only.")
        if not patient:
            self._writer.outage.check()
        deadline = time.monotonic() + (PATIENT_WAIT if patient else BRIEF_WAIT)
        with self._writing(deadline) as db:
            try:
                if durable:
                    db.execute("PRAGMA synchronous = FULL")
                    db.execute(f"PRAGMA cache_size = -{_BULK_CACHE_KIB}")
                with db:
                    _when_free(db, "BEGIN IMMEDIATE", deadline)
                    yield db
            finally:
                if durable:
                    db.executescript(_SETUP)
        self._writer.outage.end()

    def give_way(self) -> None:
        """Between the transactions of a long job, let in the writers that poll for the lock."""
        time.sleep(3 * _POLL_SECONDS)

    def scrub(self, *, withdrawn: bool = False) -> None:
        """Empty the write-ahead log if it holds withdrawn text, or leave that to the next call."""
        if withdrawn:
            self._log_holds_withdrawn = True
        if self._path is None or not self._log_holds_withdrawn:
            return
        deadline = time.monotonic() + (BRIEF_WAIT if withdrawn else 0)
        with suppress(StoreError), self._writing(time.monotonic() + BRIEF_WAIT) as db:
            while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() >= deadline:
                    return
                time.sleep(_POLL_SECONDS)
            self._log_holds_withdrawn = False

    def pause(self) -> None:
        """A child must not inherit a connection to a file: its locks would not come with it."""
        for line in self._lines:
            line.lock.acquire()
            if self._path is not None:
                line.hang_up()

    def resume(self) -> None:
        for line in self._lines:
            line.lock.release()

    def close(self) -> None:
        self.scrub()
        self._closed = True
        for line in reversed(self._lines):
            with line.lock:
                line.hang_up()

    @contextmanager
    def _writing(self, deadline: float) -> Iterator[sqlite3.Connection]:
        line = self._writer
        if not line.lock.acquire(timeout=max(0, deadline - time.monotonic())):
            raise line.outage.begin(f"{self.name} is locked by another thread's write.")
        try:
            if line.db is None:
                line.db = self._connect(0)
            yield line.db
        except sqlite3.Error as error:
            raise line.outage.begin(self._explain(error)) from error
        finally:
            line.lock.release()

    def _connect(self, wait: float, *, inspecting: bool = False) -> sqlite3.Connection:
        if self._closed:
            raise StoreError(f"{self.name} is closed.")
        uri = ":memory:"
        if self._path is not None:
            # On closing, "rw" folds a log into the file, and "ro" leaves behind one that it made.
            hands_off = (inspecting or self._read_only) and Path(f"{self._path}-wal").exists()
            uri = f"{self._path.as_uri()}?mode={'ro' if hands_off else 'rw'}"
        db = sqlite3.connect(
            uri,
            timeout=max(wait, BRIEF_WAIT),
            uri=True,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            db.executescript(f"{_SETUP} PRAGMA busy_timeout = {1000 * wait:.0f};")
        except sqlite3.Error:
            db.close()
            raise
        return db

    def _prepare(self, path: Path) -> None:
        if not self._read_only:
            # Never open an existing file: closing it would drop this process's locks on it.
            with suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        if not path.is_file():
            raise StoreError(
                f"{self.name} {'is not a file' if path.exists() else 'does not exist'}."
            )
        # SQLite takes a file of one byte for an empty one.
        if path.stat().st_size == 1:
            raise StoreError(f"{self.name} is damaged, or is not a multicache store.")
        with closing(self._connect(PATIENT_WAIT, inspecting=True)) as db:
            blank = is_blank(db, self.name)
            check_intact(db, self.name)
        if self._read_only:
            if blank:
                raise StoreError(f"{self.name} is an empty file, not a multicache store.")
            return
        deadline = time.monotonic() + PATIENT_WAIT
        with closing(self._connect(PATIENT_WAIT)) as db:
            if blank:
                path.chmod(0o600)
                db.execute(f"PRAGMA page_size = {PAGE_SIZE}")
            _when_free(db, "PRAGMA journal_mode = WAL", deadline)
            if blank:
                with db:
                    db.execute("BEGIN IMMEDIATE")
                    if is_blank(db, self.name):
                        lay_out(db)

    def _explain(self, error: Exception) -> str:
        code = _code(error)
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return f"{self.name} is damaged, or is not a multicache store: {error}."
        if code == sqlite3.SQLITE_BUSY:
            return f"{self.name} is locked by another connection."
        return f"{self.name} cannot be used: {getattr(error, 'strerror', None) or error}."


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _when_free(db: sqlite3.Connection, sql: str, deadline: float) -> None:
    """SQLite's own wait backs off to 100 ms, and so starves whoever has waited longest."""
    while True:
        try:
            db.execute(sql)
            return
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() >= deadline:
                raise
        time.sleep(_POLL_SECONDS)
