"""Video files and network streams, through PyAV."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from multicache.errors import InputError, TooLargeError
from multicache.recent import Recent
from multicache.vision.captions import timestamp
from multicache.vision.images import MAX_PIXELS, Frame

Timed = tuple[float, Callable[[], Frame]]
"""A frame's time, and a call that makes its pixels: frames that are not sampled cost less."""

NETWORK_TIMEOUT = 5.0
_DECODER_OPTIONS = {"max_pixels": str(MAX_PIXELS)}  # Opening a file decodes a frame too.
_NETWORK_OPTIONS = {
    "rtsp_transport": "tcp",
    "analyzeduration": "500000",
    "fpsprobesize": "0",
    "fflags": "-genpts",  # It holds frames back until later ones arrive.
    "reconnect": "1",  # A server may hang up on a download that waits for the VLM.
    "reconnect_max_retries": "1",
    "tls_verify": "1",
}
_LOOSE_TIMING = 0.5
_LONGEST_DAMAGE = 1.0
_LONGEST_LIVE_GAP = 5.0
_MADE_UP_SIZE = 2**29
"""Some cameras declare a huge size for a stream that has no end."""


class NoSuchSource(InputError):
    """Most likely a mistake in the source's name, and not an outage."""


class Video:
    """An open file or stream. Its errors name it as `name`, never by its URL."""

    def __init__(self, location: Path | str, name: str) -> None:
        self._name = name
        self._reformatter = VideoReformatter()
        self._remote = remote = isinstance(location, str)
        with self._errors("cannot be opened"):
            self._container = av.open(
                location,
                "r",
                options=_DECODER_OPTIONS | (_NETWORK_OPTIONS if remote else {}),
                timeout=(2 * NETWORK_TIMEOUT, NETWORK_TIMEOUT) if remote else None,
            )
        self._format = self._container.format.name
        self.in_segments = self._format in ("hls", "dash")
        self.endless = remote and not self._is_recording()
        self._mirrored: bool | None = None
        self._last_frame_at = monotonic()
        self.end = 0.0
        """Where the last frame that was read ends."""
        try:
            self._stream = self._video_stream()
        except InputError:
            self.close()
            raise

    def close(self) -> None:
        self._container.close()

    def check(self) -> float:
        """Read to the end without decoding, to find a cut before any work is done. The length."""
        with self._errors("is damaged"):
            return max(map(_end, self._packets()), default=0) - self._start

    def frames(self, played: Recent[int, None] | None = None) -> Iterator[Timed]:
        """`played` takes a hash of each packet, and those that it has already are skipped."""
        time = shift = 0.0
        step = 1 / float(self._stream.guessed_rate or 25)
        number = -1
        with self._errors("stopped"):
            for number, frame in enumerate(self._decoded(played)):
                ticks, tick = frame.best_effort_timestamp, float(self._stream.time_base or 0)
                stamp = self.end - shift if ticks is None else ticks * tick - self._start
                leaps = self.endless and stamp + shift > self.end + _LONGEST_LIVE_GAP
                if leaps or (number and stamp + shift < time - _LOOSE_TIMING):
                    shift = self.end - stamp  # Joined recordings start their clock again.
                time = max(stamp + shift, time)
                self.end = time + (frame.duration * tick or step)
                yield time, lambda frame=frame: self._pixels(frame)  # type: ignore[misc]
                self._last_frame_at = monotonic()
        if number < 0:
            raise InputError(f"The video {self._name!r} has no frame that can be decoded.")

    @property
    def _start(self) -> float:
        return (self._container.start_time or 0) / av.time_base

    def _is_recording(self) -> bool:
        duration, size = self._container.duration, self._container.size or 0
        if self.in_segments or self._format == "rtsp":
            return bool(duration)
        # A live MP4 has the duration of its first fragment, and a whole GIF or MPEG-TS has none.
        return size > 0 and bool(duration or (size < _MADE_UP_SIZE and self._format != "mpjpeg"))

    def _video_stream(self) -> av.VideoStream:
        stream = self._container.streams.best("video")
        # FFmpeg would draw a text file as a terminal, and play an album's cover.
        if (
            not isinstance(stream, av.VideoStream)
            or self._format == "tty"
            or stream.cctx is None
            or stream.disposition & av.stream.Disposition.attached_pic
        ):
            raise InputError(f"{self._name!r} holds no video that can be decoded.")
        self._check_size(stream.cctx.width, stream.cctx.height)
        stream.cctx.options = dict(_DECODER_OPTIONS)
        return stream

    def _check_size(self, width: int, height: int) -> None:
        if width * height > MAX_PIXELS:
            raise TooLargeError(f"The video {self._name!r} is past {MAX_PIXELS:,} pixels a frame.")

    def _packets(self) -> Iterator[av.Packet[Any]]:
        reached, last = 0.0, None
        for packet in self._container.demux():
            if self.endless and monotonic() - self._last_frame_at > 2 * NETWORK_TIMEOUT:
                raise InputError(f"The stream {self._name!r} sends data, but no pictures.")
            if packet.size:
                reached, last = max(reached, _end(packet)), packet
            if packet.stream and packet.stream.index == self._stream.index:
                yield packet
        declared = (self._container.duration or 0) / av.time_base
        if self._format == "avi":  # FFmpeg shortens the duration to fit what is left of the file.
            declared = float(self._stream.frames * (self._stream.time_base or 0))
        torn = last is not None and last.is_corrupt
        if last is not None and self._format == "gif":  # It declares no length, but marks its end.
            torn = not re.search(rb"\0;|\0\Z", bytes(last)[-64:])
        if not self.endless and (torn or reached < declared - _LOOSE_TIMING):
            raise InputError(
                f"The video {self._name!r} is cut off at {timestamp(reached - self._start)}. "
                "To keep what is there, run: ffmpeg -i VIDEO -c copy repaired.mkv"
            )

    def _decoded(self, played: Recent[int, None] | None) -> Iterator[av.VideoFrame]:
        """A few bad packets are a glitch, as at the start of a stream. More would hide events."""
        good_until = None
        for packet in self._packets():
            if played is not None and packet.size:
                if (key := hash((packet.pts, bytes(packet)))) in played:
                    continue
                played.keep(key, None)
            try:
                frames = self._stream.decode(packet)
            except av.ArgumentError:
                raise InputError(
                    f"The video {self._name!r} has a frame that is damaged, "
                    f"or past {MAX_PIXELS:,} pixels."
                ) from None
            except av.InvalidDataError:
                if good_until is not None and _end(packet) > good_until + _LONGEST_DAMAGE:
                    raise InputError(
                        f"The video {self._name!r} is damaged after {timestamp(self.end)}."
                    ) from None
            else:
                good_until = _end(packet) if frames else good_until
                yield from frames

    def _pixels(self, frame: av.VideoFrame) -> Frame:
        """As a player shows it: with square pixels, and upright."""
        width = round(frame.width * (self._stream.sample_aspect_ratio or 1))
        self._check_size(width, frame.height)
        with self._errors("is damaged"):
            pixels = self._reformatter.reformat(frame, width, format="bgr24").to_ndarray()
        if self._mirrored is None:
            self._mirrored = _is_mirrored(frame)
        if self._mirrored:
            pixels = pixels[::-1]  # The rotation that FFmpeg reports does the rest.
        return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)), np.uint8)

    @contextmanager
    def _errors(self, what: str) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            cause = error.strerror
            if isinstance(error, av.ExitError):
                cause = "it does not answer"
            elif isinstance(error, av.InvalidDataError | av.EOFError):
                silent = "it does not answer, or " if self._remote else "it "
                cause = f"{silent}is cut off, damaged or not a video"
            unknown = isinstance(error, av.HTTPNotFoundError | av.ProtocolNotFoundError)
            kind = NoSuchSource if unknown else InputError
            # The original error holds the URL with its password.
            raise kind(f"The video {self._name!r} {what}: {cause}.") from None


def _is_mirrored(frame: av.VideoFrame) -> bool:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False
    return bool(np.linalg.det(np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2]) < 0)


def _end(packet: av.Packet[Any]) -> float:
    start = packet.dts if packet.pts is None else packet.pts
    return float(((start or 0) + (packet.duration or 0)) * (packet.time_base or 0))
