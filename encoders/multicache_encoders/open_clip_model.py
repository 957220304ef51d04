"""Any open_clip model's image tower, on torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from multicache_encoders.device import best_device
from multicache_encoders.squares import squashed
from multicache_encoders.torch_images import Loaded, TorchImageEncoder, digest


class OpenClip(TorchImageEncoder):
    """`model` is "ARCHITECTURE/PRETRAINED" or an open_clip folder."""

    extra = "vision"

    def __init__(self, model: str) -> None:
        super().__init__()
        self._model = model

    def _load(self) -> Loaded:
        # Unlike create_model, this raises where there are no weights.
        from open_clip import create_model_from_pretrained

        if Path(self._model).is_dir():
            names = [f"local-dir:{self._model}"]
        elif len(names := self._model.split("/", 1)) != 2:
            raise ValueError(f"{self._model!r} is neither a folder nor ARCHITECTURE/PRETRAINED")
        tower = create_model_from_pretrained(*names)[0].visual.eval()
        setup = [tower.preprocess_cfg[part] for part in ("size", "mean", "std")]
        # The modules' names cover what has no weights, such as the activation.
        layers = [type(module).__name__ for module in tower.modules()]
        fingerprint = f"clip:{digest(tower, ('squash', setup, layers))}"
        return Loaded(tower.to(best_device()), fingerprint)

    def _embed(self, model: Any, frames: Sequence[Any]) -> Any:
        import torch

        setup = model.preprocess_cfg
        size = np.broadcast_to(setup["size"], 2).tolist()
        squares = np.stack([squashed(frame, *size)[..., ::-1] for frame in frames])
        mean, spread = (np.array(setup[part], np.float32) * 255 for part in ("mean", "std"))
        batch = torch.from_numpy((squares - mean) / spread).permute(0, 3, 1, 2)
        with torch.inference_mode():
            return model(batch.to(best_device()))
