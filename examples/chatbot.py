"""A shop's chatbot behind the cache: a miss, hits, a refused near miss and a promotion."""

import sys
from pathlib import Path

from multicache import Cache, Matching, MulticacheError
from multicache.text import LocalJudge, read_faq

FAQ = Path(__file__).parents[1] / "assets" / "faq.csv"
CONVERSATION = [
    ("A new question goes to the model", "Do you repair bicycles?"),
    ("Its answer is reused, typo and all", "hi, do you repair bicylces"),
    ("A rewording of the FAQ gets the curated answer", "What's the way to reset my password?"),
    ("A near miss is refused", "How do I cancel my order?"),
    ("Too doubtful to serve: the judge looks at it in the background", "When does the store open?"),
    ("The judge approved, so now it gets the curated answer", "When does the store open?"),
]


def model(question):
    """Call your language model here."""
    return f"(the model's answer to {question!r})"


def main():
    judge = LocalJudge()
    print("Loading the local judge, flan-t5-base (a 1 GB download the first time).", flush=True)
    judge.load()
    with Cache(text=Matching(judge=judge)) as cache:
        cache.curate(read_faq(FAQ))
        for title, question in CONVERSATION:
            result = cache.get_or_compute(question, model)
            outcome = "curated hit" if result.curated else "hit" if result.hit else "miss"
            print(f"\n{title}\n  > {question}\n  {result.value}\n  [{outcome}] {result.reason}")
            cache.drain()  # Only so that the next line sees the verdict. A server never waits.
        stats = cache.stats()
    print(f"\n{stats.hits} hits, {stats.model_calls} model calls, {stats.promotions} promoted.")


if __name__ == "__main__":
    try:
        main()
    except MulticacheError as error:
        sys.exit(f"Error: {error}")
