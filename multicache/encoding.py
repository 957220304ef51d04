"""Finding encoders by name, and checking what they return."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from multicache.errors import ModelError, SettingError, model_errors, needs_extra

Vectors = NDArray[np.float32]

ENTRY_POINTS = "multicache.encoders"
_SHORTEST_VECTOR = 1e-6


@runtime_checkable
class Encoder(Protocol):
    """Turns strings, or BGR arrays, into vectors. It is called from many threads.

    Optional attributes: `modality` ("text" or "image"), `threshold` and `grey_floor` (its
    defaults), and `extra` (the install extra that holds its libraries).
    """

    @property
    def fingerprint(self) -> str:
        """Changes whenever the vectors would: weights, preprocessing, precision."""

    def encode(self, queries: Sequence[Any]) -> ArrayLike: ...


def named_encoder(spec: str) -> Encoder:
    """Build the encoder for "name" or "name:model". Its model loads on first use."""
    from importlib.metadata import entry_points

    name, _, model = spec.partition(":")
    known = entry_points(group=ENTRY_POINTS)
    if name not in known.names:
        raise SettingError(f"No encoder is named {name!r}. Installed: {sorted(known.names)}.")
    with model_errors(f"The encoder {spec!r}"):
        build = known[name].load()
        encoder: Encoder = build(model) if model else build()
    return encoder


class CheckedEncoder:
    """An encoder whose vectors are safe to index: finite, of unit length and of one width."""

    def __init__(self, encoder: str | Encoder, modality: str) -> None:
        self.model = named_encoder(encoder) if isinstance(encoder, str) else encoder
        self.spec = encoder if isinstance(encoder, str) else None
        self.name = self.spec or type(encoder).__name__
        made_for = getattr(self.model, "modality", modality)
        if made_for != modality:
            raise SettingError(f"The encoder {self.name!r} reads {made_for}, not {modality}.")
        self._width: int | None = None

    @cached_property
    def fingerprint(self) -> str:
        return str(self.call(lambda: self.model.fingerprint))

    def encode(self, queries: Sequence[Any]) -> Vectors:
        vectors: Vectors = self.call(lambda: np.asarray(self.model.encode(queries), np.float32))
        if vectors.ndim != 2 or len(vectors) != len(queries):
            raise self._fault(f"an array of shape {vectors.shape} for {len(queries)} queries")
        if self._width not in (None, vectors.shape[1]):
            raise self._fault(f"{vectors.shape[1]} dimensions after {self._width}")
        lengths = np.sqrt(np.vecdot(vectors, vectors))
        if not all(_SHORTEST_VECTOR < length < np.inf for length in lengths.tolist()):
            raise self._fault("a vector that is zero or not finite")
        self._width = vectors.shape[1]
        unit: Vectors = vectors / lengths[:, None]
        return unit

    def call(self, work: Any) -> Any:
        """Run `work()`, which may load the model, and name this encoder in any failure."""
        try:
            return work()
        except Exception:
            label = f"The encoder {self.name!r}"
            if extra := getattr(self.model, "extra", None):
                with model_errors(label), needs_extra(extra, label):
                    raise
            with model_errors(label):
                raise

    def _fault(self, what: str) -> ModelError:
        return ModelError(f"The encoder {self.name!r} returned {what}.")
