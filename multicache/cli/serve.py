"""`multicache serve`: the proxy."""

import json
import os
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from multicache.cache import Cache
from multicache.cli.curate import load_faq
from multicache.cli.options import (
    FILE,
    encoder_option,
    given,
    judge_options,
    scope_option,
    store_option,
    system_prompt_options,
    threshold_option,
)
from multicache.errors import needs_extra
from multicache.matching import Matching
from multicache.modality import Judge
from multicache.text.faq import parse_faq

if TYPE_CHECKING:
    from starlette.applications import Starlette

# Workers are new processes, which read the command's options from here.
_WORKER_OPTIONS = "MULTICACHE_WORKER_OPTIONS"
_GRACE_SECONDS = 30


@click.command()
@click.option(
    "--upstream",
    metavar="URL",
    required=True,
    help="The model server's base URL, such as https://api.openai.com/v1.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="Its port."
)
@click.option(
    "--workers",
    type=click.IntRange(1),
    default=1,
    show_default=True,
    help="Processes. Several need --store.",
)
@store_option()
@click.option(
    "--ttl",
    metavar="SECONDS",
    type=click.FloatRange(0, min_open=True),
    help="How long a model's answer lives. Default: the store's, or a day.",
)
@click.option("--faq", type=FILE, help="Curate this file of questions and answers at the start.")
@system_prompt_options
@scope_option
@click.option("--require-scope", is_flag=True, help="Refuse chats with no x-multicache-scope.")
@click.option(
    "--share-across-users", is_flag=True, help="Share answers between the end users of one API key."
)
@click.option(
    "--images",
    type=click.Choice(["exact", "similar"]),
    default="exact",
    show_default=True,
    help="Whether an inline picture needs the same pixels, or may be a near-duplicate.",
)
@encoder_option
@threshold_option
@judge_options
@click.option(
    "--admin-token",
    metavar="TOKEN",
    envvar="MULTICACHE_ADMIN_TOKEN",
    show_envvar=True,
    help="Turn on /admin, for requests that bear this token.",
)
@click.option(
    "--max-body",
    metavar="MIB",
    type=click.FloatRange(0, 2**20, min_open=True),
    default=64,
    show_default=True,
    help="Refuse larger requests.",
)
def serve(host: str, port: int, workers: int, faq: Path | None, **options: Any) -> None:
    """Put the cache in front of an OpenAI-compatible server."""
    with needs_extra("server", "multicache serve"):
        import uvicorn

        from multicache.integrations.proxy.metrics import SHARED_FOLDER
        from multicache.integrations.proxy.upstream import base_url

    base_url(options["upstream"])
    if options["system_prompts"] and not faq:
        raise click.UsageError("System prompts are named for a FAQ: give --faq too.")
    vetted = parse_faq(faq, scope=options["scope"]) if faq else None
    with TemporaryDirectory(prefix="multicache-") as folder, _cache(**options) as cache:
        if workers > 1 and not cache.persistent:
            raise click.UsageError("Several workers need a --store to share.")
        if vetted:
            click.echo(load_faq(cache, vetted, options["system_prompts"]), err=True)
        app: Any = f"{__name__}:worker_app"
        if workers == 1:
            app = _app(cache, folder, **options)
        else:
            cache.close()
            raw = click.get_current_context().params | {"folder": folder}
            os.environ.update(
                {_WORKER_OPTIONS: json.dumps(raw, default=str), SHARED_FOLDER: folder}
            )
        # uvicorn raises the signal again once it has stopped, which would skip the cleaning up.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        uvicorn.run(
            app,
            factory=workers > 1,
            host=host,
            port=port,
            workers=workers,
            ws="none",
            proxy_headers=False,
            access_log=False,  # A query string may hold a key.
            timeout_graceful_shutdown=_GRACE_SECONDS,
            timeout_worker_healthcheck=_GRACE_SECONDS,
        )


def worker_app() -> Starlette:
    build = judge_options(lambda **options: _app(_cache(**options), **options))
    app: Starlette = build(**json.loads(os.environ[_WORKER_OPTIONS]))
    return app


def _cache(
    store: str | None,
    encoder: str | None,
    threshold: float | None,
    judge: Judge | None,
    images: str,
    **_: Any,
) -> Cache:
    """The cache, with its models tried, so that a fault stops the start and not a request."""
    cache = Cache(store, text=Matching(**given(encoder=encoder, threshold=threshold, judge=judge)))
    cache.get("Is the encoder ready?", context="multicache serve")
    if images == "similar":
        cache.get(np.full((64, 64, 3), 128, np.uint8), context="multicache serve")
    return cache


def _app(cache: Cache, folder: str, upstream: str, max_body: float, **options: Any) -> Starlette:
    from multicache.integrations.proxy import create_app

    names = ("admin_token", "ttl", "scope", "require_scope", "share_across_users", "images")
    settings = given(**{name: options[name] for name in names})
    return create_app(cache, upstream, Path(folder), max_body=int(max_body * 2**20), **settings)
