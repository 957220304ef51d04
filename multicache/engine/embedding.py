"""Which encoder a store uses, and moving the store to another."""

import warnings
from collections.abc import Sequence
from threading import RLock
from typing import Any

import numpy as np

from multicache.encoding import CheckedEncoder, Encoder, Vectors
from multicache.engine.ledger import Ledger
from multicache.errors import ModelError, SettingError
from multicache.modality import Modality, Subject
from multicache.recent import Recent

_BATCH = {"text": 2048, "image": 16}
_NO_DIGEST = bytes(16)


class _Absent:
    """Stands in for an encoder object that the store was filled with, and we were not given."""

    def __init__(self, fingerprint: str, modality: str) -> None:
        self.fingerprint, self.modality = fingerprint, modality

    def encode(self, queries: Sequence[Any]) -> Vectors:
        raise SettingError(
            f"This store's {self.modality} was embedded by your own encoder ({self.fingerprint}). "
            f"Pass it again as {self.modality}=Matching(encoder=...), or name another to re-embed."
        )


def choose_encoder(
    kind: type[Modality[Any]], given: str | Encoder | None, ledger: Ledger
) -> CheckedEncoder:
    """The encoder that was given, else the store's, else the default."""
    if given is None and (stored := ledger.note(f"encoder/{kind.name}")):
        given = stored["name"] or _Absent(stored["fingerprint"], kind.name)
        if stored["name"] is None and stored["fingerprint"].startswith(kind.default_encoder):
            usual = CheckedEncoder(kind.default_encoder, kind.name)
            if usual.fingerprint == stored["fingerprint"]:
                return usual
    return CheckedEncoder(kind.default_encoder if given is None else given, kind.name)


class Embedder:
    def __init__(self, modality: Modality[Any], threshold: float, ledger: Ledger) -> None:
        self.encoder = modality.encoder
        self.batch = _BATCH[modality.name]
        self._modality, self._threshold, self._ledger = modality, threshold, ledger
        self._note = f"encoder/{modality.name}"
        self._recent: Recent[bytes, Vectors] = Recent(2048)
        self._lock = RLock()
        self._adopted = False

    def vector(self, subject: Subject) -> Vectors:
        vector = self._recent.get(subject.digest)
        if vector is None:
            vector = self.vectors([subject])[0]
            self._recent.keep(subject.digest, vector)
        return vector

    def vectors(self, subjects: Sequence[Subject]) -> Vectors:
        vectors = self.encoder.encode([subject.content for subject in subjects])
        if not self._adopted:
            self._adopt()
        return vectors

    def of_keys(self, modality: Modality[Any], key_ids: Sequence[int]) -> tuple[list[int], Vectors]:
        """Encode the stored queries of those of the keys that are live."""
        keys = self._ledger.store.fetch(key_ids, _NO_DIGEST, self._ledger.clock())
        contents = [modality.unpack(key.digest, key.query).content for key in keys]
        vectors = self.encoder.encode(contents) if keys else np.empty((0, 0), np.float32)
        return [key.key_id for key in keys], vectors

    def take_over(self) -> None:
        """Re-embed now if the store names another encoder, so that no request waits for it."""
        stored = self._ledger.note(self._note)
        if stored and (self.encoder.spec is None or stored["name"] != self.encoder.spec):
            self._adopt()

    def restore_note(self) -> None:
        """Name the encoder again in a store that has lost it, as a restarted Redis may."""
        if self._adopted and self._ledger.note(self._note) is None and not self._ledger.read_only:
            self._ledger.set_note(self._note, self._named())

    def _named(self) -> dict[str, str | None]:
        return {"name": self.encoder.spec, "fingerprint": self.encoder.fingerprint}

    def _adopt(self) -> None:
        with self._lock:
            if self._adopted:
                return
            stored = self._ledger.note(self._note)
            ours = self._named()
            same = stored is not None and stored["fingerprint"] == ours["fingerprint"]
            if not same:
                self._self_check()
            if not self._ledger.read_only:
                if stored and not same:
                    self._re_embed()
                # Last, so that an interrupted move is taken up again.
                if not same or (ours["name"] and ours != stored):
                    self._ledger.set_note(self._note, ours)
            self._adopted = True

    def _re_embed(self) -> None:
        from tqdm import tqdm

        store, fingerprint = self._ledger.store, self.encoder.fingerprint
        foreign = store.foreign_keys(self._modality.name, fingerprint)
        with tqdm(total=len(foreign), desc="Re-embedding", unit="key", disable=not foreign) as bar:
            for start in range(0, len(foreign), self.batch):
                batch = foreign[start : start + self.batch]
                key_ids, vectors = self.of_keys(self._modality, batch)
                store.set_vectors(
                    fingerprint, dict(zip(key_ids, map(packed, vectors), strict=True))
                )
                bar.update(len(batch))

    def _self_check(self) -> None:
        samples = self._modality.unrelated
        if not samples or self.encoder.spec == self._modality.default_encoder:
            return
        try:
            vectors = self.encoder.encode(samples)
        except ModelError:  # An encoder for one narrow domain may refuse the samples.
            return
        closest = float(np.triu(vectors @ vectors.T, 1).max())
        if closest >= self._threshold:
            warnings.warn(
                f"The encoder {self.encoder.name!r} scores unrelated queries at {closest:.2f}, "
                f"which meets the threshold {self._threshold:g}. Raise it, or check the encoder.",
                stacklevel=2,
            )


def packed(vector: Vectors) -> bytes:
    return vector.astype("<f4", copy=False).tobytes()
