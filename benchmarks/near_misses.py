"""What default text matching serves with no judge, and what the local judge approves.

Each pair gets a scope of its own in a real cache: one prompt is stored, the other looked up.
The pairs in pairs/ are model-written and model-labelled.
"""

import argparse
import csv
import random
from collections import defaultdict
from pathlib import Path

import numpy as np

from multicache import Cache, Case, Matching
from multicache.encoding import CheckedEncoder
from multicache.evaluation.traces import read_trace
from multicache.text import LocalJudge

PAIRS = Path(__file__).with_name("pairs")
LIGHT_EDITS = ("case", "typo", "politeness", "synonym")
SAME_ANSWER = (*LIGHT_EDITS, "paraphrase")
TRACES = ("banking77", "clinc150")
JUDGED = 100
"""Pairs from each trace for the local judge: half with the same label, half not."""


def rows(path):
    tabs = {"delimiter": "\t", "quoting": csv.QUOTE_NONE} if path.suffix == ".tsv" else {}
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, **tabs))


def share(flags):
    return f"{sum(flags)}/{len(flags)} ({np.mean(flags):.1%})"


def served(pairs, matching):
    with Cache(text=matching) as cache:
        for number, (cached, query) in enumerate(pairs):
            cache.put(cached, "answer", scope=str(number))
            yield cache.get(query, scope=str(number)).hit


def report(name, labelled, encoder):
    """`labelled` holds (groups, cached prompt, query)."""
    pairs = [(cached, query) for _, cached, query in labelled]
    groups = defaultdict(lambda: ([], []))
    for column, guard in enumerate((True, False)):
        hits = served(pairs, Matching(encoder=encoder, guard=guard))
        for (names, *_), hit in zip(labelled, hits, strict=True):
            for group in names:
                groups[group][column].append(hit)
    print(f"\n{name:28}{'defaults':20}no guard")
    for group, (guarded, bare) in sorted(groups.items()):
        print(f"  {group:26}{share(guarded):20}{share(bare)}")


def groups_of(kind):
    if kind not in SAME_ANSWER:
        return "traps", f"traps: {kind}"
    return "same answer", f"same answer: {'light edit' if kind in LIGHT_EDITS else kind}"


def own_pairs(args):
    for part in ("aside", "tuning"):
        labelled = [
            (groups_of(row["kind"]), row["cached"], row["query"])
            for row in rows(PAIRS / f"{part}.tsv")
        ]
        report(part, labelled, args.encoder)


def public_pairs(args):
    for name, file, (label, one, other) in (
        ("Quora", "quora_pairs.csv", ("same", "a", "b")),
        ("PAWS", "paws_dev.tsv", ("label", "sentence1", "sentence2")),
    ):
        labelled = [
            (["same" if row[label] == "1" else "different"], row[one], row[other])
            for row in rows(args.data / "text" / file)[: args.limit]
        ]
        report(name, labelled, args.encoder)


def grey_pairs(path):
    """Late prompts of a trace with their nearest neighbours, under an answer that tells nothing."""
    requests = read_trace(path)[-1000:]
    vectors = CheckedEncoder("minilm", "text").encode([request.prompt for request in requests])
    found = {True: [], False: []}
    for request, scores in zip(requests, np.tril(vectors @ vectors.T, -1), strict=True):
        if 0.5 <= scores.max() < 0.9:
            near = requests[scores.argmax()]
            case = Case(request.prompt, near.prompt, "See the help page.")
            found[request.label == near.label].append(case)
    draw = random.Random(0).sample
    return [(same, case) for same in found for case in draw(found[same], JUDGED // 2)]


def local_judge(args):
    sets = {name: grey_pairs(args.data / "text" / f"{name}.csv") for name in TRACES}
    sets["FAQ entries"] = [
        (row["kind"] in SAME_ANSWER, Case(row["query"], row["cached"], row["answer"]))
        for row in rows(PAIRS / "faq.tsv")
    ]
    sets["pairs set aside"] = [
        (row["kind"] in SAME_ANSWER, Case(row["query"], row["cached"], "See the help page."))
        for row in rows(PAIRS / "aside.tsv")
        if row["kind"] not in LIGHT_EDITS
    ]
    judge = LocalJudge()
    for name, cases in sets.items():
        right, wrong = ([judge(case) for same, case in cases if same is x] for x in (True, False))
        print(f"{name}: approves {share(right)} of same pairs, {share(wrong)} of the others")


def main():
    parts = {"pairs": own_pairs, "public": public_pairs, "judge": local_judge}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts, nargs="?", default="pairs")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--encoder", help="in place of the default")
    parser.add_argument("--limit", type=int, help="the most public pairs to run")
    args = parser.parse_args()
    parts[args.part](args)


if __name__ == "__main__":
    main()
