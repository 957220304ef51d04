"""Short ways to write the records that stores take."""

import hashlib

import pytest

from multicache.stores.records import NEVER, FencedError, Limits, NewAnswer, NewKey, Rank

STATIC, DYNAMIC, OTHER = "text/static/0a", "text/dynamic/0a", "text/dynamic/0b"
ROOMY = Limits(capacity=1_000_000, max_bytes=2**40)
VECTOR = b"\x00\xff\x80\x01"
EVERY_KIND = ["memory", "file", "redis", "tls", "cluster"]


def digest(query):
    return hashlib.sha256(query.encode()).digest()[:16]


def key(query, rank=Rank.PROMOTED, *, partition=None, expires=NEVER, kin=7, fingerprint="one"):
    partition = partition or (STATIC if rank == Rank.CURATED else DYNAMIC)
    return NewKey(partition, digest(query), query.encode(), fingerprint, VECTOR, kin, rank, expires)


def answer(query, value=b"value", rank=Rank.PUT, *, labels=(), **of_key):
    return NewAnswer(key(query, rank, **of_key), value, labels)


def add(store, query, value=b"value", rank=Rank.PUT, *, limits=ROOMY, now=0, **rest):
    return store.add([answer(query, value, rank, **rest)], limits, now)[0]


def promote(store, query, answer_id, rank=Rank.PROMOTED, *, limits=ROOMY, now=0, **of_key):
    fence = store.changes(None).fence
    return store.promote(key(query, rank, **of_key), answer_id, limits, now, fence)


def found(store, query, now=0, partitions=(STATIC, DYNAMIC)):
    """The one live entry for the query, or None."""
    entries, _ = store.find(partitions, digest(query), now)
    assert len(entries) <= 1
    return entries[0] if entries else None


def verdict(store, query, on):
    """The verdict on `query` and the answer that the key of `on` points at."""
    (entry,) = store.fetch([found(store, on).key_id], digest(query), 0)
    return entry.verdict


def assert_starts_again(store, before):
    assert store.changes(before.revision).changes is None
    assert store.invalidations(before.fence) is None
    with pytest.raises(FencedError):
        store.add([answer("late")], ROOMY, 0, fence=before.fence)
