"""all-MiniLM-L6-v2 on ONNX Runtime, without torch."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_WEIGHTS = "onnx/model.onnx"


class MiniLM:
    """The default text encoder. `folder` holds a copy of the model's repository."""

    modality = "text"
    window = 256

    def __init__(self, folder: str | None = None) -> None:
        self._folder = folder

    @cached_property
    def fingerprint(self) -> str:
        with self._file(_WEIGHTS).open("rb") as weights:
            return f"minilm:{hashlib.file_digest(weights, 'sha256').hexdigest()[:16]}"

    @cached_property
    def tokenizer(self) -> Any:
        """A `tokenizers.Tokenizer` that neither cuts nor pads."""
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self._file("tokenizer.json")))
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer

    def encode(self, queries: Sequence[str]) -> NDArray[np.float32]:
        if len(queries) == 1:
            return self._vector(queries[0])[None]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return np.stack(list(pool.map(self._vector, queries)))

    def _vector(self, text: str) -> NDArray[np.float32]:
        ids = self.tokenizer.encode(text).ids
        tokens = np.array([[*ids[:-1][: self.window - 1], ids[-1]]])
        feed = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
        }
        vector: NDArray[np.float32] = self._session.run(None, feed)[0][0].mean(axis=0)
        return vector

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(self._file(_WEIGHTS), options)

    def _file(self, name: str) -> Path:
        if self._folder:
            return Path(self._folder, name)
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(_REPOSITORY, name, revision=_REVISION))
