"""What a caption stream yields, and what it adds up to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from multicache.query import Result
from multicache.vision.images import Frame
from multicache.vision.pixels import Box

Status = Literal["ok", "pending", "offline", "error"]


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Caption:
    """One frame and its caption. Unless `status` is "ok", `text` is only the last one known."""

    text: str | None
    time: float
    """Seconds into the recording, or since a live stream was started."""
    frame: Frame | None = field(repr=False)
    """In BGR order, with nothing masked. None while the camera is offline."""
    source: str
    status: Status = "ok"
    reused: bool = True
    """No VLM call was made for this frame."""
    changed: bool = False
    """The text differs from the previous scene's."""
    late: bool = False
    """The stream has already yielded this frame, or a newer one."""
    reason: str = ""
    clock: datetime | None = None
    """When a live frame arrived."""
    result: Result | None = field(default=None, repr=False)
    """The cache's evidence, when `status` is "ok"."""
    regions: Sequence[Box] = ()
    """After a miss, (x, y, width, height) of what differs from the nearest cached frame."""
    vlm_seconds: float = 0
    cache_seconds: float = 0

    @property
    def label(self) -> str:
        """One word to show: "new", "reused", "curated", or the status if that is not "ok"."""
        if self.result is None:
            return self.status
        if self.result.curated:
            return "curated"
        return "reused" if self.reused else "new"

    @property
    def is_key_frame(self) -> bool:
        """Whether this frame began a scene, or was shown to the VLM."""
        return self.status == "ok" and (self.changed or not self.reused)


@dataclass(slots=True)
class Savings:
    """Running totals over the captions given to `add`."""

    frames: int = 0
    reused: int = 0
    calls: int = 0
    vlm_seconds: float = 0
    cache_seconds: float = 0

    def add(self, caption: Caption) -> None:
        self.frames += caption.frame is not None and not caption.late
        if caption.status == "ok":
            self.reused += caption.reused
            self.calls += not caption.reused
            self.vlm_seconds += caption.vlm_seconds
            self.cache_seconds += caption.cache_seconds

    @property
    def seconds_saved(self) -> float | None:
        """The mean VLM call for each reused caption, less the cache's own time."""
        if not self.calls:
            return None
        return self.reused * self.vlm_seconds / self.calls - self.cache_seconds

    def __str__(self) -> str:
        counts = f"{_count(self.frames, 'frame')}, {_count(self.calls, 'VLM call')}"
        saved = self.seconds_saved
        if saved is None:
            return f"{counts}, {_count(self.reused, 'call')} saved"
        return f"{counts}, about {max(saved, 0):,.0f} s saved"


class News:
    """Picks the captions that begin a scene, or that begin or end a failure."""

    def __init__(self) -> None:
        self._failures: dict[str, tuple[Status, float]] = {}

    def __call__(self, caption: Caption) -> bool:
        failure, until = self._failures.get(caption.source, (None, 0.0))
        if caption.status in ("offline", "error"):
            self._failures[caption.source] = caption.status, max(caption.time, until)
            return failure != caption.status
        if failure and caption.status == "ok" and caption.time >= until:
            del self._failures[caption.source]
            return True
        return caption.changed


def timestamp(seconds: float) -> str:
    """As 01:02:03.456."""
    whole, milliseconds = divmod(round(max(seconds, 0) * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}.{milliseconds:03}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
