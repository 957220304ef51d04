"""Vision-language models as `describe` functions that know their own context."""

from abc import ABC, abstractmethod
from pathlib import Path
from threading import Lock
from typing import Any

from PIL import Image

from multicache.endpoint import ChatEndpoint
from multicache.errors import ModelError, SettingError, model_errors, needs_extra
from multicache.vision.images import Frame, image_data_url

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
DEFAULT_PROMPT = "What do you see? Answer in one sentence."


class Captioner(ABC):
    def __init__(self, model: str, prompt: str) -> None:
        if not prompt.strip():
            raise SettingError("The caption prompt is empty.")
        self.model, self.prompt = model, prompt

    @property
    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Everything but the prompt that shapes a caption."""

    @abstractmethod
    def __call__(self, frame: Frame) -> str: ...


class LocalCaptioner(Captioner):
    """A transformers VLM, by its name on the Hugging Face hub or from a folder."""

    def __init__(
        self,
        model: str | Path = DEFAULT_MODEL,
        *,
        prompt: str = DEFAULT_PROMPT,
        max_tokens: int = 60,
    ) -> None:
        super().__init__(str(model), prompt)
        self.max_tokens = max_tokens
        self._lock = Lock()
        self._loaded: tuple[Any, Any] | None = None

    @property
    def settings(self) -> dict[str, Any]:
        # A folder keeps its name when a model is trained again.
        folder = Path(self.model)
        files = sorted(folder.iterdir()) if folder.is_dir() else []
        saved = {path.name: path.stat().st_mtime_ns for path in files if path.is_file()}
        return {"model": self.model, "files": saved, "max_tokens": self.max_tokens}

    def load(self) -> tuple[Any, Any]:
        """The processor and the model, which are downloaded and loaded on first use."""
        with self._lock, model_errors(f"The VLM {self.model!r}"):
            if self._loaded is None:
                with needs_extra("vision", "A local VLM"):
                    from multicache_encoders.device import best_device
                    from transformers import AutoModelForImageTextToText, AutoProcessor
                    from transformers.utils.logging import set_tqdm_hook

                device = best_device()
                processor = AutoProcessor.from_pretrained(self.model)
                if hasattr(processor.image_processor, "do_image_splitting"):
                    processor.image_processor.do_image_splitting = False
                # Half precision is several times slower on most CPUs.
                dtype = "float32" if device == "cpu" else "auto"
                # Downloads keep their progress bars; loading, which is quick, gets none.
                hook = set_tqdm_hook(lambda bar, args, more: bar(*args, **more | {"disable": True}))
                try:
                    model = AutoModelForImageTextToText.from_pretrained(self.model, dtype=dtype)
                finally:
                    set_tqdm_hook(hook)
                self._loaded = processor, model.to(device).eval()
            return self._loaded

    def __call__(self, frame: Frame) -> str:
        processor, model = self.load()
        content = [
            {"type": "image", "image": Image.fromarray(frame[..., ::-1])},
            {"type": "text", "text": self.prompt},
        ]
        with self._lock, model_errors(f"The VLM {self.model!r}"):
            inputs = processor.apply_chat_template(
                [{"role": "user", "content": content}],
                add_generation_prompt=True,
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
            ).to(model.device, dtype=model.dtype)
            tokens = model.generate(**inputs, max_new_tokens=self.max_tokens, do_sample=False)
            reply = tokens[0, inputs["input_ids"].shape[1] :]
            text: str = processor.decode(reply, skip_special_tokens=True).strip()
        if not text:
            raise ModelError(f"The VLM {self.model!r} returned no text.")
        return text


class EndpointCaptioner(Captioner):
    """A vision model at an OpenAI-compatible endpoint. `options` go into each request."""

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        prompt: str = DEFAULT_PROMPT,
        timeout: float = 60,
        **options: Any,
    ) -> None:
        super().__init__(model, prompt)
        self._endpoint = ChatEndpoint(model, base_url=base_url, api_key=api_key, timeout=timeout)
        self._options = options

    @property
    def settings(self) -> dict[str, Any]:
        return {"model": self.model, "url": self._endpoint.url, "options": self._options}

    def __call__(self, frame: Frame) -> str:
        content = [
            {"type": "image_url", "image_url": {"url": image_data_url(frame)}},
            {"type": "text", "text": self.prompt},
        ]
        return self._endpoint.ask([{"role": "user", "content": content}], **self._options).strip()
