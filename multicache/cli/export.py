"""`multicache export`."""

from dataclasses import replace
from pathlib import Path

import click

from multicache import Cache, CachedAnswer
from multicache.cli.listing import text_answers, write_answers
from multicache.cli.options import FILE, scope_option, store_option
from multicache.cli.terminal import counted
from multicache.query import Scope
from multicache.tables.scopes import scope_text


@click.command()
@click.argument("file", type=FILE, required=False)
@store_option(required=True)
@scope_option
@click.option("--tag", help="Only answers with this tag.")
@click.option("--curated", is_flag=True, help="Only curated answers.")
def export(file: Path | None, store: str, scope: Scope, tag: str | None, curated: bool) -> None:
    """Write a store's text answers to FILE, or print them as CSV.

    FILE may be .csv, .tsv, .jsonl, .yaml or .xlsx. `multicache curate` loads its curated rows back.
    KEY=VALUE selects every scope that contains it, and no --scope selects them all.
    """
    with Cache(store, read_only=True) as cache:
        answers = text_answers(cache, scope)
    # A curated answer is stored once for each system prompt that it serves.
    merged: dict[tuple[str, str, str, bool], CachedAnswer] = {}
    for answer in answers:
        if (tag is None or tag in answer.tags) and (answer.curated or not curated):
            key = scope_text(answer.scope), answer.query, repr(answer.value), answer.curated
            earlier = merged.get(key, replace(answer, hits=0))
            tags = tuple(sorted({*answer.tags, *earlier.tags}))
            merged[key] = replace(answer, hits=answer.hits + earlier.hits, tags=tags)
    write_answers(file, merged.values(), ["curated", "hits"])
    click.echo(f"Exported {counted(len(merged), 'text answer')}.", err=file is None)
