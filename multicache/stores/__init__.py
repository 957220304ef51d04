"""Where answers are kept: SQLite, in a file or in memory, and Redis or Valkey."""

import os
import re

from multicache.errors import SettingError, needs_extra
from multicache.stores.base import Store
from multicache.stores.sqlite.store import SqliteStore

__all__ = ["Store", "open_store"]

# Some slashes may be missing: pathlib turns "redis://host" into "redis:/host".
_URL_SCHEME = re.compile(r"\s*([a-z][a-z0-9+.-]+):/", re.IGNORECASE)
_REDIS_SCHEME = re.compile(r"(redis|valkey)s?(\+cluster)?", re.IGNORECASE)


def open_store(location: str | os.PathLike[str] | None, *, read_only: bool = False) -> Store:
    """Open the store at a path or a Redis URL, or one in memory for None."""
    if location is None or location == ":memory:":
        return SqliteStore(None, read_only=read_only)
    if not isinstance(location, str | os.PathLike):
        raise SettingError(f"A store is a path or a URL, not {type(location).__name__}.")
    name = os.fsdecode(location)
    url = _URL_SCHEME.match(name)
    if url is None:
        return SqliteStore(name, read_only=read_only)
    if not _REDIS_SCHEME.fullmatch(url[1]):
        raise SettingError(
            f"No store has the URL scheme {url[1]!r}. Give a file's path, or a URL that starts "
            "with redis://, rediss://, redis+cluster:// or rediss+cluster:// (or valkey for redis)."
        )
    with needs_extra("redis", "A Redis store"):
        from multicache.stores.redis.store import RedisStore
    return RedisStore(name, read_only=read_only)
