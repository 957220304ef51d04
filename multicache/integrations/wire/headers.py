"""What a request's headers say of its caller, and what a response's say of the cache."""

import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from hashlib import sha256
from string import punctuation
from typing import Literal
from urllib.parse import quote

from multicache.integrations.chat.answers import evidence
from multicache.query import Result

Status = Literal["hit", "miss", "bypass"]

PREFIX = "x-multicache-"
_LONGEST_VALUE = 400
_UNQUOTED = " " + punctuation.replace("%", "")
_PLAIN = re.compile(rf"(?! )[ -$&-~]{{0,{_LONGEST_VALUE}}}(?<! )")

# Transport, client software and tracing. Any other header may pick a model, a policy or a user.
_HARMLESS = re.compile(
    r"host|connection|keep-alive|te|expect|transfer-encoding|content-(length|type)|accept(-encoding)?"
    r"|user-agent|cache-control|pragma|priority|date|via|forwarded|referer|origin|idempotency-key"
    r"|x-forwarded-(for|host|port|proto|scheme|server)|x-real-ip|cf-(ray|connecting-ip|visitor)"
    r"|(x-stainless|sec|x-b3|x-datadog|x-envoy)-.*|b3|baggage|newrelic|trace(parent|state)"
    r"|.*(request|correlation|trace)-?id|x-request-start|x-cloud-trace-context|(sentry|langsmith)-trace"
)
_CREDENTIAL = re.compile(r"authorization|.*api-?key")


class Caller:
    """Who sent a request, as digests from which no credential can be read."""

    def __init__(self, headers: Iterable[tuple[bytes, bytes]], url: str) -> None:
        """`url` is the server's base URL and the query string."""
        self._url = url
        self._headers = sorted(
            (name, value.decode("latin-1")) for raw, value in headers if (name := _counted(raw))
        )

    @cached_property
    def key(self) -> str:
        """The API key."""
        return _digest([header for header in self._headers if _CREDENTIAL.fullmatch(header[0])])

    @cached_property
    def identity(self) -> str:
        """The key, the endpoint and every header that is not known to be harmless."""
        return _digest(self._headers, self._url)

    @cached_property
    def anonymous(self) -> str:
        """The same, without the headers that name an end user."""
        headers = [
            (name, value)
            for name, value in self._headers
            if "user" not in name or _CREDENTIAL.fullmatch(name)
        ]
        return _digest(headers, self._url)


def result_headers(status: Status, result: Result) -> dict[str, str]:
    """Text is cut short and percent-encoded, so that a prompt can neither end nor add a header."""
    facts = evidence(result) | {"status": status, "curated": str(result.curated).lower()}
    if result.similarity is not None:
        facts["similarity"] = f"{result.similarity:.4f}"
    return {PREFIX + name: _header_text(str(value)) for name, value in facts.items()}


def _header_text(text: str) -> str:
    if _PLAIN.fullmatch(text):
        return text
    whole_characters = text.encode(errors="replace")[:_LONGEST_VALUE].decode(errors="ignore")
    return quote(whole_characters.strip(" "), _UNQUOTED)


@lru_cache(1024)
def _counted(raw_name: bytes) -> str | None:
    name = raw_name.decode("latin-1").lower()
    return None if _HARMLESS.fullmatch(name) else name


def _digest(*facts: object) -> str:
    return sha256(ascii(facts).encode()).hexdigest()
