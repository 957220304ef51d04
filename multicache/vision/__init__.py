"""Captioning video through the cache."""

import importlib
from typing import TYPE_CHECKING, Any

from multicache.errors import needs_extra

if TYPE_CHECKING:
    from multicache.vision.camera import Camera as Camera
    from multicache.vision.captioners import EndpointCaptioner as EndpointCaptioner
    from multicache.vision.captioners import LocalCaptioner as LocalCaptioner
    from multicache.vision.captions import Caption as Caption
    from multicache.vision.captions import News as News
    from multicache.vision.captions import Savings as Savings
    from multicache.vision.judge import FrameJudge as FrameJudge
    from multicache.vision.stream import caption_stream as caption_stream
    from multicache.vision.vlm_judge import VLMJudge as VLMJudge

# Imported on first use, because the base install reaches this package to decode pictures.
_HOMES = {
    "Camera": "camera",
    "Caption": "captions",
    "EndpointCaptioner": "captioners",
    "FrameJudge": "judge",
    "LocalCaptioner": "captioners",
    "News": "captions",
    "Savings": "captions",
    "VLMJudge": "vlm_judge",
    "caption_stream": "stream",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs_extra("vision", name):
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
