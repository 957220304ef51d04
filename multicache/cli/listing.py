"""A store's answers as the rows of a file, for `export` and `curate --suggest`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from multicache import Cache, CachedAnswer
from multicache.query import Scope
from multicache.scopes import labels_of, place_of, reach_of
from multicache.tables.scopes import scope_text
from multicache.tables.writing import table_bytes, write_table
from multicache.text.faq import tags_text


def text_answers(cache: Cache, scope: Scope = None) -> list[CachedAnswer]:
    """The answers to text in every scope, or in those that invalidating `scope` would reach."""
    reach = set() if scope is None else set(reach_of(scope, None))
    return [
        answer
        for answer in cache.entries()
        if isinstance(answer.query, str)
        and reach.issubset(labels_of(place_of("text", answer.scope, None), ()))
    ]


def write_answers(path: Path | None, answers: Iterable[CachedAnswer], extra: Sequence[str]) -> None:
    """Write a FAQ with these `extra` columns to `path`, or print it as CSV."""
    headings = ["question", "answer", "scope", "tags", *extra]
    rows = [{name: row[name] for name in headings if name in row} for row in map(_row, answers)]
    if path is None:
        click.echo(table_bytes(".csv", headings, rows), nl=False)
    else:
        write_table(path, headings, rows)


def _row(answer: CachedAnswer) -> dict[str, Any]:
    return {
        "question": answer.query,
        "answer": answer.value,
        "scope": scope_text(answer.scope),
        **({"tags": tags_text(answer.tags)} if answer.tags else {}),
        "curated": "yes" if answer.curated else "no",
        "hits": str(answer.hits),
    }
