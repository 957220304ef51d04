"""The ways in which two prompts contradict each other, whatever their similarity."""

from collections.abc import Iterable, Sequence

from multicache.modality import Objection
from multicache.text.difference import Difference, middles
from multicache.text.lexicon import english
from multicache.text.reading import Reading

_NEGATING_PREFIXES = ("un", "in", "im", "il", "ir", "dis", "de", "non", "mis", "anti")
_SYMMETRIC = frozenset(("and", "or", "versus", "difference"))
_ORDERING = frozenset(("to", "than", "before", "after", "over", "under", "above", "below"))
_PERSONS = {"me": "i", "him": "he", "her": "she", "them": "they", "us": "we"}
_SMALL_EDIT = 3
"""The most terms that the differing stretch of a near-verbatim pair holds."""
_UNRELATED = 6
"""Among more unmatched terms than this, two opposites are chance: the pair is left to doubt."""
_TEMPLATE = 14
"""This many shared terms at the ends outweigh a differing middle in the similarity."""


def conflict(difference: Difference) -> Objection | None:
    for check in (_literals, _quotes, _contrast, _negation, _names, _roles, _edit, _order):
        if objection := check(difference):
            return objection
    return None


def listed(reading: Reading, terms: Iterable[str]) -> str:
    """Terms as the prompt wrote them, for a reason."""
    return ", ".join(repr(reading.written(term)[:40]) for term in sorted(terms)[:4]) or "nothing"


def _against(difference: Difference, ours: Iterable[str], theirs: Iterable[str]) -> str:
    new, old = listed(difference.new, ours), listed(difference.old, theirs)
    return f"this prompt has {new} where the cached one has {old}."


def _literals(d: Difference) -> Objection | None:
    if d.new.literals == d.old.literals:
        return None
    ours, theirs = middles(d.new.literals, d.old.literals)
    in_passing = not (d.new.literals and d.old.literals) and max(map(len, (*ours, *theirs))) < 4
    if in_passing and d.unmatched > _SMALL_EDIT:
        return None
    if sorted(ours) == sorted(theirs):
        return Objection("number", f"{listed(d.new, ours)} stand in another order.")
    if any(character.isdigit() for term in (*ours, *theirs) for character in term):
        return Objection("number", f"The numbers differ: {_against(d, ours, theirs)}")
    return Objection("symbol", f"The symbols differ: {_against(d, ours, theirs)}")


def _quotes(d: Difference) -> Objection | None:
    for one, other in ((d.new, d.old), (d.old, d.new)):
        for passage in one.quoted if other.quoted or not d.unmatched else ():
            if passage not in other.text and (
                (one.cased and other.cased) or passage.lower() not in other.text.lower()
            ):
                return Objection("quotation", f"Only one of the prompts has {passage[:60]!r}.")
    return None


def _contrast(d: Difference) -> Objection | None:
    if d.new.topic == d.old.topic or d.unmatched > _UNRELATED:
        return None
    lexicon = english()
    ours, theirs = d.new.terms - d.old.terms, d.old.terms - d.new.terms
    for term in sorted(ours):
        for rival in sorted(theirs.intersection(lexicon.contrasts.get(term, ()))):
            if d.synonyms.get(rival) != term and not {term, rival} <= lexicon.grammar:
                return Objection("contrast", f"They contrast: {_against(d, [term], [rival])}")
        if term in d.new_only:
            for rival in sorted(d.old_only):
                if _negates(term, rival) or _negates(rival, term):
                    return Objection("negation", f"One is negated: {_against(d, [term], [rival])}")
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
    if ours and theirs:
        # Both deny something: a conflict only if nothing else accounts for the difference.
        inverted = "not" in (*d.new.sequence[:3], *d.old_sequence[:3]) and len(ours) == 1
        clash = not d.unmatched and not d.light and sorted(ours) != sorted(theirs)
        clash = clash and (len(ours) != len(theirs) or not inverted)
    else:
        # "It has not come" does not contradict "When will it come?", or "It failed to come".
        denying, other = (d.new, d.old) if ours else (d.old, d.new)
        if denying.questions != other.questions or english().denials & (
            other.topic - denying.topic
        ):
            return None
        affirmed = not set(ours or theirs).isdisjoint(d.old_sequence if ours else d.new.sequence)
        clash = d.unmatched <= (2 if affirmed else 0)
    if clash:
        return Objection("negation", "One of the prompts denies what the other does not.")
    return None


def _negated(sequence: Sequence[str]) -> list[str]:
    """The first topic term after each "not"."""
    grammar = english().grammar
    return [
        next((term for term in sequence[place:] if term not in grammar), "")
        for place, word in enumerate(sequence)
        if word == "not"
    ]


def _names(d: Difference) -> Objection | None:
    ours = d.new_only and d.new_only & d.new.names
    theirs = d.old_only and d.old_only & d.old.names
    if (ours and (theirs or not d.old_only)) or (theirs and not d.new_only):
        return Objection("name", f"The names differ: {_against(d, ours, theirs)}")
    if d.new.text.lower() == d.old.text.lower() and d.new.cased and d.old.cased:
        # Polish and polish, MB and Mb. Two changed capitals are rather a matter of style.
        changed = [pair for pair in zip(d.new.words, d.old.words, strict=False) if len({*pair}) > 1]
        if len(changed) == 1 and changed[0][0] != d.new.words[0] and _case_counts(*changed[0]):
            return Objection("name", "{!r} and {!r} may be different words.".format(*changed[0]))
    return None


def _case_counts(one: str, other: str) -> bool:
    lists = english().lists
    return len(one) > 1 and (len(one) == 2 or (lists(one) and lists(other)))


def _roles(d: Difference) -> Objection | None:
    """A shared term under opposed prepositions: to Paris, from Paris."""
    if "from" not in d.new.terms and "from" not in d.old.terms:
        return None
    for one, other in ((d.new, d.old), (d.old, d.new)):
        sources = one.governed("from") - one.governed("to")
        if turned := sources & (other.governed("to") - other.governed("from")):
            return Objection(
                "roles", f"One prompt says 'from' and the other 'to' of {listed(one, turned)}."
            )
    return None


def _edit(d: Difference) -> Objection | None:
    """A near-verbatim pair in which the little that differs carries meaning."""
    lexicon = english()
    ours, theirs = d.edit
    if not ours and not theirs:
        return None
    shared = len(d.new.sequence) - len(ours)
    added = [term for term in ours if ours.count(term) > theirs.count(term)]
    dropped = [term for term in theirs if theirs.count(term) > ours.count(term)]
    if shared >= _TEMPLATE:
        if {*added, *dropped} - lexicon.grammar - lexicon.fillers or "not" in (*added, *dropped):
            where = _against(d, set(added), set(dropped))
            return Objection("template", f"In a long shared text, {where}")
    elif max(len(added), len(dropped)) > _SMALL_EDIT and ours and theirs:
        return None
    new = {term for term in added if term not in lexicon.grammar or term in lexicon.questions}
    old = {term for term in dropped if term not in lexicon.grammar or term in lexicon.questions}
    heavy = (new | old) - lexicon.light - lexicon.questions
    in_place = max(len(ours), len(theirs)) <= _SMALL_EDIT or not ours or not theirs
    frame = len(added) + len(dropped) - len(heavy)
    if heavy and ((in_place and shared) or (not frame and len(heavy) <= 2)):
        if new and old:
            return Objection("replaced", f"Nearly the same words, but {_against(d, new, old)}")
        which, reading = ("This", d.new) if new else ("The cached", d.old)
        return Objection("narrower", f"{which} prompt adds {listed(reading, new or old)}.")
    for ours_, theirs_ in (d.edit, middles(d.new.plain, d.old.plain)):
        if len(ours_) == len(theirs_) == 1 and theirs_[0] in lexicon.contrasts.get(ours_[0], ()):
            return Objection("replaced", f"The same words, but {_against(d, ours_, theirs_)}")
    if len(new) == len(old) == 1 and (new | old) <= lexicon.questions:
        return Objection("question", f"They ask different things: {_against(d, new, old)}")
    return None


def _order(d: Difference) -> Objection | None:
    lexicon = english()
    ours, theirs = d.edit
    if len(ours) < 2 or len(theirs) < 2:
        return None
    if traded := _traded(d):
        return Objection("roles", f"{listed(d.new, traded)} have traded places.")
    if d.unmatched or d.light:
        return None
    # The same topic terms. They may move with their prepositions, but not on their own.
    new = [_PERSONS.get(term, term) for term in ours]
    old = [_PERSONS.get(term, term) for term in theirs]
    moved = {*new} & d.new.topic
    if sorted(new) == sorted(old):
        listing = len(new) <= 5 and not _SYMMETRIC.isdisjoint(new[1:-1])
        if not (listing or _is_moved_phrase(new, old) or _is_moved_phrase(old, new)):
            return Objection("roles", f"{listed(d.new, moved or new)} stand in another order.")
    elif (
        len(moved) > 1
        and max(len(new), len(old)) <= 5
        and lexicon.prepositions.isdisjoint((*new, *old))
    ):
        if [term for term in new if term in moved] != [term for term in old if term in moved]:
            return Objection("roles", f"{listed(d.new, moved)} stand in another order.")
    elif ("by" in new) != ("by" in old) and len(moved) > 1:
        topic = [[term for term in side if term not in lexicon.grammar] for side in (new, old)]
        if topic[0] == topic[1]:
            return Objection("roles", "One prompt is the passive of the other's reverse.")
    return None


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
