"""What an entry costs in a process's memory, in a SQLite file and in Redis.

python -m benchmarks.storage.sizing [--entries 20000] [--video assets/demo.mp4]

An entry has a prompt of 80 bytes, an answer of 500 and a vector of 384 dimensions. Memory is the
growth of a new process's resident size, from its first lookup until its indexes are built.
"""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import cv2
import psutil

from benchmarks.storage.encoders import Prompts
from multicache import Cache, Matching
from multicache.vision.picture import Picture
from tests.stores.servers import RedisServer

SCOPES, PER_SCOPE = 1000, 5


def fill(location, scopes, each):
    with Cache(location, text=Prompts().matching(), capacity=scopes * each) as cache:
        for number in range(scopes * each):
            prompt = f"{number} ".ljust(80, "p")
            cache.put(prompt, "a" * 498, scope=str(number % scopes))


def resident_growth(path, scopes, judged):
    judge = (lambda case: False) if judged else None
    with Cache(path, text=Matching(Prompts(), judge=judge)) as cache:
        cache.get("0", scope="empty")
        before = psutil.Process().memory_info().rss
        for scope in range(scopes):
            cache.get("0", scope=str(scope))
        cache._runtime.lanes.named("text").tiers.settle()
        return psutil.Process().memory_info().rss - before


def in_new_process(*job):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(*job).result()


def show(what, size):
    print(f"{size / 1000:8.1f} KB  {what}", flush=True)


@click.command(help=__doc__)
@click.option("--entries", default=20_000)
@click.option("--video", default="assets/demo.mp4", type=click.Path(exists=True))
def main(entries, video):
    with tempfile.TemporaryDirectory() as folder:
        one, many = Path(folder, "one.db"), Path(folder, "many.db")
        fill(one, 1, entries)
        show("in SQLite, an entry", one.stat().st_size / entries)
        for judged, name in enumerate(["in memory, a key", "in memory, a key with a text judge"]):
            show(name, in_new_process(resident_growth, one, 1, judged) / entries)
        fill(many, SCOPES, PER_SCOPE)
        growth = in_new_process(resident_growth, many, SCOPES, False)
        show(f"in memory, a scope of {PER_SCOPE} keys", growth / SCOPES)
        with RedisServer(folder) as server:
            before = server.client.info("memory")["used_memory"]
            fill(server.url, 1, entries)
            used = server.client.info("memory")["used_memory"] - before
        show("in Redis, an entry", used / entries)
    _, frame = cv2.VideoCapture(video).read()
    show(f"stored, a frame of {frame.shape[1]}x{frame.shape[0]}", len(Picture(b"", frame).packed()))


if __name__ == "__main__":
    main()
