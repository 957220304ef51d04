import itertools
from contextlib import ExitStack, closing

import pytest

from multicache import Cache, Matching
from multicache.stores import open_store, outage
from tests.fakes import Words
from tests.stores import servers

_namespaces = itertools.count()


@pytest.fixture(scope="session")
def redis_installed():
    if servers.PROGRAM is None:
        pytest.skip("redis-server is not installed")


@pytest.fixture(scope="session")
def redis_server(redis_installed, tmp_path_factory):
    with servers.RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def tls_server(redis_installed, tmp_path_factory):
    with servers.redis_with_tls(tmp_path_factory.mktemp("tls")) as server:
        yield server


@pytest.fixture(scope="session")
def cluster_nodes(redis_installed, tmp_path_factory):
    with servers.redis_cluster(tmp_path_factory.mktemp("cluster")) as nodes:
        yield nodes


@pytest.fixture
def own_redis(redis_installed, tmp_path):
    """Starts, with the given options, a server that the test may kill."""
    numbers = itertools.count()
    with ExitStack() as stack:
        yield lambda *options: stack.enter_context(
            servers.RedisServer(tmp_path / f"redis{next(numbers)}", *options)
        )


@pytest.fixture
def location(request, tmp_path):
    """An empty store's location. The parameter names the kind."""
    namespace = f"namespace=test{next(_namespaces)}"
    match request.param:
        case "memory":
            return None
        case "file":
            return str(tmp_path / "cache.db")
        case "redis":
            return f"{request.getfixturevalue('redis_server').url}?{namespace}"
        case "tls":
            return f"{request.getfixturevalue('tls_server').url}&{namespace}"
        case "cluster":
            port = request.getfixturevalue("cluster_nodes")[0].port
            return f"redis+cluster://127.0.0.1:{port}?{namespace}"


@pytest.fixture
def opened():
    """`open_store`, with the closing seen to."""
    with ExitStack() as stack:
        yield lambda *args, **kwargs: stack.enter_context(closing(open_store(*args, **kwargs)))


@pytest.fixture
def store(location, opened):
    return opened(location)


@pytest.fixture
def retry_at_once(monkeypatch):
    monkeypatch.setattr(outage, "RETRY_AFTER", 0)


@pytest.fixture
def new_cache(location):
    """Opens one more cache on the test's store."""

    def open_cache(**settings):
        settings.setdefault("text", Matching(Words(), guard=False))
        return stack.enter_context(Cache(location, **settings))

    with ExitStack() as stack:
        yield open_cache
