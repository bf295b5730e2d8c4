"""A reply whose bytes are already chosen."""

from dataclasses import dataclass

JSON = "application/json"


@dataclass
class Reply:
    media_type: str
    body: bytes = b""
    status: int = 200
    headers: tuple[tuple[bytes, bytes], ...] = ()
    code: str | None = None
    """That of a problem, for the log."""
