import random
import resource
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from multicache.errors import SettingError, StoreError
from multicache.stores import open_store
from multicache.stores.records import Invalidation, Rank
from multicache.stores.sqlite import database
from tests.stores.records import ROOMY, add, answer, found, promote


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a b?#%20.db"


@pytest.fixture
def short_waits(monkeypatch):
    monkeypatch.setattr(database, "BRIEF_WAIT", 0.05)
    monkeypatch.setattr(database, "PATIENT_WAIT", 0.05)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def mentions(path, text):
    return sum(data.count(text.encode()) for data in contents(path.parent).values())


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def fill(path):
    with closing(open_store(path)) as store:
        store.add([answer(str(n), bytes(500), Rank.CURATED) for n in range(200)], ROOMY, 0)


def newer(path):
    fill(path)
    run_sql(path, "PRAGMA user_version = 2")


def cut_off(path):
    fill(path)
    path.write_bytes(path.read_bytes()[:50_000])


def overwritten(path):
    fill(path)
    with path.open("r+b") as file:
        file.seek(4096 * 30)
        file.write(b"\xab" * 8192)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (newer, "has format 2"),
        (cut_off, "damaged"),
        (overwritten, "damaged"),
        (lambda path: path.write_text("question,answer\n" * 50), "not a multicache store"),
        (lambda path: path.write_text("x"), "not a multicache store"),
        (lambda path: run_sql(path, "CREATE TABLE t (x)"), "another program's"),
        (lambda path: run_sql(path, "PRAGMA journal_mode = WAL; CREATE TABLE t (x)"), "another"),
    ],
)
@pytest.mark.parametrize("read_only", [False, True])
def test_a_file_that_is_not_a_sound_store_is_refused_untouched(path, spoil, cause, read_only):
    spoil(path)
    before = contents(path.parent)
    with pytest.raises(StoreError, match=cause):
        open_store(path, read_only=read_only)
    assert contents(path.parent) == before


def test_read_only_creates_and_changes_nothing(path):
    with pytest.raises(StoreError, match="does not exist"):
        open_store(path, read_only=True)
    assert contents(path.parent) == {}
    fill(path)
    before = contents(path.parent)
    with closing(open_store(path, read_only=True)) as store:
        assert found(store, "7")
        with pytest.raises(StoreError, match="read-only"):
            add(store, "q")
    assert contents(path.parent) == before


def test_a_bad_location_is_named(tmp_path):
    with pytest.raises(StoreError, match="No such file or directory"):
        open_store(tmp_path / "missing" / "cache.db")
    with pytest.raises(StoreError, match="is not a file"):
        open_store(tmp_path)
    with pytest.raises(SettingError, match="path or a URL, not int"):
        open_store(5)
    with pytest.raises(SettingError, match="scheme 'postgres'") as refusal:
        open_store("postgres://user:hunter2@127.0.0.1/db")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("made_empty", [False, True])
def test_its_files_are_private(path, opened, made_empty):
    if made_empty:
        path.touch(0o644)
    add(opened(path), "q")
    assert [stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()] == [0o600] * 3


def test_many_may_create_it_at_once(path):
    def open_and_add(number):
        with closing(open_store(path)) as store:
            return add(store, str(number))

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(open_and_add, range(8)))) == 8


def test_withdrawn_text_leaves_the_file_and_its_log(path, opened):
    """Rows that grow, move and go make SQLite shuffle its pages, which can leave copies behind."""
    dice, store, other = random.Random(0), opened(path), opened(path)
    for round_ in range(10):
        batch = [
            answer(
                f"<{tenant}>{n}",
                f"<{tenant}>".encode() * dice.choice([2, 10, 40, 100, 2000, 6000]),
                labels=[str(tenant)],
            )
            for n in range(300 * round_, 300 * round_ + 300)
            for tenant in [dice.randrange(20)]
        ]
        ids = store.add(batch, ROOMY, 0)
        keys = [member.key_id for member in other.members(batch[0].key.partition)]
        store.touch(dict.fromkeys(dice.sample(keys, 200), 300))
        for n, (new, answer_id) in enumerate(zip(batch[:50], ids, strict=False)):
            promote(store, f"<{new.labels[0]}>" * dice.choice([2, 50, 6000]) + str(n), answer_id)
        for key_id in dice.sample(keys, 100):
            store.remove_key(key_id)
    for tenant in range(20):
        assert mentions(path, f"<{tenant}>" * 2) > 0
        store.invalidate(Invalidation([str(tenant)], False))
        assert mentions(path, f"<{tenant}>" * 2) == 0


def test_a_log_that_a_reader_holds_is_emptied_later(path, opened, short_waits):
    store = opened(path)
    add(store, "secret", labels=["x"])
    with closing(sqlite3.connect(path)) as reader:
        reader.executescript("BEGIN; SELECT * FROM state")
        assert store.invalidate(Invalidation(["x"], False)) == 1
    store.sweep(ROOMY, 0)
    assert mentions(path, "secret") == 0


def test_a_locked_file_still_serves_and_recovers(path, opened, short_waits, retry_at_once):
    store = opened(path)
    add(store, "q")
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        for rank in (Rank.MODEL, Rank.CURATED):
            with pytest.raises(StoreError, match="is locked"):
                add(store, "new", rank=rank)
        assert found(store, "q")
    assert add(store, "new", rank=Rank.MODEL)


def test_a_full_disk_loses_nothing(path, opened, retry_at_once):
    store = opened(path)
    add(store, "q")
    unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, unlimited[1]))
    try:
        with pytest.raises(StoreError, match="cannot be used"):
            store.add([answer("small"), answer("large", bytes(5_000_000))], ROOMY, 0)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
    assert [row.query for row in store.answers(0)] == [b"q"]
    assert add(store, "large", bytes(5_000_000), Rank.MODEL)
