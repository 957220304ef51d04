"""The labelled clips as other cameras would have shown them, played forwards and backwards."""

from collections import Counter

import cv2

from benchmarks.frames.cases import Studio, compressed
from benchmarks.frames.footage import labelled_clips
from benchmarks.frames.reuse import MeanColour, play


def grey(frame):
    return cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


def cameras_of(studio):
    return {
        "Grey, as at night": grey,
        "Pale": lambda frame: cv2.addWeighted(frame, 0.4, grey(frame), 0.6, 0),
        "Dim (70%)": lambda frame: cv2.convertScaleAbs(frame, alpha=0.7),
        "Dark (40%) and noisy": lambda f: studio.noisy(cv2.convertScaleAbs(f, alpha=0.4), 2),
        "Hazy": lambda frame: cv2.convertScaleAbs(frame, alpha=0.5, beta=70),
        "Noisy and compressed": lambda frame: compressed(studio.noisy(frame, 5), 60),
        "320 x 240": lambda frame: cv2.resize(frame, (320, 240), interpolation=cv2.INTER_AREA),
    }


def cameras(options):
    clips = [list(clip.values()) for clip in labelled_clips(options.data).values()]
    yield "Camera", "Forwards: VLM calls", "Wrong", "Backwards: VLM calls", "Wrong"
    for name, film in cameras_of(Studio.tuning(options.data)).items():
        filmed = [[(film(frame), state) for frame, state in clip] for clip in clips]
        totals = (
            sum((play(clip[::step], MeanColour()) for clip in filmed), Counter())
            for step in (1, -1)
        )
        yield name, *(total[count] for total in totals for count in ("calls", "wrong"))
