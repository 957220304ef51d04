"""Eight live 720p cameras at 10 frames a second, one of them busy: does the cache keep up?

ffmpeg serves each camera as H.264 over HTTP on loopback. The cache has its default settings and a
SQLite file. The VLM is a stand-in that sleeps, as a remote one would. The busy camera plays
room.mp4. Each quiet one shows a still with sensor noise, in which a new object appears for one
second now and then.
"""

import argparse
import socket
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import cv2
import numpy as np
import psutil
from skimage import data as pictures

from multicache import Cache
from multicache.vision import caption_stream

WIDTH, HEIGHT, FPS = 1280, 720, 10
EVENT_EVERY = 20
H264 = ["-c:v", "libx264", "-preset", "veryfast", "-tune", "zerolatency", "-g", "20", "-an"]
FFMPEG = ["ffmpeg", "-v", "fatal", "-y"]
OBJECTS = [pictures.astronaut, pictures.coffee, pictures.rocket, pictures.chelsea]


def quiet_clip(path, still, first_event, seconds):
    """Writes the clip, and returns the times of its events. A blue patch marks their frames."""
    still = cv2.resize(still, (WIDTH, HEIGHT))
    random = np.random.default_rng(first_event)
    noise = [random.normal(0, 2, still.shape).astype(np.float32) for _ in range(7)]
    noisy = [(still + grain).clip(0, 255).astype(np.uint8) for grain in noise]
    raw = ["-f", "rawvideo", "-pix_fmt", "bgr24", "-s", f"{WIDTH}x{HEIGHT}", "-r", str(FPS)]
    command = [*FFMPEG, *raw, "-i", "-", *H264, "-pix_fmt", "yuv420p", path]
    events = range(first_event, seconds - 1, EVENT_EVERY)
    with subprocess.Popen(command, stdin=subprocess.PIPE) as encoder:
        for number in range(seconds * FPS):
            frame = noisy[number % len(noisy)].copy()
            if number // FPS in events:
                picture = OBJECTS[events.index(number // FPS) % len(OBJECTS)]()
                frame[400:560, 600:760] = cv2.resize(picture, (160, 160))[..., ::-1]
                frame[400:416, 600:616] = (255, 0, 0)
            encoder.stdin.write(frame.tobytes())
    return events


def is_event(frame):
    return np.abs(frame[408, 608].astype(int) - (255, 0, 0)).max() < 40


def make_clips(folder, videos, seconds):
    clips, events = {"busy": folder / "busy.ts"}, 0
    scale = ["-vf", f"scale={WIDTH}:{HEIGHT},fps={FPS}", "-t", str(seconds)]
    subprocess.run([*FFMPEG, "-i", videos / "room.mp4", *scale, *H264, clips["busy"]], check=True)
    stills = [cv2.VideoCapture(videos / f"{n}.mp4").read()[1] for n in ("room", "cars", "bottles")]
    for number in range(7):
        path = clips[f"quiet {number}"] = folder / f"{number}.ts"
        events += len(quiet_clip(path, stills[number % 3], 10 + 2 * number, seconds))
    return clips, events


def serve(clip, stack):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        url = f"http://127.0.0.1:{probe.getsockname()[1]}"
    command = [*FFMPEG, "-nostdin", "-re", "-i", clip, "-c", "copy", "-f", "mpegts"]
    server = stack.enter_context(subprocess.Popen([*command, "-listen", "1", url]))
    stack.callback(server.kill)
    return url


def watch(urls, cache, vlm_seconds, seconds):
    """Delays run from the arrival of an event's first frame to the start of its VLM call."""
    process, calls = psutil.Process(), []
    frames, statuses, ended, arrivals, delays = Counter(), Counter(), {}, {}, {}

    def describe(frame):
        calls.append(time.time())
        time.sleep(vlm_seconds)
        return str(len(calls) - 1)

    started, cpu = time.monotonic(), time.process_time()
    with caption_stream(urls, describe, cache=cache, context="stand-in") as stream:
        for caption in stream:
            name = caption.source
            if caption.frame is None and frames[name]:
                ended.setdefault(name, caption.time)
            if len(ended) == len(urls) or caption.time > 2 * seconds:
                break
            if caption.frame is None:
                continue
            frames[name] += not caption.late
            statuses[name == "busy", caption.status] += not caption.late
            if name != "busy" and is_event(caption.frame):
                arrived = caption.clock.timestamp()
                event = next(
                    (e for e in arrivals if e[0] == name and abs(e[1] - arrived) < EVENT_EVERY / 2),
                    (name, arrived),
                )
                arrivals[event] = min(arrivals.get(event, arrived), arrived)
                if not caption.reused:
                    delays.setdefault(event, calls[int(caption.text)] - arrivals[event])
    elapsed = time.monotonic() - started
    quiet = [count / seconds for name, count in frames.items() if name != "busy"]
    print(f"{seconds} s of video were read in {elapsed:.1f} s")
    print(f"cores used: {(time.process_time() - cpu) / elapsed:.2f}")
    print(f"memory: {process.memory_info().rss / 2**20:,.0f} MiB")
    print(f"frames yielded a second: quiet {min(quiet):.1f}+, busy {frames['busy'] / seconds:.1f}")
    for busy, kind in enumerate(["quiet", "busy"]):
        total = sum(count for (which, _), count in statuses.items() if which == busy)
        print(f"{kind} frames with status ok: {statuses[busy, 'ok'] / total:.1%}")
    print(f"VLM calls: {len(calls)}, of {vlm_seconds} s each")
    return list(delays.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--seconds", type=int, default=60, help="from 15 to 80")
    parser.add_argument("--vlm-seconds", type=float, default=0.5)
    args = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        clips, events = make_clips(folder, args.data / "video", args.seconds)
        cache = stack.enter_context(Cache(folder / "cache.db"))
        for picture in OBJECTS:  # Loads the encoder and the judge.
            cache.get_or_compute(cv2.resize(picture(), (WIDTH, HEIGHT)), lambda _: "")
        urls = {name: serve(clip, stack) for name, clip in clips.items()}
        delays = watch(urls, cache, args.vlm_seconds, args.seconds)
    print(f"one-second events that got a VLM call: {len(delays)} of {events}")
    if delays:
        print(f"event to VLM call: median {median(delays):.2f} s, most {max(delays):.2f} s")


if __name__ == "__main__":
    main()
