"""Every kind of source as timed, sampled frames."""

import math
import os
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from threading import Event

from multicache.errors import InputError
from multicache.matching import check_positive
from multicache.recent import Recent
from multicache.vision.camera import Source, is_url, source_name
from multicache.vision.decoding import Timed, Video
from multicache.vision.devices import device_frames
from multicache.vision.images import Frame
from multicache.vision.sampling import Ticks, on_screen_at_ticks
from multicache.vision.stills import is_still, pictures_in, timed

_FIRST_RETRY, _LONGEST_RETRY = 0.25, 4.0
_PLAYLIST_FRAMES = 4096


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    time: float
    frame: Frame
    clock: datetime | None = None
    """Set for live frames only."""


@dataclass(frozen=True, slots=True)
class Outage:
    time: float
    clock: datetime
    error: InputError


class Reader:
    """Reads one source, once. A file is checked when this is made; nothing else is opened yet."""

    def __init__(
        self, source: Source, fps: float | None, live: bool, duration: float | None = None
    ) -> None:
        for name, value in (("fps", fps), ("duration", duration)):
            if value is not None:
                check_positive(name, value)
        self.name = source_name(source)
        self._reconnects = isinstance(source, int) or is_url(source)
        self.may_be_live = live or self._reconnects
        self._fps = None if fps == math.inf else fps
        self._live, self._duration = live, duration or math.inf
        self._source, length = (source, None) if self._reconnects else _checked(source, self.name)
        self.length = length and min(length, self._duration)
        """In seconds, where it is known."""
        # Without the slack, jitter would thin out a camera that runs at just the asked rate.
        self._arrivals = Ticks(self._fps, slack=0.5)
        self._started = 0.0
        self._was_endless = False
        self._played: Recent[int, None] = Recent(_PLAYLIST_FRAMES)

    def recorded(self) -> Generator[Sample]:
        """The sampled frames of a file, a folder or an iterable."""
        if isinstance(self._source, Path):
            with closing(Video(self._source, self.name)) as video:
                yield from self._samples(on_screen_at_ticks(video, self._fps))
            return
        assert isinstance(self._source, Iterable)
        ticks = Ticks(self._fps)
        yield from self._samples(frame for frame in timed(self._source) if ticks.is_due(frame[0]))

    def arriving(self, stop: Event, started: float) -> Generator[Sample | Outage]:
        """Frames as they come, timed from the monotonic time `started`, until `stop` is set."""
        self._started = started
        if not self._reconnects:
            yield from self._as_camera(stop) if self._live else self.recorded()
            return
        delay = _FIRST_RETRY
        while not self._is_over(stop):
            try:
                with closing(self._connection(stop)) as samples:
                    for sample in samples:
                        delay = _FIRST_RETRY
                        yield sample
                return
            except InputError as error:
                if not self._reconnects:
                    raise
                yield Outage(self._elapsed(), _now(), error)
            stop.wait(delay)
            delay = min(2 * delay, _LONGEST_RETRY)

    def _connection(self, stop: Event) -> Generator[Sample]:
        """Ends by itself only if time is up, or the URL turns out to be a recording."""
        if isinstance(self._source, int):
            yield from self._stamped(device_frames(self._source), stop)
            return
        with closing(Video(str(self._source), self.name)) as video:
            if video.endless:
                self._was_endless = True
                frames = video.frames()
                if video.in_segments:  # They come faster than they play, and outlive their camera.
                    frames = _paced(video.frames(self._played), stop)
                yield from self._stamped(frames, stop)
            elif not self._was_endless:  # What a dead camera leaves behind is not the present.
                self._reconnects = False
                if self._live:
                    yield from self._stamped(_paced(video.frames(), stop), stop)
                else:
                    yield from self._samples(on_screen_at_ticks(video, self._fps))
        if self._reconnects and not self._is_over(stop):
            raise InputError(f"The stream {self.name!r} ended.")

    def _as_camera(self, stop: Event) -> Iterator[Sample]:
        if isinstance(self._source, Path):
            with closing(Video(self._source, self.name)) as video:
                yield from self._stamped(_paced(video.frames(), stop), stop)
            return
        assert isinstance(self._source, Iterable)
        frames = timed(self._source)
        # A generator sets its own pace.
        stored = isinstance(self._source, Sequence)
        yield from self._stamped(_paced(frames, stop) if stored else frames, stop)

    def _samples(self, frames: Iterable[Timed]) -> Iterator[Sample]:
        for moment, pixels in takewhile(lambda frame: frame[0] < self._duration, frames):
            yield Sample(moment, pixels())

    def _stamped(self, frames: Iterable[Timed], stop: Event) -> Iterator[Sample]:
        """Timed by arrival: MJPEG carries no times, and a camera's clock restarts with it."""
        for _, pixels in frames:
            if self._is_over(stop):
                return
            if self._arrivals.is_due(moment := self._elapsed()):
                yield Sample(moment, pixels(), _now())

    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def _is_over(self, stop: Event) -> bool:
        return stop.is_set() or self._elapsed() >= self._duration


def _checked(source: Source, name: str) -> tuple[Source, float | None]:
    """A video's path or an iterable of images, and its length in seconds where that is known."""
    if not isinstance(source, str | os.PathLike):
        if isinstance(source, bytes) or not isinstance(source, Iterable):
            raise InputError(
                "A source must be a path, a camera number, a URL or an iterable of frames, "
                f"not {type(source).__name__}."
            )
        if getattr(source, "ndim", 0) == 3 and len(source[0][0]) <= 4:  # type: ignore[index]
            raise InputError("This source is one image. Put it in a list.")
        return source, None
    if not os.path.exists(source):  # noqa: PTH110 (never raises)
        raise InputError(f"The video {name!r} does not exist.")
    path = Path(source)
    if path.is_dir() or is_still(path):
        stills = pictures_in(path) if path.is_dir() else [path]
        return stills, len(stills)
    if not path.is_file():  # A pipe can be read only once.
        return path, None
    with closing(Video(path, name)) as video:
        return path, video.check()


def _paced(frames: Iterable[Timed], stop: Event) -> Iterator[Timed]:
    origin = None
    for frame in frames:
        origin = time.monotonic() - frame[0] if origin is None else origin
        stop.wait(origin + frame[0] - time.monotonic())
        yield frame


def _now() -> datetime:
    return datetime.now().astimezone()
