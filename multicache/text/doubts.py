"""How similar two prompts must be, given how far their words agree."""

from collections.abc import Sequence

from multicache.modality import Objection
from multicache.text.difference import Difference
from multicache.text.lexicon import english
from multicache.text.reading import Reading

# The similarity needed if the prompts differ in:
SAME_TERMS = 0.5  # only case, courtesy and typos, one of which can cost 0.4
_SAME_TOPIC = 0.78  # grammar, fillers and synonyms too
_QUESTION_REWORDED = 0.82  # "who" for "which artist"
_REWORDED = 0.85  # words without a counterpart
_QUALIFIED = 0.88  # such words that may qualify the rest
_NARROWED = 0.93  # such words on one side only
_HIGHEST = 0.95
_NEVER = float("inf")

_PER_SYNONYM = 0.12
_DETAIL = 0.06
"""Added for denials and for accounts of one's own affairs: they sound alike and turn on details."""
_BESIDE_NEGATION = 2
"""If no more terms than this differ, nothing makes up for a negation, and it is a conflict."""
_MOST_UNMATCHED = 4
_FEW_SHARED = 2
"""With no more topic terms than this, the small words carry the meaning."""
_MANY_SHARED = 6
"""With more than this, similarity no longer shows what a new word or order means."""

_RANKING = frozenset(("than", "instead", "substitute", "replace"))
_TELLING = frozenset(("as", "by", "from", "than", "but"))
_SUBJECTS = frozenset(("", "i", "you", "we", "to", "how", "can"))
_INSIDE_PHRASE = frozenset(("my", "your", "i", "it", "is", "am", "have", "'s"))


def doubt(d: Difference, similarity: float) -> Objection | None:
    """An objection if nothing conflicts, but too little agrees for this similarity."""
    new, old = d.new, d.old
    if ("not" in new.terms) != ("not" in old.terms):
        reworded = d.unmatched > _BESIDE_NEGATION or new.questions != old.questions
        return Objection("negation", "Only one of the prompts is negated.", doubt=reworded)
    if similarity < _question_bar(d):
        return Objection("question", "The prompts ask different kinds of question.", doubt=True)
    if similarity >= _wording_bar(d):
        return None
    ours, theirs = new.topic - old.topic, old.topic - new.topic
    if not ours and not theirs:
        ours, theirs = frozenset(d.edit[0]), frozenset(d.edit[1])
    reason = f"Too few words agree for a similarity of {similarity:.2f}: {d.describe(ours, theirs)}"
    return Objection("wording", reason, doubt=True)


def _wording_bar(d: Difference) -> float:
    """The similarity needed for the words in which the two differ."""
    lexicon, new, old = english(), d.new, d.old
    if not any(d.edit):
        return min(SAME_TERMS + _PER_SYNONYM * len(d.synonyms), _SAME_TOPIC)
    shared = len(new.topic & old.topic) + len(d.synonyms)
    if (
        not shared
        or d.unmatched > min(_MOST_UNMATCHED, shared + 1)
        or new.literals != old.literals
        or (shared > _MANY_SHARED and (d.unmatched or d.reordered))
        or (new.about_words and old.about_words and not (new.quoted and old.quoted))
        or (_RANKING & (new.terms | old.terms) and d.reordered)
        or _is_slight_but_telling(d)
    ):
        return _NEVER
    if d.unmatched:
        needed = _unmatched_bar(d)
    else:
        needed = _SAME_TOPIC if d.light <= lexicon.fillers else _REWORDED
    if shared <= _FEW_SHARED and (d.light or (new.terms ^ old.terms) & lexicon.prepositions):
        needed = max(needed, _REWORDED if shared == _FEW_SHARED else _QUALIFIED)
    if needed == _NEVER:
        return needed
    if "not" in new.terms or _tense(new) != _tense(old):
        needed = max(needed, _REWORDED) + _DETAIL
    asks_how_to = "how" in new.terms & old.terms and shared > _FEW_SHARED
    if "my" in new.terms | old.terms and not asks_how_to:
        needed += _DETAIL
    return min(needed, _HIGHEST)


def _tense(reading: Reading) -> tuple[bool, bool]:
    return reading.terms.isdisjoint(("was", "were", "did")), "will" in reading.terms


def _unmatched_bar(d: Difference) -> float:
    new, old, contrasts = d.new, d.old, english().contrasts
    if (d.new_only and d.new_only & new.names) or (d.old_only and d.old_only & old.names):
        return _NEVER
    qualified = (
        any(term in contrasts for term in d.new_only | d.old_only)
        or _qualifies(new.sequence, d.new_only, old.topic)
        or _qualifies(d.old_sequence, d.old_only, new.topic)
    )
    if d.new_only and d.old_only:
        return _QUALIFIED if qualified else _REWORDED
    if not qualified:
        return _QUALIFIED
    return _NARROWED if d.light or d.reordered or new.questions != old.questions else _NEVER


def _question_bar(d: Difference) -> float:
    """The similarity needed for the kinds of question that the two ask."""
    new, old = d.new, d.old
    asked = new.questions ^ old.questions
    if not asked:
        # "What does it do?" is not "Does it do it?"
        mixed = not new.questions and any(
            "what" in one.terms and other.is_yes_or_no and "any" not in other.plain
            for one, other in ((new, old), (old, new))
        )
        return _NEVER if mixed and new.is_yes_or_no != old.is_yes_or_no else 0
    if len(asked) > 1:
        counts = asked == {"how_much", "how_many"} or (
            asked == {"how_long", "how_many"} and not d.unmatched
        )
        return 0 if counts else _NEVER
    (question,) = asked
    other = old if question in new.terms else new
    if other.is_yes_or_no:
        return 0 if question == "how" and other.sequence[0] == "can" else _NEVER
    if question == "how" and "what" not in other.terms:
        return 0
    # "What" asks the same with a noun for it: what method, which artist, what price.
    if not other.topic.isdisjoint(english().answers[question]):
        return _QUESTION_REWORDED
    return _QUALIFIED if question != "why" and (d.unmatched or d.reordered) else _NEVER


def _is_slight_but_telling(d: Difference) -> bool:
    """Whether a word that a rewording could change freely is all that changed."""
    lexicon = english()
    ours, theirs = d.edit
    if len(ours) == len(theirs) == 1:
        return bool(d.light) or not _TELLING.isdisjoint((*ours, *theirs))
    if ours and theirs:
        return False
    if not d.light <= lexicon.fillers:
        return True
    if len(ours or theirs) > 1 or not d.light:
        return False
    # One filler beside a noun may be none: "checked exceptions", "a Python list".
    reading, (term,) = d.new if ours else d.old, d.light
    place = reading.sequence.index(term)
    if term in lexicon.heads and place and reading.sequence[place - 1] in reading.topic:
        return True
    return term != reading.sequence[-1] and reading.written.get(term, "").endswith(("ed", "ing"))


def _qualifies(sequence: Sequence[str], unmatched: set[str], shared: frozenset[str]) -> bool:
    """Whether an unmatched term narrows the rest: "vegan pancakes", "pancakes for toddlers"."""
    lexicon = english()
    padded = ("", *sequence, "")
    in_phrase = False
    for before, term, after in zip(padded, sequence, padded[2:], strict=False):
        if term in unmatched:
            modifies = term.endswith("ly") or (after in shared and before not in _SUBJECTS)
            if modifies or (in_phrase and after not in shared):
                return True
        elif term in lexicon.prepositions or term in ("if", "when", "while"):
            in_phrase = term != "to" or before != "how"
        elif term in shared or (term in lexicon.grammar and term not in _INSIDE_PHRASE):
            in_phrase = False
    return False
