"""Labelled views: one real figure in two poses, with or without a small thing in one of them."""

from itertools import groupby

import cv2
import numpy as np

from multicache.vision.additions import best_offset
from multicache.vision.difference import COARSE_PIXELS
from multicache.vision.foreground import Foreground
from multicache.vision.light import Exposure
from multicache.vision.pixels import eroded, grown, resized, shifted, shrunk, strongest
from multicache.vision.things import STRIDE
from training.scenery import HEIGHT, WIDTH, Scenery

SIDE = 48
NOTHING, THING, UNCLEAR = range(3)
DRAWN = 2 * SIDE
"""Views are drawn at twice the coarse size, and then reduced."""
_VISIBLE = 26
"""Levels by which a thing must differ, on average, from what it hides."""


class Pose:
    """The largest figure of a frame. `layers` are the frame, the background and its opacity."""

    def __init__(self, frame, background):
        frame, background = (shrunk(each, 4 * COARSE_PIXELS) for each in (frame, background))
        exposure = Exposure(frame, background)
        coarse = [shrunk(each, COARSE_PIXELS) for each in (frame, background)]
        calm = np.zeros(coarse[0].shape[:2], np.uint8)
        figures = Foreground(*coarse, exposure, calm == 0, calm).figures()
        self.figure = max(figures, key=lambda figure: figure.area, default=None)
        if self.figure:
            frame, background = exposure.equalled(frame, background)
            outline, core = (
                resized(mask.view(np.uint8) * 255, frame.shape)
                for mask in (self.figure.mask, eroded(self.figure.mask, 7))
            )
            shown = cv2.convertScaleAbs(
                cv2.subtract(strongest(cv2.absdiff(frame, background)), 12), alpha=10
            )
            opacity = cv2.max(cv2.min(shown, outline), core)
            self.layers = frame, background, cv2.merge([opacity] * 3)


class Samples(Scenery):
    def __init__(self, data):
        super().__init__(data)
        self.visits = [_visits(frames) for frames in self.clips]
        """For each clip, the runs of poses during which something large is in view."""

    def batch(self):
        """Places of one pair of poses, each with a label for every square of `STRIDE`."""
        own, other, offset = self.two_poses(self.visits[self.pick([0, 0, 0, 0, 1, 2])])
        for _ in range(4):
            yield self.sample(own, other, offset + self.dice.normal(0, 0.7, 2))

    def two_poses(self, visits):
        """Near copies teach little, and the judge lets no very different outlines get this far."""
        while True:
            visit = self.pick(visits)
            own, other = self.pick(visit), self.pick(visit)
            mask, area = own.figure.mask, own.figure.area
            if np.count_nonzero(mask ^ other.figure.mask) > self.dice.uniform(-0.05, 1) * area:
                offset = best_offset(other.figure.mask, mask)
                laid = shifted(other.figure.mask.view(np.uint8), offset)
                if np.count_nonzero(mask & laid) > 0.55 * np.count_nonzero(mask | laid):
                    return own, other, offset

    def sample(self, own, other, offset):
        dice = self.dice
        middle = self.pick(np.argwhere(own.figure.mask))[::-1] + dice.normal(0, 4, 2)
        angle = self.pick([0, 0, 0, dice.normal(0, 15), dice.uniform(0, 360)])
        zoom = self.pick([1, self.between(0.4, 1.5), self.between(0.7, 1.5)])
        cuts = [_cut(own, middle, angle, zoom), _cut(other, middle - offset, angle, zoom)]
        in_view = [cut.pop() for cut in cuts]
        frames, backgrounds = self.restaged(cuts, offset * zoom)
        near = grown(cuts[0][2][..., 0] > 128, self.pick([3, 15, 35])) & (in_view[0][..., 0] > 0)
        places = np.argwhere(near[10:-10, 10:-10])[:, ::-1] + 10
        labels = np.full((SIDE // STRIDE,) * 2, NOTHING, np.uint8)
        if len(places):
            for _ in range(self.pick([0, 0, 0, 1, 2])):  # A bag, or a print on a shirt.
                thing, place = self.thing(frames[0]), self.pick(places)
                sway = dice.normal(0, self.pick([1, 3, 5]), 2)
                lay(frames[0], *thing, place)
                lay(frames[1], *thing, place + sway)
            if dice.random() < 0.1:
                lay(frames[1], *self.thing(frames[1]), self.pick(places))
            if dice.random() < 0.65:
                self.add_thing(frames[0], self.pick(places), labels)
        layers = [frames[0], backgrounds[0], frames[1], backgrounds[1]]
        gain, blur = dice.uniform(0.6, 1.15), self.pick([0.01, 0.01, dice.uniform(0.5, 1.3)])
        view = np.dstack([resized(cv2.GaussianBlur(x, (5, 5), blur), (SIDE, SIDE)) for x in layers])
        view = view * gain + dice.normal(0, self.between(0.3, 2.5), view.shape)
        view *= np.dstack([resized(x, (SIDE, SIDE)) > 128 for x in in_view for _ in range(2)])
        return view.clip(0, 255).astype(np.uint8), labels

    def restaged(self, cuts, offset):
        """In other clothes, and before another background on which the same shadows fall."""
        dice, frames, backgrounds = self.dice, [], []
        dye = np.eye(3, 4)
        if dice.random() < 0.6:
            dye[:, :3] = np.diag(dice.uniform(0.4, 1.3) * dice.uniform(0.75, 1.25, 3))
            dye[:, :3] *= self.pick([1, 1, -1])
            dye[:, 3] = (0.6 * self.colour() + 50) - dye[:, :3] @ np.full(3, 90)
        empty, *stages = self.stages()
        for (frame, background, opacity), stage, move in zip(
            cuts, stages, (0 * offset, offset), strict=True
        ):
            frame, background, behind = (x.astype(np.float32) for x in (frame, background, frame))
            if stage is not None:
                shift = np.column_stack([np.eye(2), 2 * move])
                shadows = ((frame + 10) / (background + 10)).clip(0.5, 1.1)
                scene, background = (
                    cv2.warpAffine(
                        np.float32(x), shift, (DRAWN,) * 2, borderMode=cv2.BORDER_REFLECT
                    )
                    for x in (stage, empty)
                )
                behind = scene * shadows
            dyed = cv2.transform(frame, dye).clip(0, 255)
            frames.append(behind + (dyed - behind) * (opacity / np.float32(255)))
            backgrounds.append(background)
        return frames, backgrounds

    def stages(self):
        """Another background: with no one there, and behind each pose. Or else three of None."""
        if self.dice.random() < 0.15:
            y, x = self.dice.integers((HEIGHT - SIDE, WIDTH - SIDE))
            return [cv2.resize(view[y:, x:], None, fx=2, fy=2) for view in self.leaves(3)]
        kind = self.pick([None, None, self.still, self.still, self.still, self.facade])
        return [kind and kind()] * 3

    def thing(self, frame):
        """The colours and the opacity of something of 0.25% to 0.8% of a frame, in the middle."""
        dice, size = self.dice, (DRAWN, DRAWN)
        turns = np.linspace(0, 2 * np.pi, self.pick([4, 4, 24, 24, 5, 7, 10]), endpoint=False)
        reach = dice.uniform(self.pick([1, 1, 0.6]), 1, len(turns))
        corners = np.column_stack([np.cos(turns + np.pi / 4), np.sin(turns + np.pi / 4)])
        corners *= reach[:, None] * (1, self.between(1 / 3, 3))
        area = 4 * self.pick([self.between(50, 80), self.between(50, 160)])
        corners *= (area / cv2.contourArea(np.float32(corners))) ** 0.5
        tilt = cv2.getRotationMatrix2D((0, 0), self.pick([0, dice.uniform(0, 180)]), 1)[:, :2]
        outline = np.int32(8 * (corners @ tilt + SIDE))
        opacity = cv2.fillPoly(np.zeros(size, np.uint8), [outline], 255, cv2.LINE_AA, 3)
        opacity = cv2.GaussianBlur(opacity, (5, 5), self.pick([0.01, dice.uniform(0.4, 1.2)]))
        if dice.random() < 0.5:
            tone = self.pick([self.colour(), self.pick(self.pick(frame))])
            grain = dice.normal(0, self.pick([0, 8, 25]), (self.pick([8, 20, 40]),) * 2)
            colours = tone + cv2.resize(grain, size, interpolation=cv2.INTER_CUBIC)[..., None]
        else:
            pose = self.pick(self.pick(self.pick(self.visits)))
            middle = self.pick(np.argwhere(pose.figure.mask))[::-1]
            colours = _cut(pose, middle, self.pick([0, 90]), self.between(0.15, 0.9))[0]
            squeeze = self.pick([1, self.between(1 / 4, 4)]) ** np.array([0.5, -0.5])
            motion = np.column_stack([np.diag(squeeze), SIDE * (1 - squeeze)])
            colours = cv2.warpAffine(colours, motion, size, borderMode=cv2.BORDER_REFLECT)
        return np.float32(colours.clip(0, 255)), opacity[..., None] / np.float32(255)

    def add_thing(self, frame, place, labels):
        for _ in range(5):
            changed = frame.copy()
            covered = lay(changed, *self.thing(frame), place) > 0.5
            if strongest(cv2.absdiff(changed, frame))[covered].mean() > _VISIBLE:
                frame[:] = changed
                middles = (slice(STRIDE, None, 2 * STRIDE),) * 2
                labels[grown(covered, 17)[middles]] = UNCLEAR
                labels[eroded(covered, 3)[middles]] = THING
                return


def _visits(frames):
    poses = (Pose(frame, frames[0]) for frame in frames)
    runs = groupby(poses, lambda pose: bool(pose.figure and pose.figure.large))
    return [visit for shown, run in runs if shown and len(visit := list(run)) > 5]


def _cut(pose, middle, angle, zoom):
    """A pose's layers round a coarse place, and one more that says what is in view."""
    motion = cv2.getRotationMatrix2D((2.0 * middle).tolist(), angle, zoom)
    motion[:, 2] += SIDE - 2 * middle
    layers = *pose.layers, np.full_like(pose.layers[0], 255)
    borders = [cv2.BORDER_REPLICATE] * 3 + [cv2.BORDER_CONSTANT]
    return [
        cv2.warpAffine(layer, motion, (DRAWN, DRAWN), borderMode=border)
        for layer, border in zip(layers, borders, strict=True)
    ]


def lay(frame, colours, opacity, place):
    """Draws a thing into the frame, and returns its opacity there."""
    shift = np.column_stack([np.eye(2), place - SIDE])
    colours, opacity = (cv2.warpAffine(x, shift, (DRAWN, DRAWN)) for x in (colours, opacity))
    frame += (colours - frame) * opacity[..., None]
    return opacity
