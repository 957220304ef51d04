"""One prompt, reduced to what the guard compares."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

from multicache.text.lexicon import english

BREAK = "."
"""The term for the end of a clause."""

_TOKEN = re.compile(
    r"""
      [^\W\d_]+(?:'[^\W\d_]+)*(?![\w@/\\]|[.:][a-z\d])   # a word
    | \d{1,3}(?:,\d{3})+(?:\.\d+)?                  # 1,000.50
    | \d+(?:st|nd|rd|th)\b | \d+(?:[.:/,]\d+)*!? | (?<!\w)\.\d+
    | \w+(?:[.:@/\\]+\w+)*                          # an identifier, a path, an address
    | (?<![\w-])--?[^\W\d][\w-]*                    # a command's flag
    | (?<![^\W\d]{2})(?<![^\W\d]{2}\ )-(?!\ ?[^\W\d]{2}) | (?<=\ )-(?=[\d.])   # a minus sign
    | (?<=[A-Z])-(?!\w)                             # blood type O-
    | (?<=\d)['"](?![^\W\d])                       # feet, inches
    | !=|\n|[^\s'"`\-\u2013\u2014]
    """,
    re.VERBOSE,
)
_MARKS = re.compile(r"""["`:\n(\[{]|\B'""")
_QUOTED = re.compile(r"""`+([^`]+)`|"([^"]+)"|(?<!\w)'([^']+(?:(?<=\w)'\w[^']*)?)'(?!\w)""")
_PAYLOAD = re.compile(r"(?::\s|\n)\s*(\S.*)", re.DOTALL)
_AFTER_QUESTION = re.compile(r"\?\s+(\S.*)", re.DOTALL)
_WORKS_ON_PAYLOAD = re.compile(
    r"\b(?:correct|fix|edit|repeat|reverse|count|sort|encode|decode|encrypt|decrypt|hash)\b"
    r"[^.?!:\n]{0,40}:\s|\bcorrect english\b",
    re.IGNORECASE,
)
_CODE = re.compile(r"[={}\[\]]|\w\(|\([\w\s.]*[-+*/^,]\s?\w?[\d.]*\)|\(\w?[\d.]*\)")
_CODE_SPAN = re.compile(r"[(\[{].*[)\]}]", re.DOTALL)
_GROUPED = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_BE = frozenset(("be", "been", "is", "are", "was", "were"))
_OWNERS = frozenset(("my", "our", "your"))


@dataclass
class Reading:
    text: str
    words: Sequence[str]
    """As written."""
    lowered: Sequence[str]
    plain: Sequence[str]
    """The words in their plain forms."""
    sequence: Sequence[str]
    """Those with each phrase replaced by its meaning, less courtesy, articles and the like."""
    terms: frozenset[str]
    topic: frozenset[str]
    """The terms that are not grammar."""
    literals: Sequence[str]
    """Numbers, symbols and identifiers, in order."""
    strange: Sequence[str]
    """The words that are not in the dictionary, in lower case."""
    foreign: bool
    about_words: bool
    """Whether it asks about its own words, as a request to translate or spell does."""
    quoted: Sequence[str]
    """The passages that count letter for letter: quotations, code, a text to work on."""

    @cached_property
    def cased(self) -> bool:
        """Whether capitals mean something: not if all is in lower, upper or title case."""
        small = english().prepositions | english().slight | {"and", "or"}
        return not self.text.islower() and any(map(str.islower, set(self.words) - small))

    @cached_property
    def written(self) -> dict[str, str]:
        """The word that gave each term."""
        return {term: word for word in reversed(self.words) for term in _word(word)[0]}

    def listed(self, terms: Iterable[str]) -> str:
        """Terms as the prompt wrote them, for a reason."""
        words = [self.written.get(term) or term.replace("_", " ") for term in sorted(terms)[:4]]
        return ", ".join([repr(word[:40]) for word in words]) or "nothing"

    @cached_property
    def names(self) -> set[str]:
        """The terms that name a person, place or product."""
        words = (*self.capitalised, *filter(_is_listed_name, self.words))
        return ({term for word in words for term in _word(word)[0]} & self.topic) - english().light

    @cached_property
    def capitalised(self) -> list[str]:
        """The words with capitals that mean something, as the first of a sentence does not."""
        words = [
            word
            for before, word in pairwise(self.words)
            if word != word.lower() and before not in ".?!:\n"
        ]
        return words if words and self.cased else []

    @cached_property
    def spellings(self) -> set[str]:
        return set(self.lowered)

    @cached_property
    def compounds(self) -> dict[str, str]:
        """Neighbouring words, by what they spell together."""
        return {
            first + second: f"{first} {second}"
            for first, second in pairwise(self.lowered)
            if first not in ("a", "in") and (first + second).isalpha()
        }

    @cached_property
    def questions(self) -> frozenset[str]:
        """Its question words, less a "when" that only joins two clauses."""
        questions = self.terms & english().questions
        if "when" in questions and (place := self.sequence.index("when")):
            opened = len(questions) > 1 or "what" in self.terms or self.is_yes_or_no
            if opened and self.sequence[place - 1] != "and":
                return questions - {"when"}
        return questions

    @property
    def is_yes_or_no(self) -> bool:
        return bool(self.sequence) and self.sequence[0] in english().openers

    @property
    def is_passive(self) -> bool:
        """Whether a form of "be" comes before a participle."""
        words = self.lowered
        first = next((place for place, word in enumerate(words) if word in _BE), len(words))
        return any(word.endswith(("ed", "made")) for word in words[first:])

    def governed(self, opener: str) -> set[str]:
        """The topic terms of the phrases that start with this preposition or owner."""
        governed, inside = set(), False
        for term in self.sequence:
            if term in self.topic:
                if inside:
                    governed.add(term)
            elif term == opener or term not in _OWNERS:
                inside = term == opener
        return governed


def read(text: str) -> Reading:
    lexicon = english()
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_QUOTES)
    words = _TOKEN.findall(text)
    plain: list[str] = []
    strange = []
    for word in words:
        terms, known = _word(word)
        plain += ("am_",) if terms == ("am",) and plain and plain[-1][0].isdigit() else terms
        if not known:
            strange.append(word.lower())
    sequence = _meanings(plain)
    if lexicon.grammar.issuperset(sequence):  # "Thank you!" is not courtesy if it is all there is.
        sequence = [term for term in plain if term != BREAK]
    topic = frozenset(sequence) - lexicon.grammar
    about_words = _is_about_words(text, sequence, topic)
    return Reading(
        text,
        words,
        list(map(str.lower, words)),
        plain,
        sequence,
        frozenset(sequence),
        topic,
        [term for term in sequence if not term.isalpha() and _is_literal(term)],
        strange,
        _is_foreign(words, strange),
        about_words,
        _quoted(text, about_words),
    )


@lru_cache(maxsize=8192)
def _word(word: str) -> tuple[tuple[str, ...], bool]:
    """The terms of a word, and False if it is made of letters but is not English."""
    lexicon, lower = english(), word.lower()
    if word in ".,;:!?()\n\u2026\u00bf\u00a1":
        return (BREAK,), True
    if word.replace("'", "").isalpha():
        return lexicon.plain(lower), lexicon.knows(lower)
    if _GROUPED.fullmatch(word):
        return (word.replace(",", ""),), True
    # Case counts in flags, paths and addresses.
    return (word,) if word[0] == "-" or "/" in word else lexicon.plain(lower), True


@lru_cache(maxsize=8192)
def _is_listed_name(word: str) -> bool:
    lexicon, bare = english(), word.lower().partition("'")[0]
    return len(bare) > 2 and not lexicon.lists(bare) and lexicon.lists(bare.title())


def _is_about_words(text: str, sequence: list[str], topic: frozenset[str]) -> bool:
    lexicon = english()
    if not lexicon.verbatim.isdisjoint(topic):
        return True
    if "how_many" in sequence and any(len(term) == 1 and term.isalpha() for term in topic):
        return True
    if (
        sequence[:2] == ["what", "is"]
        and sequence[-2] == "in"
        and sequence[-1] in lexicon.languages
    ):
        return True
    return (":" in text or "english" in topic) and bool(_WORKS_ON_PAYLOAD.search(text))


def _quoted(text: str, about_words: bool) -> list[str]:
    if not about_words and not _MARKS.search(text):
        return []
    quoted = ["".join(groups) for groups in _QUOTED.findall(text)]
    payload, code = _PAYLOAD.search(text), _CODE.search(text)
    if about_words:
        payload = payload or _AFTER_QUESTION.search(text)
    if payload and (about_words or code):
        return [*quoted, payload[1].rstrip()]
    return quoted + _CODE_SPAN.findall(text) if code else quoted


def _is_literal(term: str) -> bool:
    return term not in english().grammar and not term.endswith("_")


def _meanings(plain: list[str]) -> list[str]:
    lexicon = english()
    phrases, slight = lexicon.phrases, lexicon.slight
    terms = [*plain, BREAK]
    sequence: list[str] = []
    place, opening = 0, True
    while place < len(plain):
        term = terms[place]
        meaning, end = (term,), place + 1
        for tree in (phrases, phrases["^"]) if opening else (phrases,):
            node, reach = tree.get(term), place + 1
            while node:
                if "" in node and reach >= end:
                    meaning, end = node[""], reach
                node = node.get(terms[reach]) if reach < len(terms) else None
                reach += 1
        for term in meaning:
            repeated = term == "how" and sequence[-1:] == ["how"]  # "tips on how to"
            if term not in slight and term != BREAK and not repeated:
                sequence.append(term)
        opening = terms[end - 1] == BREAK or (opening and not meaning)
        place = end
    return sequence


def _is_foreign(words: Sequence[str], strange: Sequence[str]) -> bool:
    if not strange:
        return False
    lexicon = english()
    spelled = [word.lower() for word in words if word[0].isalpha()]
    native = sum(word in lexicon.grammar and word not in lexicon.foreign for word in spelled)
    foreign = sum(word in lexicon.foreign for word in spelled)
    if foreign >= max(native, 1):
        return (foreign + len(strange)) / len(spelled) > 0.4
    return native <= 1 and len(strange) * 2 >= len(spelled) + native
