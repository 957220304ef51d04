"""Parts of a picture that the cache must not look at."""

import math
from collections.abc import Iterable, Sequence

from multicache.errors import SettingError
from multicache.vision.images import Frame

Region = Sequence[float]
"""(x, y, width, height): in pixels, or in fractions of the frame if none is above 1."""


def checked_regions(regions: Iterable[Region]) -> list[list[float]]:
    """The regions in one form and order, so that equal settings give equal contexts."""
    return sorted(_checked(region) for region in regions)


def masked(frame: Frame, regions: Sequence[Region]) -> Frame:
    """The frame with the regions in black, which no change of exposure alters."""
    if not regions:
        return frame
    frame = frame.copy()
    rows, columns = frame.shape[:2]
    for region in regions:
        x, y, width, height = region
        across, down = (columns, rows) if max(region) <= 1 else (1, 1)
        area = frame[
            math.floor(y * down) : math.ceil((y + height) * down),
            math.floor(x * across) : math.ceil((x + width) * across),
        ]
        if area.size in (0, frame.size):
            covers = "covers all" if area.size else "lies outside"
            raise SettingError(
                f"The ignore-region {x:g},{y:g},{width:g},{height:g} {covers} of the "
                f"{columns} x {rows} frame."
            )
        area[:] = 0
    return frame


def _checked(region: Region) -> list[float]:
    try:
        x, y, width, height = numbers = [float(number) for number in region]
        if min(x, y) >= 0 and min(width, height) > 0 and math.isfinite(sum(numbers)):
            return numbers
    except TypeError, ValueError:
        pass
    raise SettingError(
        "Each ignore-region must be (x, y, width, height), with a positive size, in pixels or in "
        f"fractions of the frame; one is {region!r}."
    )
