import signal
import traceback
from contextlib import suppress

import pytest

from multicache.errors import MulticacheError, StoreError
from multicache.stores import open_store
from multicache.stores.records import Invalidation, Rank
from tests.stores.records import add, assert_starts_again, found
from tests.stores.servers import cluster_node, eventually, redis_cluster

pytestmark = pytest.mark.usefixtures("retry_at_once")
PARTS = ["state", "data", "index", "used", "expiry", "judged", "changes", "invalidations"]


def test_an_empty_restart_is_noticed_and_reuses_no_id(own_redis, opened, caplog):
    server = own_redis()
    store = opened(server.url)
    old, before = add(store, "q"), store.changes(None)
    server.kill()
    with pytest.raises(StoreError, match="cannot be reached"):
        found(store, "q")
    server.start()
    assert add(opened(server.url), "another") > old
    assert found(store, "q") is None
    assert_starts_again(store, before)
    assert caplog.text.count("lost its data") == 1


@pytest.mark.parametrize("location", ["redis"], indirect=True)
@pytest.mark.parametrize("part", PARTS)
def test_losing_any_one_key_empties_the_store(store, location, redis_server, part, caplog):
    add(store, "q", labels=["x"])
    before = store.changes(None)
    assert redis_server.client.delete(f"{{multicache:{location.rpartition('=')[2]}}}:{part}")
    assert found(store, "q") is None
    assert store.totals() == (0, 0, 0)
    assert_starts_again(store, before)
    assert "evicted our keys" in caplog.text


def test_a_full_redis_refuses_additions_whole_and_still_invalidates(own_redis, opened):
    server = own_redis()
    store = opened(server.url)
    add(store, "q", labels=["x"])
    server.client.config_set("maxmemory", 1)
    with pytest.raises(StoreError, match="maxmemory"):
        add(store, "q", b"replacement")
    assert found(store, "q").value == b"value"
    assert store.invalidate(Invalidation(["x"], False)) == 1
    server.client.config_set("maxmemory", 0)
    assert add(store, "q")


def test_a_frozen_redis_times_out(own_redis, opened):
    server = own_redis()
    store = opened(server.url)
    add(store, "q")
    server.process.send_signal(signal.SIGSTOP)
    with pytest.raises(StoreError, match="Timeout"):
        found(store, "q")
    server.process.send_signal(signal.SIGCONT)
    assert found(store, "q")


def test_it_opens_during_an_outage_unless_only_to_inspect(own_redis, opened, caplog):
    server = own_redis()
    server.kill()
    store = opened(server.url)
    assert "cannot be reached" in caplog.text
    with pytest.raises(StoreError, match="cannot be reached"):
        open_store(server.url, read_only=True)
    server.start()
    with pytest.raises(StoreError, match="does not exist"):
        open_store(server.url, read_only=True)
    assert server.client.keys() == []
    assert add(store, "q")


@pytest.mark.parametrize(
    ("command", "cause"),
    [("HSET format 2", "has format 2"), ("HSET a b", "not ours"), ("SET theirs", "not ours")],
)
def test_foreign_and_newer_data_is_refused_untouched(redis_server, command, cause):
    name, client = "{multicache:theirs}:state", redis_server.client
    verb, *rest = command.split()
    client.delete(name)
    client.execute_command(verb, name, *rest)
    before = client.dump(name)
    with pytest.raises(StoreError, match=cause):
        open_store(f"{redis_server.url}?namespace=theirs")
    assert (client.keys("{multicache:theirs}*"), client.dump(name)) == ([name.encode()], before)


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hunter2@127.0.0.1:{port}",
        "redis://user:hunter2/x@127.0.0.1:{port}",
        "redis://:hunter2?x@127.0.0.1:{port}",
        "redis://:hunter2#x@127.0.0.1:{port}",
        "redis:/:hunter2@127.0.0.1:{port}",
        "redis://127.0.0.1:{port}?password=hunter2",
        "redis://:hunter2@127.0.0.1:{port}?nonsense=1",
        "redis://:hunter2@127.0.0.1:{port}/first",
    ],
)
def test_a_bad_url_is_refused_and_its_password_never_shown(redis_server, url):
    with pytest.raises(MulticacheError) as refusal:
        open_store(url.format(port=redis_server.port))
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))


def test_a_password_and_a_database_are_used(own_redis, opened):
    server = own_redis()
    server.client.config_set("requirepass", "p/w")
    add(opened(f"valkey://:p%2Fw@127.0.0.1:{server.port}/3"), "q")
    assert list(server.client.info("keyspace")) == ["db3"]


def test_a_url_that_asks_for_text_replies_still_gets_bytes(redis_server, opened):
    store = opened(f"{redis_server.url}?namespace=decoding&decode_responses=True")
    add(store, "q", b"\xff")
    assert found(store, "q").value == b"\xff"


def test_an_unknown_certificate_is_refused(tls_server):
    with pytest.raises(StoreError, match="certificate verify failed"):
        open_store(tls_server.url.partition("?")[0])


def test_any_node_of_a_cluster_will_do_and_a_slot_may_move(cluster_nodes, opened):
    stores = [opened(f"{node.url}?namespace=moving") for node in cluster_nodes]
    add(stores[0], "q", rank=Rank.CURATED)
    assert all(found(store, "q") for store in stores)

    (source,) = [node for node in cluster_nodes if node.client.keys("{multicache:moving}*")]
    target = next(node for node in cluster_nodes if node is not source)
    slot = source.client.execute_command("CLUSTER KEYSLOT", "{multicache:moving}")
    source_id, target_id = (n.client.execute_command("CLUSTER MYID") for n in (source, target))
    target.client.execute_command("CLUSTER SETSLOT", slot, "IMPORTING", source_id)
    source.client.execute_command("CLUSTER SETSLOT", slot, "MIGRATING", target_id)
    for name in source.client.keys("{multicache:moving}*"):
        source.client.migrate("127.0.0.1", target.port, name, 0, 60_000)
        # Halfway, neither node has all the keys, and neither may take that for a loss.
        with suppress(StoreError):
            assert found(stores[0], "q")
    for node in (target, source):
        node.client.execute_command("CLUSTER SETSLOT", slot, "NODE", target_id)
    assert eventually(lambda: all(found(store, "q") for store in stores))


def test_it_follows_a_cluster_to_the_replica_of_a_node_that_died(redis_installed, tmp_path, opened):
    with redis_cluster(tmp_path) as nodes, cluster_node(tmp_path / "replica", nodes) as replica:
        store = opened(f"redis+cluster://127.0.0.1:{nodes[0].port}")
        add(store, "q", rank=Rank.CURATED)
        (owner,) = [node for node in nodes if node.client.keys()]
        owner.client.config_set("repl-diskless-sync-delay", 0)
        owner_id = owner.client.execute_command("CLUSTER MYID")
        eventually(lambda: len(replica.client.execute_command("CLUSTER SLOTS")) == len(nodes))
        replica.client.execute_command("CLUSTER REPLICATE", owner_id)
        eventually(lambda: replica.client.dbsize() == len(PARTS))
        eventually(lambda: all("slave" in str(node.client.cluster("NODES")) for node in nodes))
        owner.kill()
        with pytest.raises(StoreError, match="cannot be reached"):
            found(store, "q")
        replica.client.execute_command("CLUSTER FAILOVER", "TAKEOVER")

        def recovered():
            with suppress(StoreError):
                return found(store, "q")

        eventually(recovered)
