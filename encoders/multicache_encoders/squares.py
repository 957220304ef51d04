"""Frames at the size that an image model reads."""

from typing import Any


def squashed(frame: Any, height: int, width: int) -> Any:
    """The whole frame at the model's size. The usual centre crop would hide the sides."""
    import cv2

    while frame.shape[0] >= 2 * height and frame.shape[1] >= 2 * width:
        frame = cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA)
