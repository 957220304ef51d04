"""What the cache needs to know of one endpoint."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

from multicache.integrations.chat.content import Json
from multicache.query import Answer

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
"""What reading raises when a server sends something other than the documented shape."""


class Assembly(ABC):
    """Builds the plain reply from the events of a stream."""

    ended = False

    @abstractmethod
    def add(self, event: Json) -> None: ...

    @abstractmethod
    def reply(self) -> Json: ...


class Api(ABC):
    path: ClassVar[str]
    assembly: ClassVar[type[Assembly]]

    @abstractmethod
    def split(self, request: Json) -> tuple[list[Any], Json]:
        """The request's messages and its other fields."""

    @abstractmethod
    def answer(self, request: Json, reply: Json) -> Answer:
        """What to store of the model's reply."""

    @abstractmethod
    def reply(self, request: Json, answer: str | Json) -> Json:
        """A new reply that carries a stored answer."""

    @abstractmethod
    def events(self, request: Json, reply: Json) -> Iterator[bytes]:
        """The reply as a stream."""
