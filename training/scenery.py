"""Pairs of small views in which things stir, and no writing changes."""

from itertools import islice

import cv2
import numpy as np

from benchmarks.frames.cases import paste
from benchmarks.frames.footage import cut_out, frames_of

WIDTH, HEIGHT = 160, 112
CLIPS = ("room.mp4", "cars.mp4", "bottles.mp4")
_TREE_FRAMES = 110


class Scenery:
    """Footage from the first 60% of each clip, a tree, a photograph, and drawn clutter."""

    def __init__(self, data):
        self.dice = np.random.default_rng(0)
        self.clips = [[*islice(frames_of(data / "video" / name), 0, None, 2)] for name in CLIPS]
        self.clips = [frames[: len(frames) * 3 // 5] for frames in self.clips]
        self.tree = [*islice(frames_of(data / "video/trees.mp4"), _TREE_FRAMES)]
        self.people = [cut_out(data, number) for number in (150, 300, 560)]
        self.photograph = cv2.imread(str(data / "images/exif/Landscape_1.jpg"))[150:-150, 250:700]

    def pick(self, options):
        return options[self.dice.integers(len(options))]

    def between(self, low, high):
        """Evenly on a logarithmic scale."""
        return float(np.exp(self.dice.uniform(np.log(low), np.log(high))))

    def colour(self):
        tint = self.dice.normal(0, self.pick([4, 25, 90]), 3)
        return (self.dice.uniform(-20, 275) + tint).clip(0, 255)

    def pair(self):
        usual = [self.footage] * 4 + [self.plants] * 3 + [self.leaves] * 3
        kind = self.pick([*usual, self.rippled, self.clutter, self.walk])
        return [view.astype(np.float32) for view in kind()]

    def whole_frames(self):
        frames = self.pick(self.clips)
        first = self.dice.integers(len(frames))
        return frames[first], frames[(first + int(self.between(1, 200))) % len(frames)]

    def footage(self):
        pair = self.whole_frames()
        gap = cv2.absdiff(*(frame[::8, ::8, 1] for frame in pair)).astype(float) + 1
        gap **= self.pick([1, 2])
        y, x = divmod(self.dice.choice(gap.size, p=gap.ravel() / gap.sum()), gap.shape[1])
        return self.views(pair, 8 * x, 8 * y, self.between(0.25, 1.8))

    def views(self, frames, x, y, zoom):
        angle = self.pick([0, 0, 90, 180, self.dice.uniform(0, 360)])
        motion = cv2.getRotationMatrix2D((float(x), float(y)), angle, 2 * zoom)
        motion[:, 2] += WIDTH - x, HEIGHT - y
        size = 2 * WIDTH, 2 * HEIGHT
        large = (cv2.warpAffine(f, motion, size, borderMode=cv2.BORDER_REFLECT) for f in frames)
        return [small(view) for view in large]

    def still(self):
        frame = self.pick([self.photograph, self.pick(self.pick(self.clips))])
        y, x = self.dice.integers(frame.shape[:2])
        return self.views([frame], x, y, self.between(0.3, 1.5))[0]

    def walk(self):
        return self.with_a_walker([self.still()] * 2)

    def with_a_walker(self, views):
        sprite = self.pick(self.people)[:, :: self.pick([1, -1])]
        zoom = self.between(12, 300) / len(sprite)
        sprite = cv2.resize(sprite, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        place = self.dice.uniform(0.3, 0.7, 2) * (WIDTH, HEIGHT)
        place -= self.dice.random(2) * sprite.shape[1::-1]
        step = self.between(1, 40) * np.array([1, 0.2])
        return [paste(np.uint8(view), sprite, *self.dice.normal(place, step)) for view in views]

    def leaves(self, moments=2):
        """The real tree: as filmed, or at another size and angle and in other colours."""
        first = self.dice.integers(len(self.tree))
        gaps = [0, *self.dice.integers(1, self.pick([4, 100]), moments - 1)]
        frames = [self.tree[first - gap] for gap in gaps]
        if self.dice.random() < 0.7:
            y, x = self.dice.integers(frames[0].shape[:2])
            frames = self.views(frames, x, y, self.between(0.7, 3))
        tint = np.eye(3, 4) * self.dice.uniform(0.5, 1.2) + self.dice.normal(0, 0.08, (3, 4))
        tint = self.pick([tint, tint, np.eye(3, 4)])
        return [cv2.transform(frame[:HEIGHT], tint) for frame in frames]

    def rippled(self):
        view = self.still()
        return self.bent(view), self.bent(view)

    def bent(self, view):
        """As by wind or water: some parts move, and others hardly."""
        height, width = view.shape[:2]
        knots = int(self.between(3, 20))
        waves = self.dice.normal(size=(knots, knots, 2)) * self.between(0.2, 2.5) * width / WIDTH
        waves *= self.dice.random((knots, knots, 1)) < self.pick([0.1, 0.4, 1])
        flow = cv2.resize(waves.astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
        flow += np.dstack(np.indices((height, width), np.float32)[::-1])
        return cv2.remap(view, flow, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

    def backdrop(self):
        plain = np.full((HEIGHT, WIDTH, 3), self.pick([self.colour(), (255, 240, 225)]), np.uint8)
        return cv2.resize(self.pick([plain, self.facade(), self.still()]), None, fx=2, fy=2)

    def facade(self):
        """Rows of windows, bricks or slats, which are as regular as print."""
        height, width = (int(self.between(6, 60)) for _ in range(2))
        tile = np.full((height, width, 3), self.colour(), np.uint8)
        for _ in range(2):
            tile[: self.dice.integers(height), : self.dice.integers(width // 2, width + 1)] = (
                self.colour()
            )
        wall = np.tile(tile, (400 // height, 400 // width, 1))
        return self.views([wall], 200, 200, self.between(0.3, 1))[0]

    def plants(self):
        """Branches with twigs and leaves, each of which sways and flutters by itself."""
        dice, views = self.dice, [backdrop := self.backdrop(), backdrop.copy()]
        tone, leaf, wind = (
            self.pick([self.colour(), (40, 110, 100)]),
            self.between(1.2, 12),
            self.between(0.3, 5),
        )
        for _ in range(int(self.between(4, 100))):
            steps = dice.normal(0, 2.5 * leaf, (12, 2)) + dice.normal(0, 1.5 * leaf, 2)
            stem = dice.uniform(0, backdrop.shape[1::-1]) + steps.cumsum(axis=0) / 2
            roots = stem.repeat(self.pick([1, 2, 5]), axis=0) + dice.normal(0, leaf, 2)
            twigs = np.stack([roots, roots + dice.normal(0, 1.5 * leaf, roots.shape)], axis=1)
            colour = (np.multiply(tone, dice.uniform(0.4, 1.5)) + dice.normal(0, 15, 3)).tolist()
            sway, thickness = wind * self.pick([0, 0.3, 1]), int(self.between(1, 1 + leaf / 2))
            for view in views:
                shift = dice.normal(0, sway, 2)
                fluttered = twigs + dice.normal(0, sway / 2, twigs.shape)
                lines = [np.int32(8 * (line + shift)) for line in (stem, *fluttered)]
                cv2.polylines(view, lines, False, colour, thickness, cv2.LINE_AA, 3)
        return [small(view) for view in views]

    def clutter(self):
        """Specks, glints and small bodies that move, swell or fade."""
        dice, views = self.dice, [backdrop := self.backdrop(), backdrop.copy()]
        for _ in range(int(self.between(2, 80))):
            size, place = self.between(1.5, 25), dice.uniform(0, backdrop.shape[1::-1])
            shape = np.array([size, size * self.between(0.3, 3), dice.uniform(0, 180)])
            colour, step = self.colour(), self.pick([0, 0, 1, 3, 10])
            for view in views:
                width, height, angle = shape * dice.uniform(1 - step / 25, 1 + step / 25, 3)
                outline = (place + dice.normal(0, step, 2)).tolist(), (width, height), angle
                lit = colour + dice.normal(0, 4 * step)
                cv2.ellipse(view, outline, lit.tolist(), cv2.FILLED, cv2.LINE_AA)
        return [small(view) for view in views]


def small(view):
    return cv2.resize(view, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
