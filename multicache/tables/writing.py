"""Writing a table that a spreadsheet shows as text and `read_table` reads back unchanged."""

import base64
import csv
import io
import json
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unicodedata import is_normalized

from multicache.errors import InputError, TooLargeError
from multicache.tables.rows import ENCODED

Records = Sequence[dict[str, str]]

_XLSX_CELL = 32_767
_XLSX_ROWS = 1_048_575
# What XML cannot hold, what a terminal acts on, and what xlsx takes for an escape.
_UNSAFE = (
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
    "|_(?=x[0-9A-Fa-f]{4}_)"
)
_ALTERED = re.compile(rf"\A\s|\s\Z|\xa0|{_UNSAFE}")
# A spreadsheet runs a CSV cell that starts as a formula does, and rewrites one such as 007 or
# 1/2. Set to another separator, it also starts a cell after a semicolon, tab or line end.
_ALTERED_IN_CSV = re.compile(
    rf"{_ALTERED.pattern}|\A[=+\-@]|[;,\t\n]\"?[=@]|[;\t]\"?[+\-]|\A(?![1-9]\d{{0,9}}\Z|0\Z)"
    r"[\d.,:/%$eE +\-]+\Z"
)
_ESCAPED = re.compile(rf"{_UNSAFE}|(?<=[;,])[=@]|(?<=;)[+\-]|(?<=[;,]\\\")[=@+\-]")


def table_bytes(suffix: str, headings: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> bytes:
    """The content of a file whose name ends in `suffix`."""
    altered = _ALTERED_IN_CSV if suffix in (".csv", ".tsv") else _ALTERED
    records = [_encoded(row, altered) for row in rows]
    if any(ENCODED in record for record in records):
        headings = [*headings, ENCODED]
    return _WRITERS[suffix](headings, records)


def write_table(path: Path, headings: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Replace `path`, whole or not at all, with a file that only its owner can read."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path}: the name must end in one of {', '.join(_WRITERS)}.")
    content = table_bytes(path.suffix.lower(), headings, rows)
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.touch(0o600)
            draft.write_bytes(content)
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error


def _encoded(row: Mapping[str, Any], altered: re.Pattern[str]) -> dict[str, str]:
    record, encodings = {}, []
    for name, value in row.items():
        if isinstance(value, bytes):
            # The quotes keep a leading "+" from starting a formula.
            record[name] = f'"{base64.b64encode(value).decode()}"'
            encodings.append(f"{name}=base64")
        elif (
            isinstance(value, str)
            and value
            and is_normalized("NFC", value)
            and not altered.search(value)
        ):
            record[name] = value
        else:
            text = json.dumps(value, ensure_ascii=False)
            record[name] = _ESCAPED.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
            encodings.append(f"{name}=json")
    return record | {ENCODED: " ".join(encodings)} if encodings else record


def _delimited(delimiter: str, headings: Sequence[str], records: Records) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, headings, delimiter=delimiter)
    writer.writeheader()
    writer.writerows(records)
    # Without the byte-order mark, Excel does not read UTF-8.
    return text.getvalue().encode("utf-8-sig")


def _json_lines(headings: Sequence[str], records: Records) -> bytes:
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def _yaml(headings: Sequence[str], records: Records) -> bytes:
    import yaml

    return yaml.safe_dump(list(records), allow_unicode=True, sort_keys=False).encode()


def _workbook(headings: Sequence[str], records: Records) -> bytes:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    longest = max((len(text) for record in records for text in record.values()), default=0)
    if longest > _XLSX_CELL or len(records) > _XLSX_ROWS:
        raise TooLargeError(
            f"An xlsx sheet holds {_XLSX_ROWS:,} rows and {_XLSX_CELL:,} characters a cell; this "
            f"needs {len(records):,} and {longest:,}. Write a .jsonl or .csv file."
        )
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Answers")
    sheet.append(list(headings))
    for record in records:
        cells = [WriteOnlyCell(sheet, record.get(heading, "")) for heading in headings]
        for cell in cells:
            cell.data_type, cell.number_format = "s", "@"
        sheet.append(cells)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


_WRITERS: dict[str, Callable[[Sequence[str], Records], bytes]] = {
    ".csv": partial(_delimited, ","),
    ".tsv": partial(_delimited, "\t"),
    ".jsonl": _json_lines,
    ".yaml": _yaml,
    ".yml": _yaml,
    ".xlsx": _workbook,
}
