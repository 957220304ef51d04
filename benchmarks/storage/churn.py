"""Recall, memory and file size while a full cache is replaced again and again.

python -m benchmarks.storage.churn [--capacity 50000] [--turnovers 10] [--vectors prompts|frames]

Recall is the share of variants of live entries for which `get` names the nearest entry that an
exact search finds. Memory is the process's resident size, at its least and most in the turnover.
"""

import random
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import psutil

from benchmarks.storage.encoders import Frames, Prompts
from multicache import Cache

PROBES, STRIDE, TARGET = 1000, 1000, 0.99


def settle(cache):
    """Real traffic leaves time for graphs to grow. Without it the search would be the exact one."""
    cache.get("0 keeps the scope loaded")
    cache._runtime.lanes.named("text").tiers.settle()


def recall(cache, encoder, dice):
    live = [entry.query for entry in cache.entries()]
    probes = [f"{query} variant" for query in dice.choices(live, k=PROBES)]
    vectors, best = encoder.encode(probes), np.full(PROBES, -1.0)
    for start in range(0, len(live), 500):
        best = np.maximum(best, (vectors @ encoder.encode(live[start : start + 500]).T).max(1))
    found = np.array([cache.get(probe).similarity or 0 for probe in probes])
    return float(np.mean(found >= best - 2e-6))


@click.command(help=__doc__)
@click.option("--capacity", default=50_000)
@click.option("--turnovers", default=10)
@click.option("--vectors", type=click.Choice(["prompts", "frames"]), default="prompts")
def main(capacity, turnovers, vectors):
    encoder, dice = Prompts() if vectors == "prompts" else Frames(), random.Random(0)
    shares = []
    print("turnover  recall  memory (MB)  file (MB)")
    with (
        tempfile.TemporaryDirectory() as folder,
        Cache(f"{folder}/cache.db", text=encoder.matching(), capacity=capacity) as cache,
    ):
        for turnover in range(turnovers + 1):
            memory = []
            for number in range(turnover * capacity, (turnover + 1) * capacity):
                cache.put(str(number), f"answer {number} " * dice.randint(5, 60))
                if (number + 1) % min(STRIDE, capacity) == 0:
                    settle(cache)
                    memory.append(psutil.Process().memory_info().rss / 1e6)
            shares.append(recall(cache, encoder, dice))
            size = Path(folder, "cache.db").stat().st_size / 1e6
            spread = f"{min(memory):.0f}-{max(memory):.0f}"
            print(f"{turnover:8}  {shares[-1]:6.3f}  {spread:>11}  {size:9.1f}", flush=True)
    sys.exit(min(shares) < TARGET)


if __name__ == "__main__":
    main()
