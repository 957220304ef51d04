from functools import reduce

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from benchmarks.frames.cases import compressed, paste
from benchmarks.frames.reuse import MeanColour
from multicache import Cache, Case, Matching, Query
from multicache.vision import FrameJudge
from multicache.vision.guard import changed_regions
from tests.fakes import Words
from tests.frames.drawn import noisy, screen, with_parcel, with_walker, yard

YARD = yard()


def shaken(frame, x, y):
    motion = np.float32([[1, 0, x], [0, 1, y]])
    return cv2.warpAffine(frame, motion, frame.shape[1::-1])


def captions(cache, frames):
    """For each frame, the number of the frame whose caption it got."""
    return [cache.get_or_compute(f, lambda _, n=n: n).value for n, f in enumerate(frames)]


@pytest.mark.parametrize(
    "nuisance",
    [
        lambda frame: noisy(frame, 1, sigma=8),
        lambda frame: compressed(frame, 40),
        lambda frame: cv2.convertScaleAbs(frame, alpha=0.7),
        lambda frame: shaken(frame, 3, -2),
        lambda frame: shaken(frame, 0.5, 1.5),
    ],
)
def test_the_camera_alone_needs_no_encoder_and_hides_no_object(cache, encoder, nuisance):
    cache.put(YARD, "empty")
    encoded = encoder.frames
    assert cache.get(nuisance(YARD)).value == "empty"
    assert encoder.frames == encoded
    assert not cache.get(nuisance(with_parcel(YARD, 0, 0))).hit


def test_an_ignored_region_does_not_shake_with_the_camera(cache):
    frames = [YARD.copy(), shaken(YARD, 3, 2)]
    for frame in frames:
        frame[40:90, 300:420] = 0
    assert captions(cache, frames) == [0, 0]


@pytest.mark.parametrize("place", [(0, 0), (460, 250), (0, 120), (230, 250), (200, 100)])
def test_a_small_object_comes_and_goes(cache, place):
    frames = [YARD, with_parcel(YARD, *place)] * 2
    assert captions(cache, [noisy(f, n) for n, f in enumerate(frames)]) == [0, 1, 0, 1]


def test_small_steps_do_not_add_up(cache):
    parcel = with_parcel(YARD, 200, 100, colour=(70, 70, 70))
    fade = [cv2.addWeighted(YARD, 1 - step / 40, parcel, step / 40, 0) for step in range(41)]
    assert captions(cache, fade)[-1] > 20


def test_a_walker_keeps_one_caption_until_something_else_changes(cache):
    walk = [with_walker(YARD, x) for x in range(20, 400, 60)]
    others = [
        with_walker(YARD, 380, coat=(40, 190, 40)),
        with_walker(walk[0], 300),
        with_walker(walk[0], 50),
        with_parcel(walk[3], 30, 200),
    ]
    frames = [noisy(frame, n) for n, frame in enumerate([YARD, *walk, *others])]
    assert captions(cache, frames) == [0, *[1] * 7, 8, 9, 10, 11]


@pytest.mark.parametrize("height", [360, 720, 1080, 2160])
def test_one_digit_shows_in_the_stored_frame(tmp_path, height):
    three, eight = (screen(["Boiler 2", f"Pressure 1{d} bar", "Valve open"], height) for d in "38")
    with Cache(tmp_path / "cache.db", image=Matching(encoder=MeanColour())) as cache:
        cache.put(three, "13 bar")
        assert not cache.get(eight).hit
        assert cache.stats().bytes < three.nbytes / 20
    with Cache(tmp_path / "cache.db", image=Matching(encoder=MeanColour())) as cache:
        assert not cache.get(eight).hit
        assert cache.get(cv2.add(three, (1, 1, 1, 0))).value == "13 bar"


def test_one_digit_on_a_sign_among_waving_leaves(cache):
    twigs = np.random.default_rng(0).integers(0, 255, (135, 240, 3), np.uint8)
    tree = cv2.addWeighted(yard(), 0.7, cv2.resize(twigs, (480, 270)), 0.3, 0)
    rows, columns = np.indices(tree.shape[:2], np.float32)

    def frame(moment, text):
        sway = 1.5 * np.sin(rows / 9 + columns / 13 + 2 * moment) * (rows < 200)
        waved = cv2.remap(tree, columns + sway, rows, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
        waved[100:128, 200:250] = (102, 68, 34)
        cv2.putText(waved, text, (205, 120), 0, 0.55, (255, 255, 255), 1, cv2.LINE_AA)
        return noisy(waved, moment, sigma=2)

    texts = ["573", "573", "576", "576"]
    assert captions(cache, map(frame, range(4), texts, strict=True)) == [0, 0, 2, 2]


@pytest.mark.parametrize("quality", [75, 90])
@pytest.mark.parametrize(("paper", "ink"), [("black", "red"), ("#246", "white"), ("#fc0", "black")])
def test_one_digit_on_a_small_sign_in_compressed_video(cache, paper, ink, quality):
    def frame(moment, text):
        panel = Image.new("RGBA", (34, 21), paper)
        ImageDraw.Draw(panel).text((4, 2), text, ink, ImageFont.load_default(13))
        shown = paste(YARD, np.asarray(panel)[..., [2, 1, 0, 3]], 203, 101)
        return compressed(noisy(shown, moment, sigma=2), quality)

    texts = ["284", "284", "234", "294", "204", "234"]
    assert captions(cache, map(frame, range(6), texts, strict=True)) == [0, 0, 2, 3, 4, 2]


@pytest.mark.parametrize("place", [(295, 110), (295, 180), (325, 100)])
def test_a_small_object_on_or_beside_a_walker(cache, place):
    walk = [with_walker(YARD, x) for x in (100, 200, 285)]
    frames = [YARD, *walk[:2], with_parcel(walk[2], *place, colour=(50, 30, 110))]
    assert captions(cache, [noisy(f, n) for n, f in enumerate(frames)]) == [0, 1, 1, 3]


def test_one_more_in_a_group_that_walks_as_one(cache):
    def group(count, x):
        return reduce(with_walker, range(x, x + 42 * count, 42), YARD)

    frames = [YARD, group(4, 20), group(4, 85), group(5, 150)]
    assert captions(cache, [noisy(f, n) for n, f in enumerate(frames)]) == [0, 1, 1, 3]


@pytest.mark.parametrize("length", [14, 30, 90])
def test_a_needle_that_turns(cache, length):
    def gauge(moment, angle):
        frame = cv2.circle(YARD.copy(), (240, 135), length + 6, (235, 235, 235), cv2.FILLED)
        tip = np.int32((240 + length * np.cos(angle), 135 - length * np.sin(angle)))
        return noisy(cv2.line(frame, (240, 135), tip, (30, 30, 30), 1, cv2.LINE_AA), moment)

    assert captions(cache, map(gauge, range(3), (0.4, 0.4, 2.0), strict=True)) == [0, 0, 2]


def test_a_lasting_scene_is_recalled_after_a_busy_spell(cache, encoder):
    busy = [with_parcel(YARD, 14 * n, 9 * n) for n in range(25)]
    captions(cache, [YARD, noisy(YARD, 0), noisy(YARD, 1), *busy])
    encoded = encoder.frames
    assert cache.get(noisy(YARD, 2)).value == 0
    assert encoder.frames == encoded


@pytest.mark.parametrize("radius", [20, 100])
def test_a_lamp_that_dims_in_the_dark_is_not_exposure(cache, radius):
    lamps = (cv2.circle(0 * YARD, (240, 135), radius, (tone,) * 3, -1) for tone in (240, 140))
    assert captions(cache, lamps) == [0, 1]


@pytest.mark.parametrize("street_lamp", [0, 255])
def test_a_visitor_a_few_levels_darker_than_the_night(cache, street_lamp):
    night = cv2.circle(YARD // 8, (60, 40), 10, (street_lamp,) * 3, cv2.FILLED)
    visited = cv2.subtract(night, 9 * (with_walker(0 * YARD, 300) > 0).astype(np.uint8))
    frames = [noisy(frame, n, sigma=1.5) for n, frame in enumerate([night, night, visited])]
    assert captions(cache, frames) == [0, 0, 2]


def test_exposure_changes_between_black_bars(cache):
    frames = (YARD, cv2.convertScaleAbs(YARD, alpha=0.7))
    barred = [cv2.copyMakeBorder(f, 0, 0, 480, 480, cv2.BORDER_CONSTANT) for f in frames]
    assert captions(cache, barred) == [0, 0]


def test_a_selection_bar_is_not_a_passer_by(cache):
    frames = [screen([f"{n * 7919 % 1000} request {n} served" * 3 for n in range(25)], 360)]
    for row in (3, 9, 15):
        frames.append(frames[0].copy())
        bar = frames[-1][3 + 14 * row : 17 + 14 * row, 25:400]
        bar[:] = 255 - bar
    assert captions(cache, frames) == [0, 1, 2, 3]


def test_a_scrolled_page_is_not_shake(cache):
    lines = [f"{n * 7919 % 1000} request {n} served" for n in range(52)]
    assert captions(cache, [screen(lines[:51]), screen(lines[1:])]) == [0, 1]


def test_one_more_in_a_close_row_is_a_new_count(cache):
    frames = [YARD.copy() for _ in range(5)]
    for frame, count in zip(frames, (0, 7, 8, 9, 10), strict=True):
        for n in range(count):
            cv2.circle(frame, (40 + 28 * n, 130), 12, (0, 0, 220), cv2.FILLED)
    assert captions(cache, frames) == [0, 1, 2, 3, 4]


def test_another_texture_is_not_flutter(cache):
    textures = np.random.default_rng(0).integers(60, 200, (3, 90, 160), np.uint8)
    assert captions(cache, [cv2.resize(each, (320, 180)) for each in textures]) == [0, 1, 2]


def test_blank_frames_differ_by_their_colour(cache):
    tones = [(90, 90, 90), (130, 130, 130), (90, 90, 140), (0, 0, 0)]
    assert captions(cache, [np.full((90, 160, 3), t, np.uint8) for t in tones]) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "shape", [(1, 1), (2, 3), (8, 8), (17, 33), (48, 48), (1, 70_000), (3000, 20), (101, 1001)]
)
def test_any_shape_can_be_judged(cache, shape):
    random = np.random.default_rng(0)
    frames = [random.integers(0, 120, (*shape, 3), np.uint8) for _ in range(3)]
    for channel, frame in enumerate(frames):
        frame[: len(frame) // 2 + 1, :, channel] = 255
    assert captions(cache, [*frames, frames[0] ^ 1]) == [0, 1, 2, 0]
    assert cache.stats().judge_errors == 0


def test_a_reused_buffer_does_not_change_what_is_cached(cache):
    buffer = YARD.copy()
    cache.put(buffer, "empty")
    buffer[:] = with_parcel(YARD, 50, 50)
    assert not cache.get(buffer).hit
    assert cache.get(noisy(YARD, 0)).value == "empty"


def test_recall_keeps_to_its_scope_and_heeds_invalidation(cache):
    cache.put(YARD, "empty", scope="door")
    assert not cache.get(noisy(YARD, 0), scope="gate").hit
    assert cache.get(noisy(YARD, 0), scope="door").hit
    cache.invalidate(scope="door")
    assert not cache.get(noisy(YARD, 1), scope="door").hit


def test_a_curated_scene_is_served_and_promoted(cache):
    cache.curate([(YARD, "All clear."), (with_walker(YARD, 100), "The guard is on patrol.")])
    still = cache.get(noisy(yard(size=(960, 540)), 0))
    assert (still.value, still.tier) == ("All clear.", "static")
    assert not cache.get(with_parcel(YARD, 300, 30)).hit

    moved = with_walker(YARD, 300)
    assert cache.get(moved).value == "The guard is on patrol."
    verdicts = cache.stats().judge_calls
    again = cache.get(noisy(moved, 1))
    assert (again.value, again.tier, again.curated) == ("The guard is on patrol.", "dynamic", True)
    assert cache.stats().judge_calls == verdicts


def test_a_visual_question_needs_both_parts_to_match():
    question = "is there a parcel in the yard"
    with Cache(text=Matching(encoder=Words()), image=Matching(encoder=MeanColour())) as cache:
        cache.put(Query(question, YARD), "No.")
        assert cache.get(Query(question, noisy(YARD, 0))).value == "No."
        assert cache.get(Query(f"{question}?", noisy(YARD, 1))).value == "No."
        assert not cache.get(Query(question, with_parcel(YARD, 50, 50))).hit
        assert not cache.get(Query("what colour is the ground", YARD)).hit
        assert not cache.get(YARD).hit


def test_the_judge_works_on_a_plain_case():
    judge = FrameJudge()
    assert judge(Case(noisy(YARD, 0), YARD, "empty"))
    assert not judge(Case(with_parcel(YARD, 9, 9), YARD, "empty"))
    assert not judge(Case(YARD[:, :300], YARD, "empty"))


def test_changed_regions_are_in_the_pixels_of_the_frame():
    large = yard(size=(1920, 1080))
    assert changed_regions(noisy(large, 0), YARD) == []
    [(x, y, width, height)] = changed_regions(with_parcel(large, 1500, 300), YARD)
    assert 1450 < x <= 1500 < 1579 <= x + width < 1630
    assert 250 < y <= 300 < 379 <= y + height < 430
