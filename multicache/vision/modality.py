"""Images as a kind of query."""

from typing import Any, NamedTuple

import cv2
from xxhash import xxh3_128_digest

from multicache.modality import Judge, Modality, Objection
from multicache.vision.guard import changed_regions
from multicache.vision.images import Frame, decode_image
from multicache.vision.judge import FrameJudge


class Picture(NamedTuple):
    digest: bytes
    content: Frame


class ImageModality(Modality[Picture]):
    name = "image"
    default_encoder = "clip"
    threshold = 0.95
    grey_floor = 0.7
    guards_against_answer = True

    def default_judge(self) -> Judge:
        return FrameJudge()

    def subject(self, query: Any) -> Picture:
        frame = decode_image(query)
        return Picture(xxh3_128_digest(frame.data, seed=frame.shape[1]), frame)

    def keep(self, subject: Picture) -> Picture:
        return Picture(subject.digest, subject.content.copy())

    def pack(self, subject: Picture) -> bytes:
        return cv2.imencode(".jpg", subject.content)[1].tobytes()

    def unpack(self, digest: bytes, packed: bytes) -> Picture:
        return Picture(digest, decode_image(packed))

    def objection(
        self, query: Picture, cached: Picture, partition: str, similarity: float
    ) -> Objection | None:
        if changed_regions(query.content, cached.content):
            return Objection("changed", "Part of the frame changed.")
        return None
