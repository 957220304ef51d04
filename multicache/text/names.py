"""Prompts that name other people, places or products."""

from multicache.modality import Objection
from multicache.text.difference import Difference
from multicache.text.lexicon import english
from multicache.text.reading import Reading


def renamed(d: Difference) -> Objection | None:
    ours = d.new_only and d.new_only & d.new.names
    theirs = d.old_only and d.old_only & d.old.names
    if (ours and (theirs or not d.old_only)) or (theirs and not d.new_only):
        return Objection("name", f"The names differ: {d.describe(ours, theirs)}")
    if d.new.text.lower() == d.old.text.lower() and d.new.cased and d.old.cased:
        # Polish and polish, MB and Mb. Two changed capitals are rather a matter of style.
        changed = [pair for pair in zip(d.new.words, d.old.words, strict=False) if len({*pair}) > 1]
        if len(changed) == 1 and changed[0][0] != d.new.words[0] and _case_counts(*changed[0]):
            return Objection("name", "{!r} and {!r} may be different words.".format(*changed[0]))
    return None


def _case_counts(one: str, other: str) -> bool:
    lists = english().lists
    return len(one) > 1 and (len(one) == 2 or (lists(one) and lists(other)))


def hidden_name(d: Difference) -> Objection | None:
    """A name that passes for grammar or for a plural, where no other term differs."""
    if d.new.topic != d.old.topic:
        return None
    for one, other in ((d.new, d.old), (d.old, d.new)):
        for word in one.words[1:]:
            if word[0].isupper() and (_is_code(word, one, other) or _has_own_s(word, one, other)):
                return Objection("name", f"Only one of the prompts has the name {word[:40]!r}.")
    return None


def _is_code(word: str, one: Reading, other: Reading) -> bool:
    """Portland, OR; an A chord."""
    lower = word.lower()
    if word == "A" and word in one.capitalised and other.cased:
        return word not in other.words
    if len(word) != 2 or not word.isupper() or one.text.isupper() or lower not in english().grammar:
        return False
    return one.sequence.count(lower) > other.sequence.count(lower)


def _has_own_s(word: str, one: Reading, other: Reading) -> bool:
    """AIDS is no plural of aid, nor Teams of team, though URLs is one of URL."""
    lower = word.lower()
    if lower[-1] != "s" or lower in other.spellings or lower[:-1] not in other.spellings:
        return False
    is_plural = word[-1] == "s" and (not word.istitle() or word[:-1] in other.words)
    return not is_plural and word in one.capitalised
