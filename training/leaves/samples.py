"""Labelled views: leaves or ripples at two moments, with or without a small thing in the first."""

import cv2
import numpy as np

from benchmarks.frames.cases import compressed, paste
from multicache.vision.pixels import resized
from multicache.vision.things import STRIDE
from training.things import samples
from training.things.samples import DRAWN, NOTHING, SIDE, lay


class Samples(samples.Samples):
    def batch(self):
        """Places of one scene, each with a label for every square of `STRIDE`."""
        scene = self.pick([self.leaves] * 5 + [self.plants] * 3 + [self.rippled, self.clutter])()
        for _ in range(6):
            y, x = self.dice.integers(np.subtract(scene[0].shape[:2], SIDE - 1))
            cuts = (view[y : y + SIDE, x : x + SIDE] for view in scene)
            yield self.sample(*(np.float32(cut.repeat(2, 0).repeat(2, 1)) for cut in cuts))

    def sample(self, own, other):
        dice, labels = self.dice, np.full((SIDE // STRIDE,) * 2, NOTHING, np.uint8)

        def place():
            return dice.uniform(7, DRAWN - 7, 2)

        for _ in range(self.pick([0, 0, 0, 1, 2])):  # What stands in both frames is no news.
            thing, at = self.pick([self.thing(own), self.person(self.between(24, 200))]), place()
            lay(own, *thing, at)
            lay(other, *thing, at + dice.normal(0, self.pick([0, 1, 3]), 2))
        if dice.random() < 0.1:
            lay(other, *self.thing(other), place())
        if dice.random() < 0.55:
            self.add_thing(own, place(), labels)
        quality, noise = self.pick([0, 0, dice.integers(50, 95)]), self.between(0.3, 4)
        views = (resized(frame, (SIDE, SIDE)) for frame in (own, other))
        views = (np.uint8(dice.normal(view, noise).clip(0, 255)) for view in views)
        return np.dstack([compressed(view, quality) if quality else view for view in views]), labels

    def thing(self, frame):
        far_off = self.dice.random() < 0.3
        return self.person(self.between(26, 50)) if far_off else super().thing(frame)

    def person(self, height):
        """The colours and the opacity of someone in the middle, often in other clothes."""
        sprite = self.pick(self.people)[:, :: self.pick([1, -1])]
        zoom = height / len(sprite)
        sprite = cv2.resize(sprite, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        corner = SIDE - np.divide(sprite.shape[1::-1], 2)
        dark, light = (
            paste(np.full((DRAWN, DRAWN, 3), n, np.uint8), sprite, *corner) for n in (0, 255)
        )
        opacity = 1 - np.float32(light - dark)[..., :1] / 255
        dye = self.pick([0, 0.6 * self.colour() - 30])
        return np.float32((dark / opacity.clip(0.02) + dye).clip(0, 255)), opacity
