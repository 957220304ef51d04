"""SQL and Lua are written apart. Under any order of calls they must hold the same things."""

import random
import re

import pytest

from multicache.stores.records import NEVER, Invalidation, Limits, Rank
from tests.stores.records import DYNAMIC, OTHER, STATIC, answer, digest, key

PARTITIONS = [STATIC, DYNAMIC, OTHER]
QUERIES = "abcdefgh"


def play(store, seed):
    """Yields what each random call returns and leaves, with ids numbered by first appearance."""
    dice = random.Random(seed)
    ids, mirror, revision = [], {}, store.changes(None).revision

    def named(answer_id):
        if answer_id is not None and answer_id not in ids:
            ids.append(answer_id)
        return answer_id and ids.index(answer_id)

    for now in range(150):
        query, partition = dice.choice(QUERIES), dice.choice([DYNAMIC, OTHER])
        labels = dice.sample("xyz", dice.randint(1, 2))
        limits = Limits(dice.randint(4, 12), dice.randint(40, 120))
        expires = dice.choice([NEVER, now + dice.randint(1, 30)])
        target = dice.choice(ids[-8:] or [1])
        here = [entry.key_id for entry in store.find([partition], digest(query), now)[0]]
        value, outcome = dice.choice([b"one", b"another"]), None
        match dice.randrange(16):
            case 0 | 1 | 2 | 3 | 4:
                rank = dice.choice([Rank.MODEL, Rank.PUT])
                new = answer(
                    query, value, rank, labels=labels, partition=partition, expires=expires
                )
                outcome = named(store.add([new], limits, now)[0])
            case 5 | 6:
                batch = [answer(q, value, Rank.CURATED, labels=labels) for q in (query, "a")]
                replacing = dice.choice([[], [labels]])
                outcome = list(map(named, store.add(batch, limits, now, replacing=replacing)))
            case 7 | 8 | 9:
                rank = dice.choice([Rank.PROMOTED, Rank.PROMOTED_TO_CURATED])
                new = key(query, rank, partition=partition, expires=expires, kin=dice.randrange(3))
                outcome = store.promote(new, target, limits, now, store.changes(None).fence)
            case 10:
                store.record(digest(query), {target: dice.random() < 0.5})
            case 11:
                store.reject(partition, digest(query), target)
            case 12:
                outcome = store.invalidate(Invalidation(labels, dice.random() < 0.3))
            case 13:
                store.touch(dict.fromkeys(here, 1))
            case 14:
                store.merge(partition, dice.randrange(3), dice.randrange(3))
            case 15:
                store.sweep(limits, now)
        revision, _, changes = store.changes(revision)
        for change in changes:
            mirror[change.key_id] = change
        mirror = {key_id: change for key_id, change in mirror.items() if change.answer_id}
        assert set(mirror.values()) == {
            (name, *member) for name in PARTITIONS for member in store.members(name)
        }
        entries = sorted(store.fetch(list(mirror), digest(query), now))
        yield (
            outcome,
            store.totals(),
            [(named(row.answer_id), *row[1:]) for row in store.answers(now)],
            [(named(entry.answer_id), mirror[entry.key_id].kin, *entry[2:]) for entry in entries],
        )


@pytest.mark.parametrize("location", ["redis"], indirect=True)
@pytest.mark.parametrize("seed", range(10))
def test_both_stores_end_alike_and_their_feeds_tell_all(store, opened, seed):
    for in_sqlite, in_redis in zip(play(opened(None), seed), play(store, seed), strict=True):
        assert in_sqlite == in_redis


@pytest.mark.parametrize("location", ["redis"], indirect=True)
def test_redis_keeps_nothing_of_what_was_removed(store, location, redis_server):
    list(play(store, 0))
    store.invalidate(Invalidation([], True))
    prefix = f"{{multicache:{location.rpartition('=')[2]}}}:"
    assert redis_server.client.hkeys(prefix + "data") == [b""]
    for part in ("index", "used", "expiry", "judged"):
        members = redis_server.client.zrange(prefix + part, 0, -1)
        # The log of withdrawn curated answers is bounded, and has only numbers.
        assert [each for each in members if not re.fullmatch(rb"w\d{32}", each)] == [b""]
    assert store.totals() == (0, 0, 0)
