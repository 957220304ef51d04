"""What every store works out in the same way."""

import json
from collections.abc import Iterator, Sequence
from urllib.parse import quote, unquote

from multicache.errors import StoreError
from multicache.stores.base import FORMAT_VERSION
from multicache.stores.records import Limits, NewAnswer, Rank


def pack_labels(labels: Sequence[str]) -> str:
    """A JSON array of plain ASCII, which SQL and Lua read alike whatever the labels hold."""
    return json.dumps(
        [quote(label, ":=", errors="surrogatepass") for label in dict.fromkeys(labels)]
    )


def unpack_labels(packed: str | bytes) -> list[str]:
    return [unquote(label, errors="surrogatepass") for label in json.loads(packed)]


def pages[T](items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def is_users_write(answers: Sequence[NewAnswer], replacing: Sequence[Sequence[str]]) -> bool:
    return bool(replacing) or any(answer.key.rank != Rank.MODEL for answer in answers)


def check_fit(answers: Sequence[NewAnswer], limits: Limits) -> None:
    """Refuse an answer that would evict all the others, and then itself."""
    for key, value, _ in answers:
        size = len(key.query) + len(key.vector) + len(value)
        if size > limits.max_bytes and key.rank != Rank.CURATED:
            raise StoreError(
                f"An answer of {size:,} bytes, with its query and vector, "
                f"does not fit in max_bytes={limits.max_bytes:,}."
            )


def check_format(store: str, version: int) -> None:
    if version != FORMAT_VERSION:
        raise StoreError(
            f"{store} has format {version}, and this multicache reads format {FORMAT_VERSION}. "
            "Upgrade multicache to open it."
        )
