"""The index that a process derives from its store, as keys come and go."""

import random
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pytest

from benchmarks.storage.encoders import unit
from multicache.tiers import index as indexing
from multicache.tiers.index import VectorIndex
from multicache.tiers.tiers import Tiers

NEVER_STOP = threading.Event()


@pytest.fixture(autouse=True)
def small_graphs(monkeypatch):
    monkeypatch.setattr(indexing, "GRAPH_FROM", 200)
    monkeypatch.setattr(indexing, "MATRIX_BESIDE_GRAPH", 16)


def scattered(count, seed=0):
    return unit(np.random.default_rng(seed).standard_normal((count, 32), np.float32))


@pytest.mark.parametrize("oldest_first", [True, False])
def test_turnover_loses_no_key_keeps_no_old_one_and_stays_bounded(oldest_first):
    index, vectors, live, dice = VectorIndex(), scattered(5000), [], random.Random(0)
    for start in range(0, 5000, 50):
        live += index.add(vectors[start : start + 50])
        while len(live) > 800:
            index.remove(live.pop(0 if oldest_first else dice.randrange(len(live))))
        index.grow(NEVER_STOP)
        assert len(index._graphs) <= 5
        assert sum(graph.places for graph in index._graphs) <= 2 * len(live)
    assert sum(len(graph.labels) for graph in index._graphs) > 700
    assert [index.search(vectors[label], 1)[0][1] for label in live] == live
    assert {label for vector in vectors[:200] for _, label in index.search(vector, 8)} <= set(live)


def test_copies_do_not_hide_other_keys():
    distinct = scattered(300)
    vectors = np.concatenate([distinct, np.tile(scattered(5, seed=1), (600, 1))])
    order = np.random.default_rng(0).permutation(len(vectors))
    index = VectorIndex()
    index.add(vectors[order])
    index.grow(NEVER_STOP)
    variants = unit(distinct + 0.2 * scattered(300, seed=2))
    found = [order[index.search(variant, 1)[0][1]] for variant in variants]
    assert np.mean(found == np.arange(300)) >= 0.99


def test_an_emptied_index_gives_its_graphs_back():
    index, vectors = VectorIndex(), scattered(600)
    labels = index.add(vectors)
    index.grow(NEVER_STOP)
    for label in labels[1:]:
        index.remove(label)
    index.grow(NEVER_STOP)
    assert index._graphs == []
    assert [label for _, label in index.search(vectors[5], 8)] == [0]


def test_a_large_index_moves_to_cells_and_back_and_loses_no_key(monkeypatch):
    monkeypatch.setattr(indexing, "CELLS_FROM", 1000)
    index, vectors, live = VectorIndex(), scattered(9000), []
    for start in range(0, 9000, 300):
        live += index.add(vectors[start : start + 300])
        while len(live) > 2400:
            index.remove(live.pop(0))
        index.grow(NEVER_STOP)
        assert bool(index._cells) == (len(live) >= 1000) != bool(index._graphs)
        assert not index._cells or index._cells._map.places <= 1.5 * len(live)
    variants = unit(vectors[live] + 0.3 * scattered(len(live), seed=2))
    found = [[label for _, label in index.search(variant, 8)] for variant in variants]
    assert [labels[0] for labels in found] == live
    assert set(np.ravel(found)) <= set(live)

    while len(live) > 400:
        index.remove(live.pop())
    index.grow(NEVER_STOP)
    assert index._graphs and not index._cells
    assert [index.search(vectors[label], 1)[0][1] for label in live] == live


def test_cells_tell_near_copies_apart_and_take_exact_ones(monkeypatch):
    monkeypatch.setattr(indexing, "CELLS_FROM", 1000)
    crowd = unit(scattered(1, seed=1) + 0.02 * scattered(3000))
    index = VectorIndex()
    index.add(np.concatenate([crowd, np.tile(scattered(1, seed=2), (2000, 1))]))
    index.grow(NEVER_STOP)
    assert index._cells
    assert [index.search(vector, 1)[0][1] for vector in crowd[:500]] == list(range(500))
    assert index.search(scattered(1, seed=2)[0], 1)[0][0] == pytest.approx(1)


@pytest.mark.parametrize("cells_from", [400, 10_000])
def test_searches_and_removals_go_on_while_it_grows(monkeypatch, cells_from):
    monkeypatch.setattr(indexing, "CELLS_FROM", cells_from)
    index, vectors, done = VectorIndex(), scattered(4000), threading.Event()

    def keep_growing():
        while not done.wait(0.001):
            index.grow(done)

    with ThreadPoolExecutor(1) as pool:
        growth = pool.submit(keep_growing)
        try:
            for number in range(4000):
                index.add(vectors[number : number + 1])
                if number >= 500:
                    index.remove(number - 500)
                found = [label for _, label in index.search(vectors[number], 8)]
                assert len(set(found)) == len(found) and min(found) > number - 500
        finally:
            done.set()
    growth.result()
    index.grow(NEVER_STOP)
    assert [index.search(vector, 1)[0][1] for vector in vectors[3500:]] == list(range(3500, 4000))


def test_an_idle_tier_stays_while_its_graph_is_built():
    tiers = Tiers(source=None)
    building, idle = tiers.tier("building", static=False), tiers.tier("idle", static=False)
    building.last_used = idle.last_used = -1e9
    tiers._growing[building] = Future()
    tiers.drop_idle()
    assert tiers.tier("building", static=False) is building
    assert tiers.tier("idle", static=False) is not idle
