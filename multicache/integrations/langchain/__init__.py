"""The cache as LangChain's `BaseCache`."""

from multicache.errors import needs_extra

with needs_extra("langchain", "The LangChain cache"):
    from multicache.integrations.langchain.cache import LangChainCache

__all__ = ["LangChainCache"]
