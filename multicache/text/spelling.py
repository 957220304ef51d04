"""Typing mistakes, which are told from other words by the prompt that they are compared with."""

import re
from operator import add
from os.path import commonprefix

from multicache.text.lexicon import english
from multicache.text.reading import Reading

_MOST_MISTAKES = 4


def respelled(reading: Reading, other: Reading) -> str:
    """The text of `reading`, with misspelt or split words written as `other` has them."""
    words = reading.lowered
    if not reading.strange and other.spellings.isdisjoint(map(add, words, words[1:], strict=False)):
        return reading.text
    joined = reading.compounds.keys() & other.spellings
    fixes = {reading.compounds[word]: word for word in joined - reading.spellings}
    if len(reading.strange) <= _MOST_MISTAKES:
        for typo in set(reading.strange) - other.spellings:
            for word in sorted(other.spellings - reading.spellings):
                if _is_typo(typo, word, is_name=typo.title() in reading.words[1:]):
                    fixes[typo] = word
                    break
    text = reading.text
    for mistake, word in fixes.items():
        pattern = mistake.replace(" ", r"[\s-]")
        text = re.sub(rf"\b{pattern}\b", word, text, flags=re.IGNORECASE)
    return text


def _is_typo(typo: str, word: str, *, is_name: bool) -> bool:
    if abs(len(typo) - len(word)) > 1 or len(typo) < 2 or len({*typo} ^ {*word}) > 2:
        return False
    if not word.replace("'", "").isalpha():
        return False
    start = len(commonprefix((typo, word)))  # noqa: RUF071
    end = len(commonprefix((typo[start:][::-1], word[start:][::-1])))  # noqa: RUF071
    wrong, right = typo[start : len(typo) - end], word[start : len(word) - end]
    swapped = len(wrong) == 2 and wrong == right[::-1]
    if not swapped and max(len(wrong), len(right)) > 1:
        return False
    lexicon = english()
    if word in lexicon.grammar:
        return len(word) > 2
    if not lexicon.knows(word):
        return swapped and len(word) >= 6
    if swapped:
        return len(word) >= 4
    if typo[:-1] == word and typo[-1] != word[-1]:
        return False  # That is how commands and products are named: sprintf, systemd.
    # Short names, commands and abbreviations lie one letter apart: Marta, Martha; sed, seed.
    return start > 0 and len(word) >= (5 if lexicon.lists(word) and not is_name else 7)
