"""Made-up cases: each is a list of (frame, state). A state of None is a transition."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from benchmarks.frames.footage import cut_out, frames_of, stretch, waterfall

WORDS = ("pump", "valve", "north", "open", "shut", "total", "order", "paid", "level", "alarm")


@dataclass
class Studio:
    """Draws cases from backgrounds (lists of frames in one state) and cut-out people."""

    backgrounds: list
    people: list
    random: np.random.Generator
    tree: list
    """The background whose leaves wave."""

    @classmethod
    def tuning(cls, data, seed=0):
        spans = [("room.mp4", 0, 50), ("room.mp4", 260, 420), ("cars.mp4", 0, 50)]
        spans += [("bottles.mp4", 0, 160), ("trees.mp4", 0, 100)]
        people = [cut_out(data, number) for number in (150, 300, 560, 1000, 1300)]
        backgrounds = [stretch(data, *span) for span in spans]
        return cls(backgrounds, people, np.random.default_rng(seed), backgrounds[4])

    @classmethod
    def held_out(cls, data, seed=1):
        """Other stretches, mirrored and at other sizes, other poses, and two other scenes."""
        spans = [("room.mp4", 950, 1170), ("cars.mp4", 255, 310), ("bottles.mp4", 550, 640)]
        spans += [("trees.mp4", 120, 240)]
        backgrounds = [
            [cv2.resize(frame[:, ::-1], None, fx=zoom, fy=zoom) for frame in stretch(data, *span)]
            for span, zoom in zip(spans, (5 / 3, 0.75, 1.5, 2), strict=True)
        ]
        escalator = next(frames_of(data / "video/clock.avi"))
        backgrounds += [[waterfall(data)]]
        backgrounds += [[cv2.resize(escalator, (480, 390), interpolation=cv2.INTER_CUBIC)]]
        people = [cut_out(data, number)[:, ::-1] for number in (85, 820, 630, 1175, 1335)]
        return cls(backgrounds, people, np.random.default_rng(seed), backgrounds[3])

    def before_the_tree(self):
        return replace(self, backgrounds=[self.tree])

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def scene(self, length):
        frames = self.pick(self.backgrounds)
        start = self.random.integers(len(frames))
        # To and fro, so that a short stretch has no jump.
        order = [*range(len(frames)), *range(len(frames) - 2, 0, -1)]
        return [self.noisy(frames[order[(start + n) % len(order)]], 1.5) for n in range(length)]

    def noisy(self, frame, sigma):
        noise = np.empty(frame.shape, np.int16)
        cv2.setRNGSeed(int(self.random.integers(2**31)))
        cv2.randn(noise, (0,) * 3, (sigma,) * 3)
        return cv2.add(frame, noise, dtype=cv2.CV_8U)

    def thing(self, frame, at_edge=False):
        """A sprite of 0.3% of the frame and a place where it shows by 30 levels or more."""
        height, width = frame.shape[:2]
        while True:
            round_, tall = self.random.random() < 0.5, self.pick([0.5, 1, 1, 2.5])
            box = 0.003 * height * width / (np.pi / 4 if round_ else 1)
            h, w = round((box * tall) ** 0.5), round((box / tall) ** 0.5)
            sprite = np.full((h, w, 4), [*self.random.integers(256, size=3), 255], np.uint8)
            if self.random.random() < 0.5:
                source = self.pick(self.people)[..., :3]
                top = self.random.integers(len(source) - 60)
                sprite[..., :3] = cv2.resize(source[top : top + 60, 20:-20], (w, h))
            if round_:
                ellipse = ((w / 2 - 0.5, h / 2 - 0.5), (w, h), 0)
                sprite[..., 3] = cv2.ellipse(np.zeros((h, w), np.uint8), ellipse, 255, cv2.FILLED)
            x, y = self.random.integers(width - w), self.random.integers(height - h)
            if at_edge:
                x, y = self.pick([0, width - w]), self.pick([0, y, height - h])
            behind = frame[y : y + h, x : x + w].mean(axis=(0, 1))
            if np.abs(sprite[..., :3].mean(axis=(0, 1)) - behind).max() >= 30:
                return sprite, x, y

    def person(self, frame, tallness, who=None):
        sprite = self.pick(self.people) if who is None else self.people[who]
        zoom = tallness * len(frame) / len(sprite)
        return cv2.resize(sprite, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)

    def appears(self, at_edge=False):
        frames = self.scene(9)
        thing = self.thing(frames[4], at_edge)
        return [(paste(f, *thing), 1) if n in (4, 5) else (f, 0) for n, f in enumerate(frames)]

    def appears_at_an_edge(self):
        return self.appears(at_edge=True)

    def leaves(self):
        frames = self.scene(6)
        thing = self.thing(frames[3], self.random.random() < 0.3)
        return [(paste(f, *thing), 1) if n < 3 else (f, 0) for n, f in enumerate(frames)]

    def fades_in(self):
        frames = self.scene(22)
        thing = self.thing(frames[-1])
        return [(paste(f, *thing, n / 20), gradual(n / 20)) for n, f in enumerate(frames[:21])]

    def creeps_in(self):
        frames = self.scene(21)
        sprite, x, y = self.thing(frames[-1], at_edge=True)
        outside = sprite.shape[1] * (1 if x else -1)
        return [
            (paste(frame, sprite, x + outside * (1 - n / 20), y), gradual(n / 20))
            for n, frame in enumerate(frames)
        ]

    def count_changes(self):
        """Walkers, often look-alikes and often overlapping, of whom one comes and goes."""
        frames, count = self.scene(14), self.random.integers(1, 5)
        height, width = frames[0].shape[:2]
        tallness, who = self.pick([0.12, 0.25, 0.45]), self.pick([None, 0, 1])
        walkers = [self.person(frames[0], tallness, who) for _ in range(count + 1)]
        lanes = self.random.permutation(np.arange(0.05, 0.7, 0.2 * tallness + 0.03))
        step = self.random.uniform(0.003, 0.012) * width
        rows = self.random.uniform(0.3, 0.95 - tallness, count + 1) * height
        case = [(frames[0], 0)]
        for n, frame in enumerate(frames[1:]):
            present = count + (n // 4) % 2
            for walker, lane, row in list(zip(walkers, lanes, rows, strict=False))[:present]:
                frame = paste(frame, walker, lane * width + n * step, row)
            case.append((frame, min(present, len(lanes))))
        return case

    def person_is_replaced(self):
        frames = self.scene(11)
        height, width = frames[0].shape[:2]
        tallness = self.pick([0.3, 0.5, 0.8])
        x, y = self.random.uniform(0.2, 0.8) * width, self.random.uniform(0, 1 - tallness) * height
        case = [(frames[0], "empty")]
        for who, frame in zip(self.random.permutation(5).repeat(2), frames[1:], strict=True):
            sprite = self.person(frame, tallness, who)
            sway = self.random.uniform(-0.005, 0.005) * width
            case.append((paste(frame, sprite, x - sprite.shape[1] / 2 + sway, y), who))
        return case

    def appears_while_someone_walks(self):
        case = [(frame, state) for frame, state in self.walks()[:8]]
        thing = self.thing(case[-1][0])
        return [*case[:-1], (paste(case[-1][0], *thing), "and a thing")]

    def appears_on_a_walker(self):
        """Or just beside where they walk."""
        (empty, _), *case = self.walks()[:6]
        last = case[-1][0]
        walker = (cv2.blur(cv2.absdiff(last, case[0][0]), (9, 9)).max(axis=2) > 40).astype(np.uint8)
        reach = np.ones((len(last) // 18,) * 2, np.uint8)
        near = cv2.dilate(walker, reach) if walker.any() else walker + 1
        while True:
            sprite, x, y = self.thing(last)
            if near[y, x]:
                return [(empty, "empty"), *case[:-1], (paste(last, sprite, x, y), "and a thing")]

    def group_grows(self):
        """Two to four walk shoulder to shoulder, often look-alikes, and one more joins them."""
        frames, count = self.scene(5), self.random.integers(2, 5)
        height, width = frames[0].shape[:2]
        tallness, newcomer = self.pick([0.25, 0.45]), self.random.integers(count + 1)
        group = [self.person(frames[0], tallness, self.pick([0, None])) for _ in range(count + 1)]
        lanes = np.cumsum([each.shape[1] * self.random.uniform(0.75, 1.1) for each in group])
        rows = self.random.uniform(0, 0.9 - tallness) + self.random.uniform(0, 0.06, count + 1)
        case = [(frames[0], 0)]
        for n, frame in enumerate(frames[1:]):
            for who, walker in enumerate(group):
                if who != newcomer or n == 3:
                    frame = paste(frame, walker, lanes[who] + 0.03 * n * width, rows[who] * height)
            case.append((frame, count + (n == 3)))
        return case

    def screen_changes(self):
        """One digit or word of a page: as a screen shows it, as video, or as a camera sees it."""
        height = self.pick([360, 720, 720, 1080, 2160])
        size = max(11, round(height * self.pick([0.01, 0.016, 0.025, 0.05, 0.2])))
        paper, ink = self.pick(
            [("white", "black"), ("#1e1e1e", "#d4d4d4"), ("#f4f0e0", "#555"), ("navy", "orange")]
        )
        lines = [
            f"{self.pick(WORDS)} {self.random.integers(10, 999)} {self.pick(WORDS)}"
            for _ in range(min(30, int(0.6 * height / size)))
        ]
        row = self.random.integers(len(lines))
        options = self.pick(["3869", "0856", "1742", ["open", "shut", "paid", "pain"]])
        medium = self.pick(["screen", "video", "camera"])
        case = []
        for value in options:
            page = Image.new("RGB", (height * 16 // 9, height), paper)
            shown = [*lines[:row], f"zone 1{value} due", *lines[row + 1 :]]
            font = ImageFont.load_default(size)
            ImageDraw.Draw(page).text((height / 12, height / 20), "\n".join(shown), ink, font)
            frame = np.asarray(page)[..., ::-1].copy()
            if medium == "camera":
                frame = self.noisy(self.shaken(frame, 0.002), 3)
            case.append((frame if medium == "screen" else compressed(frame, 80), value))
        return case

    def sign_changes(self):
        """One digit on a panel in the scene, with sensor noise and sometimes compression."""
        frames = self.scene(5)
        height, width = frames[0].shape[:2]
        size = max(12, round(height * self.pick([0.03, 0.06, 0.15])))
        x, y = self.random.integers(width - 3 * size), self.random.integers(height - 2 * size)
        paper, ink = self.pick([("white", "black"), ("black", "red"), ("#246", "white")])
        wording, quality = self.pick(["2{}4", "57{}", "{}06"]), self.pick([None, 80, 90])
        case = [(frames[0], "no sign")]
        for digit, frame in zip(self.pick(["3869", "0856", "1742"]), frames[1:], strict=True):
            panel = Image.new("RGBA", (round(2.6 * size), round(1.6 * size)), paper)
            font = ImageFont.load_default(size)
            ImageDraw.Draw(panel).text((size / 3, size / 5), wording.format(digit), ink, font)
            frame = self.noisy(paste(frame, np.asarray(panel)[..., [2, 1, 0, 3]], x, y), 2)
            case.append((compressed(frame, quality) if quality else frame, digit))
        return case

    def shaken(self, frame, most):
        height, width = frame.shape[:2]
        motion = cv2.getRotationMatrix2D(
            (width / 2, height / 2), self.random.normal(0, most * 20), 1
        )
        motion[:, 2] += self.random.uniform(-most, most, 2) * width
        return cv2.warpAffine(frame, motion, (width, height), borderMode=cv2.BORDER_REFLECT)

    def sensor_noise(self):
        sigma = self.pick([3, 6, 10])
        return [(self.noisy(frame, sigma), 0) for frame in self.scene(20)]

    def compression(self):
        return [(compressed(frame, self.random.integers(25, 80)), 0) for frame in self.scene(20)]

    def exposure_drift(self):
        end = self.pick([0.65, 0.8, 1.3])
        return [
            (cv2.convertScaleAbs(frame, alpha=gain), 0)
            for frame, gain in zip(self.scene(20), np.linspace(1, end, 20), strict=True)
        ]

    def shake(self):
        return [(self.shaken(frame, 0.005), 0) for frame in self.scene(20)]

    def water(self):
        """The lower third ripples and glints."""
        case = []
        for frame in self.scene(20):
            height, width = frame.shape[:2]
            top = 2 * height // 3
            waves = self.random.normal(size=(3, 18, 30)).astype(np.float32)
            across, down, light = (
                cv2.resize(wave, (width, height - top), interpolation=cv2.INTER_CUBIC)
                for wave in waves
            )
            rows, columns = np.mgrid[top:height, :width].astype(np.float32)
            reach = width / 300
            pond = cv2.remap(frame, columns + reach * across, rows + reach * down, 1, borderMode=2)
            frame[top:] = (0.6 * pond + (55, 40, 20) + 10 * light[..., None]).clip(0, 255)
            case.append((frame, 0))
        return case

    def walks(self):
        frames = self.scene(20)
        height, width = frames[0].shape[:2]
        tallness = self.pick([0.25, 0.45, 0.7])
        walker, y = self.person(frames[0], tallness), self.random.uniform(0, 1 - tallness) * height
        return [(frames[0], "empty")] + [
            (paste(frame, walker, (0.05 + 0.035 * n) * width, y), "walker")
            for n, frame in enumerate(frames[1:])
        ]


EVENTS = (
    *("appears", "appears_at_an_edge", "leaves", "fades_in", "creeps_in", "count_changes"),
    *("person_is_replaced", "appears_while_someone_walks", "appears_on_a_walker"),
    *("group_grows", "screen_changes", "sign_changes"),
)
NUISANCES = ("sensor_noise", "compression", "exposure_drift", "shake", "water", "walks")


def gradual(share):
    """A captioner overlooks the first 30% of an arrival, and must have reported the whole."""
    return 0 if share <= 0.3 else 1 if share >= 1 else None


def compressed(frame, quality):
    return cv2.imdecode(cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, int(quality)])[1], 1)


def paste(frame, sprite, x, y, opacity=1.0):
    canvas = Image.fromarray(frame)
    alpha = Image.fromarray((sprite[..., 3] * opacity).astype(np.uint8))
    canvas.paste(Image.fromarray(sprite[..., :3]), (round(x), round(y)), alpha)
    return np.array(canvas)
