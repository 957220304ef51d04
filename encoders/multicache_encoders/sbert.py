"""Any sentence-transformers model."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from multicache_encoders.device import best_device

_DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_CHARACTERS_PER_TOKEN = 20
"""More than any text needs. A longer text is cut first, because tokenizers read all of it."""
_SAMPLED_WEIGHTS = 64


class SentenceTransformers:
    """`model` is a name on the Hugging Face hub, or a folder."""

    modality = "text"
    extra = "sentence-transformers"

    def __init__(self, model: str = _DEFAULT_MODEL) -> None:
        self._name = model
        self._lock = Lock()
        self._model: Any = None
        if model.rpartition("/")[2] != _DEFAULT_MODEL.rpartition("/")[2]:
            # The guard's lower similarities were measured on MiniLM, and other models score higher.
            self.threshold = 0.9

    @cached_property
    def fingerprint(self) -> str:
        """From the weights, so that a folder may move, and a retrained model is noticed."""
        model = self._loaded()
        prompt = model.prompts.get(model.default_prompt_name)
        pooling = [getattr(module, "pooling_mode", None) for module in model]
        digest = hashlib.sha256(repr((self.window, prompt, pooling)).encode())
        for weights in model.parameters():
            flat = weights.detach().flatten()
            sample = flat[:: len(flat) // _SAMPLED_WEIGHTS + 1]
            digest.update(sample.float().cpu().numpy().tobytes())
        return f"sentence-transformers:{digest.hexdigest()[:16]}"

    @cached_property
    def window(self) -> int | None:
        """How many tokens the model reads, if it has a limit."""
        window = self._loaded().max_seq_length
        return window if isinstance(window, int) else None

    @cached_property
    def tokenizer(self) -> Any:
        """A `tokenizers.Tokenizer` that neither cuts nor pads, if the model has a fast one.

        It is a copy: to change the model's own would spoil the vectors of other threads.
        """
        from tokenizers import Tokenizer

        own = self._loaded().tokenizer
        own = getattr(own, "backend_tokenizer", own)
        if not isinstance(own, Tokenizer):
            return None
        with self._lock:
            tokenizer = Tokenizer.from_str(own.to_str())
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer

    def encode(self, queries: Sequence[str]) -> NDArray[np.float32]:
        model = self._loaded()
        end = self.window and self.window * _CHARACTERS_PER_TOKEN
        with self._lock:
            vectors = model.encode([text[:end] for text in queries], show_progress_bar=False)
        return np.asarray(vectors, np.float32)

    def _loaded(self) -> Any:
        with self._lock:
            if self._model is None:
                from sentence_transformers import SentenceTransformer

                self._model = SentenceTransformer(self._name, device=best_device())
            return self._model
