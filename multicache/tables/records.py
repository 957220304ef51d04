"""The formats whose rows name their own fields: JSON, JSON Lines, YAML and Parquet."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from multicache.errors import InputError, needs_extra
from multicache.tables.columns import Column, locate, plain
from multicache.tables.files import check_size, damage_errors, read_text
from multicache.tables.rows import Row

Record = tuple[str, Any]

_CONTENT = re.compile(r"\S")
_HASH_IN_TEXT = re.compile(r" #\w")


class _Placed(dict[str, Any]):
    """A YAML mapping that knows the line of each of its keys."""

    lines: dict[str, int]


def read_json(path: Path, columns: Sequence[Column]) -> list[Row]:
    return _rows(path, list(_json_values(path)), columns)


def _json_values(path: Path) -> Iterator[Record]:
    text = read_text(path)
    # As a float, the answer 1.10 would lose its zero.
    decoder = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_float=Decimal)
    line, start, end = 1, 0, 0
    while found := _CONTENT.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            # In JSON Lines, a record that is left open is noticed only on the next line.
            line = error.lineno if path.suffix.lower() == ".json" else line
            raise InputError(f"{path}, line {line}: not valid JSON: {error}.") from error
        except (ValueError, ArithmeticError, RecursionError) as error:
            raise InputError(f"{path}, line {line}: {error}.") from error
        yield f"line {line}", value


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if mapping.setdefault(key, value) != value:
            raise ValueError(f"{key!r} is given twice, with different values")
    return mapping


def read_yaml(path: Path, columns: Sequence[Column]) -> list[Row]:
    import yaml

    # BaseLoader builds only strings, lists and mappings, so "007" and "no" stay as typed.
    class Loader(yaml.BaseLoader):
        def construct_object(self, node: Any, deep: bool = False) -> Any:
            # Aliases of aliases let a few lines stand for gigabytes.
            earlier = self.constructed_objects.get(node, "")
            parts = earlier.values() if isinstance(earlier, dict) else earlier
            if not isinstance(earlier, str) and not all(isinstance(part, str) for part in parts):
                line = node.start_mark.line + 1
                raise InputError(f"{path}, line {line}: an alias cannot repeat nested data.")
            return super().construct_object(node, deep)

        def construct_scalar(self, node: Any) -> Any:
            end = node.end_mark
            # YAML ends "Dial #123" at the space. A comment that is meant has a space after its #.
            if not node.style and _HASH_IN_TEXT.match(end.buffer, end.pointer):
                raise InputError(
                    f"{path}, line {end.line + 1}: YAML would drop the text from ' #' on. "
                    "Put the text in quotes, or a space after the # of a comment."
                )
            return "" if not node.style and node.value in ("~", "null") else node.value

        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            mapping = _Placed()
            mapping.lines = {}
            for key, value in node.value:
                line, cell = key.start_mark.line + 1, self.construct_object(value, deep=True)
                if not isinstance(key.value, str) or key.value == "<<":
                    raise InputError(f"{path}, line {line}: only plain text can be a key.")
                first = mapping.lines.setdefault(key.value, line)
                earlier = mapping.setdefault(key.value, cell)
                if earlier is not cell and (not isinstance(cell, str) or earlier != cell):
                    raise InputError(
                        f"{path}, line {line}: {key.value!r} has another value on line {first}."
                    )
            return mapping

    with damage_errors(path, "YAML"):
        try:
            documents = [each for each in yaml.load_all(read_text(path), Loader) if each]
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise InputError(
                f"{path}, line {line}: not valid YAML: {error.problem}. "
                "Text that holds ': ' or starts with a symbol needs quotes."
            ) from error
    return _rows(path, list(_numbered(documents)), columns)


def read_parquet(path: Path, columns: Sequence[Column]) -> list[Row]:
    with needs_extra("parquet", "Reading Parquet"):
        from pyarrow import parquet

    with damage_errors(path, "Parquet"), parquet.ParquetFile(path) as file:
        headings = file.schema_arrow.names
        wanted = {name: headings[at] for name, at in locate(headings, columns, str(path)).items()}
        records: list[dict[str, Any]] = []
        size = 0
        for batch in file.iter_batches(1024, columns=list(set(wanted.values()))):
            check_size(path, size := size + batch.nbytes)
            records += batch.to_pylist()
    return [
        Row(path, f"row {number}", {name: record[heading] for name, heading in wanted.items()})
        for number, record in enumerate(records, 1)
    ]


def _numbered(items: Iterable[Any]) -> Iterator[Record]:
    for number, item in enumerate(items, 1):
        known = isinstance(item, _Placed) and item
        yield f"line {min(item.lines.values())}" if known else f"item {number}", item


def _unwrapped(document: Record, columns: Sequence[Column]) -> Iterable[Record]:
    """The rows of a file that is one value: a list, a list under a key, or "question: answer"."""
    place, value = document
    if isinstance(value, list):
        return _numbered(value)
    if not isinstance(value, dict):
        return [document]
    required = [column for column in columns if column.required]
    texts = [key for key, cell in value.items() if not isinstance(cell, list)]
    if any(column.candidates(texts) for column in required):
        return [document]
    lists = [cell for cell in value.values() if isinstance(cell, list)]
    # A field beside the list, such as a scope, would be lost.
    if len(lists) == 1 and not any(column.candidates(texts) for column in columns):
        return _numbered(lists[0]) if any(isinstance(x, dict) for x in lists[0]) else [document]
    if len(required) == 2 and not lists:
        names = [column.chosen or column.name for column in required]
        return [
            (
                f"line {value.lines[pair[0]]}" if isinstance(value, _Placed) else place,
                dict(zip(names, pair, strict=True)),
            )
            for pair in value.items()
        ]
    return [document]


def _rows(path: Path, records: list[Record], columns: Sequence[Column]) -> list[Row]:
    if len(records) == 1:
        records = list(_unwrapped(records[0], columns))
    records = [(place, record) for place, record in records if record not in (None, "", {})]
    layouts: dict[tuple[str, ...], dict[str, int]] = {}
    synonyms: dict[str, str] = {}
    rows = []
    for place, record in records:
        if not isinstance(record, dict):
            raise InputError(f"{path}, {place}: expected named fields, as in 'name: value'.")
        keys, cells = tuple(record), list(record.values())
        if keys not in layouts:
            layouts[keys] = locate(keys, columns, f"{path}, {place}")
            for name, at in layouts[keys].items():
                if plain(first := synonyms.setdefault(name, keys[at])) != plain(keys[at]):
                    raise InputError(
                        f"{path}, {place}: the {name} is called {keys[at]!r} here "
                        f"and {first!r} earlier. Use one name."
                    )
        rows.append(Row(path, place, {name: cells[at] for name, at in layouts[keys].items()}))
    return rows
