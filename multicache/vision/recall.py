"""Finding the stored key that a frame repeats, with no encoder."""

import math
from collections import OrderedDict
from itertools import count
from threading import Lock

import cv2

from multicache.vision.guard import barely_stirred, only_noise_apart
from multicache.vision.picture import Picture

_KEYS_PER_CAMERA = 16
_FAVOURITES, _WELL_KNOWN = 6, 10
"""So many keys stay for having been recalled, which counts up to so many times."""
_STAND_IN_DISTANCE = 25
_LOANS = 64
_MOST_BYTES = 128 * 2**20


class RecentFrames:
    """The latest keys of each partition. Past the memory limit, the fullest one gives way."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._cameras: OrderedDict[str, list[Picture]] = OrderedDict()
        self._bytes = 0
        self._loans = count(1)

    def remember(self, key: Picture, partition: str) -> None:
        with self._lock:
            before = self._cameras.pop(partition, [])
            key = next((known for known in before if known.digest == key.digest), key)
            keys = [key, *(other for other in before if other is not key)]
            if len(keys) > _KEYS_PER_CAMERA:
                keys.remove(_least_wanted(keys))
            self._cameras[partition] = keys
            self._bytes += sum(map(_weight, keys)) - sum(map(_weight, before))
            while self._bytes > _MOST_BYTES:
                fullest = max(self._cameras, key=lambda name: len(self._cameras[name]))
                *self._cameras[fullest], oldest = self._cameras[fullest]
                self._bytes -= _weight(oldest)
                if not self._cameras[fullest]:
                    del self._cameras[fullest]

    def recall(self, query: Picture, partition: str) -> Picture | None:
        keys = self._cameras.get(partition)
        if not keys:
            return None
        found = next((key for key in keys if _repeats(query, key)), None)
        if found is None:
            nearest = min(keys, key=lambda key: _distance(query, key))
            if not barely_stirred(query, nearest):
                return None
            sharp, smooth = query.sketches
            found, nearest.latest_sight = nearest, (sharp.copy(), smooth.copy())
        found.recalls = min(found.recalls + 1, _WELL_KNOWN)
        if found is not keys[0]:
            self.remember(found, partition)
        return found

    def stand_in(self, query: Picture, partition: str) -> Picture | None:
        """The key that looks most like the query, if close. Now and then, none on purpose."""
        keys = self._cameras.get(partition, [])
        nearest = min(keys, key=lambda key: _distance(query, key), default=None)
        if nearest is None or _distance(query, nearest) > _STAND_IN_DISTANCE:
            return None
        # Copies of one vector would crowd the index.
        return nearest if next(self._loans) % _LOANS else None


def _least_wanted(keys: list[Picture]) -> Picture:
    """The oldest, but for the scenes that lasted: they return when a busy spell is over."""
    favourites = sorted(keys, key=lambda key: -key.recalls)[:_FAVOURITES]
    return next(key for key in reversed(keys) if key not in favourites)


def _repeats(query: Picture, key: Picture) -> bool:
    return any(only_noise_apart(query.sketches, seen) for seen in (key.sketches, key.latest_sight))


def _weight(key: Picture) -> int:
    """Its content, its reduced forms at their largest, and a floor that bounds the count."""
    return key.content.nbytes * 2 + 2**17


def _distance(query: Picture, key: Picture) -> float:
    if query.thumbnail.shape != key.thumbnail.shape:
        return float("inf")
    return cv2.norm(query.thumbnail, key.thumbnail, cv2.NORM_L2) / math.sqrt(key.thumbnail.size)
