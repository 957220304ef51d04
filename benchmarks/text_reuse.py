"""Hits against wrong answers on public traces: python -m benchmarks.text_reuse [SCENARIO ...]"""

import argparse
import csv
import random
import statistics
import time
from functools import cache
from pathlib import Path

from multicache import Cache, Matching
from multicache.evaluation import EmbedOnce, Oracle, Request, read_trace, replay, split_history
from multicache.evaluation.comparison import KRITES

# The best fixed threshold at no more than 1% wrong, found in hindsight by `multicache replay`.
TRACES = {"banking77": 0.91, "clinc150": 0.83}
ENCODER = EmbedOnce("minilm")


@cache
def trace(data, name):
    requests = quora(data) if name == "quora" else read_trace(data / "text" / f"{name}.csv")
    ENCODER.encode([request.prompt for request in requests])
    return requests


def quora(data):
    """Every question of the pairs, shuffled. Those marked as duplicates share a label."""
    with (data / "text" / "quora_pairs.csv").open(newline="", encoding="utf-8") as file:
        pairs = [row for row in csv.DictReader(file) if row["a"].strip() and row["b"].strip()]
    groups = {question: {question} for row in pairs for question in (row["a"], row["b"])}
    for row in pairs:
        if row["same"] == "1":
            joined = groups[row["a"]] | groups[row["b"]]
            groups.update(dict.fromkeys(joined, joined))
    return shuffled([Request(question, min(group)) for question, group in groups.items()], 0)


def shuffled(requests, seed):
    return random.Random(seed).sample(requests, len(requests))


def reworded(requests):
    """No two answers are equal, as with a chat model, so only the judge can relate them."""
    return [each._replace(answer=f"{each.label} {n}") for n, each in enumerate(requests)]


def topics_change(requests):
    """Half of the labels come first, and then only the other half."""
    early = set(shuffled(sorted({request.label for request in requests}), 0)[::2])
    return sorted(requests, key=lambda request: request.label not in early)


def noisy(oracle):
    chance = random.Random(0).random
    return lambda case: chance() >= 0.1 if oracle(case) else chance() < 0.02


def dies_halfway(requests):
    answered = {request.prompt for request in requests[: len(requests) * 6 // 10]}

    def wrap(oracle):
        def judge(case):
            if case.query not in answered:
                raise ConnectionError("the benchmark has stopped the judge")
            return oracle(case)

        return judge

    return wrap


def row(name, scenario, requests, judge=lambda oracle: oracle, cold=False, **settings):
    curated, rest = ([], requests) if name == "quora" else split_history(requests)
    matching = Matching(ENCODER, judge=judge and judge(Oracle(requests)), **settings)
    run = replay(rest, matching, [] if cold else curated)
    hits, vetted, wrong, judged = (
        count / run.requests for count in (run.hits, run.curated, run.wrong, run.judged)
    )
    estimate = run.stats.estimated_error
    shown = "{:.2%} ({:.2%} to {:.2%})".format(*estimate) if estimate else ""
    cells = f"{hits:.1%} | {vetted:.1%} | {wrong:.2%} | {judged:.1%} | {shown}"
    print(f"| {name} | {scenario} | {cells} |", flush=True)


def baselines(name, requests):
    fixed = {"threshold": TRACES[name], **KRITES}
    row(name, f"fixed threshold, {TRACES[name]}", requests, judge=None, **fixed)
    row(name, "Krites as published", requests, **fixed)
    row(name, "defaults, no judge", requests, judge=None)


def defaults(name, requests):
    row(name, "defaults", requests)
    row(name, "no two answers equal", reworded(requests))


def shuffles(name, requests):
    for seed in (1, 2, 3):
        row(name, f"shuffle {seed}", shuffled(requests, seed))


def budgets(name, requests):
    for budget in (0.005, 0.02):
        row(name, f"budget {budget:.1%}", requests, error_budget=budget)


def changes(name, requests):
    row(name, "nothing curated", requests, cold=True)
    row(name, "topics change halfway", topics_change(requests))


def judges(name, requests):
    row(name, "noisy judge", requests, judge=noisy)
    row(name, "noisy judge, no two answers equal", reworded(requests), judge=noisy)
    row(name, "judge dies halfway", requests, judge=dies_halfway(requests))


def latency(name, requests):
    """The serving path of Krites as published, beside a judge that takes a second a call."""
    curated, rest = split_history(requests)
    caches = {
        label: Cache(text=Matching("minilm", TRACES[name], judge=judge, **KRITES))
        for label, judge in (("no judge", None), ("slow judge", lambda _: bool(time.sleep(1))))
    }
    times = {label: [] for label in caches}
    for each in caches.values():
        each.curate([(request.prompt, request.value) for request in curated])
    for request in rest[:2000]:
        for label in shuffled(list(caches), request.prompt):
            started = time.perf_counter()
            caches[label].get_or_compute(request.prompt, lambda _, value=request.value: value)
            times[label].append(1000 * (time.perf_counter() - started))
    for label, taken in times.items():
        median, p99 = statistics.median(taken), statistics.quantiles(taken, n=100)[-1]
        print(f"{name}, {label}: median {median:.2f} ms, p99 {p99:.2f} ms")
        caches[label].close()


SCENARIOS = {
    each.__name__: each
    for each in (baselines, defaults, shuffles, budgets, changes, judges, latency)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", help=f"of {', '.join(SCENARIOS)}; default: all")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--traces", nargs="+", choices=[*TRACES, "quora"])
    options = parser.parse_args()
    print("| Trace | Scenario | Hits | Curated | Wrong | Judged | Own estimate of wrong |")
    print("|---|---|---|---|---|---|---|")
    for name in options.traces or [*TRACES, "quora"]:
        requests = trace(options.data, name)
        if name == "quora":
            row(name, "defaults, no judge", requests, judge=None)
        for scenario in ["defaults"] if name == "quora" else options.scenarios or SCENARIOS:
            SCENARIOS[scenario](name, requests)


if __name__ == "__main__":
    main()
