"""`multicache invalidate`."""

import click

from multicache import NO_SCOPE, Cache
from multicache.cli.options import scope_option, store_option
from multicache.cli.terminal import counted
from multicache.query import Scope


@click.command()
@store_option(required=True)
@scope_option
@click.option("--no-scope", is_flag=True, help="The answers that were stored with no scope.")
@click.option("--tag", help="The answers with this tag, curated ones too.")
@click.option("--curated", is_flag=True, help="With a scope alone, remove its curated answers too.")
def invalidate(store: str, scope: Scope, no_scope: bool, tag: str | None, curated: bool) -> None:
    """Remove the answers that match every filter given.

    A tag alone reaches every scope. KEY=VALUE reaches every scope that contains it.
    """
    if no_scope and scope is not None:
        raise click.UsageError("Give --scope or --no-scope, not both.")
    if scope is None and not no_scope and tag is None:
        raise click.UsageError("Say what to remove, with --scope, --no-scope or --tag.")
    # Opening to write would create a mistyped store, and report that nothing was in it.
    Cache(store, read_only=True).close()
    with Cache(store) as cache:
        count = cache.invalidate(scope=NO_SCOPE if no_scope else scope, tag=tag, curated=curated)
    click.echo(f"Removed {counted(count, 'answer')}.")
