"""Prompts that name the same things in other roles."""

from collections.abc import Sequence

from multicache.modality import Objection
from multicache.text.difference import Difference, is_adverb
from multicache.text.lexicon import english

_SYMMETRIC = frozenset(("and", "or", "versus", "difference"))
_ORDERING = frozenset(("to", "than", "before", "after", "over", "under", "above", "below"))
_PERSONS = {"me": "i", "him": "he", "her": "she", "them": "they", "us": "we"}
_SHORT_STRETCH = 5


def turned(d: Difference) -> Objection | None:
    """A shared term under opposed prepositions: to Paris, from Paris."""
    for one, other in ((d.new, d.old), (d.old, d.new)):
        if "from" in one.terms and "to" in other.terms:
            sources = one.governed("from") - one.governed("to")
            if terms := sources & (other.governed("to") - other.governed("from")):
                reason = f"One prompt says 'from' and the other 'to' of {one.listed(terms)}."
                return Objection("roles", reason)
    return None


def owned(d: Difference) -> Objection | None:
    """My name is not your name."""
    for one, other in ((d.new, d.old), (d.old, d.new)):
        if "my" in one.terms and "your" in other.terms and "how" not in other.terms:
            mine = one.governed("my") - other.governed("my")
            if terms := mine & (other.governed("your") - one.governed("your")):
                reason = f"One prompt says 'my' and the other 'your' of {one.listed(terms)}."
                return Objection("roles", reason)
    return None


def reordered(d: Difference) -> Objection | None:
    ours, theirs = d.edit
    if len(ours) < 2 or len(theirs) < 2:
        return None
    moved = d.reordered
    if moved and (traded := _traded(d)):
        return Objection("roles", f"{d.new.listed(traded)} have traded places.")
    if d.unmatched or d.light:
        return None
    # The same topic terms. They may move with their prepositions, but not on their own.
    new = [_PERSONS.get(term, term) for term in ours]
    old = [_PERSONS.get(term, term) for term in theirs]
    topic, short = d.new.topic.intersection(new), max(len(new), len(old)) <= _SHORT_STRETCH
    if sorted(new) == sorted(old):
        listing = short and not _SYMMETRIC.isdisjoint(new[1:-1])
        clash = moved or _relations(new) != _relations(old)
        clash &= not (listing or _is_moved_phrase(new, old) or _is_moved_phrase(old, new))
    elif moved:
        clash = short and english().prepositions.isdisjoint((*new, *old))
        clash &= d.new.is_passive == d.old.is_passive
    else:
        # "Did A buy B?" and "Was A bought by B?"
        clash = ("by" in new) != ("by" in old) and len(topic) > 1
        if clash:
            return Objection("roles", "One prompt is in the passive, with the same order of words.")
    if clash:
        return Objection("roles", f"{d.new.listed(topic or new)} stand in another order.")
    return None


def _relations(terms: Sequence[str]) -> list[str]:
    """The terms less those that may move freely, such as "is" and "why"."""
    lexicon = english()
    free = lexicon.openers | lexicon.questions | lexicon.fillers
    return [term for term in terms if term not in free and not is_adverb(term)]


def _traded(d: Difference) -> Sequence[str]:
    """Two topic terms that have changed sides of the word that relates them."""
    lexicon, new, old = english(), d.new.sequence, d.old_sequence
    for place, pivot in enumerate(new):
        relates = pivot in _ORDERING or (
            d.unmatched <= 1 and (pivot in lexicon.prepositions or pivot not in lexicon.grammar)
        )
        if relates and pivot in old and pivot not in _SYMMETRIC:
            there = old.index(pivot)
            reach = 2 if pivot in lexicon.prepositions else 1
            before, after = _neighbours(new, place, reach)
            old_before, old_after = _neighbours(old, there, reach)
            left, right = (before & old_after) - after, (after & old_before) - before
            passive = pivot not in lexicon.grammar and ("by" in new) != ("by" in old)
            if left - old_before and right - old_after and not passive:
                return (*left, *right)
    return ()


def _neighbours(sequence: Sequence[str], place: int, reach: int) -> tuple[set[str], set[str]]:
    """The nearest topic terms on each side of a place."""
    grammar = english().grammar
    before = [term for term in sequence[max(0, place - 5) : place] if term not in grammar]
    after = [term for term in sequence[place + 1 : place + 6] if term not in grammar]
    return set(before[-reach:]), set(after[:reach])


def _is_moved_phrase(one: list[str], other: list[str]) -> bool:
    """Whether `other` is `one` with its opening moved to the end, as a whole phrase or verb."""
    grammar = english().grammar
    movable = {*english().prepositions, *english().questions, "if"}
    return any(
        one[cut:] + one[:cut] == other and (one[0] in movable or grammar.issuperset(one[:cut]))
        for cut in range(1, len(one))
    )
