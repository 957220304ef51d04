"""One embedding of each prompt, for all the policies of a replay."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from multicache.encoding import CheckedEncoder, Encoder, Vectors


class EmbedOnce:
    """A text encoder that keeps every vector. Its other attributes are those of `encoder`."""

    def __init__(self, encoder: str | Encoder) -> None:
        self._encoder = CheckedEncoder(encoder, "text")
        self.vectors: dict[str, Vectors] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._encoder.model, name)

    @property
    def fingerprint(self) -> str:
        return self._encoder.fingerprint

    def encode(self, queries: Sequence[str]) -> Vectors:
        if new := [query for query in dict.fromkeys(queries) if query not in self.vectors]:
            self.vectors.update(zip(new, self._encoder.encode(new), strict=True))
        return np.stack([self.vectors[query] for query in queries])
