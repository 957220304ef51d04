"""Sending each query to the lane of its modality, which is built on first use."""

from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np

from multicache.encoding import CheckedEncoder
from multicache.engine.embedding import choose_encoder
from multicache.engine.lane import Lane
from multicache.engine.ledger import Ledger
from multicache.engine.request import Request
from multicache.errors import InputError, needs_extra
from multicache.matching import Matching
from multicache.modality import Modality
from multicache.query import Query, Scope
from multicache.scopes import place_of
from multicache.text.modality import TextModality


class Lanes:
    def __init__(
        self, matchings: dict[str, Matching], encoders: dict[str, CheckedEncoder], ledger: Ledger
    ) -> None:
        """`encoders` is filled as they are chosen, and outlives a fork with their models."""
        self._matchings, self._encoders, self._ledger = matchings, encoders, ledger
        self._lock = RLock()
        self._lanes: dict[str, Lane] = {}

    def in_use(self) -> list[Lane]:
        return list(self._lanes.values())

    def request(self, query: Any, scope: Scope, context: Any) -> tuple[Lane, Request]:
        lane, content = self._route(query)
        place = place_of(lane.modality.name, scope, context)
        return lane, Request(lane.modality.subject(content), place)

    def _route(self, query: Any) -> tuple[Lane, Any]:
        """The query's lane, and the query as that lane takes it."""
        if isinstance(query, str):
            return self.named("text"), query
        if not isinstance(query, Query):
            # Pillow is not imported for text, so its images are known by a method.
            if not isinstance(query, Path | bytes | np.ndarray) and not hasattr(query, "getbands"):
                raise InputError(
                    f"A query must be a str, an image or a Query, not {type(query).__name__}."
                )
            return self.named("image"), query
        if query.image is None:
            if query.text is None:
                raise InputError("The query has neither text nor an image.")
            return self.named("text"), query.text
        if query.text is None:
            return self.named("image"), query.image
        return self.named("visual"), query

    def named(self, name: str) -> Lane:
        if name not in self._lanes:
            with self._lock:
                if name not in self._lanes:
                    self._lanes[name] = self._build(name)
        return self._lanes[name]

    def _build(self, name: str) -> Lane:
        if name == "visual":
            from multicache.engine.visual import VisualQuestions

            image = self.named("image")
            questions = VisualQuestions(image.modality, self.named("text"))
            return Lane(questions, image.settings, self._ledger, sharing=image)
        kind: type[Modality[Any]] = TextModality
        if name == "image":
            with needs_extra("vision", "Matching images"):
                from multicache.vision.modality import ImageModality
            kind = ImageModality
        matching = self._matchings[name]
        if name not in self._encoders:
            self._encoders[name] = choose_encoder(kind, matching.encoder, self._ledger)
        modality = kind(self._encoders[name])
        return Lane(modality, matching.resolve(modality), self._ledger)
