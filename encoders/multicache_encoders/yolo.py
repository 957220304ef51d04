"""YOLO26's pooled features, through ultralytics (AGPL-3.0)."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from multicache_encoders.device import best_device
from multicache_encoders.squares import squashed
from multicache_encoders.torch_images import Loaded, TorchImageEncoder, digest

_SIDE = 224
_process_settings = Lock()


class Yolo26(TorchImageEncoder):
    """`model` is a checkpoint file, or the name of one that Ultralytics publishes."""

    extra = "yolo"

    def __init__(self, model: str = "yolo26n-cls.pt") -> None:
        super().__init__()
        self._model = model

    def _load(self) -> Loaded:
        with _contained():
            from ultralytics import YOLO

            model = YOLO(self._checkpoint())
            fingerprint = f"yolo26:{digest(model.model, ('squash', _SIDE))}"
            # The first call sets up the device, which changes torch's thread count.
            self._embed(model, [np.zeros((_SIDE, _SIDE, 3), np.uint8)])
        return Loaded(model, fingerprint)

    def _checkpoint(self) -> Path:
        from ultralytics.utils.downloads import GITHUB_ASSETS_NAMES, attempt_download_asset

        # Anything else could be a URL, or an architecture that would get random weights.
        if Path(self._model).suffix == ".pt" and Path(self._model).is_file():
            return Path(self._model)
        name = f"{self._model.removesuffix('.pt')}.pt"
        if name not in GITHUB_ASSETS_NAMES:
            raise FileNotFoundError(f"{self._model!r} is neither a .pt file nor a published model")
        return Path(attempt_download_asset(_home() / name))

    def _embed(self, model: Any, frames: Sequence[Any]) -> Any:
        import torch

        squares = [squashed(frame, _SIDE, _SIDE) for frame in frames]
        return torch.stack(model.embed(squares, imgsz=_SIDE, device=best_device(), verbose=False))


def _home() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "multicache/yolo"
    home.mkdir(parents=True, exist_ok=True)
    return home


@contextmanager
def _contained() -> Iterator[None]:
    """Turn off ultralytics' analytics, installs and unpickling, and undo its global changes."""
    import cv2
    import torch
    from PIL import Image

    with _process_settings:
        patched = [(Image, "open"), (torch, "save")]
        patched += [(cv2, name) for name in ("imread", "imwrite", "imshow")]
        originals = [getattr(module, name) for module, name in patched]
        threads = torch.get_num_threads(), cv2.getNumThreads()
        environment = dict(os.environ)
        if "ultralytics" not in sys.modules:
            os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
            os.environ.setdefault("ULTRALYTICS_SAFE_LOAD", "1")
            os.environ.setdefault("YOLO_CONFIG_DIR", str(_home()))
        try:
            with np.printoptions(), torch._tensor_str.printoptions():
                yield
        finally:
            for (module, name), original in zip(patched, originals, strict=True):
                setattr(module, name, original)
            torch.set_num_threads(threads[0])
            cv2.setNumThreads(threads[1])
            for name in os.environ.keys() - environment.keys():
                del os.environ[name]
            os.environ.update(environment)
