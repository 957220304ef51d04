import pytest

from multicache import Cache, Matching
from tests.frames.drawn import Counting


@pytest.fixture
def encoder():
    return Counting()


@pytest.fixture
def cache(encoder):
    """Its encoder sees only the mean colour, so the guard and the judge do all the work."""
    with Cache(image=Matching(encoder=encoder)) as cache:
        yield cache
