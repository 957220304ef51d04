"""A validated image, and the reduced forms in which it is compared and stored."""

from functools import cached_property

import cv2
import numpy as np

from multicache.vision.difference import FINE_PIXELS, STORED_PIXELS, Difference, Fine
from multicache.vision.images import Frame
from multicache.vision.pixels import Pixels, area, halved, shrunk

Sketches = tuple[Pixels, Pixels]

_JPEG = (
    *(cv2.IMWRITE_JPEG_QUALITY, 94),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
)
_LONGEST_JPEG_SIDE = 65_500


class Picture:
    def __init__(self, digest: bytes, content: Frame, owned: bool = False) -> None:
        """`owned` says that the content is reduced, and that no caller can write to it."""
        self.digest, self.content, self.owned = digest, content, owned
        self.differences: dict[bytes, Difference] = {}
        """From other pictures, by digest: the guard works them out and the judge reads them."""
        self.latest_sight: Sketches | None = None
        """Of a key: the last frame that a full comparison found to be the same."""
        self.recalls = 0

    @classmethod
    def unpacked(cls, digest: bytes, packed: bytes) -> Picture:
        content = cv2.imdecode(np.frombuffer(packed, np.uint8), cv2.IMREAD_COLOR)
        return cls(digest, _frozen(np.asarray(content)), owned=True)

    def packed(self) -> bytes:
        content = self.kept().content
        if max(content.shape) > _LONGEST_JPEG_SIDE or area(content) <= 128 * 128:
            return cv2.imencode(".png", content)[1].tobytes()
        return cv2.imencode(".jpg", content, _JPEG)[1].tobytes()

    def kept(self) -> Picture:
        if self.owned:
            return self
        reduced = halved(self.content, STORED_PIXELS)
        if reduced.shape == self.fine.pixels.shape:
            reduced = self.fine.pixels
        own = reduced.copy() if reduced is self.content else reduced
        kept = Picture(self.digest, _frozen(own), owned=True)
        kept.differences, kept.fine, kept.thumbnail = self.differences, self.fine, self.thumbnail
        return kept

    def difference(self, other: Picture) -> Difference:
        if other.digest not in self.differences:
            self.differences[other.digest] = Difference(self.fine, other.fine)
        return self.differences[other.digest]

    @cached_property
    def fine(self) -> Fine:
        fine = Fine.of(self.content)
        borrowed = fine.pixels is self.content and not self.owned
        return Fine(fine.pixels.copy(), fine.page) if borrowed else fine

    @cached_property
    def thumbnail(self) -> Pixels:
        return shrunk(self.fine.medium, 48 * 27)

    @cached_property
    def sketches(self) -> Sketches:
        """Two averages of every pixel: one keeps strokes, the other drowns noise.

        Neighbouring channels are averaged like neighbouring pixels, which is twice as fast.
        """
        samples = self.content.reshape(len(self.content), -1)
        sharp = halved(samples, max(60_000, min(3 * FINE_PIXELS, samples.size // 2)))
        return sharp, halved(sharp, max(15_000, sharp.size // 16))


def _frozen(frame: Frame) -> Frame:
    """Results and judges are handed this array, and must not change what the cache compares."""
    frame.flags.writeable = False
    return frame
