"""Captioning video through the cache."""

import heapq
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from operator import attrgetter
from typing import Any, Self

from multicache.cache import Cache
from multicache.errors import InputError, SettingError
from multicache.query import Scope
from multicache.vision.camera import Camera, Scenes, Source
from multicache.vision.captioners import Captioner
from multicache.vision.captions import Caption
from multicache.vision.feed import Describe, Feed
from multicache.vision.ignore import Region
from multicache.vision.live import LiveStream, Turns
from multicache.vision.scenes import read_scenes
from multicache.vision.sources import Reader


class CaptionStream:
    """An iterator of captions. Closing or dropping it releases its cameras and threads."""

    def __init__(self, captions: Generator[Caption], length: float | None) -> None:
        self._captions = captions
        self.length = length
        """The seconds of video to come, if every source is a file or a folder."""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Caption:
        return next(self._captions)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._captions.close()


def caption_stream(
    source: Source | Camera | Mapping[str, Source | Camera],
    describe: Describe,
    *,
    cache: Cache | None = None,
    scope: Scope = None,
    context: Any = None,
    fps: float | None = None,
    duration: float | None = None,
    ignore: Sequence[Region] = (),
    scenes: Scenes | None = None,
) -> CaptionStream:
    """Caption each frame of `source`, calling `describe(frame)` only for scenes that are new.

    `source` is a file, a folder of pictures, a camera number, a URL, an iterable of frames, a
    `Camera`, or a mapping from names to any of these. `fps` limits the frames sampled a second,
    and `duration` the seconds read. The cache does not see the `ignore` regions. `scenes` are
    pictures with vetted descriptions.
    """
    if not callable(describe):
        raise SettingError("describe must be a function from a frame to its caption.")
    unknown_context = context is None and not isinstance(describe, Captioner)
    if unknown_context and cache is not None and cache.persistent:
        raise SettingError(
            "With a persistent cache, pass context= to name the model and prompt behind describe, "
            "so that another one never gets its captions."
        )
    named: Mapping[Any, Any] = source if isinstance(source, Mapping) else {None: source}
    if not named:
        raise InputError("There are no cameras to caption.")
    with ExitStack() as cleanup:
        if cache is None:
            cache = cleanup.enter_context(Cache())
        turns = Turns()
        sources, references = [], []
        shared_scenes = None if scenes is None else read_scenes(scenes)
        for name, given in named.items():
            camera = given if isinstance(given, Camera) else Camera(given)
            rate = fps if camera.fps is None else camera.fps
            reader = Reader(camera.source, rate, camera.live, duration)
            feed = Feed(
                reader.name if name is None else str(name),
                cache,
                describe,
                turns.take,
                scope=_camera_scope(scope, name) if camera.scope is None else camera.scope,
                context=context,
                ignore=ignore if camera.ignore is None else camera.ignore,
            )
            sources.append((reader, feed))
            pairs = shared_scenes if camera.scenes is None else read_scenes(camera.scenes)
            if pairs is not None:
                references.append((feed, pairs))
        for feed, pairs in references:
            feed.curate(pairs)
        lengths = [reader.length for reader, _ in sources if reader.length is not None]
        length = max(lengths) if len(lengths) == len(sources) else None
        return CaptionStream(_captions(sources, turns, cleanup.pop_all()), length)


def _captions(
    sources: list[tuple[Reader, Feed]], turns: Turns, cleanup: ExitStack
) -> Generator[Caption]:
    with cleanup:
        if any(reader.may_be_live for reader, _ in sources):
            yield from LiveStream(sources, turns).captions()
            return
        each = [
            map(feed.caption_now, cleanup.enter_context(closing(reader.recorded())))
            for reader, feed in sources
        ]
        yield from heapq.merge(*each, key=attrgetter("time"))


def _camera_scope(scope: Scope, name: object) -> Scope:
    if name is None:
        return scope
    if scope is None:
        return str(name)
    if isinstance(scope, str):
        return {"scope": scope, "camera": str(name)}
    if "camera" in scope:
        raise SettingError("With named cameras, the key 'camera' of the scope holds their names.")
    return {**scope, "camera": str(name)}
