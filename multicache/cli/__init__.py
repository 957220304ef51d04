"""The `multicache` command."""

import importlib
import io
import sys
from typing import Any

import click

from multicache.cli.terminal import printable
from multicache.errors import MulticacheError

# Each command is imported only when it is used, so that one needs no other's extra.
_COMMANDS = ("caption", "curate", "explain", "export", "invalidate", "replay", "serve", "stats")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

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
