"""VLM calls and wrong reuses. The VLM answers with the frame's labelled state."""

from collections import Counter

import cv2
import numpy as np
from multicache_encoders.clip import Clip, named

from benchmarks.frames.cases import EVENTS, NUISANCES, Studio
from benchmarks.frames.footage import labelled_clips, screen_recording
from multicache import Cache, Matching


class MeanColour:
    """A deliberately poor encoder: it nominates nearly any frame for any other."""

    fingerprint = "mean-colour"

    def encode(self, queries):
        return [np.add(cv2.mean(frame)[:3], 1) for frame in queries]


def play(case, encoder):
    """Feed (frame, state) pairs to a fresh cache with default settings."""
    tally = Counter(frames=len(case))
    with Cache(image=Matching(encoder=encoder)) as cache:
        for frame, state in case:
            result = cache.get_or_compute(frame, lambda _, state=state: str(state))
            tally["calls"] += not result.hit
            tally["wrong"] += state is not None and result.value not in (str(state), "None")
        stats = cache.stats()
    tally.update(verdicts=stats.judge_calls, judge_seconds=stats.judge_seconds)
    return tally


def nearest_captioned(signatures, states, distance, limit):
    """A baseline: reuse the nearest captioned frame's caption if it is within the limit."""
    captioned, tally = [], Counter()
    for signature, state in zip(signatures, states, strict=True):
        gaps = ((distance(signature, other), caption) for other, caption in captioned)
        gap, caption = min(gaps, default=(np.inf, None))
        if gap > limit:
            captioned.append((signature, state))
        tally.update(calls=int(gap > limit), wrong=int(gap <= limit and caption != state))
    return tally


def reduced_grey(frame, size):
    grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA).astype(np.float32)


def difference_hash(frame):
    return np.diff(reduced_grey(frame, (17, 16))) > 0


def blocks(frame):
    small = reduced_grey(frame, (160, 90))
    return small * 128 / small.mean()


def worst_block(first, second):
    return cv2.resize(np.abs(first - second), (16, 9), interpolation=cv2.INTER_AREA).max()


def baselines(clips, encoder):
    def unit_vector(frame):
        vector = encoder.encode([frame])[0]
        return vector / np.linalg.norm(vector)

    methods = [
        ("CLIP, cosine distance {}", unit_vector, lambda a, b: 1 - a @ b, (0.05, 0.02, 0.01)),
        ("256-bit difference hash, {} bits", difference_hash, lambda a, b: (a != b).sum(), (8,)),
        ("Worst block, {} levels", blocks, worst_block, (20, 30)),
    ]
    for label, sign, distance, limits in methods:
        signed = [([sign(frame) for frame, _ in clip], [s for _, s in clip]) for clip in clips]
        for limit in limits:
            tallies = [nearest_captioned(*clip, distance, limit) for clip in signed]
            yield label.format(limit), tallies


def protocol(options):
    labelled = labelled_clips(options.data)
    clips, clip_encoder = [list(clip.values()) for clip in labelled.values()], Clip()
    yield "Method", f"VLM calls ({', '.join(labelled)})", "Wrong", "Judge time"

    def row(method, tallies):
        total = sum(tallies, Counter())
        calls = f"{total['calls']} ({', '.join(str(tally['calls']) for tally in tallies)})"
        time = f"{total['judge_seconds']:.1f} s for {total['verdicts']} verdicts"
        return method, calls, total["wrong"], time if total["verdicts"] else ""

    yield row("multicache", [play(clip, clip_encoder) for clip in clips])
    yield row("multicache, mean-colour encoder", [play(clip, MeanColour()) for clip in clips])
    for method, tallies in baselines(clips, named("ViT-B-32-quickgelu/openai")):
        yield row(method, tallies)


def made_up(options):
    return _played(_halves(options, 0), EVENTS + NUISANCES, options.cases)


def among_leaves(options):
    """The hardest events, always before the waving tree."""
    studios = _halves(options, 4)
    kinds = "appears", "appears_at_an_edge", "count_changes", "person_is_replaced"
    kinds += "appears_on_a_walker", "sign_changes", "sensor_noise"
    return _played([studio.before_the_tree() for studio in studios], kinds, 4 * options.cases)


def _halves(options, seed):
    seed += options.seed
    return Studio.tuning(options.data, seed), Studio.held_out(options.data, seed + 1)


def _played(studios, kinds, count):
    """With the poor encoder, so that the guard and the judge get no help."""
    measures = ("cases with a wrong reuse", "calls a case")
    yield "Case", *(f"{name}: {each}" for name in ("Tuning", "Held out") for each in measures)
    for kind in kinds:
        cells = []
        for studio in studios:
            tallies = [play(getattr(studio, kind)(), MeanColour()) for _ in range(count)]
            total = sum(tallies, Counter())
            cells.append(f"{sum(tally['wrong'] > 0 for tally in tallies)} of {count}")
            cells.append(f"{total['calls'] / count:.1f} in {tallies[0]['frames']} frames")
        yield kind.replace("_", " "), *cells


def recording(options):
    """A screen recording has no labels, so this counts reuses across any visible change."""
    captioned, reused, across = [], 0, 0
    with Cache(image=Matching(encoder=MeanColour())) as cache:
        for frame in screen_recording(options.data):
            result = cache.get_or_compute(frame, lambda _: len(captioned))
            if result.hit:
                reused += 1
                across += (cv2.absdiff(frame, captioned[result.value]).max(axis=2) > 60).sum() > 8
            else:
                captioned.append(frame)
    yield "Clip", "VLM calls", "Reused", "Reused although over 8 pixels changed by over 60 levels"
    yield "terminal.gif", len(captioned), reused, across
