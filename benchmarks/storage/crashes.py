"""Kill a writer at random moments, and check that all it was told is stored is there.

python -m benchmarks.storage.crashes [--kills 200] [--store sqlite|redis]

On Redis, every fourth kill takes the server too.
"""

import itertools
import logging
import multiprocessing
import random
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress

import click

from benchmarks.storage.encoders import Prompts
from benchmarks.storage.tally import passed
from multicache import Cache, StoreError
from multicache.stores import open_store
from tests.stores.servers import DURABLE, RedisServer

BATCH = 5
MATCHING = Prompts().matching()


def value_of(number):
    return f"answer {number} " * (3000 if number % 50 == 0 else 1 + number % 40)


def write_until_killed(location, round_, pipe):
    """Announces each write before it, and acknowledges it after."""
    dice, scope = random.Random(round_), f"round {round_}"
    with suppress(StoreError), Cache(location, text=MATCHING) as cache:
        for first in itertools.count(round_ * 1_000_000, BATCH):
            kind = dice.choice(["curate", "put", "put", "withdraw"])
            numbers = range(first, first + (BATCH if kind == "curate" else 1))
            pipe.send((kind, numbers))
            if kind == "curate":
                cache.curate([(str(n), value_of(n)) for n in numbers], scope=scope)
            else:
                cache.put(str(first), value_of(first), scope=scope, tags=[f"tag {first}"])
                if kind == "withdraw":
                    cache.invalidate(tag=f"tag {first}")
            pipe.send("done")


def crash(location, round_, dice, server):
    """The writes that were acknowledged, and the one that was under way."""
    heard, pipe = multiprocessing.Pipe(duplex=False)
    writer = multiprocessing.get_context("fork").Process(
        target=write_until_killed, args=(location, round_, pipe)
    )
    writer.start()
    pipe.close()
    messages = [heard.recv() for _ in range(dice.randint(1, 40))]
    time.sleep(dice.uniform(0, 0.02))
    if not writer.is_alive():
        raise RuntimeError("The writer stopped before it was killed.")
    if server and round_ % 4 == 0:
        server.process.kill()
    writer.kill()
    writer.join()
    if server and round_ % 4 == 0:
        server.restart()
    with suppress(EOFError), heard:
        while True:
            messages.append(heard.recv())
    under_way = messages.pop() if len(messages) % 2 else None
    return messages[::2], under_way


def check_writes(cache, round_, acknowledged, under_way, tally):
    def served(number):
        """By digest, which asks the store, and by meaning, which asks the index."""
        exact, variant = (
            cache.get(query, scope=f"round {round_}") for query in (str(number), f"{number} again")
        )
        tally["FAULT: store and index disagree"] += exact.value != variant.value
        tally["FAULT: wrong value"] += exact.hit and exact.value != value_of(number)
        return exact.hit

    for kind, numbers in acknowledged:
        present = sum(map(served, numbers))
        if kind == "withdraw":
            tally["FAULT: withdrawn answers back"] += present
        else:
            tally["FAULT: acknowledged answers lost"] += len(numbers) - present
    if under_way:
        numbers = under_way[1]
        tally["FAULT: writes half done"] += sum(map(served, numbers)) not in (0, len(numbers))


def check_store(location, server, tally):
    with closing(open_store(location)) as store:
        answers = list(store.answers(0))
        partitions = {answer.partition for answer in answers}
        keys = [member for partition in partitions for member in store.members(partition)]
        totals = store.totals()
        vectors = store.vectors([key.key_id for key in keys])
    counts = {len(answers), len(keys), len(vectors), totals.entries + totals.curated}
    tally["FAULT: answers, keys, vectors and totals disagree"] += len(counts) > 1
    if not server:
        with closing(sqlite3.connect(location)) as db:
            tally["FAULT: file damaged"] += db.execute("PRAGMA integrity_check").fetchone() != (
                "ok",
            )


def run(location, kills, server=None):
    dice, tally, rounds = random.Random(0), Counter(), []
    for round_ in range(1, kills + 1):
        with ExitStack() as stack:
            # Half the time a survivor follows the writer. Otherwise the store is opened cold.
            if round_ % 2:
                cache = stack.enter_context(Cache(location, text=MATCHING))
                cache.get("0", scope=f"round {round_}")
            acknowledged, under_way = crash(location, round_, dice, server)
            if not round_ % 2:
                cache = stack.enter_context(Cache(location, text=MATCHING))
            check_writes(cache, round_, acknowledged, under_way, tally)
        rounds.append((round_, acknowledged, under_way))
        tally.update(f"acknowledged: {kind}" for kind, _ in acknowledged)
        tally.update({"kills": 1, "kills inside a write": under_way is not None})
    with Cache(location, text=MATCHING) as cache:
        for outcome in rounds:
            check_writes(cache, *outcome, tally)
    check_store(location, server, tally)
    return tally


@click.command(help=__doc__)
@click.option("--kills", default=200)
@click.option("--store", type=click.Choice(["sqlite", "redis"]), default="sqlite")
def main(kills, store):
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        if store == "sqlite":
            tally = run(f"{folder}/cache.db", kills)
        else:
            with RedisServer(folder, *DURABLE) as server:
                tally = run(server.url, kills, server)
    sys.exit(not passed(store, tally))


if __name__ == "__main__":
    main()
