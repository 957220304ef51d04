"""Caching a plain function by the meaning of one argument."""

import dataclasses
import functools
import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import TYPE_CHECKING, Any
from uuid import UUID

from multicache.errors import InputError, SettingError

if TYPE_CHECKING:
    from multicache.cache import Cache


def memoized(
    cache: Cache, function: Callable[..., Any], query: str | None, scope: Any, **options: Any
) -> Callable[..., Any]:
    if not hasattr(function, "__qualname__"):
        raise SettingError(f"memoize takes a function or method, not {type(function).__name__}.")
    name = f"{function.__module__}.{function.__qualname__}"
    # Its annotations may name what is imported only for a type checker.
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    query = query or next((p for p in signature.parameters if p not in ("self", "cls")), None)
    if query is None or query not in signature.parameters:
        raise SettingError(f"{name} has no argument {query or 'to use as the query'!r}.")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise SettingError(f"{name} is a generator, and what it yields cannot be stored.")
    identity = [name, options.pop("context"), _birth_marks(function)]

    def call(method: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        others = {
            argument: _as_data(value, f"The argument {argument!r} of {name}")
            for argument, value in bound.arguments.items()
            if argument != query
        }
        return method(
            bound.arguments[query],
            lambda _: function(*args, **kwargs),
            scope=scope(*args, **kwargs) if callable(scope) else scope,
            context=[identity, others],
            **options,
        )

    if inspect.iscoroutinefunction(function):

        @functools.wraps(function)
        async def awaited(*args: Any, **kwargs: Any) -> Any:
            return (await call(cache.aget_or_compute, args, kwargs)).value

        return awaited

    @functools.wraps(function)
    def called(*args: Any, **kwargs: Any) -> Any:
        return call(cache.get_or_compute, args, kwargs).value

    return called


def _birth_marks(function: Callable[..., Any]) -> list[Any]:
    """What tells apart functions of one name: lambdas, closures and bound methods."""
    marks: list[Any] = []
    if inspect.ismethod(function):
        marks.append(_as_data(function.__self__, f"The object of {function.__qualname__}"))
    original = inspect.unwrap(function)
    if original.__name__ == "<lambda>":
        code = original.__code__
        marks.append([code.co_firstlineno, code.co_code.hex(), code.co_names])
        marks.append([repr(c) for c in code.co_consts if not inspect.iscode(c)])
    for cell in getattr(original, "__closure__", None) or ():
        with suppress(ValueError):  # Not yet assigned.
            marks.append(_mark(cell.cell_contents))
    return marks


def _mark(value: Any) -> Any:
    """What is not data, such as a client, is known by its name and its plain settings."""
    try:
        return _as_data(value, "")
    except InputError, RecursionError:
        settings = {
            name: setting
            for name, setting in getattr(value, "__dict__", {}).items()
            if isinstance(setting, str | int | float) and not str(name).startswith("_")
        }
        return [str(getattr(value, "__qualname__", type(value).__qualname__)), settings]


def _as_data(value: Any, what: str) -> Any:
    """JSON data that only an equal value of the same type shares."""
    kind = type(value).__qualname__
    if isinstance(value, Enum | bytes | PurePath | date | time | Decimal | UUID):
        return [kind, repr(value)]
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, type):
        return [kind, f"{value.__module__}.{value.__qualname__}"]
    if isinstance(value, Mapping):
        return [kind, sorted((_as_data(item, what) for item in value.items()), key=repr)]
    if isinstance(value, set | frozenset):
        return [kind, sorted((_as_data(item, what) for item in value), key=repr)]
    if isinstance(value, list | tuple):
        return [kind, [_as_data(item, what) for item in value]]
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return [kind, _as_data(fields, what)]
    if hasattr(value, "model_dump"):
        return [kind, _as_data(value.model_dump(), what)]
    raise InputError(
        f"{what} is a {kind}, which cannot be compared between calls. "
        "Pass plain data, a dataclass or a Pydantic model."
    )
