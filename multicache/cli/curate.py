"""`multicache curate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import click

from multicache import Answer, Cache, Matching
from multicache.cli.listing import text_answers, write_answers
from multicache.cli.options import (
    FILE,
    column_option,
    encoder_option,
    scope_option,
    sheet_option,
    store_option,
    system_prompt_options,
)
from multicache.cli.terminal import counted, printable
from multicache.integrations.faq_contexts import faq_context
from multicache.query import Scope
from multicache.tables.scopes import UNSCOPED, scope_text
from multicache.text.faq import Faq, gist, parse_faq

SystemPrompts = Sequence[str] | Literal["any"]


@click.command()
@click.argument("file", type=FILE, required=False)
@store_option(required=True)
@scope_option
@click.option("--tag", "tags", multiple=True, help="Tag every answer. Repeat it for each tag.")
@click.option(
    "--replace",
    is_flag=True,
    help="Remove the curated answers of the same scope and --tag that are not in FILE.",
)
@system_prompt_options
@column_option("question", "questions")
@column_option("answer", "answers")
@sheet_option
@encoder_option
@click.option("--suggest", is_flag=True, help="Load nothing: list answers that are worth vetting.")
@click.option(
    "--top", type=click.IntRange(1), default=50, show_default=True, help="How many to suggest."
)
def curate(
    file: Path | None,
    store: str,
    scope: Scope,
    tags: Sequence[str],
    replace: bool,
    system_prompts: SystemPrompts,
    encoder: str | None,
    suggest: bool,
    top: int,
    **columns: Any,
) -> None:
    """Load the questions and approved answers in FILE, all or none.

    FILE is CSV, TSV, JSON, JSON Lines, YAML, xlsx or Parquet. With --suggest, the most reused
    dynamic answers (of --scope and --tag, if given) are written to a new FILE, or printed as CSV.
    """
    if suggest:
        if replace or system_prompts or encoder or any(columns.values()):
            raise click.UsageError("--suggest takes only FILE, --store, --scope, --tag and --top.")
        _suggest(file, store, scope, tags, top)
        return
    if file is None:
        raise click.UsageError("Name the FILE to load, or give --suggest.")
    faq = parse_faq(file, scope=scope, **columns)
    with Cache(store, text=Matching(encoder=encoder)) as cache:
        click.echo(load_faq(cache, faq, system_prompts, tags=tags, replace=replace))


def load_faq(
    cache: Cache,
    faq: Faq,
    system_prompts: SystemPrompts,
    *,
    tags: Sequence[str] = (),
    replace: bool = False,
) -> str:
    """Curate each entry in its own scope, and say what was done."""
    pairs = [(each.question, Answer(each.answer, each.tags), each.scope) for each in faq.entries]
    count = cache.curate(pairs, context=faq_context(system_prompts), tags=tags, replace=replace)
    scopes = {scope_text(entry.scope) for entry in faq.entries}
    where = f"in the scope {min(scopes)}" if len(scopes) == 1 else f"in {len(scopes):,} scopes"
    if scopes == {UNSCOPED}:
        where = "with no scope"
    lines = [printable(f"Curated {counted(count, 'answer')} {where}.")]
    if faq.unvetted:
        lines.append(f"Left out {counted(faq.unvetted, 'row')} with 'no' under 'curated'.")
    if not replace and (others := _others(cache, faq, tags)):
        lines.append(
            f"Kept {counted(others, 'earlier answer')}, which `curate --replace` would remove."
        )
    return "\n".join(lines)


def _others(cache: Cache, faq: Faq, tags: Sequence[str]) -> int:
    """How many curated answers in the FAQ's scopes are not the FAQ's."""
    loaded = {
        (scope_text(entry.scope), entry.question, repr(entry.answer)) for entry in faq.entries
    }
    scopes = {scope for scope, _, _ in loaded}
    stored = {
        (scope_text(answer.scope), answer.query, repr(answer.value))
        for answer in text_answers(cache)
        if answer.curated and set(tags) <= set(answer.tags) and scope_text(answer.scope) in scopes
    }
    return len(stored - loaded)


def _suggest(file: Path | None, store: str, scope: Scope, tags: Sequence[str], top: int) -> None:
    # The same argument usually names the user's FAQ.
    if file is not None and file.exists():
        raise click.UsageError(f"{file} exists. --suggest writes a new file.")
    with Cache(store, read_only=True) as cache:
        answers = text_answers(cache, scope)
    taken = {gist(answer.scope, answer.query) for answer in answers if answer.curated}
    best = []
    for answer in sorted(answers, key=lambda answer: -answer.hits):
        question = gist(answer.scope, answer.query)
        reused = answer.hits and isinstance(answer.value, str) and set(tags) <= set(answer.tags)
        if reused and question not in taken:
            taken.add(question)
            best.append(answer)
    if not best:
        click.echo("No dynamic answer has been reused yet.", err=True)
        return
    write_answers(file, best[:top], ["hits"])
    click.echo(
        f"Suggested {counted(len(best[:top]), 'answer')}. Before you load them, delete or correct "
        "each that is wrong, personal or time-bound: a curated answer serves its whole scope.",
        err=file is None,
    )
