"""Images as a kind of query."""

from functools import partial
from typing import Any

from xxhash import xxh3_128_digest

from multicache.encoding import CheckedEncoder
from multicache.modality import Judge, Modality, Objection
from multicache.query import Case
from multicache.recent import Recent
from multicache.vision.guard import unchanged
from multicache.vision.images import decode_image
from multicache.vision.judge import FrameCase, FrameJudge
from multicache.vision.picture import Picture
from multicache.vision.pixels import halved
from multicache.vision.recall import RecentFrames

_ENOUGH_TO_ENCODE = 640 * 360
_CHANGED = Objection("changed", "Part of the frame changed.")


class ImageModality(Modality[Picture]):
    name = "image"
    default_encoder = "clip"
    threshold = 0.95
    grey_floor = 0.7
    guards_against_answer = True
    backlog = 32

    def __init__(self, encoder: CheckedEncoder) -> None:
        super().__init__(encoder)
        self._recent = RecentFrames()
        self._decoded: Recent[tuple[bytes, int], Picture] = Recent(16)

    def default_judge(self) -> Judge:
        return FrameJudge()

    def subject(self, query: Any) -> Picture:
        frame = decode_image(query)
        return Picture(xxh3_128_digest(frame.data, seed=frame.shape[1]), frame)

    def keep(self, subject: Picture) -> Picture:
        return subject.kept()

    def reduced(self, subject: Picture) -> Picture:
        return Picture(subject.digest, halved(subject.content, _ENOUGH_TO_ENCODE), owned=True)

    def pack(self, subject: Picture) -> bytes:
        return subject.packed()

    def unpack(self, digest: bytes, packed: bytes) -> Picture:
        name = digest, len(packed)  # A promoted key's small copy has the digest of its original.
        picture = self._decoded.pop(name, None) or Picture.unpacked(digest, packed)
        self._decoded.keep(name, picture)
        return picture

    def objection(
        self, query: Picture, cached: Picture, partition: str, similarity: float
    ) -> Objection | None:
        return None if unchanged(query, cached) else _CHANGED

    def remember(self, key: Picture, partition: str) -> None:
        key = key.kept()
        key.differences = {}  # They are large, and served one request.
        self._recent.remember(key, partition)

    def recall(self, query: Picture, partition: str) -> Picture | None:
        return self._recent.recall(query, partition)

    def stand_in(self, query: Picture, partition: str) -> Picture | None:
        return self._recent.stand_in(query, partition)

    def case(self, query: Picture, cached: Picture, answer: Any, partition: str) -> Case:
        return FrameCase(
            query.content,
            cached.content,
            answer,
            partition=partition,
            difference=partial(query.difference, cached),
        )
