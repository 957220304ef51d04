"""The labelled clips, and what made-up cases are cut from."""

import json
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageSequence


def frames_of(path):
    capture = cv2.VideoCapture(str(path))
    while (frame := capture.read()[1]) is not None:
        yield frame
    capture.release()


@cache
def labelled_clips(data):
    """For each clip, every stride-th frame that has a state, as {number: (frame, state)}."""
    clips = {}
    for name, labels in json.loads((data / "video/states.json").read_text()).items():
        states = {
            number: state
            for state, ranges in labels["states"].items()
            for first, last in ranges
            for number in range(first, last + 1)
            if number % labels["stride"] == 0
        }
        frames = enumerate(frames_of(data / "video" / name))
        clips[name] = {n: (frame, states[n]) for n, frame in frames if n in states}
    return clips


def stretch(data, clip, first, last):
    return [frame for n, (frame, _) in labelled_clips(data)[clip].items() if first <= n <= last]


def cut_out(data, number):
    """The person in a frame of the room, as BGRA."""
    room = labelled_clips(data)["room.mp4"]
    frame, empty = room[number][0], room[0][0]
    mask = (cv2.absdiff(frame, empty).max(axis=2) > 28).astype(np.uint8)
    mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3)))
    mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((15, 15)))
    outline = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)
    alpha = cv2.drawContours(np.zeros_like(mask), [outline], 0, 255, cv2.FILLED)
    x, y, width, height = cv2.boundingRect(outline)
    return np.dstack([frame, alpha])[y : y + height, x : x + width]


def waterfall(data):
    photograph = cv2.imread(str(data / "images/exif/Landscape_1.jpg"))
    return cv2.resize(photograph, (900, 600), interpolation=cv2.INTER_AREA)


def screen_recording(data):
    with Image.open(data / "video/terminal.gif") as gif:
        for frame in ImageSequence.Iterator(gif):
            yield np.asarray(frame.convert("RGB"))[..., ::-1].copy()
