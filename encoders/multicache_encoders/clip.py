"""OpenAI's CLIP ViT-B/32 on ONNX Runtime, in 8 bits and without torch."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from multicache_encoders.model_files import derived_model, hub_file
from multicache_encoders.open_clip_model import OpenClip
from multicache_encoders.sessions import Sessions
from multicache_encoders.squares import squashed

SIDE, PATCH = 224, 32
RECIPE = "int8.1"
"""Names the way in which clip_graph.py derives the model."""

# The file that open_clip loads for ViT-B-32-quickgelu with the tag "openai".
_REPOSITORY = "timm/vit_base_patch32_clip_224.openai"
_REVISION = "a6f597a30f7b82c51704746581f9a4e41421e878"
_WEIGHTS = "open_clip_model.safetensors"
_open_model = partial(Sessions, threads=4, plain=False)


class Clip:
    """The default image encoder."""

    modality = "image"
    extra = "vision"
    fingerprint = f"clip:{_REVISION[:16]}:{RECIPE}"

    def encode(self, queries: Sequence[Any]) -> NDArray[np.float32]:
        model = derived_model(self.fingerprint, _derive, _open_model)
        return np.vstack([model.run({"patches": _patches(frame)}) for frame in queries])


def named(model: str | None = None) -> Clip | OpenClip:
    """The encoder for "clip", or for "clip:MODEL"."""
    return OpenClip(model) if model else Clip()


def _patches(frame: Any) -> Any:
    """A batch of one, with the BGR bytes of each patch in a row."""
    across = SIDE // PATCH
    grid = squashed(frame, SIDE, SIDE).reshape(across, PATCH, across, -1)
    return grid.swapaxes(1, 2).reshape(1, across**2, -1)


def _derive() -> bytes:
    from multicache_encoders.clip_graph import calibration_frames, prepare

    weights = hub_file(_REPOSITORY, _REVISION, _WEIGHTS)
    return prepare(weights, map(_patches, calibration_frames()))
