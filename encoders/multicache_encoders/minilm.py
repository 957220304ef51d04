"""all-MiniLM-L6-v2 on ONNX Runtime, in 8 bits and without torch."""

import hashlib
import mmap
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from multicache_encoders.minilm_runtime import WIDTH, Model, cores, shared_model

RECIPE = "int8.1"
"""Names the way in which minilm_graph.py derives the model."""

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_REVISION_DIGEST = "b50d52d62ab886a1"
_WEIGHTS = "onnx/model.onnx"
_TOKENIZER = "tokenizer.json"
_BATCH_TOKENS = 96
"""Larger batches fall out of the processor's cache, and are slower."""
_LONGEST_WORD = 100
"""In tokens: the tokenizer reads any longer word as one unknown token."""


class MiniLM:
    """The default text encoder. `folder` holds `tokenizer.json` and `onnx/model.onnx`."""

    modality = "text"
    window = 256

    def __init__(self, folder: str | None = None) -> None:
        self._folder = folder

    @cached_property
    def fingerprint(self) -> str:
        if not self._folder:
            return f"minilm:{_REVISION_DIGEST}:{RECIPE}"
        digest = hashlib.sha256()
        for name in (_WEIGHTS, _TOKENIZER):
            with self._file(name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return f"minilm:{digest.hexdigest()[:16]}:{RECIPE}"

    @cached_property
    def tokenizer(self) -> Any:
        """A `tokenizers.Tokenizer` that neither cuts nor pads."""
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self._file(_TOKENIZER)))
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer

    def encode(self, queries: Sequence[str]) -> NDArray[np.float32]:
        model = shared_model(self.fingerprint, self._load)
        if len(queries) == 1:
            return model.vectors([self._tokens(queries[0])])
        vectors = np.empty((len(queries), WIDTH), np.float32)

        def fill(batch: dict[int, list[int]]) -> None:
            vectors[list(batch)] = model.vectors(list(batch.values()))

        with ThreadPoolExecutor(cores(), "minilm") as pool:
            list(pool.map(fill, self._batches(queries)))
        return vectors

    def _batches(self, queries: Sequence[str]) -> Iterator[dict[int, list[int]]]:
        """Tokens by position in `queries`. A batch has one length, so it needs no padding."""
        by_length: defaultdict[int, dict[int, list[int]]] = defaultdict(dict)
        for position, query in enumerate(queries):
            tokens = self._tokens(query)
            by_length[len(tokens)][position] = tokens
            if len(by_length[len(tokens)]) * len(tokens) >= _BATCH_TOKENS:
                yield by_length.pop(len(tokens))
        yield from by_length.values()

    def _tokens(self, text: str) -> list[int]:
        """The tokens in the window, for which only the start of a long text is read."""
        end = 8 * self.window
        while True:
            *tokens, separator = self.tokenizer.encode(text[:end]).ids
            if end >= len(text) or len(tokens) > self.window + _LONGEST_WORD:
                return [*tokens[: self.window - 1], separator]
            end *= 8

    def _load(self) -> Model:
        """The 8-bit model, which is derived on first use and then kept beside the hub's cache."""
        from huggingface_hub.constants import HF_ASSETS_CACHE

        path = Path(HF_ASSETS_CACHE, "multicache", self.fingerprint.replace(":", "-"))
        with suppress(Exception), path.open("rb") as file:  # Missing or damaged: derive it again.
            return Model(memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))
        from multicache_encoders.minilm_graph import CALIBRATION, prepare

        calibration = [self._tokens(text) for text in CALIBRATION]
        prepared = Model.pack(*prepare(self._file(_WEIGHTS), calibration))
        with suppress(OSError):  # On a read-only or full disk, each process derives its own.
            _write_whole(path, prepared)
        return Model(memoryview(prepared))

    def _file(self, name: str) -> Path:
        if self._folder:
            return Path(self._folder, name).expanduser()
        from huggingface_hub.constants import HF_HUB_CACHE

        # Looking in the hub's cache directly saves importing its client, a third of a second.
        folder = f"models--{_REPOSITORY.replace('/', '--')}"
        downloaded = Path(HF_HUB_CACHE, folder, "snapshots", _REVISION, name)
        if downloaded.exists():
            return downloaded
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(_REPOSITORY, name, revision=_REVISION))


def _write_whole(path: Path, content: bytes) -> None:
    """Other processes, and this one after a crash, see the whole file or none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
