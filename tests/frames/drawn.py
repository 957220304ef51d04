"""Small drawn scenes, so that most frame tests need no footage and no model."""

import cv2
import numpy as np

from benchmarks.frames.reuse import MeanColour


class Counting(MeanColour):
    def __init__(self):
        self.frames = 0

    def encode(self, queries):
        self.frames += len(queries)
        return super().encode(queries)


def yard(seed=0, size=(480, 270)):
    """Mottled ground with a few slabs."""
    random = np.random.default_rng(seed)
    mottle = random.integers(100, 170, (9, 16, 3), np.uint8)
    frame = cv2.resize(mottle, (480, 270), interpolation=cv2.INTER_CUBIC)
    for x, y in random.integers(0, (450, 250), (25, 2)).tolist():
        frame[y : y + 12, x : x + 24] += 25
    return cv2.resize(frame, size)


def noisy(frame, seed, sigma=3):
    noise = np.random.default_rng(seed).standard_normal(frame.shape, np.float32)
    return (frame + sigma * noise).clip(0, 255).astype(np.uint8)


def with_walker(frame, x, coat=(30, 30, 200)):
    frame = frame.copy()
    cv2.rectangle(frame, (x + 5, 160), (x + 35, 230), (50, 30, 20), cv2.FILLED)
    cv2.rectangle(frame, (x, 90), (x + 40, 160), coat, cv2.FILLED)
    cv2.circle(frame, (x + 20, 76), 15, (20, 50, 70), cv2.FILLED)
    return frame


def with_parcel(frame, x, y, colour=(30, 220, 240)):
    """It covers 0.3% of the frame."""
    frame, side = frame.copy(), round((0.003 * frame.size / 3) ** 0.5)
    frame[y : y + side, x : x + side] = colour
    return frame


def screen(lines, height=720):
    frame = np.full((height, height * 16 // 9, 3), 250, np.uint8)
    for row, line in enumerate(lines):
        cv2.putText(frame, line, (30, 14 + 14 * row), 0, 0.4, (40, 40, 40), 1, cv2.LINE_AA)
    return frame
