"""The labelled clips, as filmed and as other cameras would show them."""

from collections import Counter

import pytest

from benchmarks.frames.beside import moments, reused_frames
from benchmarks.frames.cameras import cameras_of
from benchmarks.frames.cases import Studio, paste
from benchmarks.frames.footage import labelled_clips, stretch
from benchmarks.frames.reuse import MeanColour, play


def test_no_wrong_reuse_on_the_labelled_clips(data):
    clips = labelled_clips(data).values()
    total = sum((play(list(clip.values()), MeanColour()) for clip in clips), Counter())
    assert (total["frames"], total["wrong"]) == (582, 0)
    assert total["calls"] <= 66


@pytest.mark.parametrize(
    ("camera", "clip", "most_calls"),
    [
        ("Grey, as at night", "room.mp4", 30),
        ("Dim (70%)", "room.mp4", 25),
        ("Silhouettes", "room.mp4", 85),
        ("Half size, in black bars", "bottles.mp4", 35),
    ],
)
def test_no_wrong_reuse_through_another_camera(data, camera, clip, most_calls):
    film = cameras_of(data)[camera]
    frames = [(film(frame), state) for frame, state in labelled_clips(data)[clip].values()]
    played = play(frames, MeanColour())
    assert played["wrong"] == 0
    assert played["calls"] <= most_calls


def test_a_far_walker_keeps_one_caption(data):
    road = stretch(data, "cars.mp4", 0, 0)[0]
    walker = Studio.tuning(data).person(road, 0.25, who=1)
    walk = [(paste(road, walker, x, 150), "walker") for x in range(40, 600, 27)]
    assert play([(road, "empty"), *walk], MeanColour())["calls"] == 2


def test_one_more_walker_before_leaves_that_were_never_seen_alone(data):
    case = Studio.held_out(data, seed=103).count_changes()  # Three in black, then four.
    assert play(case, MeanColour())["wrong"] == 0


def test_far_walkers_are_counted_among_leaves(data):
    studio = Studio.held_out(data, seed=5).before_the_tree()
    missed = [play(studio.count_changes(), MeanColour())["wrong"] > 0 for _ in range(11)]
    assert sum(missed) <= 1  # Three, without the leaves network.


def test_few_small_things_hide_on_someone_who_changes_pose(data):
    room, studio = labelled_clips(data)["room.mp4"], Studio.tuning(data, seed=3)
    reused = Counter()
    for _ in range(40):
        empty, before, after = moments(studio, room, late=True)
        reused.update(reused_frames(studio, empty, before, after))
    assert reused["clean"] >= 28
    assert reused["far"] == 0
    assert reused["near"] + reused["touching"] + reused["on"] <= 14  # Of 120.
