"""Showing users' text in a terminal."""

import re

# C0 and C1 controls, line separators, the marks that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` on one line, with whatever a terminal would act on spelled out as in Python."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
