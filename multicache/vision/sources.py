"""Every kind of source as timed, sampled frames."""

import math
import os
import re
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from numbers import Real
from pathlib import Path
from threading import Event
from typing import Any

import cv2

from multicache.errors import InputError, SettingError
from multicache.vision.camera import Source, is_url, source_name
from multicache.vision.decoding import NoSuchSource, Timed, Video
from multicache.vision.images import Frame, decode_image

_STILLS = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".avif", ".ppm", ".pgm"}
_FIRST_RETRY, _LONGEST_RETRY = 0.25, 4.0
_ROUNDING = 1e-3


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

    def __init__(self, source: Source, fps: float | None, live: bool) -> None:
        if fps is not None and not (isinstance(fps, Real) and 0 < fps < math.inf):
            raise SettingError(f"fps must be a number above 0, or None; it is {fps!r}.")
        self.name = source_name(source)
        self._reconnects = isinstance(source, int) or is_url(source)
        self.may_be_live = live or self._reconnects
        self.length: float | None = None
        """In seconds, where it is known."""
        self._fps, self._live = fps, live
        self._source = source if self._reconnects else self._checked(source)
        self._next_tick = -math.inf
        self._started = 0.0

    def recorded(self) -> Generator[Sample, None, None]:
        """The sampled frames of a file, a folder or an iterable."""
        if isinstance(self._source, Path):
            with closing(Video(self._source, self.name)) as video:
                yield from self._on_screen_at_ticks(video)
            return
        assert isinstance(self._source, Iterable)
        for moment, pixels in _given(self._source):
            if self._is_due(moment):
                yield Sample(moment, pixels())

    def arriving(self, stop: Event, started: float) -> Generator[Sample | Outage, None, None]:
        """Frames as they come, timed from the monotonic time `started`, until `stop` is set."""
        self._started = started
        if not self._reconnects:
            yield from self._played(stop) if self._live else self.recorded()
            return
        delay = _FIRST_RETRY
        while not stop.is_set():
            try:
                with closing(self._connection(stop)) as samples:
                    for sample in samples:
                        delay = _FIRST_RETRY
                        yield sample
                return
            except InputError as error:
                if not self._reconnects:
                    raise
                yield Outage(time.monotonic() - started, _now(), error)
            stop.wait(delay)
            delay = min(2 * delay, _LONGEST_RETRY)

    def _checked(self, source: Source) -> Source:
        if not isinstance(source, str | os.PathLike):
            if isinstance(source, bytes) or not isinstance(source, Iterable):
                raise InputError(
                    "A source must be a path, a camera number, a URL or an iterable of frames, "
                    f"not {type(source).__name__}."
                )
            if getattr(source, "ndim", 0) == 3 and len(source[0][0]) <= 4:  # type: ignore[index]
                raise InputError("This source is one image. Put it in a list.")
            return source
        path = Path(source)
        if not os.fspath(source) or not os.path.exists(path):  # noqa: PTH110 (never raises)
            raise InputError(f"The video {self.name!r} does not exist.")
        if path.is_dir() or path.suffix.lower() in _STILLS:
            stills = pictures_in(path) if path.is_dir() else [path]
            self.length = len(stills)
            return stills
        if path.is_file():  # A pipe can be read only once.
            with closing(Video(path, self.name)) as video:
                self.length = video.check()
        return path

    def _connection(self, stop: Event) -> Generator[Sample, None, None]:
        """Ends by itself only if the URL turns out to be a recording."""
        if isinstance(self._source, int):
            yield from self._stamped(_device(self._source), stop)
            return
        with closing(Video(str(self._source), self.name)) as video:
            self._reconnects = video.endless
            if not (video.endless or self._live):
                yield from self._on_screen_at_ticks(video)
                return
            # Segments and recordings come faster than they play.
            frames = video.frames()
            steady = video.endless and not video.in_segments
            yield from self._stamped(frames if steady else _paced(frames, stop), stop)
        if video.endless:
            raise InputError(f"The stream {self.name!r} ended.")

    def _played(self, stop: Event) -> Iterator[Sample]:
        if isinstance(self._source, Path):
            with closing(Video(self._source, self.name)) as video:
                yield from self._stamped(_paced(video.frames(), stop), stop)
            return
        assert isinstance(self._source, Iterable)
        frames = _given(self._source)
        # A generator sets its own pace.
        stored = isinstance(self._source, Sequence)
        yield from self._stamped(_paced(frames, stop) if stored else frames, stop)

    def _stamped(self, frames: Iterable[Timed], stop: Event) -> Iterator[Sample]:
        """Timed by arrival: MJPEG carries no times, and a camera's clock restarts with it."""
        for _, pixels in frames:
            if stop.is_set():
                return
            moment = time.monotonic() - self._started
            # Without the slack, jitter would thin out a camera that runs at just the asked rate.
            if self._is_due(moment, slack=0.5):
                yield Sample(moment, pixels(), _now())

    def _is_due(self, moment: float, slack: float = _ROUNDING) -> bool:
        if self._fps is None:
            return True
        ticks = moment * self._fps
        if ticks + slack < self._next_tick:
            return False
        self._next_tick = self._next_tick + 1 if ticks < self._next_tick + 1 else ticks + 1
        return True

    def _on_screen_at_ticks(self, video: Video) -> Iterator[Sample]:
        """So a frame that a screen recording holds for long is sampled, whenever it began."""
        if self._fps is None:
            yield from (Sample(moment, pixels()) for moment, pixels in video.frames())
            return
        held: Timed | None = None
        tick = 0
        for frame in video.frames():
            if held and frame[0] * self._fps > tick + _ROUNDING:
                tick = math.ceil(frame[0] * self._fps - _ROUNDING)
                yield Sample(held[0], held[1]())
            held = frame
        if held and video.end * self._fps > tick + _ROUNDING:
            yield Sample(held[0], held[1]())


def pictures_in(folder: Path) -> list[Path]:
    """In the order of their names, with 2 before 10."""
    pictures = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in _STILLS and not path.name.startswith(".")
    ]
    if not pictures:
        raise InputError(f"The folder {str(folder)!r} holds no pictures.")
    return sorted(pictures, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path.name))


def _given(items: Iterable[Any]) -> Iterator[Timed]:
    """Items are images, which count as one a second, or (seconds, image)."""
    for number, item in enumerate(items):
        timed = isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], Real)
        moment, image = item if timed else (number, item)
        yield float(moment), partial(_own_pixels, image, isinstance(items, Sequence))


def _own_pixels(image: Any, stored: bool) -> Frame:
    frame = decode_image(Path(image) if isinstance(image, str) else image)
    # A generator may fill the same buffer again.
    return frame.copy() if frame is image and not stored else frame


def _device(number: int) -> Iterator[Timed]:
    capture = cv2.VideoCapture(number)
    try:
        if not capture.isOpened():
            raise NoSuchSource(
                f"Camera {number} cannot be opened: there is none, it is in use, "
                "or this program has no permission to use it."
            )
        while (reading := capture.read())[0]:
            pixels: Callable[[], Frame] = partial(decode_image, reading[1])
            yield 0, pixels
        raise InputError(f"Camera {number} stopped.")
    finally:
        capture.release()


def _paced(frames: Iterable[Timed], stop: Event) -> Iterator[Timed]:
    origin = None
    for frame in frames:
        origin = time.monotonic() - frame[0] if origin is None else origin
        stop.wait(origin + frame[0] - time.monotonic())
        yield frame


def _now() -> datetime:
    return datetime.now().astimezone()
