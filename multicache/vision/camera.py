"""A source of frames with its own settings, and the name under which it is safe to show."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from multicache.query import Scope
from multicache.vision.ignore import Region

type Source = str | os.PathLike[str] | int | Iterable[Any]
type Scenes = str | os.PathLike[str] | Mapping[Any, str] | Iterable[tuple[Any, str]]

_URL = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)
_SCHEME = re.compile(r"^((?:[a-z][a-z0-9+]+(?::/+|//))?)", re.IGNORECASE)
_SECRET_IN_PATH = re.compile(r"(pass\w*|pwd?|token|key|secret|auth\w*)=.*", re.IGNORECASE)
_NOT_A_PORT = re.compile(r":(?!\d+(/|$))(?![\da-f:.]*\])[^/]*", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Camera:
    """A source whose settings take the place of those given to `caption_stream`."""

    source: Source = field(repr=False)
    _: KW_ONLY
    scope: Scope = None
    ignore: Sequence[Region] | None = None
    scenes: Scenes | None = None
    fps: float | None = None
    live: bool = False
    """Treat a file or an iterable as a camera: it plays at its own pace, and waits for nothing."""


def is_url(source: object) -> bool:
    return isinstance(source, str) and _URL.match(source) is not None


def source_name(source: Source) -> str:
    """What to call a source. A URL loses every part in which cameras take a password."""
    if isinstance(source, int):
        return f"camera {source}"
    if not isinstance(source, str | os.PathLike):
        return "frames"
    name = os.fspath(source)
    # What is not on disk may be a mistyped URL, and is shown in the error that says so.
    if os.path.exists(name) or not re.search(r"\w\w:/|:.*@|\?.*=", name):  # noqa: PTH110
        return name
    scheme, rest = _SCHEME.split(name, maxsplit=1)[1:]
    # An @ after a ? may end a password that holds the ?, or lie in a password in the query.
    if re.search(r"[?=].*@", rest):
        return f"{scheme}..."
    address = rest.rpartition("@")[2].partition("?")[0]
    return scheme + _NOT_A_PORT.sub(":...", _SECRET_IN_PATH.sub(r"\1=...", address))
