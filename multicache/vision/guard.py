"""Where two frames differ."""

import cv2
import numpy as np

from multicache.vision.images import Frame

Box = tuple[int, int, int, int]


def changed_regions(frame: Frame, reference: Frame) -> list[Box]:
    """The (x, y, width, height) of each part of `frame` that differs from `reference`."""
    height, width = frame.shape[:2]
    new, old = (cv2.resize(f, (160, 90), interpolation=cv2.INTER_AREA) for f in (frame, reference))
    changed = (cv2.absdiff(new, old).max(axis=2) > 16).astype(np.uint8)
    boxes = cv2.connectedComponentsWithStats(cv2.dilate(changed, np.ones((5, 5))))[2][1:, :4]
    scale = np.array([width / 160, height / 90] * 2)
    return [(x, y, w, h) for x, y, w, h in (boxes * scale).astype(int).tolist()]
