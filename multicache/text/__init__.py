"""Text: the word guard, the judges and FAQ files."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from multicache.text.faq import read_faq as read_faq
    from multicache.text.llm_judge import LLMJudge as LLMJudge
    from multicache.text.local_judge import LocalJudge as LocalJudge

# Imported on first use, because every cache reaches this package for the guard.
_HOMES = {"LLMJudge": "llm_judge", "LocalJudge": "local_judge", "read_faq": "faq"}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
