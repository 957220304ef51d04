"""Measure frame reuse and speed, and print Markdown tables. Speed needs a quiet machine."""

import argparse
from pathlib import Path

from benchmarks.frames import beside, cameras, reuse, speed

TABLES = {
    "protocol": reuse.protocol,
    "cases": reuse.made_up,
    "leaves": reuse.among_leaves,
    "cameras": cameras.cameras,
    "beside": beside.beside,
    "recording": reuse.recording,
    "speed": speed.speed,
}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.frames", description=__doc__)
    parser.add_argument("tables", nargs="+", choices=TABLES)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[3] / "shared" / "data")
    parser.add_argument("--cases", type=int, default=10, help="made-up cases of each kind")
    parser.add_argument("--seed", type=int, default=0, help="another number draws other cases")
    parser.add_argument("--cpu-time", action="store_true", help="time by the CPU, not the clock")
    options = parser.parse_args()
    if not (options.data / "video/states.json").is_file():
        parser.error(f"{options.data} does not hold video/states.json and its clips")
    for name in options.tables:
        for number, cells in enumerate(TABLES[name](options)):
            print("|", " | ".join(map(str, cells)), "|", flush=True)
            if number == 0:
                print("|---" * len(cells) + "|")
        print()


if __name__ == "__main__":
    main()
