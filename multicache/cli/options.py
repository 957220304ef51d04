"""The options that several commands share."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from multicache.errors import InputError
from multicache.modality import Judge
from multicache.query import Scope
from multicache.tables.files import read_text
from multicache.tables.scopes import parse_scope

JUDGE_KEY = "MULTICACHE_JUDGE_API_KEY"
FILE = click.Path(dir_okay=False, path_type=Path)


def store_option[Command: Callable[..., Any]](
    *, required: bool = False
) -> Callable[[Command], Command]:
    """`--store`, passed as `store`: a string, or None for a cache in memory."""
    return click.option(
        "--store",
        metavar="PATH|URL",
        required=required,
        envvar="MULTICACHE_STORE",
        show_envvar=True,
        help="A SQLite file or a redis:// URL." + ("" if required else " Default: in memory."),
    )


def _scope(ctx: click.Context, param: click.Parameter, parts: tuple[str, ...]) -> Scope:
    try:
        scope = parse_scope(*parts) if parts else None
    except InputError as error:
        raise click.BadParameter(str(error)) from error
    if parts and scope is None:
        raise click.BadParameter("for no scope, leave the option out.")
    return scope


scope_option = click.option(
    "--scope",
    metavar="NAME|KEY=VALUE",
    multiple=True,
    callback=_scope,
    help="The scope: a name, KEY=VALUE (repeat it for each key), or a JSON object.",
)

encoder_option = click.option(
    "--encoder", metavar="NAME[:MODEL]", help="The encoder. Default: the store's, or the usual one."
)

threshold_option = click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    help="The cosine similarity from which a match is served. Default: the encoder's.",
)


def judge_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The options that name a text judge, passed as `judge`: the judge, or None."""

    @click.option(
        "--judge-model",
        metavar="MODEL",
        help=f"Judge with this model at an OpenAI-compatible endpoint. Its key is in ${JUDGE_KEY}.",
    )
    @click.option("--judge-url", metavar="URL", help="The judge's endpoint. Default: OpenAI's.")
    @click.option("--local-judge", is_flag=True, help="Judge with a small, weak, offline model.")
    @functools.wraps(command)
    def with_judge(
        *args: Any, judge_model: str | None, judge_url: str | None, local_judge: bool, **rest: Any
    ) -> Any:
        return command(*args, judge=_judge(judge_model, judge_url, local_judge), **rest)

    return with_judge


def _judge(model: str | None, url: str | None, local: bool) -> Judge | None:
    if local and model:
        raise click.UsageError("Give --judge-model or --local-judge, not both.")
    if url and not model:
        raise click.UsageError("--judge-url needs --judge-model.")
    if local:
        from multicache.text import LocalJudge

        return LocalJudge()
    if model:
        from multicache.text import LLMJudge

        return LLMJudge(model, base_url=url, api_key=os.environ.get(JUDGE_KEY) or None)
    return None


def system_prompt_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The options that name system prompts, passed as `system_prompts`: a list, or "any"."""

    @click.option(
        "--system-prompt",
        "texts",
        metavar="TEXT",
        multiple=True,
        help="Also serve the FAQ in chats under this system prompt. Repeat it for each.",
    )
    @click.option(
        "--system-prompt-file",
        "files",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        multiple=True,
        help="The same, from a file.",
    )
    @click.option("--any-system-prompt", is_flag=True, help="Serve it under every system prompt.")
    @functools.wraps(command)
    def with_prompts(
        *args: Any, texts: list[str], files: list[Path], any_system_prompt: bool, **rest: Any
    ) -> Any:
        if any_system_prompt and (texts or files):
            raise click.UsageError("Name system prompts or give --any-system-prompt, not both.")
        prompts = "any" if any_system_prompt else [*texts, *map(read_text, files)]
        return command(*args, system_prompts=prompts, **rest)

    return with_prompts


def column_option[Command: Callable[..., Any]](
    name: str, holds: str
) -> Callable[[Command], Command]:
    return click.option(f"--{name}-column", metavar="HEADING", help=f"The column of {holds}.")


sheet_option = click.option("--sheet", metavar="NAME", help="The sheet of an xlsx workbook.")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def given(**settings: Any) -> dict[str, Any]:
    """The settings that the user gave, for `Matching`, where None would turn one off."""
    return {name: value for name, value in settings.items() if value is not None}
