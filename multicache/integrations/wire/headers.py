"""What a request's headers say of its caller, and what a response's say of the cache."""

import re
from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha256
from string import punctuation
from typing import Literal, NamedTuple
from urllib.parse import quote

from multicache.integrations.chat.answers import evidence
from multicache.query import Result

Status = Literal["hit", "miss", "bypass"]

PREFIX = "x-multicache-"
_LONGEST_VALUE = 400
_UNQUOTED = " " + punctuation.replace("%", "")

# Transport, client software and tracing. Any other header may pick a model, a policy or a user.
_HARMLESS = re.compile(
    r"host|connection|keep-alive|te|expect|transfer-encoding|content-(length|type)|accept(-encoding)?"
    r"|user-agent|cache-control|pragma|priority|date|via|forwarded|referer|origin|idempotency-key"
    r"|x-forwarded-(for|host|port|proto|scheme|server)|x-real-ip|cf-(ray|connecting-ip|visitor)"
    r"|(x-stainless|sec|x-b3|x-datadog|x-envoy)-.*|b3|baggage|newrelic|trace(parent|state)"
    r"|.*(request|correlation|trace)-?id|x-request-start|x-cloud-trace-context|(sentry|langsmith)-trace"
)
_CREDENTIAL = re.compile(r"authorization|.*api-?key")


class Caller(NamedTuple):
    """Digests, from which no credential can be read."""

    key: str
    """The API key."""
    identity: str
    """The key, the endpoint and every header that is not known to be harmless."""
    anonymous: str
    """The same, without the headers that name an end user."""


def identify(headers: Iterable[tuple[str, str]], url: str) -> Caller:
    """`url` is the server's base URL and the query string. Header names are in lower case."""
    counted = sorted(header for header in headers if _counts(header[0]))
    key = [header for header in counted if _CREDENTIAL.fullmatch(header[0])]
    anonymous = [header for header in counted if "user" not in header[0] or header in key]
    return Caller(_digest(key), _digest(counted, url), _digest(anonymous, url))


def result_headers(status: Status, result: Result) -> dict[str, str]:
    """Text is cut short and percent-encoded, so that a prompt can neither end nor add a header."""
    facts = evidence(result) | {"status": status, "curated": str(result.curated).lower()}
    if result.similarity is not None:
        facts["similarity"] = f"{result.similarity:.4f}"
    return {PREFIX + name: _header_text(str(value)) for name, value in facts.items()}


def _header_text(text: str) -> str:
    whole_characters = text.encode(errors="replace")[:_LONGEST_VALUE].decode(errors="ignore")
    return quote(whole_characters.strip(" "), _UNQUOTED)


@lru_cache(1024)
def _counts(name: str) -> bool:
    return not _HARMLESS.fullmatch(name)


def _digest(*facts: object) -> str:
    return sha256(ascii(facts).encode()).hexdigest()
