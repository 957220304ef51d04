"""One chat call to an OpenAI-compatible endpoint, for the judges and captioners that need it."""

from collections.abc import Sequence
from typing import Any

from multicache.errors import ModelError, model_errors, needs_extra


class ChatEndpoint:
    def __init__(
        self, model: str, *, base_url: str | None, api_key: str | None, timeout: float
    ) -> None:
        with needs_extra("openai", "An OpenAI-compatible endpoint"):
            from openai import OpenAI

        # OPENAI_API_KEY is OpenAI's: another host gets only a key that was passed for it.
        if api_key is None and base_url is not None:
            api_key = "none"
        self.model = model
        with model_errors(f"The endpoint for {model!r}"):
            self._client = OpenAI(
                base_url=base_url, api_key=api_key, timeout=timeout, max_retries=0
            )
        self.url = str(self._client.base_url.copy_with(username=None, password=None, query=None))

    def ask(self, messages: Sequence[Any], **options: Any) -> str:
        """The text of the model's reply. Raises `ModelError` if there is none."""
        with model_errors(f"The model {self.model!r} at {self.url}"):
            reply = self._client.chat.completions.create(
                model=self.model, messages=messages, **options
            )
            text: str | None = reply.choices[0].message.content
        if not text or text.isspace():
            raise ModelError(f"The model {self.model!r} at {self.url} returned no text.")
        return text
