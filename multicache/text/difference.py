"""How the terms of two prompts line up."""

from collections.abc import Sequence

from multicache.text.lexicon import english
from multicache.text.reading import Reading

_KIN_ENDINGS = frozenset(
    ("ly", "ous", "an", "ian", "ic", "al", "ial", "ance", "ence", "ity", "ment", "ion", "ation")
)


class Difference:
    """What is left of each prompt once equal terms and synonyms are paired off."""

    def __init__(self, new: Reading, old: Reading) -> None:
        lexicon = english()
        self.new, self.old = new, old
        ours, theirs = set(new.topic - old.topic), set(old.topic - new.topic)
        self.synonyms: dict[str, str] = {}
        """The new prompt's term for each of the old one's that it replaces."""
        if ours and theirs and not (new.about_words and old.about_words):
            for term in sorted(ours):
                twins = theirs.intersection(lexicon.synonyms.get(term, ()))
                if twins := twins or {other for other in theirs if _is_kin(term, other)}:
                    self.synonyms[twin := min(twins)] = term
                    ours.remove(term)
                    theirs.remove(twin)
        self.new_only, self.old_only = ours - lexicon.light, theirs - lexicon.light
        self.unmatched = len(self.new_only) + len(self.old_only)
        self.light = (ours | theirs) & lexicon.light
        self.old_sequence = old.sequence
        """With the new prompt's synonyms."""
        if self.synonyms:
            self.old_sequence = [self.synonyms.get(term, term) for term in old.sequence]
        self.edit = middles(new.sequence, self.old_sequence)

    @property
    def reordered(self) -> bool:
        """Whether the topic terms that both have stand in another order."""
        ours, theirs = self.edit
        both = self.new.topic.intersection(ours, theirs)
        return [term for term in ours if term in both] != [term for term in theirs if term in both]


def _is_kin(one: str, other: str) -> bool:
    """Whether one derives from the other: Africa and African, poison and poisonous."""
    if one[:4] != other[:4]:
        return False
    root, derived = sorted((one, other), key=len)
    return any(derived.removeprefix(stem) in _KIN_ENDINGS for stem in (root, root.rstrip("ey")))


def middles(one: Sequence[str], other: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """The two without the start and the end that they share."""
    start, end, most = 0, 0, min(len(one), len(other))
    while start < most and one[start] == other[start]:
        start += 1
    while end < most - start and one[-1 - end] == other[-1 - end]:
        end += 1
    return one[start : len(one) - end], other[start : len(other) - end]
