"""The labelled clips as other cameras would have shown them, played forwards and backwards."""

from collections import Counter

import cv2
import numpy as np

from benchmarks.frames.cases import Studio, compressed
from benchmarks.frames.footage import labelled_clips, waterfall
from benchmarks.frames.reuse import MeanColour, play


def grey(frame):
    return cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


def backlit(frame):
    return cv2.LUT(grey(frame), (150 * np.linspace(0, 1, 256) ** 5).astype(np.uint8))


def inset(frame, surround, zoom):
    """The frame, shrunk into the middle of a still picture."""
    whole = cv2.resize(surround, frame.shape[1::-1])
    small = cv2.resize(frame, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    top, left = np.subtract(whole.shape[:2], small.shape[:2]) // 2
    whole[top : top + small.shape[0], left : left + small.shape[1]] = small
    return whole


def cameras_of(data):
    studio, photograph = Studio.tuning(data), waterfall(data)
    return {
        "Grey, as at night": grey,
        "Pale": lambda frame: cv2.addWeighted(frame, 0.4, grey(frame), 0.6, 0),
        "Dim (70%)": lambda frame: cv2.convertScaleAbs(frame, alpha=0.7),
        "Dark (40%) and noisy": lambda f: studio.noisy(cv2.convertScaleAbs(f, alpha=0.4), 2),
        "Hazy": lambda frame: cv2.convertScaleAbs(frame, alpha=0.5, beta=70),
        "Silhouettes": lambda frame: studio.noisy(backlit(frame), 1),
        "Noisy and compressed": lambda frame: compressed(studio.noisy(frame, 5), 60),
        "320 x 240": lambda frame: cv2.resize(frame, (320, 240), interpolation=cv2.INTER_AREA),
        "Half size, in black bars": lambda frame: inset(frame, np.zeros_like(frame), 0.5),
        "Far off (35%), in a photograph": lambda f: studio.noisy(inset(f, photograph, 0.35), 1),
        "Night (20%), noisy and compressed": lambda f: compressed(studio.noisy(f // 5, 4), 50),
    }


def cameras(options):
    clips = [list(clip.values()) for clip in labelled_clips(options.data).values()]
    yield "Camera", "Forwards: VLM calls", "Wrong", "Backwards: VLM calls", "Wrong"
    for name, film in cameras_of(options.data).items():
        filmed = [[(film(frame), state) for frame, state in clip] for clip in clips]
        totals = (
            sum((play(clip[::step], MeanColour()) for clip in filmed), Counter())
            for step in (1, -1)
        )
        yield name, *(total[count] for total in totals for count in ("calls", "wrong"))
