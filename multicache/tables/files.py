"""Opening a table's file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from multicache.errors import InputError, MulticacheError, TooLargeError

MAX_TABLE_BYTES = 256 * 2**20


def check_size(path: Path, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise TooLargeError(
            f"{path} holds {size:,} bytes; the limit is {MAX_TABLE_BYTES:,}. Split the file."
        )


def read_text(path: Path) -> str:
    """The file's text, with every kind of line end as "\\n"."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f'{path}, line {line}: not UTF-8. Save the file as UTF-8 (in Excel, "CSV UTF-8").'
        ) from error


@contextmanager
def damage_errors(path: Path, kind: str) -> Iterator[None]:
    """Name the file in whatever a format's library raises."""
    try:
        yield
    except MulticacheError:
        raise
    except Exception as error:
        raise InputError(f"{path} cannot be read as {kind}: {error}") from error
