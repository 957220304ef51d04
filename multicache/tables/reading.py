"""Reading a table of any format."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from multicache.errors import InputError
from multicache.tables.columns import Column
from multicache.tables.files import check_size
from multicache.tables.records import read_json, read_parquet, read_yaml
from multicache.tables.rows import ENCODED, Row
from multicache.tables.sheets import read_delimited, read_workbook

_READERS = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".json": read_json,
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".yaml": read_yaml,
    ".yml": read_yaml,
    ".parquet": read_parquet,
}


def read_table(
    path: str | PathLike[str], columns: Sequence[Column], *, sheet: str | None = None
) -> list[Row]:
    """The rows that have anything in `columns`. There is at least one, or this raises."""
    path = Path(path)
    suffix = path.suffix.lower()
    columns = [*columns, Column(ENCODED)]
    try:
        size = path.stat().st_size
        if suffix != ".parquet":
            check_size(path, size)
        if suffix == ".xlsx":
            rows = read_workbook(path, columns, sheet)
        elif suffix not in _READERS:
            raise InputError(f"{path}: the name must end in {', '.join(_READERS)} or .xlsx.")
        elif sheet is not None:
            raise InputError(f"{path} has no sheets.")
        else:
            rows = _READERS[suffix](path, columns)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    rows = [row for row in rows if any(row.data(name) for name in row.cells)]
    if not rows:
        raise InputError(f"{path} has no rows.")
    return rows
