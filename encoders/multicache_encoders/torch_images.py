"""What the torch image encoders share: a model that loads once."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Loaded(NamedTuple):
    model: Any
    fingerprint: str


class TorchImageEncoder(ABC):
    modality = "image"

    def __init__(self) -> None:
        self._lock = Lock()
        self._loaded: Loaded | None = None

    @abstractmethod
    def _load(self) -> Loaded: ...

    @abstractmethod
    def _embed(self, model: Any, frames: Sequence[Any]) -> Any:
        """A tensor with one row for each BGR frame."""

    @property
    def fingerprint(self) -> str:
        with self._lock:
            return self._ready().fingerprint

    def encode(self, queries: Sequence[Any]) -> NDArray[np.float32]:
        # One call at a time: torch already uses every core, and ultralytics keeps state in a call.
        with self._lock:
            return np.asarray(self._embed(self._ready().model, queries).cpu(), np.float32)

    def _ready(self) -> Loaded:
        self._loaded = self._loaded or self._load()
        return self._loaded


def digest(module: Any, preprocessing: object) -> str:
    """Names a torch module's weights together with the way in which its input is prepared."""
    state = hashlib.sha256(repr(preprocessing).encode())
    for name, tensor in module.state_dict().items():
        state.update(name.encode())
        state.update(tensor.float().cpu().contiguous().numpy())
    return state.hexdigest()[:16]
