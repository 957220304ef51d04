"""Reference scenes: pictures with vetted descriptions."""

import os
from collections.abc import Mapping
from pathlib import Path

from multicache.errors import InputError
from multicache.vision.camera import Scenes
from multicache.vision.images import Frame, decode_image
from multicache.vision.stills import pictures_in


def read_scenes(scenes: Scenes) -> list[tuple[Frame, str]]:
    """From (image, description) pairs, or a folder in which door.txt describes door.jpg."""
    if isinstance(scenes, str | os.PathLike):
        folder = Path(scenes)
        if not folder.is_dir():
            raise InputError(f"The scenes folder {str(folder)!r} does not exist.")
        scenes = {picture: _description(picture) for picture in pictures_in(folder)}
    pairs = []
    for image, text in scenes.items() if isinstance(scenes, Mapping) else scenes:
        if not isinstance(text, str) or not text.strip():
            which = f"The scene {str(image)!r}" if isinstance(image, str | Path) else "A scene"
            raise InputError(f"{which} needs a description; it has {text!r}.")
        pairs.append((decode_image(Path(image) if isinstance(image, str) else image), text))
    return pairs


def _description(picture: Path) -> str:
    path = picture.with_suffix(".txt")
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"The scene {str(picture)!r} needs its description in {path.name!r}, as UTF-8: {error}"
        ) from error
