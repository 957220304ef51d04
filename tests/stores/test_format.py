import shutil

import numpy as np

from tests.stores.format_fixture import ACME, FRAME, LONG, PATH, open_cache


def test_a_committed_store_opens_whole(tmp_path):
    asked = []
    with open_cache(shutil.copy(PATH, tmp_path), asked.append) as cache:
        entries = list(cache.entries())
        assert [(e.value, e.scope, list(e.tags), e.curated, e.expires) for e in entries] == [
            ("Open Settings", ACME, ["faq"], True, None),
            ({"from": 9, "to": 17.5}, None, [], False, None),
            (b"\x00\xff", "租户", [], False, 1_000_600),
            (LONG, None, ["story"], False, 1_000_600),
            ("a test card", "door", [], False, 1_000_600),
        ]
        assert np.abs(entries[-1].query.astype(int) - FRAME).mean() < 10
        assert cache.note("greeting") == ["hello"]

        assert cache.get("how do I reset my password", scope=ACME).cause == "exact"
        assert cache.get("How do I reset my password?", scope=ACME).tier == "static"
        assert cache.get("how do I change my password", scope=ACME).cause == "promoted"
        for rejected in ("how do I reset my router", "How do I reset my password!"):
            assert not cache.get(rejected, scope=ACME).hit
        assert cache.get("Opening hours?", context={"model": "m"}).hit
        assert cache.get(FRAME, scope="door").value == "a test card"
        cache.drain()
        assert asked == []

        cache.put("a new question", "takes the stored ttl")
        assert list(cache.entries())[-1].expires == 1_000_600
        assert cache.invalidate(scope={"tenant": "acme"}, curated=True) == 1
