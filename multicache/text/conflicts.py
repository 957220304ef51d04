"""The ways in which two prompts contradict each other, whatever their similarity."""

from collections import Counter
from collections.abc import Sequence
from itertools import product

from multicache.modality import Objection
from multicache.text.difference import Difference, middles
from multicache.text.lexicon import english
from multicache.text.names import hidden_name, renamed
from multicache.text.roles import owned, reordered, turned

_NEGATING_PREFIXES = ("un", "in", "im", "il", "ir", "dis", "de", "non", "mis", "anti")
_BEFORE_PAST = ("i", "we", "i've", "we've", "have", "already", "just", "was", "were", "been", "got")
_WISHES = frozenset(("want", "need", "like"))
_SMALL_EDIT = 3
"""The most terms that the differing stretch of a near-verbatim pair holds."""
_UNRELATED = 6
"""Among more unmatched terms than this, two opposites are chance: the pair is left to doubt."""


def conflict(difference: Difference) -> Objection | None:
    """The first conflict, with the more telling causes tried first."""
    for check in _CHECKS:
        if objection := check(difference):
            return objection
    return None


def _literals(d: Difference) -> Objection | None:
    if d.new.literals == d.old.literals:
        return None
    ours, theirs = middles(d.new.literals, d.old.literals)
    in_passing = not (d.new.literals and d.old.literals) and max(map(len, (*ours, *theirs))) < 4
    if in_passing and d.unmatched > _SMALL_EDIT:
        return None
    if sorted(ours) == sorted(theirs):
        return Objection("number", f"{d.new.listed(ours)} stand in another order.")
    if any(character.isdigit() for term in (*ours, *theirs) for character in term):
        return Objection("number", f"The numbers differ: {d.describe(ours, theirs)}")
    return Objection("symbol", f"The symbols differ: {d.describe(ours, theirs)}")


def _quotes(d: Difference) -> Objection | None:
    for one, other in ((d.new, d.old), (d.old, d.new)):
        for passage in one.quoted if other.quoted or not d.unmatched else ():
            if passage not in other.text and (
                (one.cased and other.cased) or passage.lower() not in other.text.lower()
            ):
                return Objection("quotation", f"Only one of the prompts has {passage[:60]!r}.")
    if d.new.about_words and d.old.about_words:
        for term in sorted(d.new.topic & d.old.topic - english().verbatim):
            if d.new.written.get(term, "").lower() != d.old.written.get(term, "").lower():
                where = d.describe([term], [term])
                return Objection("quotation", f"They ask about words, and {where}")
    return None


def _contrast(d: Difference) -> Objection | None:
    if d.new.topic == d.old.topic or d.unmatched > _UNRELATED:
        return None
    if d.new.sequence.count("not") != d.old.sequence.count("not"):
        return None  # "Not correct" agrees with "wrong". The negation is left to doubt.
    lexicon = english()
    ours, theirs = d.new.terms - d.old.terms, d.old.terms - d.new.terms
    for term in sorted(ours & lexicon.contrasts.keys()):
        for rival in sorted(theirs & lexicon.contrasts[term]):
            if d.synonyms.get(rival) != term and not {term, rival} <= lexicon.grammar:
                return Objection("contrast", f"They contrast: {d.describe([term], [rival])}")
    for term, rival in product(d.new_only, d.old_only):
        if _negates(term, rival) or _negates(rival, term):
            return Objection("negation", f"One is negated: {d.describe([term], [rival])}")
    return None


def _negates(term: str, base: str) -> bool:
    if term.endswith(base):
        return len(base) > 2 and term.removesuffix(base) in _NEGATING_PREFIXES
    return term.endswith("less") and base.removesuffix("ful") == term.removesuffix("less")


def _negation(d: Difference) -> Objection | None:
    if "not" not in d.new.terms and "not" not in d.old.terms:
        return None
    ours, theirs = _negated(d.new.sequence), _negated(d.old_sequence)
    if ours == theirs:
        return None
    if _WISHES.isdisjoint(ours) != _WISHES.isdisjoint(theirs):
        return Objection("negation", "Only one of the prompts says that something is not wanted.")
    if ours and theirs:
        # Both deny something: a conflict only if nothing else accounts for the difference.
        inverted = "not" in (*d.new.sequence[:3], *d.old_sequence[:3]) and "but" not in d.new.terms
        clash = not d.unmatched and not d.light and sorted(ours) != sorted(theirs)
        clash = clash and (len(ours) != len(theirs) or not inverted)
    else:
        # "It has not come" does not contradict "When will it come?", or "It failed to come".
        denying, other = (d.new, d.old) if ours else (d.old, d.new)
        implied = not english().denials.isdisjoint(other.topic - denying.topic)
        # But "It works" does contradict "Why does it not work?".
        states = not (other.questions or other.is_yes_or_no or d.unmatched or d.light)
        if implied or (denying.questions != other.questions and not states):
            return None
        if set(ours or theirs).isdisjoint(d.old_sequence if ours else d.new.sequence):
            clash = not d.unmatched and max(map(len, d.edit)) <= _SMALL_EDIT
        else:
            clash = d.unmatched <= 2
    if clash:
        return Objection("negation", "One of the prompts denies what the other does not.")
    return None


def _negated(sequence: Sequence[str]) -> list[str]:
    """The first topic term after each "not", unless that is in a later phrase."""
    grammar = english().grammar - {"in", "on", "at"} | {"yet"}
    return [
        next((term for term in sequence[place:] if term not in grammar), "")
        for place, word in enumerate(sequence)
        if word == "not"
    ]


def _already_done(d: Difference) -> Objection | None:
    """An order, and a report that it was carried out: cancel my order, I cancelled my order."""
    if d.new.topic != d.old.topic:
        return None
    for one, other in ((d.new, d.old), (d.old, d.new)):
        if one.sequence and (verb := one.sequence[0]) in one.topic and verb in one.spellings:
            past = other.written.get(verb, verb)
            if past.lower() != verb and past.endswith("ed"):
                place = other.words.index(past)
                if not place or other.words[place - 1].lower() in _BEFORE_PAST:
                    return Objection("replaced", f"The tenses differ: {d.describe([verb], [verb])}")
    return None


def _template(d: Difference) -> Objection | None:
    if any(d.edit) and d.in_template:
        ours, theirs = map(Counter, d.edit)
        if ours == theirs:
            return Objection("template", "In a long shared text, words stand in another order.")
        where = d.describe(ours - theirs, theirs - ours)
        lexicon, changed = english(), (ours - theirs) + (theirs - ours)
        minor = (lexicon.grammar | lexicon.light) - lexicon.questions - {"not"}
        doubt = minor.issuperset(changed) and not d.reordered
        reason = f"In a long shared text, {where}"
        return Objection("template", reason, doubt=doubt, lexical=not (doubt or changed["not"]))
    return None


def _small_edit(d: Difference) -> Objection | None:
    """A near-verbatim pair in which the little that differs carries meaning."""
    lexicon = english()
    ours, theirs = d.edit
    if not (ours or theirs) or (ours and theirs and d.unmatched > 2 * _SMALL_EDIT):
        return None
    added = [term for term in ours if ours.count(term) > theirs.count(term)]
    dropped = [term for term in theirs if theirs.count(term) > ours.count(term)]
    if ours and theirs and max(len(added), len(dropped)) > _SMALL_EDIT:
        return None
    new = {term for term in added if term not in lexicon.grammar or term in lexicon.questions}
    old = {term for term in dropped if term not in lexicon.grammar or term in lexicon.questions}
    heavy = (new | old) - lexicon.light - lexicon.questions
    if heavy and (d.unmatched or d.new.questions == d.old.questions):
        in_place = max(len(ours), len(theirs)) <= _SMALL_EDIT or not ours or not theirs
        nothing_else = len(added) + len(dropped) == len(heavy) <= 2
        if (in_place and len(ours) < len(d.new.sequence)) or nothing_else:
            if new and old:
                reason = f"Nearly the same words, but {d.describe(new, old)}"
                return Objection("replaced", reason, lexical=True)
            which, reading = ("This", d.new) if new else ("The cached", d.old)
            reason = f"{which} prompt adds {reading.listed(new or old)}."
            return Objection("narrower", reason, lexical=True)
    if len(new) == len(old) == 1 and (new | old) <= lexicon.questions:
        return Objection("question", f"They ask different things: {d.describe(new, old)}")
    # The plain words count too, because "can you" passes for courtesy where "can I" does not.
    for one, other in (d.edit, middles(d.new.plain, d.old.plain)):
        if len(one) == len(other) == 1 and other[0] in lexicon.contrasts.get(one[0], ()):
            return Objection("replaced", f"The same words, but {d.describe(one, other)}")
    return None


_CHECKS = (
    _literals,
    _quotes,
    _contrast,
    _negation,
    renamed,
    turned,
    owned,
    _small_edit,
    reordered,
    _template,
    hidden_name,
    _already_done,
)
