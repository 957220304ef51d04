"""The default judge for frames."""

from multicache.query import Case
from multicache.vision.guard import changed_regions


class FrameJudge:
    waits = True

    def __call__(self, case: Case) -> bool:
        return not changed_regions(case.query, case.cached_query)
