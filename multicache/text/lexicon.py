"""What the guard knows of English words. The facts are in `english/` and load on first use."""

import gzip
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from multicache_encoders.sessions import shared_model

_FOLDER = Path(__file__).with_name("english")
_CLITICS = {"'s": "is", "'re": "are", "'ve": "have", "'ll": "will", "'d": "would", "n't": "not"}
# Each ending with what may have stood in its place, likeliest first.
_INFLECTIONS = (
    ("ies", ("y", "ie")),
    ("ied", ("y",)),
    ("sses", ("ss",)),
    ("es", ("e", "")),
    ("ss", ()),
    ("s", ("",)),
    ("eed", ("ee",)),
    ("ed", ("", "e")),
    ("ing", ("", "e")),
)
_DERIVATIONS = (
    ("ation", ("ate", "", "e")),
    ("ion", ("", "e")),
    ("ment", ("",)),
    ("ness", ("",)),
)
_VOWELS = "aeiou"


class Lexicon:
    def __init__(self) -> None:
        packed = (_FOLDER / "dictionary.txt.gz").read_bytes()
        self._dictionary = gzip.decompress(packed).decode().split()
        self._forms = {
            form: tuple(plain.split())
            for plain, forms in _entries("forms")
            for form in (plain, *forms)
        }
        self._classes: dict[str, set[str]] = defaultdict(set)
        for name, (words,) in _entries("classes"):
            self._classes[name].update(words.split())
        self.grammar = frozenset(self._classes["grammar"])
        self.openers = frozenset(self._classes["opener"])
        self.denials = frozenset(self._classes["denial"])
        self.heads = frozenset(self._classes["head"])
        self.slight = frozenset(self._classes["slight"])
        self.foreign = frozenset(self._classes["foreign"])
        self.prepositions = frozenset(self._classes["preposition"])
        self.questions = frozenset(self._classes["question"])
        self.languages = frozenset(self._classes["language"])
        self.fillers = frozenset(self._terms(" ".join(self._classes["filler"])))
        self.light = self.fillers.union(self._terms(" ".join(self._classes["light"])))
        self.verbatim = frozenset(self._terms(" ".join(self._classes["verbatim"])))

        self.answers = {
            question: frozenset(self._terms(" ".join(nouns)))
            for question, nouns in _entries("answers")
        }

        self.phrases: dict[str, Any] = {}
        """A tree of terms, in which the key "" holds the meaning of the phrase that ends there."""
        for meaning, phrases in _entries("phrases"):
            for phrase in phrases:
                node = self.phrases
                for term in self._terms(phrase):
                    node = node.setdefault(term, {})
                node[""] = self._terms(meaning)

        self.synonyms: dict[str, set[str]] = defaultdict(set)
        for line in _lines("synonyms"):
            group = self._terms(line)
            for term in group:
                self.synonyms[term].update(group)
        self.contrasts: dict[str, set[str]] = defaultdict(set)
        for line in _lines("contrasts"):
            sides = [set(self._terms(side.replace("/", " "))) for side in line.split()]
            everything = set().union(*sides)
            for side in sides:
                for term in side:
                    self.contrasts[term] |= everything - side

    def lists(self, spelling: str) -> bool:
        """Whether the dictionary has exactly this spelling. It has names with their capital."""
        place = bisect_left(self._dictionary, spelling)
        return self._dictionary[place : place + 1] == [spelling]

    def knows(self, word: str) -> bool:
        """Whether a lower-case word is English, or a name that English speakers know."""
        word = _unaccented(word.partition("'")[0])
        spellings = (word, word.title(), word.removesuffix("s").upper(), word.upper())
        return word in self._forms or any(map(self.lists, spellings))

    def plain(self, word: str) -> tuple[str, ...]:
        """The terms of a lower-case word: "didn't" gives (did, not), "cities" gives (city,)."""
        if word in self._forms:
            return self._forms[word]
        if word in self.grammar:
            return (word,)
        if "'" in word:
            for clitic, meaning in _CLITICS.items():
                if word.endswith(clitic) and (host := word.removesuffix(clitic)):
                    possessive = clitic == "'s" and host not in self.grammar
                    return (*self.plain(host), "'s" if possessive else meaning)
        base = self._stripped(_unaccented(word), _INFLECTIONS, shortest=3)
        if base in self.grammar:
            return (word,)
        return self._forms.get(base) or (self._stripped(base, _DERIVATIONS, shortest=5),)

    def _stripped(
        self, word: str, endings: tuple[tuple[str, tuple[str, ...]], ...], shortest: int
    ) -> str:
        if not word.endswith(("s", "ed", "ing", "ion", "ment")):
            return word
        for ending, replacements in endings:
            if word.endswith(ending):
                root = word.removesuffix(ending)
                bases = [root + replacement for replacement in replacements]
                if ending in ("ed", "ing") and len(root) > 2:
                    if root[-1] == root[-2]:
                        bases.append(root[:-1])
                    elif root[-2] in _VOWELS and root[-3] not in _VOWELS:
                        bases.reverse()  # "caring" is from "care": "car" would double its r.
                return next((b for b in bases if len(b) >= shortest and self.lists(b)), word)
        return word

    def _terms(self, text: str) -> tuple[str, ...]:
        return tuple(term for word in text.split() for term in self.plain(word))


@cache
def english() -> Lexicon:
    return shared_model("english", Lexicon)


def _unaccented(word: str) -> str:
    if word.isascii():
        return word
    bare = "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))
    return bare if bare.isascii() and bare else word


def _lines(name: str) -> list[str]:
    lines = (_FOLDER / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]


def _entries(name: str) -> Iterator[tuple[str, list[str]]]:
    for line in _lines(name):
        head, _, members = line.partition(": ")
        yield head, members.split(", ")
