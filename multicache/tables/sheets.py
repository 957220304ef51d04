"""The formats with a header row: CSV, TSV and xlsx."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from multicache.errors import InputError
from multicache.tables.columns import Column, lacking, locate
from multicache.tables.files import MAX_TABLE_BYTES, check_size, damage_errors, read_text
from multicache.tables.rows import Row, Unreadable

Line = tuple[int, list[Any]]

_TITLE_ROWS = 30
_COMPARED_COLUMNS = 32
# The first never occurs, so the commas of a file with one column stay text.
_DELIMITERS = "\0,;\t|"
_PLAIN_NUMBER = re.compile(r"(?P<grouped>#,##)?(?P<whole>0+)(?:\.(?P<places>0+))?(?P<percent>%?)")


class _Header(NamedTuple):
    complete: bool
    matches: int
    number: int
    headings: list[str]

    def width(self, columns: Sequence[Column]) -> int:
        """How much of each row to read. A formatted header can run to the sheet's far edge."""
        wanted = [at + 1 for column in columns for at in column.candidates(self.headings)]
        return max([min(len(self.headings), _COMPARED_COLUMNS), *wanted])


def read_delimited(path: Path, columns: Sequence[Column]) -> list[Row]:
    text = read_text(path)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TABLE_BYTES))
    top = text[:100_000]
    headers = {
        each: _header(_split(path, top, each, strict=False), columns) for each in _DELIMITERS
    }
    delimiter = max(headers, key=lambda each: (*headers[each][:2], len(headers[each].headings)))
    header = headers[delimiter]
    try:
        lines = list(_split(path, text, delimiter, strict=True))
    except InputError:
        # Programs write TSV with no quoting. Then no row is broken over lines.
        lines = list(_split(path, text, delimiter, quoting=csv.QUOTE_NONE))
        widths = {len(cells) for number, cells in lines if number >= header.number}
        if path.suffix.lower() != ".tsv" or len(widths) > 1:
            raise
    rows = _rows(path, lines, header, columns, "row")
    width = max(at for at, heading in enumerate(header.headings, 1) if heading)
    for number, cells in lines:
        if number > header.number and any(map(str.strip, cells[width:])):
            raise InputError(
                f"{path}, row {number}: it has more cells than the header. "
                f"Put double quotes round any text that holds {delimiter!r}."
            )
    return rows


def _split(path: Path, text: str, delimiter: str, **dialect: Any) -> Iterator[Line]:
    number = 0
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, **dialect)
    try:
        for number, cells in enumerate(reader, 1):
            if any(map(str.strip, cells)):
                yield number, cells
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number + 1}: a double quote is unclosed or out of place ({error}). "
            'Inside a quoted cell, write it twice: "".'
        ) from error


def read_workbook(path: Path, columns: Sequence[Column], sheet: str | None) -> list[Row]:
    import openpyxl

    with damage_errors(path, "an xlsx workbook"), warnings.catch_warnings(action="ignore"):
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(part.file_size for part in archive.infolist()))
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            shown = [each.title for each in book.worksheets if each.sheet_state == "visible"]
            if sheet is not None and sheet not in book.sheetnames:
                raise InputError(f"{path} has no sheet {sheet!r}, only {book.sheetnames}.")
            headers = {
                name: _header(_sheet_lines(book[name]), columns)
                for name in (shown if sheet is None else [sheet])
            }
            if len(fitting := [name for name in headers if headers[name].complete]) > 1:
                raise InputError(f"{path}: the sheets {fitting} all fit. Name one with --sheet.")
            name = max(headers, key=lambda name: headers[name][:2])
            lines = _sheet_lines(book[name], headers[name].width(columns))
            return _rows(path, lines, headers[name], columns, f"sheet {name!r}, row")


def _sheet_lines(sheet: Any, width: int | None = None) -> Iterator[Line]:
    # Some programs declare too small a sheet, and openpyxl would stop there.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(max_col=width), 1):
        if any(cell.value is not None for cell in row):
            yield number, [_shown(cell) for cell in row]


def _shown(cell: Any) -> str | Unreadable:
    """The text that a spreadsheet shows for a cell; dates and times are in ISO 8601."""
    from openpyxl.utils.escape import unescape

    value = cell.value
    if cell.data_type == "e":
        return Unreadable(f"is the spreadsheet error {value}.")
    if value is None or isinstance(value, str):
        return re.sub("\r\n?", "\n", unescape(value or ""))
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, datetime.time):
        return str(value).removesuffix(":00")
    if isinstance(value, int | float):
        if cell.number_format in ("General", "@"):
            return f"{value:.15g}" if isinstance(value, float) else str(value)
        if form := _PLAIN_NUMBER.fullmatch(cell.number_format):
            places = len(form["places"] or "")
            width = len(form["whole"]) + places + bool(places)
            grouping = "," if form["grouped"] else ""
            return format(value, f"0{width}{grouping}.{places}{form['percent'] or 'f'}")
    return Unreadable(f"is {value}, shown in the format {cell.number_format!r}. Type it as text.")


def _header(lines: Iterable[Line], columns: Sequence[Column]) -> _Header:
    """The row near the top that names the most columns. What is above it is a title."""
    candidates = []
    with suppress(InputError):
        for number, cells in islice(lines, _TITLE_ROWS):
            headings = [cell.strip() if isinstance(cell, str) else "" for cell in cells]
            matches = sum(bool(column.candidates(headings)) for column in columns)
            candidates.append(_Header(not lacking(headings, columns), matches, number, headings))
    return max(candidates, key=lambda header: header[:2], default=_Header(False, 0, 0, []))


def _rows(
    path: Path, lines: Iterable[Line], header: _Header, columns: Sequence[Column], unit: str
) -> list[Row]:
    if not header.number:
        raise InputError(f"{path} is empty.")
    positions = locate(header.headings, columns, f"{path}, {unit} {header.number}")
    width = header.width(columns)
    named = [at for at, heading in enumerate(header.headings[:width]) if heading]
    rows = []
    for number, cells in lines:
        cells = cells + [""] * (width - len(cells))
        row = Row(path, f"{unit} {number}", {name: cells[at] for name, at in positions.items()})
        # Sorting a sheet can move its header down among the rows.
        if number == header.number - 1 and len(named) > 1 and all(cells[at] for at in named):
            raise row.error(
                "it looks like data above the header. Leave an empty row after a title."
            )
        repeats_header = len(named) > 1 and all(cells[at] == header.headings[at] for at in named)
        if number > header.number and not repeats_header:
            rows.append(row)
    return rows
