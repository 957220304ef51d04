"""A bounded mapping for what is cheap to work out again."""

from collections import OrderedDict
from contextlib import suppress


class Recent[K, V](OrderedDict[K, V]):
    """Forgets the oldest entry past its size. Threads may share it without a lock."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self._size = size

    def keep(self, key: K, value: V) -> None:
        self[key] = value
        if len(self) > self._size:
            with suppress(KeyError):
                self.popitem(last=False)
