"""What a Redis URL says. No message repeats the URL, which may hold a password."""

import re
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from multicache.errors import SettingError

_FORM = "redis://[user:password@]host[:port][/database][?namespace=name]"


class Address(NamedTuple):
    url: str
    """As the client library takes it."""
    cluster: bool
    database: int
    namespace: str
    shown: str


def parse_address(url: str) -> Address:
    malformed = SettingError(
        f"The store's URL is not of the form {_FORM}. In a password, percent-encode / ? # @ [ ]."
    )
    try:
        parts = urlsplit(url.strip())
        port = parts.port or 6379
    except ValueError:
        raise malformed from None
    if not parts.hostname or parts.fragment or "@" in parts.query:
        raise malformed
    options = dict(parse_qsl(parts.query))
    database = options.get("db", parts.path.strip("/") or "0")
    if not database.isdecimal() or "@" in parts.path:
        raise malformed
    # An application's own URL may have it, and the store's replies are not text.
    options.pop("decode_responses", None)
    namespace = options.pop("namespace", "default")
    if not re.fullmatch(r"[\w.:-]+", namespace, re.ASCII):
        raise SettingError("A store's namespace has only letters, digits and . : _ -")
    family, _, cluster = parts.scheme.partition("+")
    scheme = "rediss" if family in ("rediss", "valkeys") else "redis"
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    return Address(
        parts._replace(scheme=scheme, query=urlencode(options)).geturl(),
        bool(cluster),
        int(database),
        namespace,
        f"{parts.scheme}://{host}:{port}{parts.path}",
    )
