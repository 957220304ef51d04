"""The prompts and answers that every side gets."""

import csv
import itertools
import random
from pathlib import Path
from typing import NamedTuple

TRACES = ("text/banking77.csv", "text/clinc150.csv")
_OPENINGS = ("", "Hello, ", "Quick question: ")


class Sizes(NamedTuple):
    entries: int
    warm_up: int
    """Unseen prompts that are asked first. Their verdicts train the learned rule."""
    requests: int
    starts: int
    curated: int
    generated: tuple[int, ...]
    """Numbers of entries with generated vectors."""
    scopes: tuple[int, ...]


FULL = Sizes(10_000, 2_000, 1_000, 3, 20_000, (1_000, 10_000, 100_000), (1, 100, 10_000))
QUICK = Sizes(500, 1_000, 100, 1, 500, (1_000, 5_000), (1, 100))


class Workload:
    """Two public traces, shuffled together and cut into parts that share no prompt."""

    def __init__(self, data, sizes):
        self.sizes = Sizes(*sizes)
        self.labels = {}
        for trace in TRACES:
            with Path(data, trace).open(encoding="utf-8", newline="") as file:
                self.labels |= {row["prompt"]: row["label"] for row in csv.DictReader(file)}
        self.prompts = random.Random(7).sample(list(self.labels), len(self.labels))
        rest = iter(self.prompts)
        self.stored, self.warm_up, self.unseen = (
            list(itertools.islice(rest, count))
            for count in (self.sizes.entries, self.sizes.warm_up, self.sizes.requests)
        )
        self.repeats = random.Random(8).choices(self.stored, k=self.sizes.requests)
        # For servers and adapters, which are filled one request at a time. A trailing space makes
        # a prompt no exact repeat, so it is encoded, searched for and guarded.
        few = self.stored[: self.sizes.requests // 2]
        self.hits = {"repeats": few, "semantic hits": [f"{prompt} " for prompt in few]}

    def many(self, count):
        """More prompts than the traces hold: later rounds add an opening."""
        prompts = (opening + prompt for opening in _OPENINGS for prompt in self.prompts)
        return list(itertools.islice(prompts, count))

    def judge(self, case):
        """A judge that takes no time, so that only the cache's own work is measured."""
        return self.labels[case.query] == self.labels[case.cached_query]


def answer(prompt):
    """About 400 characters, and different for each prompt."""
    return f"You asked: {prompt} " + "Open Settings, choose Account and follow the steps. " * 7
