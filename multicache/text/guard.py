"""The word guard: what two similar prompts must also share before one answers for the other."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any

from multicache.encoding import CheckedEncoder
from multicache.modality import Objection
from multicache.text.conflicts import conflict
from multicache.text.difference import Difference, twin
from multicache.text.doubts import doubt
from multicache.text.lexicon import english
from multicache.text.reading import Reading, read
from multicache.text.spelling import respelled

LONGEST_PROMPT = 4000
"""The guard reads no longer prompt, in characters."""
_REMEMBERED_PROMPTS = 2048
_LONGEST_REMEMBERED = 400
_ENGLISH_VOCABULARIES = (30_522, 30_527, 50_265)
"""The sizes of the vocabularies of English BERT, MPNet and RoBERTa."""
_EXACT_ONLY = "so only an identical prompt can match."


class WordGuard:
    """It reads the encoder's optional `tokenizer` and `window`."""

    def __init__(self, encoder: CheckedEncoder | None = None) -> None:
        self._encoder = encoder
        self._remembered = lru_cache(_REMEMBERED_PROMPTS)(self._read_afresh)

    def objection(self, query: str, cached: str, similarity: float = 1.0) -> Objection | None:
        """Why the answer to `cached` may not do for `query`, or None."""
        if query == cached:
            return None
        readings = self._readings(query, cached)
        if isinstance(readings, Objection):
            return readings
        difference = Difference(*readings)
        return conflict(difference) or doubt(difference, similarity)

    def bar(self, query: str, cached: str) -> Objection | None:
        """Why not even a judge should compare the two, or None."""
        found = self._readings(query, cached, respell=False)
        if isinstance(found, Objection):  # A typo can look foreign.
            found = self._readings(query, cached)
        return found if isinstance(found, Objection) and found.final else None

    def _readings(
        self, query: str, cached: str, respell: bool = True
    ) -> tuple[Reading, Reading] | Objection:
        new, old = self._read(query), self._read(cached)
        if isinstance(new, Objection):
            return new
        if isinstance(old, Objection):
            return old
        if respell and new.topic != old.topic and not (new.about_words or old.about_words):
            if (text := respelled(new, old)) != new.text:
                new = read(text)
            if (text := respelled(old, new)) != old.text:
                old = read(text)
        return self._unreadable(new, old) or (new, old)

    def attested(self, query: str, keys: Iterable[str]) -> bool:
        """Whether each weighty term of `query`, or a synonym of it, is in one of `keys`."""
        new = self._read(query)
        if isinstance(new, Objection):
            return False
        lexicon = english()
        missing = set(new.topic - lexicon.fillers)
        for key in keys:
            if missing and isinstance(old := self._read(key), Reading):
                missing = {term for term in missing - old.topic if not twin(term, old.topic)}
        return not missing

    def _read(self, text: str) -> Reading | Objection:
        short = len(text) <= _LONGEST_REMEMBERED
        return self._remembered(text) if short else self._read_afresh(text)

    def _read_afresh(self, text: str) -> Reading | Objection:
        if len(text) > LONGEST_PROMPT:
            reason = f"A prompt has over {LONGEST_PROMPT:,} characters, {_EXACT_ONLY}"
            return Objection("too_long", reason, final=True)
        window = self._feature("window")
        # No tokenizer makes more tokens than there are bytes, apart from its markers.
        if window and len(text.encode()) + 4 > window and len(self._tokens(text)) > window:
            reason = f"A prompt is longer than the encoder's {window} tokens, {_EXACT_ONLY}"
            return Objection("too_long", reason, final=True)
        return read(text)

    def _unreadable(self, new: Reading, old: Reading) -> Objection | None:
        if new.foreign or old.foreign:
            if self._reads_only_english:
                reason = f"A prompt does not read as English, {_EXACT_ONLY}"
                return Objection("language", reason, final=True)
            reason = "A prompt does not read as English, so only a judge can approve a match."
            return Objection("language", reason)
        if new.text.isascii() and old.text.isascii():
            return None
        ours, theirs = self._unseen(new.text), self._unseen(old.text)
        if ours == theirs:
            return None
        unseen = " ".join(sorted(set(ours) ^ set(theirs)) or ours)[:40]
        return Objection("unreadable", f"The encoder cannot see {unseen!r}.", final=True)

    @cached_property
    def _reads_only_english(self) -> bool:
        tokenizer = self._feature("tokenizer")
        return bool(tokenizer) and tokenizer.get_vocab_size() in _ENGLISH_VOCABULARIES

    def _unseen(self, text: str) -> list[str]:
        """The stretches of text that the encoder takes for one unknown token."""
        if not (tokens := self._tokens(text)):
            return []
        return [
            text[start:end]
            for token, (start, end) in zip(tokens.tokens, tokens.offsets, strict=True)
            if token in ("[UNK]", "<unk>")
        ]

    def _tokens(self, text: str) -> Any:
        tokenizer = self._feature("tokenizer")
        return tokenizer.encode(text) if tokenizer else ()

    def _feature(self, name: str) -> Any:
        encoder = self._encoder
        return encoder and encoder.call(lambda: getattr(encoder.model, name, None))
