"""`multicache caption`."""

import math
import os
import re
import signal
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

import multicache
from multicache import vision
from multicache.cli import options
from multicache.errors import needs_extra
from multicache.query import Scope

if TYPE_CHECKING:
    from multicache.vision.captioners import Captioner

VLM_KEY = "MULTICACHE_VLM_API_KEY"
_FORMATS = ("text", "jsonl", "srt", "vtt")
_NAMED = re.compile(r"([\w-]+)=(.+)", re.DOTALL)
_RECORDING_FPS, _LIVE_FPS = 2, 10
_POSITIVE = click.FloatRange(0, math.inf, min_open=True, max_open=True)


@click.command()
@click.argument("sources", metavar="[NAME=]SOURCE...", nargs=-1, required=True)
@click.option("--model", metavar="MODEL", help="The VLM. Default: SmolVLM-256M, on this machine.")
@click.option(
    "--base-url",
    metavar="URL",
    help=f"Call --model at this OpenAI-compatible endpoint. Its key is in ${VLM_KEY}.",
)
@click.option("--prompt", help="What to ask of each frame. Default: a one-sentence description.")
@click.option(
    "--fps",
    type=_POSITIVE,
    metavar="RATE",
    help=f"Frames sampled a second. Default: {_RECORDING_FPS} for files, "
    f"{_LIVE_FPS} for cameras and URLs.",
)
@click.option("--duration", type=_POSITIVE, metavar="SECONDS", help="Stop after this much video.")
@click.option(
    "--ignore",
    metavar="[NAME=]X,Y,W,H",
    multiple=True,
    help="A region whose changes do not count, in pixels or fractions. May be repeated.",
)
@click.option(
    "--scenes",
    metavar="[NAME=]FOLDER",
    multiple=True,
    help="Reference scenes: pictures, each with its vetted description in a .txt file beside it.",
)
@click.option(
    "-o",
    "--output",
    "outputs",
    type=options.FILE,
    multiple=True,
    help="Also write a .jsonl, .srt, .vtt or .txt file. May be repeated.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(_FORMATS),
    default="text",
    help="The format of standard output. Default: text.",
)
@click.option(
    "--changes-only", is_flag=True, help="In JSON Lines, write only changes of scene and failures."
)
@click.option(
    "--key-frames",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Save each scene's frame and caption here, in the form that --scenes reads.",
)
@click.option(
    "--report",
    type=options.FILE,
    metavar="FILE.html",
    help="Write a page with the timeline, the key frames and the savings.",
)
@options.store_option()
@options.scope_option
@options.encoder_option
@options.threshold_option
def caption(
    sources: tuple[str, ...],
    model: str | None,
    base_url: str | None,
    prompt: str | None,
    fps: float | None,
    duration: float | None,
    ignore: tuple[str, ...],
    scenes: tuple[str, ...],
    outputs: tuple[Path, ...],
    form: str,
    changes_only: bool,
    key_frames: Path | None,
    report: Path | None,
    store: str | None,
    scope: Scope,
    encoder: str | None,
    threshold: float | None,
) -> None:
    """Caption video, calling the VLM only for new scenes.

    SOURCE is a video file, a GIF, a folder of pictures, a camera number, or an RTSP or HTTP URL.
    Name each of several, as in: door=rtsp://10.0.0.5/live desk=0
    """
    with needs_extra("vision", "multicache caption"):
        from multicache.cli.caption_output import CaptionOutput

    cameras = _cameras(sources, fps, ignore, scenes)
    files = {path: _format_of(path) for path in outputs}
    if len(cameras) > 1 and {form, *files.values()} & {"srt", "vtt"}:
        raise click.UsageError("Subtitles are for one source at a time.")
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter("its name must end in .html.", param_hint="--report")
    for path in filter(None, [*files, report]):
        if not os.access(path.parent, os.W_OK):
            raise click.UsageError(f"The folder of {str(path)!r} is missing or read-only.")
    describe = _captioner(model, base_url, prompt)
    image = multicache.Matching(**options.given(encoder=encoder, threshold=threshold))
    with ExitStack() as stack:
        cache = stack.enter_context(multicache.Cache(store, image=image))
        source: Any = cameras.get(None, cameras)
        stream = vision.caption_stream(
            source, describe, cache=cache, scope=scope, duration=duration
        )
        output = CaptionOutput(
            form,
            files,
            describe,
            changes_only=changes_only,
            key_frames=key_frames,
            report=report,
            named=None not in cameras,
            length=stream.length,
        )
        stack.callback(output.close)
        stack.enter_context(stream)
        # A service manager's stop ends the run as Ctrl-C does, with its files complete.
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGTERM, previous)
        try:
            for each in stream:
                output.add(each)
        except KeyboardInterrupt:
            if stream.length is not None:
                raise
        output.complete = True
    if not output.savings.calls + output.savings.reused:
        raise click.ClickException("No frame got a caption.")


def _cameras(
    sources: tuple[str, ...], fps: float | None, ignore: tuple[str, ...], scenes: tuple[str, ...]
) -> dict[str | None, vision.Camera]:
    from multicache.vision.camera import is_url

    named = dict(map(_split_name, sources))
    if len(sources) > 1 and (None in named or len(named) < len(sources)):
        raise click.UsageError("Give each of several sources a name of its own: NAME=SOURCE.")
    regions = [(name, _region(text)) for name, text in map(_split_name, ignore)]
    folders = dict(map(_split_name, scenes))
    if len(folders) < len(scenes):
        raise click.UsageError("Give --scenes once for each source.")
    if unknown := {*dict(regions), *folders} - {None, *named}:
        raise click.UsageError(f"No source is named {unknown.pop()!r}.")
    cameras = {}
    for name, text in named.items():
        source = int(text) if re.fullmatch(r"[0-9]{1,3}", text) and not _exists(text) else text
        live = isinstance(source, int) or is_url(source)
        # Each picture of a folder counts as a second, so the default rate takes them all.
        cameras[name] = vision.Camera(
            source,
            fps=fps or (_LIVE_FPS if live else _RECORDING_FPS),
            ignore=[region for owner, region in regions if owner in (None, name)],
            scenes=folders.get(name, folders.get(None)),
        )
    return cameras


def _split_name(argument: str) -> tuple[str | None, str]:
    named = _NAMED.fullmatch(argument)
    return (named[1], named[2]) if named and not _exists(argument) else (None, argument)


def _exists(path: str) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (Path.exists raises for a long URL)


def _region(text: str) -> list[float]:
    try:
        return [float(number) for number in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not X,Y,W,H.", param_hint="--ignore") from None


def _format_of(path: Path) -> str:
    form = path.suffix.lower().removeprefix(".").replace("txt", "text")
    if form not in _FORMATS:
        raise click.BadParameter(
            f"{path.name!r} must end in .jsonl, .srt, .vtt or .txt.", param_hint="--output"
        )
    return form


def _captioner(model: str | None, base_url: str | None, prompt: str | None) -> Captioner:
    if base_url is None:
        return vision.LocalCaptioner(**options.given(model=model, prompt=prompt))
    if model is None:
        raise click.UsageError("--base-url needs --model.")
    key = os.environ.get(VLM_KEY)
    if not key and urlsplit(base_url)[:2] == ("https", "api.openai.com"):
        key = os.environ.get("OPENAI_API_KEY")
    return vision.EndpointCaptioner(
        model, base_url=base_url, api_key=key or None, **options.given(prompt=prompt)
    )
