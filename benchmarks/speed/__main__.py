"""Measure the text cache beside its peers, and print a Markdown table.

Each side runs in a process of its own, with default settings, the same MiniLM weights and every
core. Run it on a quiet machine. The peers are installed in .venv-peers on first use.
"""

import argparse
import platform
import sys
import tempfile
from functools import partial
from pathlib import Path

import psutil
from multicache_encoders.sessions import cores

from benchmarks.speed import adapters, peers, proxy, scaling
from benchmarks.speed.bench import ROOT, Bench
from benchmarks.speed.table import HEADER, Line
from benchmarks.speed.workload import FULL, QUICK, TRACES

ROWS = {
    "encoder": peers.encoder,
    "new-prompt": peers.new_prompt,
    "repeat": peers.repeat,
    "lookup": peers.lookup,
    "store": peers.store,
    "start": peers.start,
    "curate": peers.curate,
    "callers": peers.callers,
    "proxy": proxy.proxy,
    "entries": scaling.entries,
    "scopes": scaling.scopes,
    "words": scaling.words,
    "adapters": adapters.adapters,
    "redis": adapters.redis,
    "cli": adapters.command_line,
}
LONG_ROWS = {
    "curate-100k": partial(peers.curate, count=100_000),
    "million": partial(scaling.entries, counts=(1_000, 1_000_000)),
}
_BUSY_PERCENT = 10


def main():
    rows = ROWS | LONG_ROWS
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument(
        "--rows",
        nargs="+",
        choices=rows,
        default=list(ROWS),
        metavar="ROW",
        help=f"any of {', '.join(ROWS)} (the default is all), {' and '.join(LONG_ROWS)}",
    )
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it runs")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    options = parser.parse_args()
    for trace in TRACES:
        if not (options.data / trace).is_file():
            parser.error(f"{options.data / trace} is missing; name its folder with --data")

    print(f"{platform.platform()}, {cores()} cores, Python {platform.python_version()}\n")
    if (busy := psutil.cpu_percent(1)) > _BUSY_PERCENT:
        print(f"**The machine is {busy:.0f}% busy. That slows the peers most: quote no ratio.**\n")
    print(HEADER, flush=True)
    failed = False
    # The system's temporary folder may be in memory, which would flatter both sides' writes.
    (ROOT / "build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as scratch:
        bench = Bench(options.data.resolve(), QUICK if options.quick else FULL, scratch)
        for name in options.rows:
            try:
                for line in rows[name](bench):
                    print(line, flush=True)
            except RuntimeError as error:
                failed = True
                print(Line(name, "**failed**"), flush=True)
                print(error, file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
