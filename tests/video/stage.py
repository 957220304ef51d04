"""Drawn scenes, a VLM that reads them, and a cheap encoder."""

import subprocess
import threading
import time

import cv2
import numpy as np

from multicache import Cache, Matching
from multicache.vision import Camera, caption_stream

PATIENCE = 60
COLOURS = {"red": (0, 0, 255), "green": (0, 255, 0), "blue": (255, 0, 0), "yellow": (0, 255, 255)}
_TILES = np.random.default_rng(0).integers(90, 150, (9, 16, 1), np.uint8).repeat(3, axis=2)


def scene(name, size=(320, 180)):
    """Grey tiles, with a square of the named colour in the middle unless the name is "empty"."""
    frame = cv2.resize(_TILES, size, interpolation=cv2.INTER_LINEAR)
    if name != "empty":
        x, y, half = size[0] // 2, size[1] // 2, size[1] // 5
        frame[y - half : y + half, x - half : x + half] = COLOURS[name]
    return cv2.blur(frame, (7, 7))


def read_scene(frame):
    middle = frame[frame.shape[0] // 2, frame.shape[1] // 2].astype(int)
    return next((name for name, bgr in COLOURS.items() if abs(middle - bgr).max() < 60), "empty")


class Gated:
    """A model that can be held up."""

    def __init__(self):
        self.open = threading.Event()
        self.open.set()


class Vlm(Gated):
    def __init__(self):
        super().__init__()
        self.seen, self.failure = [], None

    def __call__(self, frame):
        self.seen.append(read_scene(frame))
        assert self.open.wait(PATIENCE)
        if self.failure:
            raise self.failure
        return read_scene(frame)


class Thumbnails(Gated):
    modality, fingerprint = "image", "thumbnails"

    def encode(self, frames):
        assert self.open.wait(PATIENCE)
        return [cv2.resize(f, (8, 8), interpolation=cv2.INTER_AREA).ravel() + 1.0 for f in frames]


def cheap_cache(store=None, encoder=None, **settings):
    image = Matching(encoder=encoder or Thumbnails(), threshold=0.9, judge=None)
    return Cache(store, image=image, **settings)


def ffmpeg(*arguments, data=None):
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], input=data, check=True)


def write_video(path, names, *options, fps=10, size=(320, 180)):
    pixels = b"".join(scene(name, size).tobytes() for name in names)
    raw = ["-f", "rawvideo", "-pix_fmt", "bgr24", "-s", "{}x{}".format(*size), "-r", fps]
    ffmpeg(*raw, "-i", "-", *options, path, data=pixels)
    return path


class Stage:
    """A live camera whose scene the test sets."""

    def __init__(self, name="empty"):
        self.frame = scene(name)

    def show(self, name):
        self.frame = scene(name)

    def camera(self, **settings):
        return Camera(self._frames(), live=True, **settings)

    def _frames(self):
        while True:
            yield self.frame
            time.sleep(0.02)


class Watching:
    """A live stream, and all that it has yielded."""

    def __init__(self, source, describe, **settings):
        self.stream = caption_stream(source, describe, **settings)
        self.captions = []

    def until(self, condition=lambda caption: True, showing=None, **fields):
        """Read on to the first caption that meets the condition and has these fields."""
        deadline = time.monotonic() + PATIENCE
        for caption in self.stream:
            self.captions.append(caption)
            shows = None if caption.frame is None else read_scene(caption.frame)
            assert caption.status != "ok" or caption.text == shows, "a stale caption passed as ok"
            has_fields = all(getattr(caption, name) == fields[name] for name in fields)
            if has_fields and showing in (None, shows) and condition(caption):
                return caption
            assert time.monotonic() < deadline, self.captions[-3:]
        raise AssertionError("the stream ended")

    def scenes(self):
        return [c.text for c in sorted(self.captions, key=lambda c: c.time) if c.changed]
