import random
from itertools import groupby

from multicache.vision import Caption
from multicache.vision.timeline import Timeline


def test_each_scene_is_announced_once_in_whatever_order_captions_arrive():
    for seed in range(400):
        chance, timeline = random.Random(seed), Timeline()
        story = chance.choices("aaabbc", k=25)
        waiting, yielded = [], []
        for time in range(len(story)):
            waiting.append(time)
            while len(waiting) > (chance.randrange(5) if time < len(story) - 1 else 0):
                done = waiting.pop(chance.randrange(len(waiting)))
                caption = Caption(text=story[done], time=done, frame=None, source="door")
                yielded += timeline.place(caption, waiting)
        scenes = [c.text for c in sorted(yielded, key=lambda c: c.time) if c.changed]
        assert scenes == [text for text, _ in groupby(story)], seed
        assert timeline.text == story[-1]
        assert len(timeline._marks) == 1
