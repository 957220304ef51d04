"""Caption a webcam live, and call the VLM only when the scene changes. Q or Esc quits."""

import argparse
import os
import sys
import textwrap
from contextlib import suppress

import cv2
import numpy as np

from multicache import Cache, InputError, MulticacheError
from multicache.vision import Camera, LocalCaptioner, News, Savings, caption_stream

WINDOW = "multicache"
WIDTH = 800
WHITE, GREY, DARK = (240, 240, 240), (175, 170, 165), (34, 28, 24)
GREEN, ORANGE, YELLOW, RED = (143, 191, 63), (60, 150, 250), (90, 215, 240), (110, 100, 240)
COLOURS = {"reused": GREEN, "curated": GREEN, "new": ORANGE, "pending": YELLOW}
BLANK = np.zeros((360, 640, 3), np.uint8)
NEW_FOR = 1.5


def draw(caption, label, regions, savings):
    """The frame with its changed regions, above a panel with the caption and the savings."""
    frame = BLANK if caption.frame is None else caption.frame
    colour, scale = COLOURS.get(label, RED), WIDTH / max(frame.shape[:2])
    picture = cv2.resize(frame, None, fx=scale, fy=scale)
    for box in regions:
        cv2.rectangle(picture, [round(side * scale) for side in box], colour, 2)
    margin = WIDTH - picture.shape[1]
    window = cv2.copyMakeBorder(picture, 0, 112, 0, margin, cv2.BORDER_CONSTANT, value=DARK)

    def write(words, x, y, ink):
        origin = x, len(picture) + y
        cv2.putText(window, words, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.6, ink, 1, cv2.LINE_AA)

    write(label.upper(), 16, 30, colour)
    write(str(savings), 130, 30, GREY)
    for row, line in enumerate(textwrap.wrap(words(caption), 76, max_lines=2)):
        write(line, 16, 66 + 26 * row, GREY if label == "pending" else WHITE)
    return window


def words(caption):
    if caption.status in ("offline", "error"):
        return caption.reason
    return caption.text or "Waiting for the first caption"


def show(picture):
    """Whether the user still wants the window."""
    cv2.imshow(WINDOW, picture)
    quits = cv2.waitKey(1) in (ord("q"), 27)
    return not quits and cv2.getWindowProperty(WINDOW, cv2.WND_PROP_VISIBLE) != 0


def watch(stream, window):
    savings, is_news = Savings(), News()
    now = printed = new_until = 0
    boxed = None  # The newest frame with changed regions.
    with stream, suppress(KeyboardInterrupt):
        for caption in stream:
            if window and not now:
                cv2.namedWindow(WINDOW, cv2.WINDOW_AUTOSIZE | cv2.WINDOW_GUI_NORMAL)
            now = max(now, caption.time)
            savings.add(caption)
            if is_news(caption):
                printed = max(printed, caption.time)
                line = f"{caption.time:6.1f} s  {caption.label:<7}  {words(caption)!r}"
                print(line if caption.time == printed else f"{line} (earlier)", flush=True)
            if caption.label == "new":
                new_until = now + NEW_FOR  # One frame is too short to read it.
            if caption.regions and (not boxed or caption.time >= boxed.time):
                boxed = caption
            regions = boxed.regions if boxed and now < boxed.time + NEW_FOR else ()
            label = "new" if caption.status == "ok" and now < new_until else caption.label
            if window and not caption.late and not show(draw(caption, label, regions, savings)):
                break
    print(savings)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="0", help="a camera number, a video file or a URL")
    parser.add_argument("--no-window", action="store_true", help="only print the captions")
    args = parser.parse_args()
    source = int(args.source) if args.source.isdecimal() else args.source
    display = sys.platform != "linux" or os.getenv("DISPLAY")
    describe = LocalCaptioner()
    try:
        with Cache() as cache:
            stream = caption_stream(Camera(source, live=True), describe, cache=cache, fps=10)
            if stream.length:  # A file would play to its end while the models load.
                describe.load()
                cache.put(BLANK, "This loads the encoder.", scope="warm-up")
            watch(stream, window=display and not args.no_window)
    except InputError as error:
        sys.exit(f"{error}\nChoose a camera, a file or a URL with --source (for make: SOURCE=...).")
    except MulticacheError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
