"""CLIP's image tower, through open_clip."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from multicache_encoders.device import best_device


class Clip:
    """The default image encoder. `model` is "ARCHITECTURE/PRETRAINED" or an open_clip folder."""

    modality = "image"
    extra = "vision"

    def __init__(self, model: str = "ViT-B-32-quickgelu/openai") -> None:
        self._model = model
        self._lock = Lock()
        self._tower: Any = None

    @property
    def fingerprint(self) -> str:
        return f"clip:{hashlib.sha256(self._model.encode()).hexdigest()[:16]}"

    def encode(self, queries: Sequence[Any]) -> NDArray[np.float32]:
        import cv2
        import torch

        tower = self._loaded()
        setup = tower.preprocess_cfg
        squares = np.stack(
            [cv2.resize(f, tower.image_size, interpolation=cv2.INTER_AREA) for f in queries]
        )
        pixels = ((squares[..., ::-1] / 255 - setup["mean"]) / setup["std"]).astype(np.float32)
        with torch.inference_mode():
            batch = torch.from_numpy(pixels).permute(0, 3, 1, 2).to(best_device())
            return np.asarray(tower(batch).cpu(), np.float32)

    def _loaded(self) -> Any:
        with self._lock:
            if self._tower is None:
                from open_clip import create_model_from_pretrained

                folder = Path(self._model).is_dir()
                names = [f"local-dir:{self._model}"] if folder else self._model.split("/", 1)
                model, _ = create_model_from_pretrained(*names, device=best_device())
                self._tower = model.visual.eval()
            return self._tower
