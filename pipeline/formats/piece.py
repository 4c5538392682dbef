"""The bytes that are read in one go, and where a file may be cut into such."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Framing:
    """Where a file may be cut. With neither a `line_end` nor a `record` it can only be read whole."""

    line_end: bytes | None = None
    # For records of one size: that, and the size of what comes before them.
    record: int = 0
    head: int = 0

    @property
    def is_divisible(self) -> bool:
        return bool(self.line_end or self.record)

    def whole(self, data: bytes, start: int = 0) -> int:
        """The length of the complete lines or records in the bytes of a file from `start` on."""
        if self.record:
            return max(0, len(data) - (start + len(data) - self.head) % self.record)
        if self.line_end is None:
            return len(data)
        at = data.rfind(self.line_end)
        while at > 0 and at % len(self.line_end):
            at = data.rfind(self.line_end, 0, at + len(self.line_end) - 1)
        return at + len(self.line_end) if at >= 0 else 0


@dataclass(frozen=True)
class Piece:
    """A file, or a later part of one.

    A later part starts with the file's first `head` bytes again. Its own lines are numbered from `first_line`, and
    `memo` is that of the report on the part before it.
    """

    path: str
    data: bytes
    head: int = 0
    first_line: int = 1
    memo: str | None = None
    # For pieces that arrived at different times: each one's own `latest`, in place of the request's.
    latest: datetime | None = None
    # Where the file may be cut, if that has been found already.
    framing: Framing | None = None
