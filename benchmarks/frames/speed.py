"""The cache beside open_clip on each frame, with default settings and a SQLite file."""

import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.frames.footage import frames_of
from multicache import Cache

CLIPS = ("room.mp4", "cars.mp4", "bottles.mp4")
HEIGHTS = (360, 720, 1080, 2160)


def open_clip_on_each_frame():
    import open_clip
    import torch

    model, prepare = open_clip.create_model_from_pretrained("ViT-B-32-quickgelu", "openai")

    @torch.inference_mode()
    def embed(frame):
        picture = Image.fromarray(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
        return model.encode_image(prepare(picture)[None])

    model.eval()
    return embed


@contextmanager
def warm_cache():
    with tempfile.TemporaryDirectory() as folder, Cache(Path(folder) / "cache.db") as cache:
        cache.put(np.zeros((90, 160, 3), np.uint8), "loads the model", scope="warm-up")
        yield cache


def milliseconds(work, frames, clock):
    """The time of each call. Making the frame is left out."""
    times = []
    for frame in frames:
        start = clock()
        work(frame)
        times.append(1000 * (clock() - start))
    return times


def noisy(scene, count):
    """Each frame has its own sensor noise, so none is an exact repeat."""
    noise = np.empty(scene.shape, np.int16)
    for _ in range(count):
        cv2.randn(noise, (0, 0, 0), (3, 3, 3))
        yield cv2.add(scene, noise, dtype=cv2.CV_8U)


def speed(options):
    clock = time.process_time if options.cpu_time else time.perf_counter
    peer, videos = open_clip_on_each_frame(), options.data / "video"
    yield "Work", "multicache", "open_clip", "Ratio", "Note"

    def row(work, ours, theirs, note):
        return work, f"{ours:.2f} ms", f"{theirs:.0f} ms", f"{theirs / ours:.1f}x", note

    with warm_cache() as cache:
        for height in HEIGHTS:
            scene = cv2.resize(next(frames_of(videos / CLIPS[0])), (height * 16 // 9, height))
            cache.put(next(noisy(scene, 1)), "a room", context=height)
            before = cache.stats().hits
            ours = milliseconds(
                lambda frame, height=height: cache.get(frame, context=height),
                noisy(scene, 100),
                clock,
            )
            theirs = milliseconds(peer, noisy(scene, 11), clock)
            note = f"median; {cache.stats().hits - before} of {len(ours)} hit"
            yield row(f"Unchanged {height}p frame", *map(statistics.median, (ours, theirs)), note)

        ours, theirs, before = [], [], cache.stats().model_calls
        for clip in CLIPS:
            ours += milliseconds(
                lambda frame, clip=clip: cache.get_or_compute(frame, lambda _: "text", scope=clip),
                frames_of(videos / clip),
                clock,
            )
            # open_clip's time does not depend on what a frame shows.
            sample = (frame for n, frame in enumerate(frames_of(videos / clip)) if n % 50 == 0)
            theirs += milliseconds(peer, sample, clock)
        note = f"mean; {len(ours)} frames, {cache.stats().model_calls - before} VLM calls"
        yield row("Every frame of three clips", *map(statistics.mean, (ours, theirs)), note)
