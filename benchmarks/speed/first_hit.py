"""From the start of a process to its first hit. The job imports as little as a user's script."""

import time

from benchmarks.speed.sides import SIDES


def time_start(bench, side, folder, prompt):
    """The median run, after one that brings the files into the system's cache."""
    runs = []
    for _ in range(1 + bench.sizes.starts):
        command = {"side": side, "folder": folder, "prompt": prompt}
        started = time.time()
        hit = bench.run(first_hit, side != "multicache", **command)
        runs.append({"seconds": hit["time"] - started, "bytes": hit["bytes"]})
    return sorted(runs[1:], key=lambda run: run["seconds"])[bench.sizes.starts // 2]


def first_hit(side, folder, prompt):
    cache = SIDES[side](folder)
    if cache.get(prompt) is None:
        raise RuntimeError("The first request missed.")
    hit_at = time.time()
    from benchmarks.speed.timing import resident_bytes

    figures = {"time": hit_at, "bytes": resident_bytes()}
    cache.close()
    return figures
