"""Timing one caller, many threads and many tasks."""

import asyncio
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

CALLERS = 32
_TICK = 0.005
_QUIET = 1.5


def latency(call, inputs):
    """The median and 99th percentile in seconds, and the share of calls that returned something."""
    seconds, hits = [], 0
    for each in inputs:
        start = time.perf_counter()
        result = call(each)
        seconds.append(time.perf_counter() - start)
        hits += result is not None
    return {"median": statistics.median(seconds), "p99": p99(seconds), "hits": hits / len(seconds)}


def p99(seconds):
    return statistics.quantiles(seconds, n=100, method="inclusive")[-1]


def in_threads(call, inputs):
    """Seconds per completed call, that is, the inverse of the throughput."""
    start = time.perf_counter()
    with ThreadPoolExecutor(CALLERS) as pool:
        calls = [pool.submit(call, each) for each in inputs]
    failed = sum(each.exception() is not None for each in calls)
    return {"each": (time.perf_counter() - start) / (len(calls) - failed), "failed": failed}


async def in_tasks(call, inputs):
    """The same on an event loop, with the longest time for which that loop stood still."""
    remaining, failures, stalls = iter(inputs), [], []

    async def caller():
        for each in remaining:
            try:
                await call(each)
            except Exception as error:
                failures.append(error)
            await asyncio.sleep(0)  # As a server does between two requests.

    async def watch():
        while True:
            before = time.perf_counter()
            await asyncio.sleep(_TICK)
            stalls.append(time.perf_counter() - before - _TICK)

    watcher = asyncio.create_task(watch())
    start = time.perf_counter()
    await asyncio.gather(*(caller() for _ in range(CALLERS)))
    each = (time.perf_counter() - start) / (len(inputs) - len(failures))
    await asyncio.sleep(2 * _TICK)
    watcher.cancel()
    return {"each": each, "failed": len(failures), "stall": max(stalls)}


def wait_until_idle():
    """Let background work end, such as the building of an index. Returns when it ended."""
    ended = time.perf_counter()
    while time.perf_counter() - ended < _QUIET:
        before = time.process_time()
        time.sleep(0.1)
        if time.process_time() - before > 0.015:
            ended = time.perf_counter()
    return ended


def resident_bytes():
    import psutil

    return psutil.Process().memory_info().rss
