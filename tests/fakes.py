"""Cheap stand-ins for models and time."""

import re
import zlib

import numpy as np


class Words:
    """A text encoder that counts words: similarity is the cosine of two bags of words."""

    modality = "text"

    def __init__(self, fingerprint="words", width=256):
        self.fingerprint, self.width = fingerprint, width
        self.encoded = []

    def encode(self, queries):
        self.encoded += queries
        vectors = np.zeros((len(queries), self.width), np.float32)
        for row, query in enumerate(queries):
            for word in re.findall(r"\w+", query.lower()) or [query]:
                vectors[row, zlib.crc32(f"{self.fingerprint} {word}".encode()) % self.width] += 1
        return vectors


class Clock:
    def __init__(self, now=1_000_000.0):
        self.now = now

    def __call__(self):
        return self.now
