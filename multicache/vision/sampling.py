"""Which frames to take, at a given rate."""

import math
from collections.abc import Iterator

from multicache.vision.decoding import Timed, Video

_ROUNDING = 1e-3


class Ticks:
    """For frames that cannot be held back: the first one after each tick is due."""

    def __init__(self, fps: float | None, slack: float = _ROUNDING) -> None:
        self._fps, self._slack = fps, slack
        self._last = self._next = -math.inf

    def is_due(self, moment: float) -> bool:
        if self._fps is None:
            return True
        ticks = moment * self._fps
        if ticks < self._last:  # Joined recordings start their clock again.
            self._next = -math.inf
        self._last = ticks
        if ticks + self._slack < self._next:
            return False
        self._next = self._next + 1 if ticks < self._next + 1 else ticks + 1
        return True


def on_screen_at_ticks(video: Video, fps: float | None) -> Iterator[Timed]:
    """So a frame that a screen recording holds for long is sampled, whenever it began."""
    if fps is None:
        yield from video.frames()
        return
    held: Timed | None = None
    tick = 0
    for frame in video.frames():
        if held and frame[0] * fps > tick + _ROUNDING:
            tick = math.ceil(frame[0] * fps - _ROUNDING)
            yield held
        held = frame
    if held and video.end * fps > tick + _ROUNDING:
        yield held
