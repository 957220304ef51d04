"""Four processes of eight threads share a store. Redis is killed and restarted midway.

python -m benchmarks.storage.stress [--operations 100000] [--store KIND]...

Every answer names its scope, its tag and itself. Afterwards each hit is held against the
invalidations that had returned before its request began.
"""

import itertools
import logging
import multiprocessing
import random
import sys
import tempfile
import time
from bisect import bisect
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from time import monotonic_ns as now

import click

from benchmarks.storage.encoders import Prompts
from benchmarks.storage.tally import passed
from multicache import Answer, Cache, Matching, StoreError
from tests.stores.servers import DURABLE, RedisServer, eventually

PROCESSES, THREADS = 4, 8
SCOPES, TAGS, PROMPTS = 1000, 500, 8
MIX = {"get_or_compute": 550, "get": 300, "put": 100, "curate": 20, "invalidate": 30}
# Calls fail fast in an outage, and at full speed would use up the run.
OUTAGE_PACE = 0.1
KINDS = ["sqlite", "redis-durable", "redis-empty", "redis-snapshot"]

_fork = multiprocessing.get_context("fork")
_progress = _fork.Value("i", 0)


class Client:
    """One thread's calls, and its record of them. The clock is the same in every process."""

    def __init__(self, cache, name):
        self.cache, self.name, self.dice = cache, name, random.Random(name)
        self.serial = itertools.count()
        self.tally, self.made, self.hits, self.invalidations = Counter(), {}, [], []

    def run(self, operations):
        for kind in self.dice.choices(list(MIX), MIX.values(), k=operations):
            # A few scopes are busy, so that calls collide.
            scope = str(self.dice.randrange(self.dice.choice([10, SCOPES])))
            query = f"{self.dice.randrange(PROMPTS)} variant {self.dice.randrange(3)}"
            began = now()
            try:
                getattr(self, kind)(query, scope, f"tag {self.dice.randrange(TAGS)}")
            except Exception as error:
                refused = isinstance(error, StoreError) and not kind.startswith("get")
                self.tally[f"{kind} refused" if refused else "FAULT: requests failed"] += 1
                if not refused:
                    logging.exception(kind)
                time.sleep(OUTAGE_PACE)
            self.tally["operations"] += 1
            self.tally["operations over 5 s"] += now() - began > 5e9
            with _progress.get_lock():
                _progress.value += 1
        return self.tally, self.made, self.hits, self.invalidations

    def value(self, scope, tag, curated=False):
        return [f"{self.name}/{next(self.serial)}", scope, tag, curated]

    def get(self, query, scope, _):
        began = now()
        self.heard(self.cache.get(query, scope=scope), scope, began)

    def get_or_compute(self, query, scope, tag):
        def model(_):
            value = self.value(scope, tag)
            self.made[value[0]] = now()
            time.sleep(0.002)
            return Answer(value, [tag])

        began = now()
        self.heard(self.cache.get_or_compute(query, model, scope=scope), scope, began)

    def put(self, query, scope, tag):
        value = self.value(scope, tag)
        self.cache.put(query, value, scope=scope, tags=[tag])
        self.made[value[0]] = now()

    def curate(self, query, scope, tag):
        value = self.value(scope, tag, curated=True)
        self.cache.curate([(query, value)], scope=scope, tags=[tag])
        self.made[value[0]] = now()

    def invalidate(self, _, scope, tag):
        began = now()
        if self.dice.random() < 0.5:
            reach, removed = tag, self.cache.invalidate(tag=tag)
        else:
            reach, removed = scope, self.cache.invalidate(scope=scope)
        self.invalidations.append((reach, began, now()))
        self.tally["answers invalidated"] += removed

    def heard(self, result, scope, began):
        if result.cause == "store_error":
            self.tally["requests that met the outage"] += 1
            time.sleep(OUTAGE_PACE)
        if result.hit:
            self.hits.append((result.value, scope, began))


def work(location, process, operations):
    # Variants score about 0.9, so some are served, and some are judged and promoted.
    text = Matching(Prompts(), 0.9, 0.8, judge=lambda case: True, guard=False)
    with Cache(location, text=text, capacity=4000) as cache, ThreadPoolExecutor(THREADS) as pool:
        clients = [Client(cache, f"{process}.{thread}") for thread in range(THREADS)]
        records = list(pool.map(lambda client: client.run(operations), clients))
        stats = cache.stats()
    records[0][0].update({"promotions": stats.promotions, "store errors": stats.store_errors})
    return records


def audit(records):
    tally, made, invalidations = Counter(), {}, defaultdict(list)
    for own_tally, own_made, _, own_invalidations in records:
        tally.update(own_tally)
        made |= own_made
        for reach, began, returned in own_invalidations:
            invalidations[reach].append((began, returned))
    for spans in invalidations.values():
        spans.sort()
    for (name, scope, tag, curated), asked, began in (
        hit for record in records for hit in record[2]
    ):
        since = (made.get(name, float("inf")),)
        tally["hits"] += 1
        tally["FAULT: hits across scopes"] += scope != asked
        tally["FAULT: hits after their invalidation"] += any(
            returned < began
            for reach in ([tag] if curated else [tag, scope])
            for _, returned in invalidations[reach][bisect(invalidations[reach], since) :]
        )
    return tally


def run(location, operations, server=None, snapshot=False, outage=3):
    _progress.value = 0
    share = -(-operations // (PROCESSES * THREADS))
    with ProcessPoolExecutor(PROCESSES, _fork) as pool:
        workers = [pool.submit(work, location, process, share) for process in range(PROCESSES)]

        def reach(part):
            eventually(lambda: _progress.value > part * operations or workers[0].done(), 3600)

        if server:
            reach(0.45)
            if snapshot:
                server.client.save()
            reach(0.5)
            server.kill()
            time.sleep(outage)
            server.start()
        restarted = now()
        records = [record for worker in workers for record in worker.result()]
    tally = audit(records)
    if server:
        later = sum(began > restarted for record in records for *_, began in record[2])
        tally.update({"hits after the restart": later, "FAULT: never recovered": not later})
    else:
        tally["FAULT: writes refused"] = sum(tally[f"{kind} refused"] for kind in MIX)
    return tally


@click.command(help=__doc__)
@click.option("--operations", default=100_000)
@click.option("--store", "kinds", type=click.Choice(KINDS), multiple=True, default=KINDS)
def main(operations, kinds):
    logging.disable(logging.WARNING)
    outcomes = []
    for kind in kinds:
        with tempfile.TemporaryDirectory() as folder:
            if kind == "sqlite":
                tally = run(f"{folder}/cache.db", operations)
            else:
                with RedisServer(folder, *(DURABLE if kind == "redis-durable" else ())) as server:
                    tally = run(server.url, operations, server, kind == "redis-snapshot")
        outcomes.append(passed(kind, tally))
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
