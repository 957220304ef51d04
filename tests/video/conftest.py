import pytest

from tests.video.stage import Thumbnails, Vlm, Watching, cheap_cache


@pytest.fixture
def encoder():
    return Thumbnails()


@pytest.fixture
def cache(encoder):
    with cheap_cache(encoder=encoder) as cache:
        yield cache


@pytest.fixture
def vlm():
    return Vlm()


@pytest.fixture
def watch(cache, vlm, encoder):
    """Start a live stream that is closed after the test."""
    started = []

    def start(source, describe=vlm, **settings):
        started.append(Watching(source, describe, **{"cache": cache, **settings}))
        return started[-1]

    yield start
    vlm.open.set()
    encoder.open.set()
    for watching in started:
        watching.stream.close()
