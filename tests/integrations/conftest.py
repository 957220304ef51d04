import itertools
from contextlib import ExitStack

import pytest
from openai import OpenAI

from multicache import Cache, Matching
from multicache.integrations.openai import wrap
from multicache.integrations.proxy import create_app
from tests.fakes import Clock, Words
from tests.integrations.harness import HTTP, running, user
from tests.integrations.upstream import Upstream


@pytest.fixture(scope="session")
def _upstream_server():
    with Upstream() as server:
        yield server
        server.shutdown()


@pytest.fixture
def upstream(_upstream_server):
    _upstream_server.reset()
    return _upstream_server


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def words():
    return Words()


@pytest.fixture
def cache(words, clock):
    with Cache(text=Matching(encoder=words), clock=clock) as cache:
        yield cache


@pytest.fixture
def sdk(upstream):
    return OpenAI(base_url=upstream.url, api_key="key-a", max_retries=0, http_client=HTTP)


@pytest.fixture
def client(sdk, cache):
    return wrap(sdk, cache)


@pytest.fixture
def start_proxy(cache, upstream, tmp_path, clock):
    ticks = itertools.count()

    def start(cache=cache, upstream_url=upstream.url, **options):
        app = create_app(
            cache, upstream_url, tmp_path, clock=lambda: clock() + next(ticks) / 1e6, **options
        )
        return servers.enter_context(running(app))

    with ExitStack() as servers:
        yield start


@pytest.fixture(params=["wrapper", "proxy"])
def front(request, sdk, upstream):
    """An OpenAI client that reaches the cache in either way."""
    if request.param == "wrapper":
        return request.getfixturevalue("client")
    client = sdk.with_options(base_url=request.getfixturevalue("start_proxy")() + "/v1")
    client.chat.completions.create(
        model="m", messages=[user("Vouch for me")], extra_headers={"cache-control": "no-store"}
    )
    upstream.reset()
    return client
