"""From bytes in any encoding and with any line end to UTF-8 with line feeds."""

import codecs
import io
import re
from typing import Any, TextIO

from ..model.errors import UnreadableError
from . import limits
from .piece import Framing

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_CONTROLS = bytes({*range(1, 32)} - {*b"\t\n\r\f\x1a\x1b"})
_LINE_END = r"\r{0,2}\n|\r"
# By the surrogate that Python gives a byte that is no UTF-8.
_WINDOWS = {chr(0xDC00 + byte): bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 256)}


def wide_encoding(start: bytes) -> str | None:
    """The encoding, if it spends several bytes on a line end."""
    if start[:16].isascii() and b"\0" not in start[:16]:
        return None
    for mark, name in _MARKS.items():
        if start.startswith(mark):
            return name
    if len(opening := start[:16]) >= 4 and b"\0" in opening:
        even, odd = opening[::2], opening[1::2]
        for name, letters, zeros in (("utf-16-le", even, odd), ("utf-16-be", odd, even)):
            if b"\0" not in letters and zeros.count(0) >= 0.75 * len(zeros):
                return name
    return None


def is_binary(start: bytes) -> bool:
    """Runs of zero bytes don't count: a memory card leaves them in text after a power cut."""
    opening = start[:2048]
    if encoding := wide_encoding(opening):
        opening = opening.decode(encoding, "replace").encode()
    if b"\0" in opening:
        opening = re.sub(rb"\0+", b"\1", re.sub(rb"\0{8,}|(?<=[ -~\n]{8})\0+", b"", opening))
    return len(opening) - len(opening.translate(None, _CONTROLS)) > max(1, len(opening) // 25)


def text_framing(start: bytes) -> Framing:
    if is_binary(start):
        return Framing()
    encoding = wide_encoding(start) or "ascii"
    feed, back = "\n".encode(encoding), "\r".encode(encoding)
    # A return at the very end may be the first half of a Windows line end.
    return Framing(back if feed not in start and back in start[: -2 * len(back)] else feed)


def encoding_of(start: bytes, given: str | None) -> str | None:
    """What the first bytes show comes before the setting. None is UTF-8, with other bytes as Windows wrote them."""
    return None if start.startswith(codecs.BOM_UTF8) else wide_encoding(start) or given


def is_wide(encoding: str | None) -> bool:
    return encoding is not None and b"\0" in "\n".encode(encoding)


def decoded(data: bytes, encoding: str | None) -> str:
    try:
        return data.decode(encoding, "replace") if encoding else data.decode()
    except UnicodeDecodeError:
        return _utf8(data.decode("utf-8", "surrogateescape")).decode()


def streamed(file: Any) -> TextIO:
    """The text that `decoded` gives, with its own line ends and no byte-order mark. Damaged wide text is an error."""
    encoding = encoding_of(start := file.read(16), None)
    file.seek(len(mark) if start.startswith(mark := "\ufeff".encode(encoding or "utf-8")) else 0)
    text = io.TextIOWrapper(file, encoding or "utf-8", "strict" if encoding else "surrogateescape", newline="")
    return io.TextIOWrapper(io.BufferedReader(Utf8Stream(text), 2**16), "utf-8", newline="")


class Utf8Stream(io.RawIOBase):
    """What is left of a text, as bytes."""

    def __init__(self, text: TextIO) -> None:
        self._text, self._left = text, b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._left + _utf8(self._text.read(max(0, len(buffer) - len(self._left))))
        size = min(len(buffer), len(data))
        buffer[:size], self._left = data[:size], data[size:]
        return size


def _utf8(text: str) -> bytes:
    """Reads each byte that was no UTF-8 as Windows-1252.

    Deciding byte by byte gives the same text wherever a file is cut, and copes with files that two programs wrote.
    No codec does that, and a library that detects encodings picks one for all the bytes that it is shown.
    """
    while True:
        try:
            return text.encode()
        except UnicodeEncodeError as error:
            text = text.replace(text[error.start], _WINDOWS[text[error.start]])


def text_of(data: bytes, encoding: str | None) -> str:
    text = decoded(data, encoding_of(data, encoding)).removeprefix("\ufeff")
    # A power cut leaves zeros on a memory card, and the next line starts right after them.
    text = re.sub(r"(?m)^\0+", "", text) if "\0" in text else text
    return text if "\n" in text else text.replace("\r", "\n")


def plain(data: bytes, encoding: str | None) -> bytes:
    """The text as UTF-8 with line feeds, without byte-order marks and padding."""
    if encoding or not data.isascii():
        text = decoded(data, encoding)
        # Flash memory that was erased and never written reads as 0xFF.
        text = re.sub("ÿ{4,}", "\0\0", text) if "ÿÿÿÿ" in text else text
        data = text.replace("\ufeff", "").encode(errors="replace")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n") if b"\r\r\n" not in data else re.sub(rb"\r{1,2}\n", b"\n", data)
        data = data.replace(b"\r", b"\n")
    if b"\0" in data or b"\x1a" in data:
        # Zeros after the start of a line stand for lost bytes: without a mark, half a number would pass for a whole.
        # A single one at the line's end only closes a string.
        data = re.sub(rb"\x1a[\0\x1a]*", b"\0", data)
        data = re.sub(rb"(?m)^\0+|(?<!\0)\0$", b"", data)
        data = re.sub(rb"\0+", "\ufffd".encode(), data)
    return data


def length_of_lines(data: bytes, n_lines: int, encoding: str | None) -> int:
    """How many bytes the first lines take up in the file."""
    if encoding is None and b"\r" not in (opening := data[:512]) and opening.count(b"\n") >= n_lines > 0:
        return len(opening) - len(opening.split(b"\n", n_lines)[-1])
    size = 1024
    while True:
        text = data[:size].decode(encoding or "latin-1", "replace")
        end = int(text.startswith("\ufeff"))
        for _, line_end in zip(range(n_lines), re.finditer(_LINE_END, text), strict=False):
            end = line_end.end()
        if size >= len(data) or (len(re.findall(_LINE_END, text[: end + 3])) >= n_lines and end + 3 < len(text)):
            return len(text[:end].encode(encoding or "latin-1", "replace"))
        size *= 8


def refuse_beyond_limits(text: bytes, first_line: int, n_lines: int) -> None:
    if n_lines > limits.EMPTY_LINES and len(text) < 4 * n_lines:
        raise UnreadableError(
            f"it is mostly empty lines, more than the limit of {limits.EMPTY_LINES:,}. Mend the file, or `exclude` it."
        )
    at = 0
    while len(text) - at > limits.LINE_BYTES:
        end = text.rfind(b"\n", at, at + limits.LINE_BYTES + 1)
        if end < 0:
            line = first_line + text.count(b"\n", 0, at)
            raise UnreadableError(
                f"line {line}: it is longer than the limit of {limits.LINE_BYTES:,} bytes. "
                "Mend the file, or `exclude` it if it holds no readings."
            )
        at = end + 1
