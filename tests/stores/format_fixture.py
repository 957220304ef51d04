"""A store of format 1 with something of everything in it.

The committed file stands for stores in the field, so it is made once for each format, by:
python -m tests.stores.format_fixture
"""

from pathlib import Path

import numpy as np

from multicache import Cache, Matching
from multicache.stores.base import FORMAT_VERSION
from tests.fakes import Clock, Words

PATH = Path(__file__).with_name(f"format-{FORMAT_VERSION}.db")
ACME = {"tenant": "acme", "plan": "pro"}
FRAME = np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8).repeat(16, 0).repeat(16, 1)
LONG = "a long answer " * 1300


class Colours:
    modality, fingerprint = "image", "colours"

    def encode(self, frames):
        return [frame.mean(axis=(0, 1)) - 128 for frame in frames]


def open_cache(path, judge, **settings):
    text = Matching(Words(width=64), threshold=0.95, grey_floor=0.5, judge=judge, guard=False)
    image = Matching(Colours(), judge=None, guard=False)
    return Cache(path, text=text, image=image, clock=Clock(), **settings)


def make():
    with open_cache(PATH, lambda case: "password" in case.query, capacity=50, ttl=600) as cache:
        cache.curate([("how do I reset my password", "Open Settings")], scope=ACME, tags=["faq"])
        for query in ("how do I change my password", "how do I reset my router"):
            cache.get(query, scope=ACME)
            cache.drain()
        cache.reject(cache.get("How do I reset my password!", scope=ACME).id, scope=ACME)
        cache.put("opening hours", {"from": 9, "to": 17.5}, context={"model": "m"}, ttl=None)
        cache.put("the logo", b"\x00\xff", scope="租户")
        cache.get_or_compute("tell a story", lambda _: LONG, tags=["story"])
        cache.put(FRAME, "a test card", scope="door")
        cache.put("withdrawn", "gone", tags=["old"])
        cache.invalidate(tag="old")
        cache.set_note("greeting", ["hello"])


if __name__ == "__main__":
    make()
