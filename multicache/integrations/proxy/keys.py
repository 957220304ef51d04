"""Which callers the upstream has vouched for. The proxy checks no key itself."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from multicache.integrations.wire.headers import Caller
from multicache.integrations.wire.scratch import Scratch

TRUSTED_SECONDS = 300


class KeyLedger:
    def __init__(self, path: Path, clock: Callable[[], float]) -> None:
        self.clock = clock
        # Apart, so that the event loop never waits behind a write.
        self._reader, self._writer = Scratch(path), Scratch(path)

    def trusts(self, caller: Caller) -> bool:
        accepted = self._reader.get(f"accepted {caller.identity}")
        if accepted is None or not 0 <= self.clock() - accepted < TRUSTED_SECONDS:
            return False
        refused = self._reader.get(f"refused {caller.key}")
        return refused is None or bool(refused < accepted)

    async def accept(self, caller: Caller, sent: float) -> None:
        """It counts from when the request was sent, so a slow answer cannot undo a refusal."""
        await asyncio.to_thread(self._writer.set, f"accepted {caller.identity}", sent)

    async def refuse(self, caller: Caller) -> None:
        await asyncio.to_thread(self._writer.set, f"refused {caller.key}", self.clock())
