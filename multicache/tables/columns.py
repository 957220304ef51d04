"""Finding the wanted columns among a file's headings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from multicache.errors import InputError


@lru_cache(maxsize=1024)
def plain(heading: str) -> str:
    """A heading without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", heading).casefold() or heading.strip()


@dataclass(frozen=True)
class Column:
    name: str
    synonyms: Sequence[str] = ()
    """Other usual headings. They count only where none is `name` itself."""
    required: bool = False
    chosen: str | None = None
    """The heading that the user named. It is required, and no other counts."""

    @cached_property
    def _preferences(self) -> list[set[str]]:
        if self.chosen is not None:
            return [{plain(self.chosen)}]
        return [
            {plain(name) + ending for name in names for ending in ("", "s")}
            for names in ([self.name], self.synonyms)
        ]

    def candidates(self, headings: Sequence[str]) -> list[int]:
        for names in self._preferences:
            if found := [at for at, heading in enumerate(headings) if plain(heading) in names]:
                return [at for at in found if headings[at] == self.chosen] or found
        return []


def lacking(headings: Sequence[str], columns: Sequence[Column]) -> list[Column]:
    return [
        column
        for column in columns
        if (column.required or column.chosen is not None) and not column.candidates(headings)
    ]


def locate(headings: Sequence[str], columns: Sequence[Column], where: str) -> dict[str, int]:
    """The position of each column that is present."""
    if missing := lacking(headings, columns):
        column = missing[0]
        seen = ", ".join(repr(heading[:40]) for heading in headings[:12] if heading)
        raise InputError(
            f"{where}: no column is headed {column.chosen or column.name!r}; found {seen}. "
            f"Add that heading, or name the column with --{column.name}-column."
        )
    taken = {at for c in columns if c.chosen is not None for at in c.candidates(headings)}
    positions = {}
    for column in columns:
        found = [at for at in column.candidates(headings) if column.chosen or at not in taken]
        if len(found) > 1:
            raise InputError(
                f"{where}: {headings[found[0]]!r} and {headings[found[1]]!r} could both be the "
                f"{column.name} column. Rename one of them."
            )
        if found:
            positions[column.name] = found[0]
    return positions
