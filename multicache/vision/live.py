"""The threads behind a stream that has a live source."""

import atexit
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from threading import Condition, Event, Thread
from weakref import WeakSet

from multicache.vision.captions import Caption
from multicache.vision.decoding import NoSuchSource
from multicache.vision.feed import Feed
from multicache.vision.outbox import Outbox
from multicache.vision.sources import Outage, Reader, Sample
from multicache.vision.watcher import Watcher

_WAIT_AT_CLOSE, _WAIT_AT_EXIT = 1.0, 10.0


class _Stopped(BaseException):
    """Ends a thread that waited for the VLM while the stream was closed."""


class Turns:
    """The queue for the VLM: first come, first served, and each camera holds one place at most."""

    def __init__(self) -> None:
        self._moved = Condition()
        self._queue: deque[object] = deque()
        self._closed = False

    @contextmanager
    def take(self) -> Iterator[None]:
        place = object()
        try:
            with self._moved:
                self._queue.append(place)
                self._moved.wait_for(lambda: self._closed or self._queue[0] is place)
                if self._closed:
                    raise _Stopped
            yield
        finally:
            with self._moved:
                self._queue.remove(place)
                self._moved.notify_all()

    def close(self) -> None:
        with self._moved:
            self._closed = True
            self._moved.notify_all()


class LiveStream:
    def __init__(self, sources: Sequence[tuple[Reader, Feed]], turns: Turns) -> None:
        self._sources, self._turns = sources, turns
        self._stop = Event()
        self._outbox = Outbox(len(sources))
        self._watchers = [Watcher(feed, self._outbox, self._stop) for _, feed in sources]
        self._threads: list[Thread] = []

    def captions(self) -> Generator[Caption]:
        _streams.add(self)
        started = time.monotonic()
        try:
            for (reader, feed), watcher in zip(self._sources, self._watchers, strict=True):
                self._start(partial(self._read, reader, feed, watcher, started))
            yield from self._outbox
        finally:
            self.close(_WAIT_AT_CLOSE)

    def close(self, patience: float) -> None:
        self._stop.set()
        self._outbox.close()
        self._turns.close()
        for watcher in self._watchers:
            watcher.end()
        deadline = time.monotonic() + patience
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _read(self, reader: Reader, feed: Feed, watcher: Watcher, started: float) -> None:
        workers = [self._start(watcher.check_frames), self._start(watcher.describe_misses)]
        with closing(reader.arriving(self._stop, started)) as arriving:
            for number, arrival in enumerate(arriving):
                if self._stop.is_set():
                    break
                error = arrival.error if isinstance(arrival, Outage) else None
                if isinstance(error, NoSuchSource) and number == 0 and len(self._sources) == 1:
                    raise error
                if isinstance(arrival, Sample) and arrival.clock is None:
                    self._outbox.wait_for_room()
                    self._outbox.put(feed.caption_now(arrival))
                else:
                    watcher.offer(arrival)
        watcher.end()
        for worker in workers:
            worker.join()
        self._outbox.finish_source()

    def _start(self, work: Callable[[], None]) -> Thread:
        def run() -> None:
            try:
                work()
            except BaseException as error:
                self._outbox.close(error)

        thread = Thread(target=run, name="multicache-camera", daemon=True)
        thread.start()
        self._threads.append(thread)
        return thread


_streams: WeakSet[LiveStream] = WeakSet()


@atexit.register
def _close_streams() -> None:
    """Python aborts if it shuts down under a thread that is inside a model."""
    for stream in list(_streams):
        stream.close(_WAIT_AT_EXIT)
