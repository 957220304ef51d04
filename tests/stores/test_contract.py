"""What every store promises about answers and keys."""

import pytest

from multicache.errors import StoreError
from multicache.stores.records import NEVER, FencedError, Invalidation, Limits, Rank, Totals
from tests.stores.records import (
    DYNAMIC,
    EVERY_KIND,
    OTHER,
    ROOMY,
    STATIC,
    VECTOR,
    add,
    answer,
    digest,
    found,
    key,
    promote,
    verdict,
)
from tests.stores.servers import eventually

pytestmark = pytest.mark.parametrize("location", EVERY_KIND, indirect=True)


def test_an_answer_is_found_only_in_its_partition_and_until_it_expires(store):
    answer_id = add(store, "q", b"\x00\xff", expires=10.5)
    entry = found(store, "q", now=10.4)
    assert entry[1:] == (answer_id, DYNAMIC, Rank.PUT, b"\x00\xff", None)
    assert 0 < answer_id < 2**53
    assert found(store, "q", partitions=[OTHER]) is None
    assert found(store, "other") is None
    assert found(store, "q", now=10.5) is None
    assert store.fetch([entry.key_id], digest("q"), 10.5) == []


def test_find_gives_both_tiers_and_the_newest_curated_key(store):
    add(store, "q", b"model", Rank.MODEL)
    assert store.find([STATIC, DYNAMIC], digest("q"), 0)[1] == 0
    add(store, "q", b"curated", Rank.CURATED)
    entries, newest = store.find([STATIC, DYNAMIC], digest("q"), 0)
    ids = {entry.value: entry.key_id for entry in entries}
    assert ids[b"model"] < ids[b"curated"] == newest


def test_a_models_answer_gives_way_to_a_live_key_only(store):
    first = add(store, "q", b"first", Rank.MODEL, expires=5)
    assert add(store, "q", b"second", Rank.MODEL) is None
    assert add(store, "q", b"third", Rank.MODEL, now=5) > first
    assert found(store, "q").value == b"third"
    assert store.labels(first) is None


def test_a_new_value_drops_promotions_and_verdicts(store):
    old = add(store, "q", b"old")
    promote(store, "p", old)
    store.record(digest("x"), {old: True})
    assert add(store, "q", b"new") > old
    assert found(store, "p") is None
    assert verdict(store, "x", on="q") is None
    assert store.totals().entries == 1


def test_a_put_replaces_an_answer_that_has_lost_its_own_key(store):
    old = add(store, "q", b"old")
    promote(store, "p", old)
    store.remove_key(found(store, "q").key_id)
    assert found(store, "p").value == b"old"
    add(store, "q", b"new")
    assert found(store, "p") is None


def test_an_equal_value_is_renewed_in_place(store):
    old = add(store, "q", labels=["a"], expires=10)
    promote(store, "p", old)
    store.record(digest("x"), {old: False})
    store.record(digest("q"), {old: False})
    revision = store.changes(None).revision
    assert add(store, "q", labels=["b"], expires=20) == old
    assert store.changes(revision).changes in ((), [])
    assert store.labels(old) == ["b"]
    assert found(store, "q", now=15).verdict is None
    assert verdict(store, "x", on="q") == 0
    assert (found(store, "p", now=9).answer_id, found(store, "p", now=15)) == (old, None)
    add(store, "q", labels=["b"], expires=3)
    assert found(store, "p", now=3) is None
    assert store.invalidate(Invalidation(["a"], True)) == 0
    assert store.invalidate(Invalidation(["b"], True)) == 1


def test_a_put_raises_the_rank_of_an_equal_models_answer(store):
    old = add(store, "q", rank=Rank.MODEL)
    assert add(store, "q", fingerprint="two") == old
    entry = found(store, "q")
    assert entry.rank == Rank.PUT
    assert store.vectors([entry.key_id]) == [(entry.key_id, "two", VECTOR)]


def test_replacing_removes_the_other_curated_answers_with_those_labels(store):
    for query, labels in [
        ("kept", "sf"),
        ("dropped", "sf"),
        ("also dropped", "t"),
        ("unrelated", "s"),
    ]:
        add(store, query, rank=Rank.CURATED, labels=list(labels))
    add(store, "dynamic", labels=["s", "f"])
    again = [answer("kept", rank=Rank.CURATED, labels=["s", "f"])]
    store.add(again, ROOMY, 0, replacing=[["s", "f"], ["t"]])
    assert [row.query for row in store.answers(0)] == [b"kept", b"unrelated", b"dynamic"]
    assert store.add([], ROOMY, 0, replacing=[["s"]]) == []
    assert store.totals().curated == 0


def test_promotions_follow_rank_in_any_order(store):
    curated, dynamic = add(store, "c", b"c", Rank.CURATED), add(store, "d", b"d")
    add(store, "q", b"model", Rank.MODEL)
    assert promote(store, "q", dynamic)
    assert not promote(store, "q", dynamic)
    assert promote(store, "q", curated, Rank.PROMOTED_TO_CURATED)
    assert not promote(store, "q", dynamic)
    assert add(store, "q", b"late", Rank.MODEL) is None
    (entry,) = store.fetch([found(store, "q").key_id, 1], digest("q"), 0)
    assert entry[6:] == (digest("q"), b"q", digest("c"), b"c")
    add(store, "q", b"put")
    assert not promote(store, "q", curated, Rank.PROMOTED_TO_CURATED)
    assert [row.value for row in store.answers(0)] == [b"c", b"d", b"put"]


def test_a_promotion_needs_a_live_answer_and_no_rejection(store):
    answer_id = add(store, "q", expires=10)
    store.record(digest("no"), {answer_id: False, 1: True})
    assert not promote(store, "no", answer_id)
    assert not promote(store, "p", answer_id, now=10)
    assert not promote(store, "p", 1)
    assert promote(store, "p", answer_id, expires=99)
    assert found(store, "p", now=10) is None


def test_a_promotion_may_replace_its_answers_only_key(store):
    answer_id = add(store, "q", rank=Rank.MODEL)
    assert promote(store, "q", answer_id)
    assert found(store, "q").answer_id == answer_id


def test_the_first_verdict_stands_and_a_users_rejection_beats_it(store):
    curated = add(store, "c", rank=Rank.CURATED)
    store.record(digest("p"), {curated: True})
    store.record(digest("p"), {curated: False})
    assert verdict(store, "p", on="c") == 1
    promote(store, "p", curated)
    store.reject(DYNAMIC, digest("p"), curated)
    store.reject(STATIC, digest("c"), curated)
    assert found(store, "p") is None
    assert verdict(store, "p", on="c") == 0
    assert found(store, "c").verdict == 0


def test_rejecting_an_answers_own_query_removes_it(store):
    answer_id = add(store, "q")
    promote(store, "p", answer_id)
    store.reject(OTHER, digest("q"), answer_id)
    assert found(store, "q")
    store.reject(DYNAMIC, digest("q"), answer_id)
    assert store.totals() == Totals(0, 0, 0)


def test_an_invalidation_needs_all_its_labels_whatever_they_hold(store):
    labels = ["a", "a b", "a\0b", "a%20b", '"]\n', "租户", "\ud800", "", "A"]
    ids = [add(store, str(n), labels=[label, "all", label]) for n, label in enumerate(labels)]
    assert store.invalidate(Invalidation(["a", "A"], True)) == 0
    for answer_id, label in zip(ids, labels, strict=True):
        assert store.labels(answer_id) == [label, "all"]
        assert store.invalidate(Invalidation(["all", label], False)) == 1
        assert store.labels(answer_id) is None


def test_a_spared_curated_answer_keeps_only_users_rejections(store):
    curated = add(store, "c", rank=Rank.CURATED, labels=["s"])
    promote(store, "p", curated, Rank.PROMOTED_TO_CURATED)
    store.record(digest("judged"), {curated: True})
    store.reject(DYNAMIC, digest("rejected"), curated)
    assert store.invalidate(Invalidation(["s"], False)) == 0
    assert found(store, "p") is None
    assert (verdict(store, "judged", on="c"), verdict(store, "rejected", on="c")) == (None, 0)
    assert store.invalidate(Invalidation(["s"], True)) == 1


def test_an_old_fence_stops_a_write_and_names_what_came_since(store):
    answer_id = add(store, "q")
    fence = store.changes(None).fence
    assert store.invalidations(fence) == ([], fence)
    since = [Invalidation(["a b", "é"], False), Invalidation(["c"], True)]
    for invalidation in since:
        store.invalidate(invalidation)
    with pytest.raises(FencedError):
        store.add([answer("late")], ROOMY, 0, fence=fence)
    with pytest.raises(FencedError):
        store.promote(key("late"), answer_id, ROOMY, 0, fence)
    assert found(store, "late") is None
    current = store.changes(None).fence
    assert store.invalidations(fence) == (since, current)
    assert store.invalidations(0) is None
    assert store.add([answer("late")], ROOMY, 0, fence=current) != [None]


def test_the_least_recently_used_key_goes_and_curated_ones_stay(store):
    two = Limits(2, 10_000)
    add(store, "c", rank=Rank.CURATED, limits=two)
    add(store, "a", limits=two)
    add(store, "b", limits=two)
    store.touch({found(store, "c").key_id: 4, found(store, "a").key_id: 3, 1: 1})
    add(store, "d", limits=two, partition=OTHER)
    assert [(row.query, row.hits) for row in store.answers(0)] == [(b"c", 4), (b"a", 3), (b"d", 0)]


def test_bytes_are_counted_and_bounded(store):
    size = len(b"a") + len(VECTOR) + 100
    limits = Limits(100, 2 * size)
    first = add(store, "a", bytes(100), limits=limits)
    promote(store, "pp", first, limits=limits)
    add(store, "c", bytes(1000), Rank.CURATED, limits=limits)
    assert store.totals() == Totals(2, size + 2 + len(VECTOR), 1)
    add(store, "b", bytes(100), limits=limits)
    assert store.totals() == Totals(1, size, 1)
    with pytest.raises(StoreError, match="does not fit in max_bytes"):
        store.add([answer("small"), answer("huge", bytes(1000))], limits, 0)
    assert store.totals() == Totals(1, size, 1)


def test_a_sweep_expires_shrinks_and_trims_verdicts(store):
    store.add([answer(str(n), expires=5 if n % 2 else NEVER) for n in range(4400)], ROOMY, 0)
    store.sweep(ROOMY, 5)
    assert store.totals().entries == len(store.members(DYNAMIC)) == 2200
    last = found(store, "4398").answer_id
    store.reject(DYNAMIC, digest("user"), last)
    for n in range(6):
        store.record(digest(f"v{n}"), {last: True})
    store.sweep(Limits(1, 1000), 5)
    assert [row.answer_id for row in store.answers(0)] == [last]
    assert [verdict(store, f"v{n}", on="4398") for n in range(6)] == [None, None, 1, 1, 1, 1]
    assert verdict(store, "user", on="4398") == 0


def test_the_feed_reports_additions_merges_and_removals(store):
    start = store.changes(None).revision
    answer_id = add(store, "q", kin=2**52 - 1)
    add(store, "q", partition=OTHER, kin=2**52 - 1)
    key_id = found(store, "q").key_id
    store.merge(DYNAMIC, 2**52 - 1, 9)
    assert store.members(DYNAMIC) == [(key_id, answer_id, 9)]
    assert store.members(OTHER)[0].kin == 2**52 - 1
    store.remove_key(key_id)
    feed = store.changes(start)
    assert [change[1:] for change in feed.changes if change.partition == DYNAMIC] == [
        (key_id, answer_id, 2**52 - 1),
        (key_id, answer_id, 9),
        (key_id, None, 9),
    ]
    assert list(store.changes(feed.revision).changes) == []
    assert store.changes(feed.revision + 1).changes is None
    assert store.changes(0).changes is None


def test_vectors_are_replaced_without_a_change(store):
    add(store, "text")
    add(store, "frame", partition="image/dynamic/0a")
    key_id = found(store, "text").key_id
    assert (store.foreign_keys("text", "one"), store.foreign_keys("text", "two")) == ([], [key_id])
    before, revision = store.totals().bytes, store.changes(None).revision
    store.set_vectors("two", {key_id: VECTOR * 2, 1: VECTOR})
    assert store.vectors([1, key_id]) == [(key_id, "two", VECTOR * 2)]
    assert store.foreign_keys("text", "two") == []
    assert store.totals().bytes == before + len(VECTOR)
    assert store.changes(None).revision == revision


def test_a_lease_has_one_holder_until_it_is_released_or_lapses(store):
    assert store.lease("work", "a", 600)
    assert store.lease("other work", "b", 600)
    store.release("work", "b")
    assert not store.lease("work", "b", 600)
    store.release("work", "a")
    assert store.lease("work", "b", 600)
    assert store.lease("work", "b", 0.001)
    eventually(lambda: store.lease("work", "a", 600))


def test_notes_keep_bytes(store):
    assert store.note("naïve") is None
    for value in (b"\x00\xff", b""):
        store.set_note("naïve", value)
        assert store.note("naïve") == value


def test_answers_come_whole_and_in_order(store):
    ids = store.add([answer(str(n), expires=n) for n in range(200)], ROOMY, -1)
    assert [row.answer_id for row in store.answers(99)] == ids[100:]
    curated = add(store, "c", b"", Rank.CURATED, labels=["x"])
    assert list(store.answers(500)) == [
        (curated, STATIC, digest("c"), b"c", b"", ["x"], True, NEVER, 0)
    ]


@pytest.mark.parametrize("size", [0, 63, 64, 65, 5000, 16_384, 100_000])
def test_texts_of_any_size_come_back_exactly(store, size):
    text = (b"\x00a\xff" * size)[:size]
    for value in (text, text[::-1]):
        (answer_id,) = store.add([answer("", value)], ROOMY, 0)
        store.promote(
            key("p")._replace(query=value), answer_id, ROOMY, 0, store.changes(None).fence
        )
        (entry,) = store.fetch([found(store, "p").key_id], digest("p"), 0)
        assert (entry.value, entry.query, entry.answer_query) == (value, value, b"")


def test_a_closed_store_says_so(store):
    store.close()
    with pytest.raises(StoreError, match="is closed"):
        found(store, "q")
    with pytest.raises(StoreError, match="is closed"):
        add(store, "q")
