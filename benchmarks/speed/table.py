"""The lines of the report, as Markdown."""

from typing import NamedTuple

_UNITS = {
    "seconds": ((1, "s"), (1e-3, "ms"), (1e-6, "µs")),
    "bytes": ((1e9, "GB"), (1e6, "MB"), (1e3, "KB")),
}


class Line(NamedTuple):
    work: str
    multicache: str
    peer: str = ""
    ratio: str = ""
    target: str = ""
    met: str = ""
    notes: str = ""

    def __str__(self):
        return f"| {' | '.join(self)} |"


HEADER = f"{Line(*map(str.capitalize, Line._fields))._replace(multicache='multicache')}\n"
HEADER += "|---" * len(Line._fields) + "|"


def show(amount, kind="seconds"):
    units = _UNITS[kind]
    size, unit = next((each for each in units if abs(amount) >= each[0]), units[-1])
    return f"{amount / size:.3g} {unit}"


def beside(work, ours, peer, theirs, target=None, notes="", kind="seconds"):
    """How many times less multicache takes than a peer."""
    verdict = (f"{target}x", yes(theirs / ours >= target)) if target else ("", "")
    figures = show(ours, kind), f"{peer}: {show(theirs, kind)}", f"{theirs / ours:.1f}x"
    return Line(work, *figures, *verdict, notes)


def alone(work, ours, limit=None, notes="", kind="seconds"):
    verdict = (f"under {show(limit, kind)}", yes(ours < limit)) if limit else ("", "")
    return Line(work, show(ours, kind), "", "", *verdict, notes)


def growth(work, large, base, small, limit=None, notes=""):
    """How many times longer multicache takes than in a base case of its own."""
    verdict = (f"under {limit}x", yes(large / small < limit)) if limit else ("", "")
    return Line(
        work, show(large), f"{base}: {show(small)}", f"{large / small:.1f}x", *verdict, notes
    )


def yes(met):
    return "yes" if met else "**no**"
