"""Watch several cameras, keep a searchable log of their scenes, and raise alerts.

python examples/camera_alerts.py door=rtsp://10.0.0.5/live desk=0 --alert person woman man
python examples/camera_alerts.py --search 'cat OR dog'
"""

import argparse
import re
import sqlite3
import sys
from contextlib import closing, suppress

from multicache import Cache, MulticacheError
from multicache.vision import LocalCaptioner, News, caption_stream

PEOPLE = ["person", "people", "someone", "man", "men", "woman", "women", "child", "boy", "girl"]


def alert(caption, message):
    """The hook: send a push message, save caption.frame, ring a bell."""
    print(f"ALERT {caption.source}: {message!r}", flush=True)


def watch(cameras, cache, log, words):
    # News is a change of scene (a visitor who returns, too), a failure, or the end of one.
    for caption in filter(News(), caption_stream(cameras, LocalCaptioner(), cache=cache, fps=5)):
        failed = caption.status != "ok"
        text = caption.reason if failed else caption.text
        when = f"{caption.clock:%Y-%m-%d %H:%M:%S}" if caption.clock else f"{caption.time:.1f} s"
        with log:
            log.execute("INSERT INTO log VALUES (?, ?, ?)", (when, caption.source, text))
        if failed or any(re.search(rf"\b{re.escape(word)}\b", text, re.I) for word in words):
            alert(caption, text)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cameras", nargs="*", metavar="NAME=SOURCE")
    parser.add_argument("--alert", nargs="+", default=PEOPLE, metavar="WORD")
    parser.add_argument("--search", metavar="WORDS")
    args = parser.parse_args()
    pairs = [re.fullmatch(r"([\w-]+)=(.+)", camera) for camera in args.cameras]
    cameras = {p[1]: int(p[2]) if p[2].isdecimal() else p[2] for p in pairs if p}
    if not args.search and not 0 < len(cameras) == len(pairs):
        parser.error("give each camera a name of its own, as NAME=SOURCE; or give --search")
    with closing(sqlite3.connect("camera_log.db")) as log:
        log.execute("CREATE VIRTUAL TABLE IF NOT EXISTS log USING fts5(at, camera, text)")
        if args.search:
            for row in log.execute("SELECT * FROM log WHERE log MATCH ?", (args.search,)):
                print("{}  {}  {!r}".format(*row))
            return
        with Cache("camera_cache.db") as cache, suppress(KeyboardInterrupt):
            watch(cameras, cache, log, args.alert)


if __name__ == "__main__":
    try:
        main()
    except (MulticacheError, sqlite3.Error) as error:
        sys.exit(f"Error: {error}")
