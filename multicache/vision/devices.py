"""Cameras that are plugged into this machine, through OpenCV."""

from collections.abc import Iterator
from functools import partial
from threading import Lock

import cv2

from multicache.errors import InputError
from multicache.vision.decoding import NoSuchSource, Timed
from multicache.vision.images import decode_image

_log_level = Lock()


def device_frames(number: int) -> Iterator[Timed]:
    capture = _opened_quietly(number)
    try:
        if not capture.isOpened():
            raise NoSuchSource(
                f"Camera {number} cannot be opened: there is none, it is in use, "
                "or this program has no permission to use it."
            )
        while (reading := capture.read())[0]:
            yield 0, partial(decode_image, reading[1])
        raise InputError(f"Camera {number} stopped.")
    finally:
        capture.release()


def _opened_quietly(number: int) -> cv2.VideoCapture:
    """For a missing camera OpenCV prints ten lines, and would do so at each attempt."""
    logging = cv2.utils.logging
    with _log_level:
        level = logging.setLogLevel(logging.LOG_LEVEL_SILENT)
        try:
            return cv2.VideoCapture(number)
        finally:
            logging.setLogLevel(level)
