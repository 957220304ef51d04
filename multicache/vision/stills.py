"""Pictures as a source: one file, a folder, or an iterable."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

from PIL import Image

from multicache.errors import InputError
from multicache.vision.decoding import Timed
from multicache.vision.images import Frame, decode_image

_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".avif", ".ppm", ".pgm"}


def is_still(path: Path) -> bool:
    """A picture, and not an animation under a picture's name."""
    if path.suffix.lower() not in _SUFFIXES:
        return False
    try:
        with Image.open(path, formats=("PNG", "WEBP", "AVIF", "GIF")) as image:
            return not getattr(image, "is_animated", False)
    except Exception:  # Another format, or a fault that decoding will name.
        return True


def pictures_in(folder: Path) -> list[Path]:
    """In the order of their names, with 2 before 10."""
    pictures = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in {*_SUFFIXES, ".gif"} and not path.name.startswith(".")
    ]
    if not pictures:
        raise InputError(f"The folder {str(folder)!r} holds no pictures.")
    return sorted(pictures, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path.name))


def timed(items: Iterable[Any]) -> Iterator[Timed]:
    """Items are images, which count as one a second, or (seconds, image)."""
    for number, item in enumerate(items):
        has_time = isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], Real)
        moment, image = item if has_time else (number, item)
        yield float(moment), partial(_own_pixels, image, isinstance(items, Sequence))


def _own_pixels(image: Any, stored: bool) -> Frame:
    frame = decode_image(Path(image) if isinstance(image, str) else image)
    # A generator may fill the same buffer again.
    return frame.copy() if not stored and frame is image else frame
