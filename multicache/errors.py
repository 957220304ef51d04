"""The errors that multicache raises."""

from collections.abc import Iterator
from contextlib import contextmanager


class MulticacheError(Exception):
    """The base of every error that multicache raises."""


class InputError(MulticacheError, ValueError):
    """A query, value, scope or file cannot be used."""


class TooLargeError(InputError):
    """An input is past a stated limit."""


class SettingError(MulticacheError, ValueError):
    """A setting is out of range or contradicts another."""


class MissingExtraError(MulticacheError, ImportError):
    """A feature needs an optional dependency that is not installed."""


class ModelError(MulticacheError):
    """A model could not be loaded, or gave something unusable."""


class StoreError(MulticacheError):
    """The store is unreachable, locked, full, damaged or not ours."""


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a failed import into an error that says what to install."""
    try:
        yield
    except MissingExtraError:
        raise
    except ImportError as error:
        raise MissingExtraError(
            f"{feature} needs the '{extra}' extra ({error}). "
            f"In a checkout of multicache, run: pip install '.[{extra}]'"
        ) from error


@contextmanager
def model_errors(model: str) -> Iterator[None]:
    """Name the model in whatever its library raises while it downloads, loads or runs."""
    try:
        yield
    except MulticacheError:
        raise
    except Exception as error:
        raise ModelError(f"{model} failed: {type(error).__name__}: {error}") from error
