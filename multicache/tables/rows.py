"""One row of a table, and how its cells are read."""

import base64
import json
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from multicache.errors import InputError

ENCODED = "encoded"
"""The column in which an export lists the cells that plain text could not hold."""


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A cell that is a fault only if somebody needs it."""

    why: str


@dataclass(frozen=True, slots=True)
class Row:
    path: Path
    place: str
    """Such as "row 7"."""
    cells: dict[str, Any]
    """By column name, for the columns that the file has."""

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.path}, {self.place}: {cause}")

    def empty(self, name: str) -> InputError:
        hint = " So is a merged cell, or a formula with no saved result."
        return self.error(f"the {name} is empty.{hint if self.place.startswith('sheet') else ''}")

    def data(self, name: str) -> Any:
        """Trimmed text ("" for nothing), or a list or mapping where the format has them."""
        cell = self.cells.get(name)
        if isinstance(cell, Unreadable):
            raise self.error(f"the {name} {cell.why}")
        if isinstance(cell, list | dict | bytes):
            return cell
        if isinstance(cell, bool):
            return str(cell).lower()
        return "" if cell is None or cell != cell else str(cell).rstrip("\0").strip()

    def value(self, name: str) -> Any:
        """The cell's text, or whatever an export encoded in it."""
        text = self._plain_text(name)
        encodings = self._plain_text(ENCODED).split()
        try:
            if f"{name}=json" in encodings:
                return json.loads(text)
            if f"{name}=base64" in encodings:
                return base64.b64decode(text.strip('"'), validate=True)
        except (ValueError, RecursionError) as error:
            raise self.error(
                f"the {name} is not in the form that the {ENCODED!r} column gives ({error}). "
                "If it is now plain text, take it out of that column."
            ) from error
        return unicodedata.normalize("NFC", text)

    def text(self, name: str, *, required: bool = False) -> str:
        """The cell as words to match: the no-break spaces of pasted text become plain ones."""
        text = self.value(name)
        if not isinstance(text, str):
            raise self.error(f"the {name} is not text.")
        if f"{name}=json" not in self._plain_text(ENCODED).split():
            text = text.replace("\xa0", " ")
        if required and not text.strip():
            raise self.empty(name)
        return text

    def _plain_text(self, name: str) -> str:
        text = self.data(name)
        if not isinstance(text, str):
            raise self.error(f"the {name} is a {type(text).__name__}, not text. Put it in quotes.")
        try:
            text.encode()
        except UnicodeEncodeError:
            raise self.error(f"the {name} is not valid Unicode.") from None
        return text
