"""The cache against itself, as entries, scopes and prompts grow."""

import random
import time
from pathlib import Path

import numpy as np

from benchmarks.speed.sides import WIDTH, Multicache, Precomputed
from benchmarks.speed.table import alone, growth, show
from benchmarks.speed.timing import latency, resident_bytes, wait_until_idle
from benchmarks.speed.workload import Workload, answer

_PER_TOPIC = 20
_PER_SCOPE = 10
_CHUNK = 50_000
_WORDS = (10, 100, 2_000)


def entries(bench, counts=None):
    counts = counts or bench.sizes.generated
    base, *larger = (_generated(bench, 1, count) for count in counts)
    for count, run in zip(counts[1:], larger, strict=True):
        work = f"Lookup without the encoder, {count:,} entries"
        yield growth(work, run["median"], f"{counts[0]:,}", base["median"], 3, _hits(run))
    count, run = counts[-1], larger[-1]
    per_key = (run["bytes"] - base["bytes"]) / (count - counts[0])
    yield alone(f"Memory per text key, {count:,} entries", per_key, 3000, kind="bytes")
    notes = (
        f"the index is ready after {show(run['idle'])}; until then {show(run['early'])} a lookup"
    )
    limit = 3 if count <= 100_000 else None
    yield alone(f"Reopening {count:,} entries, to a first semantic hit", run["first"], limit, notes)


def scopes(bench):
    counts = bench.sizes.scopes
    base, *larger = (_generated(bench, count, _PER_SCOPE) for count in counts)
    for count, run in zip(counts[1:], larger, strict=True):
        work = f"Lookup without the encoder, {count:,} scopes of {_PER_SCOPE} entries"
        notes = f"{_hits(run)}; a scope's first lookup: {show(run['early'])}"
        yield growth(work, run["median"], f"{counts[0]} scope", base["median"], 3, notes)


def words(bench):
    for length in _WORDS:
        job = {"folder": bench.folder(), "length": length}
        run = bench.measure(time_words, "multicache", precompute=False, **job)
        lookup = bench.measure(time_words, "multicache", precompute=True, **job)
        notes = f"{show(lookup['median'])} without the encoder; {_hits(run)}"
        yield alone(f"New prompt of {length:,} words", run["median"], notes=notes)


class Generated(Precomputed):
    """Topics of 20 entries, about 0.7 alike, and questions about 0.96 like their entry."""

    fingerprint = "generated"

    def add_entries(self, numbers, asked=False):
        prompts = [f"how can I {_name(n // _PER_TOPIC)} my {_name(n)}" for n in numbers]
        vectors = [_noise(0, n // _PER_TOPIC) + 0.65 * _noise(1, n) for n in numbers]
        if asked:
            # Each wording is new to the cache, and differs in nothing that the guard minds.
            prompts = [
                prompt + " " * (1 + turn % 50) + "?" + " " * (turn // 50)
                for turn, prompt in enumerate(prompts)
            ]
            vectors = [vector + 0.35 * _noise(2, turn) for turn, vector in enumerate(vectors)]
        self.add(prompts, np.array(vectors))
        return prompts


def fill_generated(store, scopes, each):
    from multicache import Cache, Matching

    encoder = Generated()
    with Cache(store, text=Matching(encoder=encoder)) as cache:
        for scope in range(scopes):
            numbers = range(scope * each, (scope + 1) * each)
            for start in range(0, each, _CHUNK):
                prompts = encoder.add_entries(numbers[start : start + _CHUNK])
                cache.curate([(prompt, answer(prompt)) for prompt in prompts], scope=str(scope))
                encoder.vectors.clear()


def time_generated(store, scopes, each, requests):
    from multicache import Cache, Matching

    # The same scopes twice: the first visit to a scope loads its index.
    visited = random.Random(7).choices(range(scopes), k=requests)
    choose = random.Random(8).randrange
    numbers = [scope * each + choose(each) for scope in [0, *visited[:100], *visited]]
    encoder = Generated()
    questions = list(zip(encoder.add_entries(numbers, asked=True), numbers, strict=True))

    started = time.perf_counter()
    with Cache(store, text=Matching(encoder=encoder)) as cache:

        def ask(question):
            prompt, number = question
            return cache.get(prompt, scope=str(number // each)).value

        if ask(questions[0]) is None:
            raise RuntimeError("The first request missed.")
        figures = {"first": time.perf_counter() - started}
        figures["early"] = latency(ask, questions[1:101])["median"]
        figures["idle"] = wait_until_idle() - started
        for scope in set(visited):
            cache.get(questions[0][0], scope=str(scope))
        return figures | latency(ask, questions[101:]) | {"bytes": resident_bytes()}


def time_words(side, data, sizes, folder, length, precompute):
    """Each question is a stored prompt with one more word. The first run fills the cache."""
    vocabulary = " ".join(Workload(data, sizes).prompts).split()
    stored = [" ".join(vocabulary[n * length : (n + 1) * length]) for n in range(50)]
    asked = [f"Please, {prompt}" for prompt in stored]
    cache = Multicache(folder, precomputed=asked if precompute else None)
    if not precompute:
        cache.fill(stored)
    figures = latency(cache.get, asked)
    cache.close()
    return figures


def _generated(bench, scopes, each):
    shape = {"store": str(Path(bench.folder(), "cache.db")), "scopes": scopes, "each": each}
    bench.run(fill_generated, **shape)
    return bench.run(time_generated, requests=bench.sizes.requests, **shape)


def _noise(*seed):
    return np.random.default_rng(seed).standard_normal(WIDTH, np.float32)


def _name(number):
    """A word for each number, because the guard treats digits apart."""
    return "".join("bdfgklmprt"[int(digit)] + "aeiou"[int(digit) % 5] for digit in f"{number:03}")


def _hits(run):
    return f"hits: {run['hits']:.0%}"
