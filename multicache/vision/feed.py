"""One camera's dealings with the cache and the VLM."""

import json
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

import numpy as np

from multicache.cache import Cache
from multicache.errors import ModelError
from multicache.query import Answer, Context, Result, Scope
from multicache.vision.captioners import DEFAULT_PROMPT, Captioner, LocalCaptioner
from multicache.vision.captions import Caption
from multicache.vision.guard import changed_regions
from multicache.vision.ignore import Region, checked_regions, masked
from multicache.vision.images import Frame
from multicache.vision.pixels import Box
from multicache.vision.sources import Sample

Describe = Callable[[Frame], str | Answer]


@dataclass(frozen=True, slots=True)
class Described:
    answer: str | Answer
    seconds: float


class Feed:
    def __init__(
        self,
        name: str,
        cache: Cache,
        describe: Describe,
        turn: Callable[[], AbstractContextManager[object]],
        *,
        scope: Scope,
        context: Any,
        ignore: Iterable[Region],
    ) -> None:
        self.name, self.cache, self.scope = name, cache, scope
        self._describe, self._turn = describe, turn
        self._ignore = checked_regions(ignore)
        self._previous: str | None = None
        # A vetted description holds for any model, but not for another prompt or mask.
        prompt = describe.prompt if isinstance(describe, Captioner) else DEFAULT_PROMPT
        self._task = context
        if self._ignore or prompt != DEFAULT_PROMPT:
            self._task = {"context": context, "prompt": prompt, "ignore": self._ignore}
        self.context = self._task
        if isinstance(describe, Captioner):
            exact = {"task": self._task, "prompt": prompt, "captioner": describe.settings}
            self.context = Context(exact, curated=[self._task])

    def curate(self, scenes: list[tuple[Frame, str]]) -> None:
        """Make `scenes` the reference scenes of this scope and task, in place of earlier ones."""
        task = sha256(json.dumps(self._task, sort_keys=True, default=str).encode()).hexdigest()
        self.cache.curate(
            [(self.masked(frame), text) for frame, text in scenes],
            scope=self.scope,
            context=self._task,
            tags=["scenes", f"scenes:{task[:16]}"],
            replace=True,
        )

    def masked(self, frame: Frame) -> Frame:
        return masked(frame, self._ignore)

    def describe(self, frame: Frame) -> Described:
        with self._turn():
            if isinstance(self._describe, LocalCaptioner):
                self._describe.load()  # Not part of what a hit saves.
            started = time.perf_counter()
            answer = self._describe(frame)
            seconds = time.perf_counter() - started
        text = answer.value if isinstance(answer, Answer) else answer
        if not isinstance(text, str):
            raise ModelError(f"describe must return a string, not {type(text).__name__}.")
        return Described(answer, seconds)

    def regions(self, sample: Sample, result: Result) -> list[Box]:
        if result.hit or not isinstance(result.matched, np.ndarray):
            return []
        return changed_regions(self.masked(sample.frame), result.matched)

    def caption(
        self, sample: Sample, result: Result, cache_seconds: float, vlm_seconds: float = 0
    ) -> Caption:
        return Caption(
            text=result.value,
            time=sample.time,
            frame=sample.frame,
            source=self.name,
            reused=result.hit,
            reason=result.reason,
            clock=sample.clock,
            result=result,
            regions=self.regions(sample, result),
            vlm_seconds=vlm_seconds,
            cache_seconds=cache_seconds,
        )

    def caption_now(self, sample: Sample) -> Caption:
        """The caption of a recording's next frame. It waits for encoder, judge and VLM."""
        vlm_seconds = computing = 0.0

        def compute(_: object) -> str | Answer:
            nonlocal vlm_seconds, computing
            asked = time.perf_counter()
            described = self.describe(sample.frame)
            vlm_seconds, computing = described.seconds, time.perf_counter() - asked
            return described.answer

        started = time.perf_counter()
        result = self.cache.get_or_compute(
            self.masked(sample.frame), compute, scope=self.scope, context=self.context
        )
        cache_seconds = time.perf_counter() - started - computing
        caption = self.caption(sample, result, cache_seconds, vlm_seconds)
        changed, self._previous = caption.text != self._previous, caption.text
        return replace(caption, changed=changed)
