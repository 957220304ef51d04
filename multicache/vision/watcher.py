"""Captioning one live camera, without ever making its frames wait.

Three threads call in. The reader offers frames; `check_frames` asks the cache about them; and
`describe_misses` takes to the VLM those that the cache could not answer.
"""

import time
from collections.abc import Sequence
from threading import Condition, Event

from multicache.errors import MissingExtraError, SettingError
from multicache.vision.backlog import Backlog, Waiting
from multicache.vision.captions import Caption, Status
from multicache.vision.feed import Feed
from multicache.vision.guard import changed_regions
from multicache.vision.outbox import Outbox
from multicache.vision.pixels import Box
from multicache.vision.sources import Outage, Sample
from multicache.vision.timeline import Timeline

MOST_UNCHECKED = 4
MOST_MISSES = 16
_QUICK_LOOKUP = 0.2
_TRIES = 5
_FIRST_RETRY, _LONGEST_RETRY = 0.25, 8.0
_HUNG_VLM = 300.0
_LONGEST_OUTAGE = 600.0


class Watcher:
    def __init__(self, feed: Feed, outbox: Outbox, stop: Event) -> None:
        self._feed, self._outbox, self._stop = feed, outbox, stop
        self._state = Condition()
        self._timeline = Timeline()
        self._unchecked, self._misses = Backlog(MOST_UNCHECKED), Backlog(MOST_MISSES)
        self._checking: Waiting | None = None
        self._describing: Waiting | None = None
        self._describing_since = 0.0
        self._skipped_ahead = True
        self._stored = 0
        self._newest = 0.0
        self._cache_failure: str | None = None
        self._vlm_failure: str | None = None
        self._ended = False

    def offer(self, arrival: Sample | Outage) -> None:
        self._newest = arrival.time
        if isinstance(arrival, Outage):
            with self._state:
                self._report(arrival, "offline", str(arrival.error))
            return
        frame = Waiting(arrival, self._feed.masked(arrival.frame))
        with self._state:
            if self._checking and arrival.time - self._checking.sample.time > _QUICK_LOOKUP:
                self._report_unanswered(arrival, "The cache is still checking earlier frames.")
            self._unchecked.add(frame)
            self._state.notify_all()

    def end(self) -> None:
        """No more frames will come. The threads finish what is left, unless `stop` is set."""
        with self._state:
            self._ended = True
            self._state.notify_all()

    def check_frames(self) -> None:
        last_miss = None
        regions: Sequence[Box] = ()
        while frame := self._next_unchecked():
            with self._state:
                in_flight = last_miss is self._describing or last_miss in self._misses.frames
                stored = self._stored
            if last_miss and in_flight and not changed_regions(frame.seen, last_miss.seen):
                with self._state:
                    self._report_unanswered(frame.sample, "This scene waits for the VLM.", regions)
                continue
            last_miss = None
            if self._is_miss(frame):
                last_miss = frame
                assert frame.lookup is not None
                regions = self._feed.regions(frame.sample, frame.lookup.result)
                with self._state:
                    self._report_unanswered(frame.sample, frame.lookup.result.reason, regions)
                    if stored != self._stored:
                        frame.lookup = None
                    self._misses.add(frame)
                    self._state.notify_all()

    def describe_misses(self) -> None:
        delay, failures = _FIRST_RETRY, 0
        while frame := self._next_miss():
            if frame.lookup is None and not self._is_miss(frame):
                continue
            if self._described(frame):
                delay, failures = _FIRST_RETRY, 0
            elif (failures := failures + 1) >= _TRIES and self._ended:
                with self._state:
                    while self._misses.frames:
                        self._give_up(self._misses.frames.pop(0))
            else:
                self._stop.wait(delay)
                delay = min(2 * delay, _LONGEST_RETRY)

    def _next_unchecked(self) -> Waiting | None:
        self._outbox.wait_for_room()
        with self._state:
            self._checking = None
            self._state.notify_all()
            self._state.wait_for(lambda: self._unchecked.frames or self._ended)
            if self._unchecked.frames and not self._stop.is_set():
                self._checking = self._unchecked.take_next()
            return self._checking

    def _next_miss(self) -> Waiting | None:
        """The oldest of the least tried, but every other time the present scene, if it waits."""
        self._outbox.wait_for_room()
        with self._state:
            self._describing = None
            self._state.wait_for(lambda: self._misses.frames or self._nothing_will_miss())
            if (frames := self._misses.frames) and not self._stop.is_set():
                present = frames[-1].sample.time > self._timeline.time
                self._skipped_ahead = present and not self._skipped_ahead
                least_tried = min(frames, key=lambda frame: frame.failures)
                self._describing = frames[-1] if self._skipped_ahead else least_tried
                frames.remove(self._describing)
                self._describing_since = time.monotonic()
            return self._describing

    def _nothing_will_miss(self) -> bool:
        checked = not (self._unchecked.frames or self._checking)
        return self._ended and (checked or self._stop.is_set())

    def _is_miss(self, frame: Waiting) -> bool:
        """Ask the cache. A hit or a failure is reported here."""
        feed, started = self._feed, time.perf_counter()
        try:
            frame.lookup = feed.cache.lookup(frame.seen, scope=feed.scope, context=feed.context)
        except MissingExtraError, SettingError:
            raise
        except Exception as error:
            with self._state:
                self._cache_failure = f"The cache failed: {error}"
                self._report(frame.sample, "error", self._cache_failure)
            return False
        frame.cache_seconds += time.perf_counter() - started
        result = frame.lookup.result
        with self._state:
            self._cache_failure = None
            if result.hit:
                self._place(frame, feed.caption(frame.sample, result, frame.cache_seconds))
        return not result.hit

    def _described(self, frame: Waiting) -> bool:
        assert frame.lookup is not None
        try:
            described = self._feed.describe(frame.sample.frame)
            if self._stop.is_set():  # The caller may have closed the cache by now.
                return False
            result = frame.lookup.store(described.answer)
        except MissingExtraError:
            raise
        except Exception as error:
            with self._state:
                self._retry_later(frame, f"The VLM failed: {type(error).__name__}: {error}")
            return False
        caption = self._feed.caption(frame.sample, result, frame.cache_seconds, described.seconds)
        with self._state:
            self._vlm_failure = None
            self._stored += 1
            for miss in self._misses.frames:
                miss.lookup = None
            self._place(frame, caption)
        return True

    def _retry_later(self, frame: Waiting, failure: str) -> None:
        """A frame waits out an outage, but not a VLM that refuses just this frame."""
        self._vlm_failure = failure
        if not frame.failures:
            frame.stored_at_first_failure = self._stored
            self._report(frame.sample, "error", failure, reused=False)
        frame.failures += 1
        frame.lookup = None
        refused = self._stored > frame.stored_at_first_failure
        too_old = self._newest - frame.sample.time > _LONGEST_OUTAGE
        if frame.failures >= _TRIES and (refused or too_old):
            self._give_up(frame)
        else:
            self._misses.add(frame)

    def _give_up(self, frame: Waiting) -> None:
        reason = f"This frame gets no caption. {self._vlm_failure}"
        self._report(frame.sample, "error", reason, reused=False)

    def _place(self, frame: Waiting, caption: Caption) -> None:
        others = (*self._misses.frames, self._describing, self._checking)
        open_times = [other.sample.time for other in others if other and other is not frame]
        for placed in self._timeline.place(caption, open_times):
            self._outbox.put(placed)

    def _report_unanswered(self, sample: Sample, reason: str, regions: Sequence[Box] = ()) -> None:
        failure = self._cache_failure or self._vlm_failure
        if self._describing and time.monotonic() - self._describing_since > _HUNG_VLM:
            failure = f"The VLM has not answered for {_HUNG_VLM:.0f} s."
        self._report(sample, "error" if failure else "pending", failure or reason, regions)

    def _report(
        self,
        arrival: Sample | Outage,
        status: Status,
        reason: str,
        regions: Sequence[Box] = (),
        reused: bool = True,
    ) -> None:
        self._outbox.put(
            Caption(
                text=self._timeline.text,
                time=arrival.time,
                frame=arrival.frame if isinstance(arrival, Sample) else None,
                source=self._feed.name,
                status=status,
                reused=reused,
                reason=reason,
                clock=arrival.clock,
                regions=regions,
            )
        )
