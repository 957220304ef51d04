"""Everything that `multicache caption` prints and writes."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

import click
from tqdm import tqdm

from multicache.cli.terminal import printable
from multicache.vision.captioners import Captioner
from multicache.vision.captions import Caption, News, Savings, timestamp
from multicache.vision.outputs import Subtitles, json_line, save_key_frame
from multicache.vision.report import Report


class CaptionOutput:
    """No file is opened before the first caption, so a run that cannot start overwrites none."""

    def __init__(
        self,
        form: str,
        files: dict[Path, str],
        captioner: Captioner,
        *,
        changes_only: bool,
        key_frames: Path | None,
        report: Path | None,
        named: bool,
        length: float | None,
    ) -> None:
        self.savings = Savings()
        self.complete = False
        self._form, self._files, self._captioner = form, files, captioner
        self._changes_only, self._key_frames, self._report = changes_only, key_frames, report
        self._named, self._length = named, length
        self._is_news = News()
        self._latest_news: dict[str, float] = {}
        self._writers: list[Callable[[Caption], None]] = []
        self._lines: list[tuple[TextIO, str]] = []
        self._started = False
        self._closing = ExitStack()
        self._bar = tqdm(
            total=length,
            bar_format="{l_bar}{bar}| {elapsed}<{remaining}" if length else "{desc}",
            leave=False,
            disable=None,
        )

    def add(self, caption: Caption) -> None:
        if not self._started:
            self._start(caption.source)
        self.savings.add(caption)
        is_news = self._is_news(caption)
        if is_news and caption.time >= self._latest_news.get(caption.source, 0):
            self._latest_news[caption.source] = caption.time
        for file, form in self._lines:
            if is_news or (form == "jsonl" and not self._changes_only):
                with tqdm.external_write_mode(file):
                    click.echo(json_line(caption) if form == "jsonl" else self._line(caption), file)
        if is_news and caption.status != "ok" and self._form != "text":
            tqdm.write(self._line(caption), sys.stderr)
        for write in self._writers:
            write(caption)
        if self._key_frames and caption.is_key_frame:
            save_key_frame(caption, self._key_frames)
        self._bar.set_description_str(str(self.savings), refresh=False)
        self._bar.update(max(caption.time - self._bar.n, 0))

    def close(self) -> None:
        self._bar.close()
        self._closing.close()
        if self._started:
            click.echo(self.savings, err=self._form != "text")

    @property
    def _end(self) -> float | None:
        return self._length if self.complete else None

    def _start(self, source: str) -> None:
        self._started = True
        self._attach(sys.stdout, self._form)
        for path, form in self._files.items():
            file = path.open("w", encoding="utf-8", errors="backslashreplace")
            self._attach(self._closing.enter_context(file), form)
        if page := self._report:
            title = "the cameras" if self._named else source
            report = Report(title, self._captioner.model, self._captioner.prompt)
            self._writers.append(report.add)
            self._closing.callback(lambda: report.write(page, self.savings, self._end))

    def _attach(self, file: TextIO, form: str) -> None:
        if form in ("text", "jsonl"):
            self._lines.append((file, form))
            return
        subtitles = Subtitles(webvtt=form == "vtt")
        self._writers.append(subtitles.add)
        self._closing.callback(lambda: subtitles.write(file, self._end))

    def _line(self, caption: Caption) -> str:
        when = f"{caption.clock:%Y-%m-%d %H:%M:%S}" if caption.clock else timestamp(caption.time)
        text = str(caption.text) if caption.status == "ok" else caption.reason
        if caption.time < self._latest_news[caption.source]:
            text = f"(earlier) {text}"  # Or the last line would pass for the present scene.
        source = f"{caption.source}  " if self._named else ""
        return printable(f"{when}  {source}{caption.label:<7}  {' '.join(text.split())}")
