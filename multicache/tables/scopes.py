"""A scope or tags as text: in a cell, on the command line and in messages."""

import json
import re
from collections.abc import Mapping
from typing import Any

from multicache.errors import InputError
from multicache.query import Scope
from multicache.tables.rows import Row

UNSCOPED = "(none)"

# A spreadsheet leaves these alone; it would turn the scope 007 into 7.
_BARE_NAME = re.compile(r"(?!(?i:true|false)\Z)[A-Za-z][A-Za-z_\-]*|[A-Za-z]{4}[\w\-]*")


def scope_text(scope: Scope) -> str:
    if scope is None:
        return UNSCOPED
    if isinstance(scope, Mapping):
        return json.dumps(dict(scope), ensure_ascii=False, sort_keys=True)
    return scope if _BARE_NAME.fullmatch(scope) else json.dumps(scope, ensure_ascii=False)


def parse_scope(*parts: str) -> Scope:
    """A name, JSON, "(none)", or a KEY=VALUE in each part."""
    if len(parts) == 1:
        if parts[0] == UNSCOPED:
            return None
        if parts[0].startswith(("{", '"')):
            try:
                return _checked(json.loads(parts[0]))
            except (json.JSONDecodeError, RecursionError) as error:
                raise InputError(f"the scope is not valid JSON: {error}.") from error
        if "=" not in parts[0]:
            return _checked(parts[0])
    scope: dict[str, str] = {}
    for part in parts:
        key, _, value = map(str.strip, part.partition("="))
        if not key or not value or "=" in value:
            raise InputError(f"the scope {part!r} is not one KEY=VALUE. Write it as JSON.")
        if scope.setdefault(key, value) != value:
            raise InputError(f"the scope has two values for {key!r}.")
    return scope


def row_scope(row: Row) -> Scope:
    """The scope that a row's scope cell names."""
    cell = row.data("scope")
    if not isinstance(cell, dict):
        cell = row.text("scope", required=True)
    try:
        return _checked(cell) if isinstance(cell, dict) else parse_scope(cell)
    except InputError as error:
        raise row.error(str(error)) from error


def split_tags(text: str) -> list[str]:
    return [tag.strip() for tag in text.split(",") if tag.strip()]


def _checked(scope: Any) -> Scope:
    if not scope:
        raise InputError("the scope is empty.")
    if isinstance(scope, str):
        return scope
    if any(type(value) not in (str, int) or value == "" for value in scope.values()):
        raise InputError("each value of a scope must be text or a whole number.")
    return dict(scope)
