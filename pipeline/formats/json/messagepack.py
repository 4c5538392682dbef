"""msgpack: one document, or records one after the other."""

from typing import Any

from ...model.errors import UnreadableError
from ..limits import DOCUMENT_BYTES, UNFINISHED, check_bytes, too_deep
from ..table import Table
from .documents import table_of_documents

_MAPS = {0xDE: 3, 0xDF: 5} | dict.fromkeys(range(0x81, 0x90), 1)
_LISTS = {0xDC: 3, 0xDD: 5} | dict.fromkeys(range(0x91, 0xA0), 1)
_TEXTS = {0xD9, *range(0xA1, 0xC0)}


def is_msgpack(start: bytes) -> bool:
    """msgpack has no signature. It is told by a map whose first key is text, alone or first in a list."""
    at = _LISTS.get(start[0], 0) if start else 0
    if len(start) <= at or start[at] not in _MAPS:
        return False
    at += _MAPS[start[at]]
    if len(start) <= at + 1 or start[at] not in _TEXTS:
        return False
    key = start[at + 2 :][: start[at + 1]] if start[at] == 0xD9 else start[at + 1 :][: start[at] - 0xA0]
    # Text in Shift JIS or GBK may start with the same bytes, but doesn't go on as UTF-8.
    return (text := key.decode("utf-8", "replace")).isprintable() and "\ufffd" not in text


def decode(data: bytes, path: str | None) -> Table:
    check_bytes(len(data), DOCUMENT_BYTES // 4, "it is msgpack of")
    return table_of_documents(list(enumerate(_documents(data), 1)), "msgpack", path, has_lines=False)


def _documents(data: bytes) -> list[Any]:
    import msgpack

    # With this as the largest buffer, no length that the data claims can exceed the data.
    unpacker = msgpack.Unpacker(max_buffer_size=len(data), strict_map_key=False, timestamp=3, unicode_errors="replace")
    unpacker.feed(data)
    documents, end = [], 0
    try:
        for document in unpacker:
            documents.append(document)
            end = unpacker.tell()
    except msgpack.StackError:
        raise too_deep() from None
    except (ValueError, TypeError, OverflowError, msgpack.UnpackException):
        pass
    if end < len(data):
        raise UnreadableError(f"the msgpack is cut short or damaged after byte {end:,}. {UNFINISHED}")
    return documents
