"""The cache against a simple model of which answers may still be served, and to whom."""

import shutil
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from multicache import NO_SCOPE, Cache, Matching
from multicache.tiers import index
from tests.fakes import Clock, Words

CAPACITY = 8
PLACES = [(None, None), ({"tenant": "a"}, None), ({"tenant": "a", "user": "u"}, None), (None, "c")]
QUERIES = [f"the {a} {b}" for a in ("red", "big red", "old") for b in ("cat", "cat here", "dog")]
places, queries = st.sampled_from(PLACES), st.sampled_from(QUERIES)
tags, ttls = st.sampled_from(["x", "y"]), st.sampled_from([5, 50, None])


@dataclass
class Known:
    place: tuple
    query: str
    tag: str
    expires: float
    curated: bool


class Machine(RuleBasedStateMachine):
    graphs_searched = 0

    def __init__(self):
        super().__init__()
        self.folder, self.clock, self.verdicts = tempfile.mkdtemp(), Clock(), threading.Event()
        self.servable, self.unfinished, self.issued = {}, [], 0
        self.open()

    def open(self):
        text = Matching(Words(), 0.8, 0.3, self.judge, guard=False)
        self.cache = Cache(
            Path(self.folder, "c.db"), text=text, capacity=CAPACITY, clock=self.clock
        )

    def judge(self, case):
        self.verdicts.wait(60)
        return (case.answer + len(case.query)) % 3 > 0

    def teardown(self):
        self.verdicts.set()
        self.cache.close()
        shutil.rmtree(self.folder)

    def issue(self, place, query, tag, ttl=None, curated=False):
        self.issued += 1
        expires = self.clock.now + ttl if ttl else float("inf")
        self.servable[self.issued] = Known(place, query, tag, expires, curated)
        return self.issued

    def withdraw(self, reaches):
        self.servable = {value: k for value, k in self.servable.items() if not reaches(k)}

    def check(self, result, place):
        if result.hit:
            known = self.servable[result.value]
            assert (known.place, known.curated) == (place, result.curated)
            assert known.expires > self.clock.now

    @rule(place=places, asked=st.lists(queries, min_size=1, max_size=4), tag=tags, ttl=ttls)
    def put(self, place, asked, tag, ttl):
        where = {"scope": place[0], "context": place[1]}
        for query in asked:
            value = self.issue(place, query, tag, ttl)
            self.cache.put(query, value, **where, tags=[tag], ttl=ttl)
            result = self.cache.get(query, **where)
            assert result.value == value or result.tier == "static"

    @rule(place=places, query=queries, tag=tags)
    def curate(self, place, query, tag):
        self.withdraw(lambda k: k.curated and (k.place, k.query) == (place, query))
        value = self.issue(place, query, tag, curated=True)
        self.cache.curate([(query, value)], scope=place[0], context=place[1], tags=[tag])

    @rule(place=places, query=queries, tag=tags)
    def start_model_call(self, place, query, tag):
        lookup = self.cache.lookup(query, scope=place[0], context=place[1])
        self.check(lookup.result, place)
        if not lookup.result.hit:
            self.unfinished.append((lookup, self.issue(place, query, tag), tag))

    @rule()
    def finish_model_call(self):
        if self.unfinished:
            lookup, value, tag = self.unfinished.pop()
            lookup.store(value, tags=[tag], ttl=None)

    @rule()
    def deliver_verdicts(self):
        self.verdicts.set()
        self.cache.drain()
        self.verdicts.clear()

    @rule(tag=tags)
    def invalidate_tag(self, tag):
        self.cache.invalidate(tag=tag)
        self.withdraw(lambda k: k.tag == tag)

    @rule(scope=st.sampled_from([NO_SCOPE, {"tenant": "a"}, {"user": "u"}]), curated=st.booleans())
    def invalidate_scope(self, scope, curated):
        def within(own):
            return own is None if scope is NO_SCOPE else scope.items() <= (own or {}).items()

        self.cache.invalidate(scope=scope, curated=curated)
        self.withdraw(lambda k: within(k.place[0]) and (curated or not k.curated))

    @rule(seconds=st.sampled_from([3, 30]))
    def wait(self, seconds):
        self.clock.now += seconds

    @rule()
    def reopen(self):
        self.verdicts.set()
        self.cache.close()
        self.verdicts.clear()
        self.unfinished.clear()
        self.open()

    @invariant()
    def only_what_the_model_allows_is_served(self):
        tiers = self.cache._runtime.lanes.named("text").tiers
        tiers.settle()
        Machine.graphs_searched += any(tier.index._graphs for tier in tiers._tiers.values())
        for place in PLACES:
            for query in QUERIES[::2]:
                self.check(self.cache.get(query, scope=place[0], context=place[1]), place)
        for value, known in self.servable.items():
            if known.curated:
                scope, context = known.place
                assert self.cache.get(known.query, scope=scope, context=context).value == value
        assert self.cache.stats().entries <= CAPACITY


@pytest.mark.parametrize("graphs", [False, True])
def test_no_answer_crosses_a_scope_outlives_its_expiry_or_survives_invalidation(
    monkeypatch, graphs
):
    if graphs:
        monkeypatch.setattr(index, "GRAPH_FROM", 3)
        monkeypatch.setattr(index, "MATRIX_BESIDE_GRAPH", 2)
    Machine.graphs_searched = 0
    limits = settings(
        max_examples=15, stateful_step_count=30, derandomize=True, deadline=None, database=None
    )
    run_state_machine_as_test(Machine, settings=limits)
    assert bool(Machine.graphs_searched) == graphs
