"""Cheap, deterministic encoders. The query "7" is item 7, and "7 any suffix" is a variant of it."""

import zlib

import numpy as np

from multicache import Matching


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


class Synthetic:
    modality = "text"
    width = 384

    def __init__(self):
        self.fingerprint = type(self).__name__.lower()
        self.directions = unit(np.random.default_rng(0).standard_normal((2000, self.width)))

    def encode(self, queries):
        return unit(np.array([self.vector(query) for query in queries], np.float32))

    def vector(self, query):
        number = int(query.partition(" ")[0])
        own = np.random.default_rng([2, zlib.crc32(query.encode())])
        return self.mix(number, np.random.default_rng([1, number]), self.noise(own))

    def noise(self, dice):
        return dice.standard_normal(self.width) / self.width**0.5

    def matching(self, threshold=0.8):
        return Matching(encoder=self, threshold=threshold, grey_floor=threshold, guard=False)


class Prompts(Synthetic):
    """Variants score 0.9, prompts of one topic 0.55, and others 0.1. A few topics are busy."""

    def mix(self, number, dice, noise):
        topic = self.directions[int(2000 ** dice.random())]
        return 0.32 * self.directions[0] + 0.67 * topic + 0.59 * self.noise(dice) + 0.32 * noise


class Frames(Synthetic):
    """Five fixed views under drifting light and sensor noise: frames of one view score 0.98 to
    0.995. In one frame of ten something happens, and it scores 0.85 against the rest."""

    width = 512

    def mix(self, number, dice, noise):
        view = self.directions[dice.integers(5)]
        light = 0.04 * np.sin(number / (100 * 1.9 ** np.arange(8))) @ self.directions[5:13]
        event = 0.6 * self.noise(dice) if dice.random() < 0.1 else 0
        return view + light + event + 0.07 * noise
