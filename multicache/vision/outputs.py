"""Captions as JSON Lines, subtitles and key frames."""

import html
import json
import math
import re
from itertools import count
from pathlib import Path
from typing import TextIO

from PIL import Image

from multicache.vision.captions import Caption, News, timestamp

_CONTROLS = re.compile("[\\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
# SRT has no escapes, so what players take for tags, overrides or times becomes full-width.
_SRT_MARKUP = re.compile(r"<(?=[^<>]*>)|(?<=--)>|[{}\\]")
_FULL_WIDTH = 0xFEE0


def json_line(caption: Caption) -> str:
    result = caption.result
    clock = {"clock": caption.clock.isoformat(timespec="milliseconds")} if caption.clock else {}
    return json.dumps(
        {
            "source": caption.source,
            "time": round(caption.time, 3),
            **clock,
            "text": caption.text,
            "status": caption.status,
            "reused": caption.reused,
            "changed": caption.changed,
            "late": caption.late,
            "curated": bool(result and result.curated),
            "reason": caption.reason,
        }
    )


class Subtitles:
    """One cue a scene. They are written at the end, as live captions can come out of order."""

    def __init__(self, *, webvtt: bool) -> None:
        self._webvtt = webvtt
        self._is_news = News()
        self._cues: list[tuple[float, str]] = []
        self._latest = 0.0
        self._pending_since = math.inf

    def add(self, caption: Caption) -> None:
        self._latest = max(self._latest, caption.time)
        if caption.status == "pending" and not caption.late:
            self._pending_since = min(self._pending_since, caption.time)
        elif caption.status != "pending" and caption.time >= self._pending_since:
            self._pending_since = math.inf
        if self._is_news(caption):
            text = caption.text if caption.status == "ok" else f"[{caption.status}]"
            self._cues.append((caption.time, _CONTROLS.sub(" ", text or "").strip()))

    def write(self, file: TextIO, end: float | None) -> None:
        """`end` is the length of the video, if all of it was captioned."""
        cues = sorted(self._cues, key=lambda cue: cue[0])
        # The last caption does not cover a scene that was still waiting for its own.
        end = min(end or self._latest + 1, self._pending_since)
        ends = [start for start, _ in cues[1:]] + [end]
        if self._webvtt:
            file.write("WEBVTT\n\n")
        numbers = count(1)
        for (start, text), stop in zip(cues, ends, strict=False):
            if not text or stop <= start:
                continue
            span = f"{timestamp(start)} --> {timestamp(stop)}"
            if self._webvtt:
                file.write(f"{span}\n{html.escape(text, quote=False)}\n\n")
            else:
                text = _SRT_MARKUP.sub(lambda found: chr(ord(found[0]) + _FULL_WIDTH), text)
                file.write(f"{next(numbers)}\n{span.replace('.', ',')}\n{text}\n\n")


def save_key_frame(caption: Caption, folder: Path) -> Path:
    """Save the frame and its caption as a reference scene, under a name that no file has yet."""
    assert caption.frame is not None
    when = f"{caption.clock:%Y%m%d-%H%M%S-%f}"[:-3] if caption.clock else timestamp(caption.time)
    stem = re.sub(r"\W+", "-", f"{Path(caption.source).stem[:40]} {when}").strip("-")
    folder.mkdir(parents=True, exist_ok=True)
    names = (folder / f"{stem}{'' if n == 1 else f'-{n}'}.jpg" for n in count(1))
    path = next(p for p in names if not (p.exists() or p.with_suffix(".txt").exists()))
    Image.fromarray(caption.frame[..., ::-1]).save(path, quality=95, subsampling=0)
    path.with_suffix(".txt").write_text(f"{caption.text}\n", "utf-8", "backslashreplace")
    return path
