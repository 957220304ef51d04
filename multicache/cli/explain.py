"""`multicache explain`."""

import json
from typing import Any

import click

from multicache import Cache, Context, Matching
from multicache.cli.options import (
    encoder_option,
    given,
    json_option,
    scope_option,
    store_option,
    threshold_option,
)
from multicache.cli.terminal import printable
from multicache.integrations.faq_contexts import curated_contexts
from multicache.query import Scope

_FIELDS = ("hit", "cause", "reason", "tier", "curated", "similarity", "matched", "value")
_LONGEST_SHOWN = 2000


@click.command()
@click.argument("prompt")
@store_option(required=True)
@scope_option
@click.option("--context", metavar="JSON", type=json.loads, help="The request's context.")
@click.option(
    "--system-prompt", metavar="TEXT", help="Ask the curated answers as a chat under this would."
)
@encoder_option
@threshold_option
@json_option
def explain(
    prompt: str,
    store: str,
    scope: Scope,
    context: Any,
    system_prompt: str | None,
    encoder: str | None,
    threshold: float | None,
    as_json: bool,
) -> None:
    """Show whether PROMPT would be a hit, and why. No judge is asked and nothing changes."""
    if system_prompt is not None:
        context = Context(
            context or {"system_prompt": system_prompt},
            curated_contexts(system_prompt, templated=False),
        )
    matching = Matching(**given(encoder=encoder, threshold=threshold))
    with Cache(store, text=matching, read_only=True) as cache:
        result = cache.get(prompt, scope=scope, context=context)
    if as_json:
        facts = {name: getattr(result, name) for name in _FIELDS}
        click.echo(json.dumps(facts, indent=2, default=repr))
        return
    kind = "curated" if result.curated else "dynamic"
    lines = {
        "Result": f"hit, a {kind} answer" if result.hit else "miss",
        "Reason": f"{result.reason} [{result.cause}]",
        "Nearest": result.matched,
        "Similarity": None if result.similarity is None else f"{result.similarity:.3f}",
        "Answer": str(result.value) if result.hit else None,
    }
    for name, text in lines.items():
        if text is not None:
            shown = printable(text[:_LONGEST_SHOWN]) + "..." * (len(text) > _LONGEST_SHOWN)
            click.echo(f"{name:<12}{shown}")
