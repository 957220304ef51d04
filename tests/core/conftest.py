import pytest

from multicache import Cache, Matching
from tests.fakes import Clock, Words


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def make(clock):
    """Builds caches that match bags of words at 0.8, with no guard unless it is asked for."""
    caches = []

    def make(store=None, *, capacity=None, max_bytes=None, **matching):
        defaults = {"encoder": Words(), "threshold": 0.8, "grey_floor": 0.4, "guard": False}
        text = Matching(**defaults | matching)
        caches.append(Cache(store, text=text, clock=clock, capacity=capacity, max_bytes=max_bytes))
        return caches[-1]

    yield make
    for cache in caches:
        cache.close()
