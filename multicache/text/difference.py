"""How the terms of two prompts line up."""

import re
from collections.abc import Iterable, Sequence

from multicache.text.lexicon import english
from multicache.text.reading import BREAK, Reading

_KIN_ENDING = re.compile(r"l?y|ous|i?an|ic|i?al|[ae]nce|ity|ment|(at)?ion|er|or|able")
_TIME_ADVERBS = frozenset(("still", "yet", "already", "now", "again", "today", "yesterday"))
_SENTENCE = 7
_TEMPLATE = 10
"""This many shared runs of three terms outweigh, in the similarity, whatever else differs."""


class Difference:
    """What is left of each prompt once equal terms and synonyms are paired off."""

    def __init__(self, new: Reading, old: Reading) -> None:
        lexicon = english()
        self.new, self.old = new, old
        ours, theirs = set(new.topic - old.topic), set(old.topic - new.topic)
        self.synonyms: dict[str, str] = {}
        """The new prompt's term for each of the old one's that it replaces."""
        if theirs and not (new.about_words and old.about_words):
            for term in sorted(ours):
                if synonym := twin(term, theirs):
                    self.synonyms[synonym] = term
                    ours.remove(term)
                    theirs.remove(synonym)
        # "Which artist" is no narrower than "who".
        for question in new.questions ^ old.questions:
            (theirs if question in new.terms else ours).difference_update(lexicon.answers[question])
        self.new_only, self.old_only = ours - lexicon.light, theirs - lexicon.light
        self.unmatched = len(self.new_only) + len(self.old_only)
        self.light = (ours | theirs) & lexicon.light
        """The light terms that only one has. They do not count as unmatched."""
        self.old_sequence = old.sequence
        """With the new prompt's synonyms."""
        if self.synonyms:
            self.old_sequence = [self.synonyms.get(term, term) for term in old.sequence]
        self.edit = middles(new.sequence, self.old_sequence)

    @property
    def reordered(self) -> bool:
        """Whether the topic terms that both have, adverbs apart, stand in another order."""
        ours, theirs = self.edit
        both = {term for term in self.new.topic.intersection(ours, theirs) if not is_adverb(term)}
        return [term for term in ours if term in both] != [term for term in theirs if term in both]

    @property
    def in_template(self) -> bool:
        """Whether they share a long passage, or open or close with the same sentences."""
        for step in (1, -1):
            ours, theirs = self.new.plain[::step], self.old.plain[::step]
            if ours[:_SENTENCE] == theirs[:_SENTENCE] and BREAK in ours[_SENTENCE:]:
                end = ours.index(BREAK, _SENTENCE) + 1
                if ours[:end] == theirs[:end]:
                    return True
        new, old = self.new.sequence, self.old_sequence
        return min(len(new), len(old)) > _TEMPLATE and len(_runs(new) & _runs(old)) >= _TEMPLATE

    def describe(self, ours: Iterable[str], theirs: Iterable[str]) -> str:
        new, old = self.new.listed(ours), self.old.listed(theirs)
        return f"this prompt has {new} where the cached one has {old}."


def is_adverb(term: str) -> bool:
    """These may stand almost anywhere: "it is still pending", "it is pending still"."""
    return term.endswith("ly") or term in _TIME_ADVERBS


def _runs(sequence: Sequence[str]) -> set[tuple[str, str, str]]:
    return set(zip(sequence, sequence[1:], sequence[2:], strict=False))


def twin(term: str, others: set[str] | frozenset[str]) -> str | None:
    """A synonym of `term` among `others`."""
    if twins := others.intersection(english().synonyms.get(term, ())):
        return min(twins)
    start = term[:4]
    kin = [other for other in others if other.startswith(start) and _is_kin(term, other)]
    return min(kin) if kin else None


def _is_kin(one: str, other: str) -> bool:
    """Whether one derives from the other: Africa and African, poison and poisonous."""
    root, derived = sorted((one, other), key=len)
    stems = [stem for stem in (root, root.rstrip("ey")) if derived.startswith(stem)]
    return len(root) > 3 and any(_KIN_ENDING.fullmatch(derived, len(stem)) for stem in stems)


def middles(one: Sequence[str], other: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """The two without the start and the end that they share."""
    start, end, most = 0, 0, min(len(one), len(other))
    while start < most and one[start] == other[start]:
        start += 1
    while end < most - start and one[-1 - end] == other[-1 - end]:
        end += 1
    return one[start : len(one) - end], other[start : len(other) - end]
