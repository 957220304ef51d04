"""How similar two prompts must be, given how far their words agree."""

from collections.abc import Sequence

from multicache.modality import Objection
from multicache.text.conflicts import listed
from multicache.text.difference import Difference
from multicache.text.lexicon import english
from multicache.text.reading import Reading

SAME_TERMS = 0.6
"""The similarity needed if only case, typos and courtesy differ. A typo can cost 0.3."""
_SAME_TOPIC = 0.78
"""If grammar, fillers and synonyms differ too."""
_REWORDED = 0.86
"""If some words have no counterpart."""
_PER_SYNONYM = 0.07
_QUALIFIED = 0.04
_OWN_AFFAIRS = 0.06
"""Accounts of one's own trouble sound alike and turn on details, as do denials."""
_HIGHEST = 0.95
_MOST_UNMATCHED = 4
_MOST_REORDERED = 6

_PAST = frozenset(("was", "were", "did"))
_SUBJECTS = frozenset(("", "i", "you", "we", "to", "how", "can"))
_INSIDE_PHRASE = frozenset(("my", "your", "i", "it", "is", "am", "have", "'s"))


def doubt(d: Difference, similarity: float) -> Objection | None:
    """An objection if nothing conflicts, but too little agrees for this similarity."""
    new, old = d.new, d.old
    if ("not" in new.terms) != ("not" in old.terms):
        return Objection("negation", "Only one of the prompts is negated.", doubt=True)
    if not _asks_alike(d):
        return Objection("question", "The prompts ask different kinds of question.", doubt=True)
    if similarity >= _similarity_needed(d):
        return None
    ours, theirs = new.topic - old.topic, old.topic - new.topic
    if not ours and not theirs:
        ours, theirs = frozenset(d.edit[0]), frozenset(d.edit[1])
    reason = (
        f"Too few words agree for a similarity of {similarity:.2f}: this prompt has "
        f"{listed(new, ours)} where the cached one has {listed(old, theirs)}."
    )
    return Objection("wording", reason, doubt=True)


def _similarity_needed(d: Difference) -> float:
    lexicon, new, old = english(), d.new, d.old
    ours, theirs = d.edit
    if not ours and not theirs:
        return min(SAME_TERMS + _PER_SYNONYM * len(d.synonyms), _REWORDED)
    shared = len(new.topic & old.topic) + len(d.synonyms)
    weighty = d.light - lexicon.fillers
    if (
        not shared
        or d.unmatched > min(_MOST_UNMATCHED, shared + 1)
        or new.literals != old.literals
        or (d.light and len(ours) == len(theirs) == 1)
        or (weighty and not (ours and theirs))
        or (shared > _MOST_REORDERED and d.reordered)
        or _is_specific(new, d.new_only)
        or _is_specific(old, d.old_only)
    ):
        return float("inf")
    needed = _REWORDED if d.unmatched or weighty else _SAME_TOPIC
    if _qualifies(new.sequence, d.new_only, old.topic) or _qualifies(
        d.old_sequence, d.old_only, new.topic
    ):
        if not (d.new_only and d.old_only):
            return float("inf")
        needed += _QUALIFIED
    terms = new.terms | old.terms
    if "not" in terms or new.terms.isdisjoint(_PAST) != old.terms.isdisjoint(_PAST):
        needed = max(needed, _REWORDED) + _OWN_AFFAIRS
    if "my" in terms and not ("how" in new.terms and "how" in old.terms):
        needed += _OWN_AFFAIRS
    return min(needed, _HIGHEST)


def _asks_alike(d: Difference) -> bool:
    asked = d.new.questions ^ d.old.questions
    if not asked:
        # "What does it do?" is not "Does it do it?"
        return bool(d.new.questions) or not (
            ("what" in d.new.terms and _is_yes_or_no(d.old) and "any" not in d.old.plain)
            or ("what" in d.old.terms and _is_yes_or_no(d.new) and "any" not in d.new.plain)
        )
    if len(asked) > 1:
        return asked == {"how_much", "how_many"}
    (question,) = asked
    other = d.old if question in d.new.terms else d.new
    if question == "how" and "what" not in other.terms:
        return not _is_yes_or_no(other) or other.sequence[0] == "can"
    # "What" asks the same only with a noun for it: what method, which artist, what price.
    return not _is_yes_or_no(other) and not other.topic.isdisjoint(english().answers[question])


def _is_yes_or_no(reading: Reading) -> bool:
    return bool(reading.sequence) and reading.sequence[0] in english().openers


def _is_specific(reading: Reading, unmatched: set[str]) -> bool:
    """Whether a term without a counterpart is a name, or one of a set of alternatives."""
    return bool(unmatched) and (
        any(term in english().contrasts for term in unmatched)
        or not unmatched.isdisjoint(reading.names)
    )


def _qualifies(sequence: Sequence[str], unmatched: set[str], shared: frozenset[str]) -> bool:
    """Whether an unmatched term narrows the rest: "vegan pancakes", "pancakes for toddlers"."""
    lexicon = english()
    padded = ("", *sequence, "")
    in_phrase = False
    for before, term, after in zip(padded, sequence, padded[2:], strict=False):
        if term in unmatched:
            if (after in shared and before not in _SUBJECTS) or (in_phrase and after not in shared):
                return True
        elif term in lexicon.prepositions or term in ("if", "when", "while"):
            in_phrase = term != "to" or before != "how"
        elif term in shared or (term in lexicon.grammar and term not in _INSIDE_PHRASE):
            in_phrase = False
    return False
