"""JSON values that follow one another, in a text that may be too long for memory."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

# This takes in the record separator of RFC 7464.
_SPACE = re.compile(r"\s*")


class JsonStream:
    """Reads `text`, and after it what `read` gives."""

    def __init__(self, decoder: json.JSONDecoder, text: str, read: Callable[[int], str] = lambda _: "") -> None:
        self._decode, self._buffer, self._read = decoder.raw_decode, text, read
        self._at, self._counted, self._line = 0, 0, 1

    def line(self) -> int:
        """The number of the line that it has come to."""
        self._line += self._buffer.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def peek(self) -> str:
        """The next character that is no space, or nothing at the end."""
        while True:
            self._at = _SPACE.match(self._buffer, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._buffer) or not self._fill():
                return self._buffer[self._at : self._at + 1]

    def take(self, character: str) -> bool:
        is_next = self.peek() == character
        self._at += is_next
        return is_next

    def value(self) -> tuple[Any, str]:
        """The next value, and its text. After an error, `line` is where the fault lies."""
        self.peek()
        while True:
            try:
                value, end = self._decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                may_be_cut = error.msg.startswith("Unterminated") or error.pos + 16 > len(self._buffer)
                if may_be_cut and self._fill():
                    continue
                self._at = error.pos
                raise
            # A number near the buffer's end may go on.
            if end + 2 < len(self._buffer) or not self._fill():
                text, self._at = self._buffer[self._at : end], end
                return value, text

    def items(self) -> Iterator[tuple[Any, str]]:
        """The values of an array whose `[` was taken."""
        if not self.take("]"):
            yield self.value()
            while self.take(","):
                yield self.value()
            if not self.take("]"):
                raise json.JSONDecodeError("expected `,` or `]`", self._buffer, self._at)

    def _fill(self) -> bool:
        if more := self._read(max(2**20, len(self._buffer) - self._at)):
            self.line()
            self._buffer, self._at, self._counted = self._buffer[self._at :] + more, 0, 0
        return bool(more)
