"""Calls that go to the model without the cache."""

import logging

from multicache.errors import ModelError, StoreError, TooLargeError
from multicache.query import Result

logger = logging.getLogger("multicache")


class Bypass(Exception):
    """The cache cannot take this call. It never reaches the caller, who gets the model's answer."""

    def __init__(self, cause: str, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


SURVIVABLE = (Bypass, TooLargeError, ModelError, StoreError)
"""What must not cost the caller an answer. A wrong scope or setting is not among them."""


def bypassed(error: Exception) -> Result:
    if isinstance(error, Bypass):
        return Result(None, False, error.cause, str(error))
    if isinstance(error, TooLargeError):
        return Result(None, False, "too_large", str(error))
    logger.warning("The cache failed, so the model answers: %s", error)
    return Result(None, False, "cache_error", f"The cache failed with a {type(error).__name__}.")
