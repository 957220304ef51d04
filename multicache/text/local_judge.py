"""A judge that needs no network: the word guard's conflicts, then flan-t5-base."""

import json
from threading import Lock
from typing import Any

from multicache.errors import model_errors, needs_extra
from multicache.query import Case
from multicache.text.guard import WordGuard

_MODEL = "google/flan-t5-base"
_QUESTION = "FAQ: {} {}\nCustomer: {}\nDoes the FAQ answer the customer's question? yes or no"
_SURE = 2.0
"""The log odds of yes to no from which it approves."""
_LONGEST_ANSWER = 400


class LocalJudge:
    """Approves few pairs, and is still wrong too often to train a serving rule."""

    weak = True

    def __init__(self) -> None:
        self._guard = WordGuard()
        self._lock = Lock()
        self._loaded: tuple[Any, Any] | None = None

    def load(self) -> tuple[Any, Any]:
        """Load the tokenizer and the model now, and not during the first verdict."""
        with self._lock:
            if self._loaded is None:
                with needs_extra("sentence-transformers", "The local judge"):
                    from multicache_encoders.device import best_device
                    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

                    device = best_device()
                with model_errors(f"The local judge {_MODEL!r}"):
                    model = AutoModelForSeq2SeqLM.from_pretrained(_MODEL).to(device).eval()
                    self._loaded = AutoTokenizer.from_pretrained(_MODEL), model
            return self._loaded

    def __call__(self, case: Case) -> bool:
        objection = self._guard.objection(case.query, case.cached_query)
        if objection and not objection.doubt:
            return False
        answer = "" if isinstance(case.answer, bytes) else case.answer
        answer = answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
        prompt = _QUESTION.format(case.cached_query, answer[:_LONGEST_ANSWER], case.query)
        return self._odds(prompt) >= _SURE

    def _odds(self, prompt: str) -> float:
        tokenizer, model = self.load()
        import torch

        with self._lock, torch.inference_mode(), model_errors(f"The local judge {_MODEL!r}"):
            tokens = tokenizer(prompt, return_tensors="pt").to(model.device)
            start = torch.tensor([[model.config.decoder_start_token_id]], device=model.device)
            logits = model(**tokens, decoder_input_ids=start).logits[0, 0]
            yes, no = (tokenizer(word).input_ids[0] for word in ("yes", "no"))
            return float(logits[yes] - logits[no])
