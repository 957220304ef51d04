from types import SimpleNamespace

import pytest

from multicache.errors import StoreError
from multicache.stores import outage


def test_calls_fail_at_once_but_for_one_that_probes(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(outage, "time", clock)
    trouble = outage.Outage()
    trouble.check()
    trouble.begin("down")
    with pytest.raises(StoreError, match="down"):
        trouble.check()
    clock.monotonic = lambda: outage.RETRY_AFTER
    trouble.check()
    with pytest.raises(StoreError, match="down"):
        trouble.check()
    trouble.end()
    trouble.check()
