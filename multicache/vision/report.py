"""A caption run as one HTML page."""

from collections import defaultdict, deque
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from multicache.reports import write_report
from multicache.vision.captions import Caption, Savings, timestamp
from multicache.vision.images import image_data_url

MOST_KEY_FRAMES = 1000
_MOST_SPANS = 10_000
_PICTURE_SIDE = 400


@dataclass(frozen=True, slots=True)
class _KeyFrame:
    number: int
    source: str
    time: float
    text: str | None
    kind: str
    reason: str
    picture: str
    boxes: list[tuple[float, ...]]
    """Where it differs from the nearest cached frame, in per cent."""


class Report:
    """Keeps reduced copies of the newest key frames, so a run may be of any length."""

    def __init__(self, title: str, model: str, prompt: str) -> None:
        self._heading = {"title": title, "model": model, "prompt": prompt}
        self._key_frames: deque[_KeyFrame] = deque(maxlen=MOST_KEY_FRAMES)
        self._spans: dict[str, deque[tuple[float, str]]] = defaultdict(
            lambda: deque(maxlen=_MOST_SPANS)
        )
        self._count = 0
        self._latest = 0.0

    def add(self, caption: Caption) -> None:
        self._latest = max(self._latest, caption.time)
        spans = self._spans[caption.source]
        if not caption.late and (not spans or spans[-1][1] != caption.label):
            spans.append((caption.time, caption.label))
        if caption.is_key_frame:
            self._count += 1
            self._key_frames.append(_key_frame(caption, self._count))

    def write(self, path: Path, savings: Savings, end: float | None) -> None:
        end = end or self._latest or 1
        timelines = {
            source: list(zip(spans, [*[start for start, _ in spans][1:], end], strict=False))
            for source, spans in self._spans.items()
        }
        write_report(
            path,
            "captions.html",
            **self._heading,
            savings=savings,
            end=end,
            timelines=timelines,
            key_frames=sorted(self._key_frames, key=lambda frame: frame.time),
            left_out=self._count - len(self._key_frames),
            timestamp=timestamp,
        )


def _key_frame(caption: Caption, number: int) -> _KeyFrame:
    assert caption.frame is not None
    frame = caption.frame
    height, width = frame.shape[:2]
    percent = np.array([width, height] * 2) / 100
    scale = min(_PICTURE_SIDE / max(height, width), 1)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    small = np.asarray(cv2.resize(frame, size, interpolation=cv2.INTER_AREA), np.uint8)
    return _KeyFrame(
        number,
        caption.source,
        caption.time,
        caption.text,
        caption.label,
        caption.reason,
        image_data_url(small),
        [tuple(box / percent) for box in caption.regions],
    )
