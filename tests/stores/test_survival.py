"""What an application sees when its store fails, or it ends without warning."""

import asyncio
import multiprocessing
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from benchmarks.storage import crashes, stress
from benchmarks.storage.tally import faults
from multicache import Cache, Matching, StoreError
from multicache.stores.sqlite import database
from tests.fakes import Words
from tests.stores.servers import DURABLE, eventually

TEXT = Matching(Words(), guard=False)


@pytest.fixture(params=["locked file", "redis down", "redis full"])
def trouble(request, tmp_path, monkeypatch, retry_at_once):
    """A store's location, and a context in which that store fails."""
    if request.param == "locked file":
        monkeypatch.setattr(database, "BRIEF_WAIT", 0.05)
        monkeypatch.setattr(database, "PATIENT_WAIT", 0.2)
        location = tmp_path / "cache.db"
    else:
        server = request.getfixturevalue("own_redis")(*DURABLE)
        location = server.url

    @contextmanager
    def failing():
        if request.param == "locked file":
            with closing(sqlite3.connect(location)) as other:
                other.execute("BEGIN IMMEDIATE")
                yield
        elif request.param == "redis down":
            server.kill()
            yield
            server.start()
        else:
            server.client.config_set("maxmemory", 1)
            yield
            server.client.config_set("maxmemory", 0)

    return location, failing


def caches_again(cache):
    cache.get_or_compute("a later question", lambda _: "later")
    return cache.get("A later question?").hit


def test_requests_fall_through_writes_raise_and_it_recovers(trouble, caplog):
    location, failing = trouble
    with Cache(location, text=TEXT) as cache:
        cache.curate([("kept", "vetted")])
        with failing():
            assert cache.get_or_compute("new", lambda _: "model").value == "model"
            assert asyncio.run(cache.aget_or_compute("new", lambda _: "model")).value == "model"
            assert not cache.get("new").hit
            for write in (lambda: cache.put("q", "a"), lambda: cache.curate([("q", "a")])):
                with pytest.raises(StoreError):
                    write()
            assert cache.stats().store_errors >= 2
        assert caplog.text.count("until the store recovers") == 1
        eventually(lambda: caches_again(cache))
        assert cache.get("Kept?").value == "vetted"


def test_a_worker_that_starts_during_the_trouble_serves(trouble):
    location, failing = trouble
    with Cache(location, text=TEXT) as first:
        first.put("kept", "put")
    with failing():
        cache = Cache(location, text=TEXT, capacity=50)
        assert cache.get_or_compute("new", lambda _: "model").value == "model"
    with cache:
        eventually(lambda: caches_again(cache))
        assert cache.get("Kept?").value == "put"


def test_after_an_empty_restart_nothing_old_is_served(own_redis, caplog, retry_at_once):
    server = own_redis()
    with Cache(server.url, text=TEXT) as one, Cache(server.url, text=TEXT) as other:
        one.put("secret plan", "for a", scope="a")
        assert other.get("Secret plan?", scope="a").hit
        late = other.lookup("slow question", scope="a")
        server.restart()
        eventually(lambda: caches_again(one) and caches_again(other))
        one.put("secret plan", "for b", scope="b")
        late.store("may have been invalidated meanwhile")
        assert not other.get("Secret plan?", scope="a").hit
        assert not other.get("slow question", scope="a").hit
        assert other.get("Secret plan?", scope="b").value == "for b"
    assert caplog.text.count("lost its data") == 2


def test_invalidated_prompts_and_answers_leave_the_file(tmp_path):
    def on_disk():
        return b"".join(file.read_bytes() for file in tmp_path.iterdir())

    with Cache(tmp_path / "cache.db", text=TEXT) as cache:
        cache.put("my card is 4111-prompt", "noted 4111-answer", scope="gone")
        cache.put("harmless", "stays", scope="stays")
        assert b"4111-prompt" in on_disk() and b"4111-answer" in on_disk()
        cache.invalidate(scope="gone")
        assert b"4111-" not in on_disk() and b"harmless" in on_disk()


@pytest.mark.parametrize("location", ["file", "redis"], indirect=True)
@pytest.mark.parametrize("ending", ["pass", "os._exit(0)"])
def test_exit_without_close_is_quiet_and_loses_nothing(location, new_cache, ending):
    script = f"""
import os, sys
from multicache import Cache, Matching
from tests.fakes import Words
cache = Cache(sys.argv[1], text=Matching(Words()))
cache.put("last words", "kept")
{ending}
"""
    root = Path(__file__).parents[2]
    ended = subprocess.run([sys.executable, "-c", script, location], capture_output=True, cwd=root)
    assert (ended.returncode, ended.stderr) == (0, b"")
    assert new_cache().get("Last words?").value == "kept"


@pytest.mark.parametrize("location", ["memory"], indirect=True)
def test_a_store_in_memory_goes_with_a_fork(new_cache):
    cache = new_cache()
    cache.put("before the fork", "kept")
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(not (cache.get("Before the fork?").hit and caches_again(cache)))
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0
    assert not cache.get("a later question").hit


def test_a_few_kills_lose_nothing(tmp_path):
    tally = crashes.run(str(tmp_path / "cache.db"), kills=6)
    assert tally["kills"] == 6 and not faults(tally)


def test_a_short_stress_run_is_clean(tmp_path):
    tally = stress.run(str(tmp_path / "cache.db"), operations=1500)
    assert tally["hits"] and tally["answers invalidated"] and not faults(tally)


def test_the_stress_audit_catches_both_faults():
    value = ["name", "scope", "tag", False]
    record = ({}, {"name": 1}, [(value, "scope", 4), (value, "other", 2)], [("tag", 2, 3)])
    assert list(faults(stress.audit([record])).values()) == [1, 1]
