"""all-MiniLM-L6-v2 on ONNX Runtime, in 8 bits and without torch."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from multicache_encoders.model_files import derived_model, hub_file
from multicache_encoders.sessions import Sessions, cores, shared_model

WIDTH = 384
RECIPE = "int8.1"
"""Names the way in which minilm_graph.py derives the model."""

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_REVISION_DIGEST = "b50d52d62ab886a1"
_WEIGHTS = "onnx/model.onnx"
_TOKENIZER = "tokenizer.json"
_BATCH_TOKENS = 96
"""Larger batches fall out of the processor's cache, and are slower."""
_HEADER = 8
_OVERHEAD = 3
"""In tokens: what a run costs whatever its length."""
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
        return shared_model(f"{self.fingerprint}:tokenizer", self._load_tokenizer)

    def encode(self, queries: Sequence[str]) -> NDArray[np.float32]:
        model = derived_model(self.fingerprint, self._derive, _Model)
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

    def _load_tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self._file(_TOKENIZER)))
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer

    def _derive(self) -> bytes:
        from multicache_encoders.minilm_graph import CALIBRATION, prepare

        words, graph = prepare(self._file(_WEIGHTS), [self._tokens(text) for text in CALIBRATION])
        return words.nbytes.to_bytes(_HEADER) + words.tobytes() + graph

    def _file(self, name: str) -> Path:
        if self._folder:
            return Path(self._folder, name).expanduser()
        return hub_file(_REPOSITORY, _REVISION, name)


class _Model:
    """The table of word vectors stays in its file, so only the rows in use take memory."""

    def __init__(self, packed: memoryview) -> None:
        graph_start = _HEADER + int.from_bytes(packed[:_HEADER])
        self._words = np.frombuffer(packed[_HEADER:graph_start], np.float16).reshape(-1, WIDTH)
        self._sessions = Sessions(packed[graph_start:], threads=2, plain=True)

    def vectors(self, prompts: list[list[int]]) -> NDArray[np.float32]:
        """The prompts have one length."""
        feed = {"words": self._words[np.array(prompts)]}
        if len(prompts) > 1:
            return np.asarray(self._sessions.run_batch(feed))
        return np.asarray(self._sessions.run(feed, len(prompts[0]) + _OVERHEAD))
