"""Near misses against a learned rule that Banking77 has trained: python -m benchmarks.warm_traps"""

import argparse
import re
import tempfile
from pathlib import Path

from benchmarks.near_misses import PAIRS, SAME_ANSWER, rows, share
from benchmarks.text_reuse import ENCODER, trace
from multicache import Cache, Matching
from multicache.evaluation import Oracle
from multicache.policy import learned

WARM_UP, LATER = 6000, 2000
KEYED = ("exact", "promoted")
EDITS = {
    "negated": (r"\bI (want|need|would like)\b", lambda found: "I don't want"),
    "no longer negated": (r"\b(is|was|has|did|does)(?:n't| not)\b", lambda found: found[1]),
    "another number": (r"\d+", lambda found: str(int(found[0]) + 7)),
    "another place": (r"\b(?:US|EU|UK|China|France|Europe)\b", lambda found: "Brazil"),
    "the opposite": (r"\b(activate|freeze|unblock|accept)\b", lambda found: OPPOSITES[found[1]]),
}
OPPOSITES = {"activate": "deactivate", "freeze": "unfreeze", "unblock": "block", "accept": "refuse"}


def warm_up(store, requests):
    with Cache(store, text=Matching(ENCODER, judge=Oracle(requests))) as cache:
        for request in requests[:WARM_UP]:
            cache.get_or_compute(request.prompt, lambda _, value=request.value: value)
            cache.drain()
        for number, pair in enumerate(rows(PAIRS / "aside.tsv")):
            cache.put(pair["cached"], "answer", scope=str(number))


def report(store, requests):
    # Read-only, so that the rule stays as the trace left it; and as bold as with its judge alive.
    learned._MOST_UNANSWERED = float("inf")
    with Cache(store, text=Matching(ENCODER, judge=Oracle(requests)), read_only=True) as cache:
        unseen = [cache.get(request.prompt).hit for request in requests[WARM_UP:][:LATER]]
        print("Later prompts of the trace:", share(unseen))
        served = {True: [], False: []}
        for number, pair in enumerate(rows(PAIRS / "aside.tsv")):
            hit = cache.get(pair["query"], scope=str(number)).hit
            served[pair["kind"] in SAME_ANSWER].append(hit)
        print(f"Pairs kept aside: same answer {share(served[True])}, traps {share(served[False])}")
        stored = [r for r in requests[:WARM_UP] if cache.get(r.prompt).cause in KEYED]
        for name, (pattern, edit) in EDITS.items():
            traps = [(re.sub(pattern, edit, r.prompt, count=1), r) for r in stored]
            same = [cache.get(trap).value == r.value for trap, r in traps if trap != r.prompt]
            print(f"A stored prompt, {name}, gets its answer: {share(same)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    requests = trace(parser.parse_args().data, "banking77")
    with tempfile.TemporaryDirectory() as folder:
        warm_up(Path(folder, "cache.db"), requests)
        report(Path(folder, "cache.db"), requests)


if __name__ == "__main__":
    main()
