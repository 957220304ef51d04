"""Labelled patches: scenery with and without writing, as cameras and codecs deliver it."""

import string
from itertools import islice, pairwise

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from benchmarks.frames.cases import compressed
from multicache.vision.glyphs import sharp_changes
from multicache.vision.pixels import strongest
from training.scenery import HEIGHT, WIDTH, Scenery

_DRAWN = 40
"""Writing is drawn at this size, and then reduced."""
_LOOK_ALIKES = ("38", "68", "89", "08", "56", "17", "09", "39", "EF", "OQ", "PR", "ce", "nh", "il")
_SEGMENTS = (0x3F, 0x06, 0x5B, 0x4F, 0x66, 0x6D, 0x7D, 0x07, 0x7F, 0x6F)
_CORNERS = np.array([(4, 0), (20, 0), (20, 15), (20, 30), (4, 30), (4, 15), (4, 0)])
_BARS = [*pairwise(_CORNERS), _CORNERS[[5, 2]]]
_LEGIBLE = 36


class Samples(Scenery):
    def __init__(self, data, fonts):
        super().__init__(data)
        self.grain = self.dice.standard_normal((1000 + HEIGHT, WIDTH, 3), np.float32)
        self.fonts = [ImageFont.truetype(path, _DRAWN) for path in fonts]

    def batch(self):
        """Patches from one scene, and whether each shows a changed glyph."""
        if self.dice.random() < 0.2:
            for _, _, patches in sharp_changes(*self.whole_frames()):
                yield from ((patch, False) for patch in patches[:16])
        scene = self.pair()
        for views in ([np.uint8(view) for view in scene], self.filmed(scene)):
            for _, _, patches in islice(sharp_changes(*views), 2):
                yield from ((patch, False) for patch in patches[:7])
        for changed in (True, True, self.dice.random() < 0.5, False):
            size = self.pick([self.between(6.5, 14), self.between(11, 42)])
            views, truth = self.with_writing(scene, size, changed)
            if not changed and self.dice.random() < 0.2:
                views = self.with_a_walker(views)
            for _ in range(2):
                yield from _labelled(self.filmed(views), truth, size)

    def wordings(self, changed):
        digits = self.dice.random() < 0.7
        letters = list(string.digits * 3 + " :." if digits else string.ascii_letters + "      ")

        def word(*lengths):
            return "".join(self.dice.choice(letters, self.pick(lengths)))

        alike = self.pick(_LOOK_ALIKES)
        middles = self.pick([alike, *[(word(1), word(1))] * 2, (word(0, 1, 3, 4), word(2, 4))])
        before, after = word(0, 0, 1, 2, 5), word(0, 0, 0, 1, 2, 5)
        before, after = ("", "") if self.dice.random() < 0.15 else (before, after)
        lines = self.pick([("", ""), ("", ""), ("", ""), (word(9), word(9))])
        texts = [(lines[0], before + middle + after, lines[1]) for middle in middles]
        return texts if changed else texts[:1] * 2

    def inks(self, changed):
        """The coverage of three lines of writing, in two versions."""
        style, font = self.dice.random(), self.pick(self.fonts)
        face, weight = self.dice.integers(5), self.dice.integers(2, 6)
        for lines in self.wordings(changed):
            ink = np.zeros((5 * _DRAWN, 11 * _DRAWN), np.uint8)
            for row, line in enumerate(lines):
                x, y = round(1.2 * _DRAWN), round((0.8 + 1.2 * row) * _DRAWN)
                if style < 0.1 and lines[1].isdigit():
                    _draw_segments(ink, line, x, y, weight)
                elif style < 0.25:
                    cv2.putText(ink, line, (x, y + 30), face, 1.3, 255, weight, cv2.LINE_AA)
                elif line:
                    page = Image.fromarray(ink)
                    ImageDraw.Draw(page).text((x, y), line, 255, font)
                    ink = np.array(page)
            yield ink

    def with_writing(self, views, size, changed):
        """The views with a sign or an overlay, and by how many levels its ink differs."""
        dice, inks = self.dice, list(self.inks(changed))
        x, y, width, height = cv2.boundingRect(inks[0] | inks[1])
        left, top, right, bottom = (int(self.between(0.12, 1.2) * _DRAWN) for _ in range(4))
        panel = np.zeros_like(inks[0])
        if (paper_share := self.pick([1, 1, 1, 1, 0.6, 0])) > 0:
            corners = (x - left, y - top), (x + width + right, y + height + bottom)
            cv2.rectangle(panel, *corners, round(255 * paper_share), cv2.FILLED)
        while np.abs((paper := self.colour()) - (colour := self.colour())).max() < 70:
            pass
        if dice.random() < 0.2:  # A coloured display, which codecs smear most.
            paper, colour = dice.uniform(0, 25, 3), 255.0 * np.eye(3)[dice.integers(3)]

        centre = np.array([x + width / 2, y + height / 2])
        angle = self.pick([0, 0, dice.normal(0, 6)])
        motion = cv2.getRotationMatrix2D(centre.tolist(), angle, 2 * size / _DRAWN)
        motion[:, 2] += dice.uniform(0.7, 1.3, 2) * (WIDTH, HEIGHT) - centre
        softness = self.pick([0.01, 0.01, dice.uniform(0.4, 0.9)])
        sway = self.pick(
            [0, 0, 0, 0.3, 0.6] if changed else [0, 0, 0.2, 0.5, 1.5, 1 + 6 * paper_share]
        )

        def placed(layer, shift=(0, 0)):
            layer = cv2.blur(layer, (max(1, round(_DRAWN / size / 2)),) * 2)
            moved = motion + np.column_stack([np.zeros((2, 2)), shift])
            large = cv2.warpAffine(layer, moved, (2 * WIDTH, 2 * HEIGHT))
            layer = cv2.resize(large, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
            return cv2.GaussianBlur(layer, (5, 5), softness)[..., None] / np.float32(255)

        written = []
        for view, ink in zip(views, inks, strict=True):
            shift = dice.normal(0, sway, 2)
            view = view + placed(panel, shift) * (paper.astype(np.float32) - view)
            depth = colour.astype(np.float32) - view
            written.append(view + placed(ink, shift) * depth)
        # Ink that merges with part of what lies behind it cannot be read.
        legibility = cv2.erode(strongest(np.abs(depth)), np.ones((5, 5)))
        return written, legibility * np.abs(placed(inks[0]) - placed(inks[1]))[..., 0]

    def filmed(self, views):
        dice = self.dice
        noise, quality = self.between(0.5, 6), self.pick([0, 95, 90, 80, 70, 55, 35])
        shake, gain = self.pick([0, 0, 0.15, 0.4]), dice.uniform(0.55, 1.15)
        channels = self.pick([[0, 1, 2], dice.permutation(3)])
        for view in views:
            offset = dice.normal(0, shake, 2) + self.pick([0, 0, 0.5]) * bool(shake)
            step = np.rint(offset * 4)
            view = _shifted(view, offset + step) if shake else view
            view = view * (gain + dice.normal(0, 0.01)) + dice.normal(0, 1.5)
            view = view + noise * self.grain[dice.integers(1000) :][:HEIGHT]
            view = np.ascontiguousarray(view[..., channels].clip(0, 255), np.uint8)
            if quality:
                view = compressed(view, quality + self.pick([0, 0, 0, 5]))
            # Shake is undone after the codec has done its work, and never quite.
            yield _shifted(view, -step - offset * dice.uniform(0.5, 1)) if shake else view


def _labelled(views, truth, size):
    """Beside a change, or where it is faint or of the wrong size, neither label would be right."""
    for reduction, places, patches in islice(sharp_changes(*views), 2):
        x, y = (places * reduction + reduction // 2).T
        at, beside = (
            cv2.dilate(truth, np.ones((reach * reduction + 1,) * 2))[y, x] for reach in (4, 12)
        )
        if 6.5 <= size / reduction <= 23:
            yield from ((patch, True) for patch in patches[at > _LEGIBLE][:2])
        yield from ((patch, False) for patch in patches[beside < 3][: 2 // reduction])


def _shifted(view, offset):
    motion = np.column_stack([np.eye(2), offset])
    return cv2.warpAffine(view, motion, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)


def _draw_segments(ink, line, x, y, weight):
    for column, digit in enumerate(filter(str.isdigit, line)):
        lit = [np.array(bar) for n, bar in enumerate(_BARS) if _SEGMENTS[int(digit)] >> n & 1]
        bars = [np.int32(np.add(bar, (x + 26 * column, y))) for bar in lit]
        cv2.polylines(ink, bars, False, 255, weight, cv2.LINE_AA)
