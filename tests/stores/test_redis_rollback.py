"""A server that comes back with older data must not bring back what was withdrawn."""

from contextlib import contextmanager

import pytest

from multicache.errors import StoreError
from multicache.stores import base
from multicache.stores.records import Invalidation, Rank
from tests.stores.records import DYNAMIC, ROOMY, add, answer, assert_starts_again, found
from tests.stores.servers import DURABLE, eventually

pytestmark = pytest.mark.usefixtures("retry_at_once")
NO_INFO = ("--rename-command", "INFO", "")
NO_CONFIG = ("--rename-command", "CONFIG", "")

WITHDRAWALS = {
    "invalidated": lambda store: store.invalidate(Invalidation(["x"], True)),
    "replaced": lambda store: curate(store, "withdrawn", b"corrected"),
    "left out": lambda store: store.add([], ROOMY, 0, replacing=[["x"]]),
}


def curate(store, query, value=b"value", labels=()):
    return add(store, query, value, Rank.CURATED, labels=labels)


def served(store):
    return {row.query.decode(): row.value for row in store.answers(0)}


def with_faq(store):
    curate(store, "kept")
    curate(store, "withdrawn", b"wrong", ["x"])
    return store


@contextmanager
def rolled_back(server):
    """Restarts the server from a backup that was made on entry."""
    server.client.save()
    snapshot = server.folder / "dump.rdb"
    backup = snapshot.read_bytes()
    yield
    server.kill()
    snapshot.write_bytes(backup)
    server.start()


def test_a_log_of_every_write_keeps_everything(own_redis, opened, caplog):
    server = own_redis(*DURABLE)
    store = with_faq(opened(server.url))
    add(store, "q")
    WITHDRAWALS["invalidated"](store)
    before = store.changes(None)
    server.restart()
    assert list(served(store)) == ["kept", "q"]
    assert store.changes(before.revision) == (*before[:2], [])
    assert not caplog.text


@pytest.mark.parametrize("options", [("--appendonly", "yes"), (*DURABLE, *NO_CONFIG)])
def test_a_log_that_may_lack_writes_keeps_only_curated_answers(own_redis, opened, options):
    server = own_redis(*options)
    store = opened(server.url)
    curate(store, "kept")
    add(store, "dynamic")
    # With appendfsync everysec, a busy disk holds up the log; a shutdown completes it.
    server.process.terminate()
    server.process.wait()
    server.start()
    assert list(served(opened(server.url))) == ["kept"]


def test_a_failover_keeps_only_curated_answers_whatever_is_logged(own_redis, opened):
    primary = own_redis(*DURABLE, "--repl-diskless-sync-delay", 0)
    replica = own_redis(*DURABLE, "--replicaof", "127.0.0.1", primary.port)
    store = opened(primary.url)
    add(store, "withdrawn", labels=["x"])
    curate(store, "kept")
    eventually(lambda: replica.client.hget("{multicache:default}:state", "curated") == b"1")
    replica.client.replicaof("NO", "ONE")
    store.invalidate(Invalidation(["x"], False))
    assert list(served(opened(replica.url))) == ["kept"]


@pytest.mark.parametrize(("options", "read_only"), [((), False), ((), True), (NO_INFO, False)])
def test_a_newcomer_revives_no_dynamic_answer(own_redis, opened, options, read_only):
    server = own_redis(*options)
    store = opened(server.url)
    add(store, "withdrawn", labels=["x"])
    curate(store, "kept")
    with rolled_back(server):
        store.invalidate(Invalidation(["x"], False))
        before = store.changes(None)
    newcomer = opened(server.url, read_only=read_only)
    assert found(newcomer, "withdrawn") is None
    assert list(served(newcomer)) == ["kept"]
    assert_starts_again(store, before)
    store.sweep(ROOMY, 0)
    assert store.members(DYNAMIC) == []


def test_any_lost_write_that_a_process_saw_gives_a_rollback_away(own_redis, opened, caplog):
    server = own_redis()
    store, name = opened(server.url), "{multicache:default}:*"
    add(store, "q", b"wrong")
    backup = {key: server.client.dump(key) for key in server.client.keys(name)}
    add(store, "q", b"corrected")
    for key, dump in backup.items():
        server.client.restore(key, 0, dump, replace=True)
    assert found(store, "q") is None
    assert "may have lost its last writes" in caplog.text


@pytest.mark.parametrize("withdraw", WITHDRAWALS.values(), ids=WITHDRAWALS)
def test_a_withdrawal_reaches_the_snapshot_before_it_returns(own_redis, opened, caplog, withdraw):
    server = own_redis()
    store = with_faq(opened(server.url))
    server.client.save()
    withdraw(store)
    before = served(store)
    server.restart()
    assert served(opened(server.url)) == before
    assert not caplog.text


def test_a_save_under_way_does_not_count(own_redis, opened):
    server = own_redis("--rdb-key-save-delay", 20_000)
    store = with_faq(opened(server.url))
    server.client.bgsave()
    WITHDRAWALS["invalidated"](store)
    server.restart()
    assert list(served(opened(server.url))) == ["kept"]


def test_the_node_of_a_cluster_that_holds_the_store_is_the_one_to_save(cluster_nodes, opened):
    store = with_faq(opened(f"{cluster_nodes[0].url}?namespace=saving"))
    (owner,) = [node for node in cluster_nodes if node.client.keys("{multicache:saving}*")]
    owner.client.save()
    snapshot = owner.folder / "dump.rdb"
    before = snapshot.read_bytes()
    WITHDRAWALS["invalidated"](store)
    assert snapshot.read_bytes() != before


def test_a_server_without_a_snapshot_is_not_made_to_save_one(own_redis, opened):
    server = own_redis()
    assert WITHDRAWALS["invalidated"](with_faq(opened(server.url))) == 1
    assert server.client.info("persistence")["rdb_saves"] == 0


def test_a_server_that_will_not_save_is_reported_once(own_redis, opened, caplog):
    server = own_redis("--rename-command", "BGSAVE", "")
    store = with_faq(opened(server.url))
    server.client.save()
    assert WITHDRAWALS["invalidated"](store) == 1
    curate(store, "kept", b"corrected")
    assert caplog.text.count("a restart could bring back") == 1


@pytest.mark.parametrize("withdraw", WITHDRAWALS.values(), ids=WITHDRAWALS)
@pytest.mark.parametrize("options", [(), NO_INFO])
def test_any_process_repeats_a_withdrawal_that_was_lost(own_redis, opened, options, withdraw):
    server = own_redis(*options)
    store = with_faq(opened(server.url))
    with rolled_back(server):
        withdraw(store)
        store.close()
        started_later = opened(server.url)
    newcomer = opened(server.url)
    curate(newcomer, "newer", labels=["x"])
    assert found(started_later, "withdrawn") is None
    assert list(served(newcomer)) == ["kept", "newer"]


def test_a_repair_spares_what_was_curated_again(own_redis, opened):
    server = own_redis()
    store = with_faq(opened(server.url))
    with rolled_back(server):
        WITHDRAWALS["invalidated"](store)
    with_faq(opened(server.url))
    assert list(served(store)) == ["kept", "withdrawn"]


def test_a_read_only_process_serves_nothing_until_a_repair(own_redis, opened):
    server = own_redis()
    store = with_faq(opened(server.url))
    reader = opened(server.url, read_only=True)
    with rolled_back(server):
        WITHDRAWALS["invalidated"](store)
        assert list(served(reader)) == ["kept"]
    with pytest.raises(StoreError, match="lost writes that this process saw"):
        served(reader)
    opened(server.url)
    with pytest.raises(StoreError, match="lost writes that this process saw"):
        served(reader)
    assert list(served(store)) == list(served(reader)) == ["kept"]


def test_the_log_of_withdrawals_keeps_the_latest(own_redis, opened, monkeypatch):
    monkeypatch.setattr(base, "WITHDRAWALS_KEPT", 2)
    server = own_redis()
    store = with_faq(opened(server.url))
    many = [answer(str(number), rank=Rank.CURATED, labels=["y"]) for number in range(5)]
    ids = store.add(many, ROOMY, 0)
    assert store.invalidate(Invalidation(["y"], True)) == 5
    lines = server.client.zrangebylex("{multicache:default}:index", "(w", "+")
    assert [int(line[-16:]) for line in lines] == ids[-2:]
    assert list(served(store)) == ["kept", "withdrawn"]
