"""Server-sent events: writing them, and overhearing a stream on its way to the caller."""

import json
from typing import Any

from multicache.integrations.chat.content import Json
from multicache.integrations.wire.api import MALFORMED, Assembly

DONE = b"data: [DONE]\n\n"
# A token costs about 300 bytes of events.
MAX_STREAM_BYTES = 64 * 2**20


def event(data: Any, name: str | None = None) -> bytes:
    head = f"event: {name}\n" if name else ""
    return f"{head}data: {json.dumps(data)}\n\n".encode()


class Listener:
    """Takes a stream's bytes as they come, and gives the reply once, when the stream has ended."""

    def __init__(self, assembly: Assembly) -> None:
        self._assembly: Assembly | None = assembly
        self._size = 0
        self._unended: list[bytes] = []
        self._data: list[bytes] = []

    def hear(self, chunk: bytes) -> Json | None:
        self._size += len(chunk)
        if self._size > MAX_STREAM_BYTES:
            self._assembly = None
        if self._assembly is None:
            return None
        try:
            for line in self._lines(chunk):
                self._read(line.removesuffix(b"\r"), self._assembly)
                if self._assembly.ended:
                    assembly, self._assembly = self._assembly, None
                    return assembly.reply()
        except MALFORMED:
            self._assembly = None
        return None

    def close(self) -> Json | None:
        """The connection ended well. Some servers send no last event."""
        return self.hear(b"\n\n" + DONE)

    def _lines(self, chunk: bytes) -> list[bytes]:
        self._unended.append(chunk)
        if b"\n" not in chunk:
            return []
        *lines, rest = b"".join(self._unended).split(b"\n")
        self._unended = [rest]
        return lines

    def _read(self, line: bytes, assembly: Assembly) -> None:
        name, _, value = line.partition(b":")
        if name == b"data":
            self._data.append(value)
        elif name == b"error" or (name == b"event" and value.strip() == b"error"):
            raise ValueError("the stream reports an error")
        elif not line and self._data:
            data, self._data = b"\n".join(self._data).strip(), []
            if data == b"[DONE]":
                assembly.ended = True
            elif data:
                assembly.add(json.loads(data))
