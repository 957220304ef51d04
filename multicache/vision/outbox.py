"""Captions on their way from the cameras' threads to the caller's loop."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from threading import Condition

from multicache.vision.captions import Caption

_ROOM_PER_SOURCE = 8


class Outbox:
    """A slow caller skips routine frames, and loses no scene and no failure."""

    def __init__(self, sources: int) -> None:
        self._changed = Condition()
        self._captions: deque[Caption] = deque()
        self._room = _ROOM_PER_SOURCE * sources
        self._running = sources
        self._error: BaseException | None = None
        self._closed = False

    def put(self, caption: Caption) -> None:
        """Never waits. Whoever can make many captions that matter calls `wait_for_room` first."""
        with self._changed:
            if caption.clock is not None:
                self._captions = deque(c for c in self._captions if not _outdates(caption, c))
            self._captions.append(caption)
            self._changed.notify_all()

    def wait_for_room(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or len(self._captions) < self._room)

    def finish_source(self) -> None:
        with self._changed:
            self._running -= 1
            self._changed.notify_all()

    def close(self, error: BaseException | None = None) -> None:
        with self._changed:
            if not self._closed:
                self._closed, self._error = True, error
            self._changed.notify_all()

    def __iter__(self) -> Iterator[Caption]:
        newest: dict[str, float] = {}
        while caption := self._take():
            late = caption.source in newest and caption.time <= newest[caption.source]
            if not late:
                newest[caption.source] = caption.time
            # The caller may draw on a frame that still waits for the VLM.
            frame = None if caption.frame is None else caption.frame.copy()
            yield replace(caption, frame=frame, late=late and caption.clock is not None)
        if self._error:
            raise self._error

    def _take(self) -> Caption | None:
        with self._changed:
            self._changed.wait_for(lambda: self._captions or self._closed or not self._running)
            self._changed.notify_all()
            return self._captions.popleft() if self._captions else None


def _outdates(new: Caption, old: Caption) -> bool:
    return (
        new.source == old.source
        and new.time >= old.time
        and old.reused
        and not old.changed
        and (old.status == new.status or (old.status, new.status) == ("pending", "ok"))
    )
