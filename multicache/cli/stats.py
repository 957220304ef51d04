"""`multicache stats`."""

import json
from collections import Counter, defaultdict

import click

from multicache import Cache
from multicache.cli.options import json_option, store_option
from multicache.cli.terminal import aligned, counted
from multicache.tables.scopes import scope_text

_SCOPES_SHOWN = 20
_COUNTS = ("curated", "dynamic", "hits")


@click.command()
@store_option(required=True)
@json_option
def stats(store: str, as_json: bool) -> None:
    """Show what a store holds, and its hits.

    A curated answer counts once, and once more for each system prompt named with it. Requests,
    misses and the estimated error belong to a process: see `cache.stats()` or the proxy's metrics.
    """
    scopes: dict[str, Counter[str]] = defaultdict(Counter)
    with Cache(store, read_only=True) as cache:
        totals = cache.stats()
        for answer in cache.entries():
            kind = "curated" if answer.curated else "dynamic"
            scopes[scope_text(answer.scope)].update({kind: 1, "hits": answer.hits})
    overall = sum(scopes.values(), Counter())
    if as_json:
        facts = {name: overall[name] for name in _COUNTS} | {
            "entries": totals.entries,
            "bytes": totals.bytes,
            "scopes": {scope: {name: of[name] for name in _COUNTS} for scope, of in scopes.items()},
        }
        click.echo(json.dumps(facts, indent=2))
        return
    busiest = sorted(scopes.items(), key=lambda item: -item[1].total())[:_SCOPES_SHOWN]
    rows = [
        [scope[:60], *(f"{counts[name]:,}" for name in _COUNTS)]
        for scope, counts in [*busiest, (f"Total ({counted(len(scopes), 'scope')})", overall)]
    ]
    click.echo(aligned([["Scope", "Curated", "Dynamic", "Hits"], *rows]))
    click.echo(f"\nDynamic tier: {counted(totals.entries, 'key')}, {totals.bytes:,} bytes")
