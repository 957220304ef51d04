"""An object of 0.3% of the frame appears on or beside a real person, car or hand that moves."""

from collections import Counter

import cv2
import numpy as np

from benchmarks.frames.cases import Studio, paste
from benchmarks.frames.footage import labelled_clips
from benchmarks.frames.reuse import MeanColour, play

PLACES = ("far", "near", "touching", "on")
_CLIPS = ("room.mp4",) * 3 + ("cars.mp4", "bottles.mp4")
_NEAR = 0.04
"""Of the frame's width."""
_TRAINED_ON = 0.6
_DRAWS = 400


def moments(studio, clip, late):
    """The empty scene, and two frames of one state that are at most 60 apart."""
    moving = [
        number
        for number, (_, state) in clip.items()
        if state != "empty" and (state == "hand on a bottle" or "bottle" not in state)
        if (number >= _TRAINED_ON * max(clip)) == late
    ]
    first = studio.pick(moving)
    others = [n for n in moving if clip[n][1] == clip[first][1] and 0 < abs(n - first) <= 60]
    return [clip[number][0] for number in (0, first, studio.pick(others))]


def with_things(studio, frame, empty):
    """For each kind of place that the draws hit, the frame with a thing there."""
    differs = (cv2.absdiff(frame, empty).max(axis=2) > 28).astype(np.uint8)
    figure = cv2.morphologyEx(differs, cv2.MORPH_OPEN, np.ones((5, 5)))
    distance = cv2.distanceTransform(1 - figure, cv2.DIST_L2, 3) / frame.shape[1]
    found = {}
    for _ in range(_DRAWS):
        sprite, x, y = studio.thing(frame)
        gaps = distance[y : y + sprite.shape[0], x : x + sprite.shape[1]]
        place = PLACES[sum([gaps.min() < _NEAR, gaps.min() == 0, (gaps == 0).mean() > 0.7])]
        if place not in found:
            found[place] = paste(frame, sprite, x, y)
        if len(found) == len(PLACES):
            break
    return found


def reused_frames(studio, empty, before, after):
    """Whether `after` gets the caption of `before`: as it is, and with a thing in each place."""
    return {
        place: play([(empty, 0), (before, 1), (frame, 2)], MeanColour())["wrong"]
        for place, frame in {"clean": after, **with_things(studio, after, empty)}.items()
    }


def beside(options):
    clips, studio = labelled_clips(options.data), Studio.tuning(options.data, 2 + options.seed)
    yield "Part of each clip", "Reused as they are", *(f"Missed: {p}" for p in PLACES)
    for late, part in enumerate(("First 60%", "Last 40%")):
        reused, tried = Counter(), Counter()
        for number in range(10 * options.cases):
            clip = clips[_CLIPS[number % len(_CLIPS)]]
            outcomes = reused_frames(studio, *moments(studio, clip, late))
            reused.update(outcomes)
            tried.update(outcomes.keys())
        yield part, *(f"{reused[place]} of {tried[place]}" for place in ("clean", *PLACES))
