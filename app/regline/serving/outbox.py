"""What a worker holds for one heavy request: its body, and then the reply on its way out."""

import asyncio
import time
from collections import deque

from regline.serving.replies import Reply


class Outbox:
    """It takes a reply as fast as a helper writes it, so that a slow reader never holds one."""

    def __init__(self) -> None:
        self.body_bytes = self.reply_bytes = 0
        self.reply: Reply | None = None
        self.pieces: deque[bytes] = deque()
        self.changed = asyncio.Event()
        self.transfer: asyncio.Timeout | None = None
        """The limit on the upload or the download, while the client is what is waited for."""
        self.since = time.monotonic()
        """When that began."""

    def begin(self, reply: Reply) -> None:
        self.reply, self.body_bytes, self.since = reply, 0, time.monotonic()

    def put(self, piece: bytes) -> None:
        self.pieces.append(piece)
        self.reply_bytes += len(piece)
        self.changed.set()

    def take(self) -> bytes:
        piece = self.pieces.popleft()
        self.reply_bytes -= len(piece)
        return piece

    def drop_if_slower_than(self, seconds: float) -> bool:
        """End a transfer that has gone on for so long. Its bytes count as free at once."""
        if not self.transfer or self.transfer.expired() or time.monotonic() - self.since < seconds:
            return False
        self.transfer.reschedule(0)
        self.body_bytes = self.reply_bytes = 0
        return True
