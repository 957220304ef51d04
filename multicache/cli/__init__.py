"""The `multicache` command."""

import importlib
import io
import sys
from typing import Any

import click

from multicache.cli.terminal import printable
from multicache.errors import MulticacheError

# A command is imported only when it is used, so its line in the help stands here.
_COMMANDS = {
    "caption": "Caption video, calling the VLM only for new scenes.",
    "curate": "Load a FAQ, or suggest answers for one.",
    "explain": "Show whether a prompt would be a hit, and why.",
    "export": "Write a store's text answers to a file.",
    "invalidate": "Remove answers by scope or tag.",
    "replay": "Compare policies on your own traffic, and recommend settings.",
    "serve": "Put the cache in front of an OpenAI-compatible server.",
    "stats": "Show what a store holds, and its hits.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"{__name__}.{cmd_name}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (MulticacheError, OSError) as error:
            message = "\n".join(map(printable, str(error).split("\n")))
            raise click.ClickException(message) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="multicache-sdk")
def main() -> None:
    """Cache model answers by meaning, for text and images."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
