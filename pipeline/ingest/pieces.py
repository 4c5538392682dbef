"""Cutting the new bytes out of an inbox file."""

import hashlib
from dataclasses import dataclass
from typing import BinaryIO

from ..model.ids import sha256
from ..readers import Piece, framing
from ..store import Entry
from ..store.inbox import Inbox
from .receipts import Delivery, Taken

_BLOCK, _OPENING = 2**22, 2**16


@dataclass
class Cut:
    """What there is to take from a file now. `piece` holds its bytes from `start` to `end`, after the file's head."""

    entry: Entry
    piece: Piece | None
    start: int
    end: int
    # The hash of the file up to `end`.
    prefix_sha256: str
    # The piece is a last line without a line end.
    is_provisional: bool = False
    # Such a line was delivered before, and has grown since.
    outgrown: bool = False
    # Such a line remains, and must wait until the file has settled.
    waits: bool = False
    # The file is too large for one batch, and more complete lines remain.
    is_slice: bool = False


def cut(
    inbox: Inbox,
    entry: Entry,
    taken: Taken,
    provisional: Delivery | None,
    limit: int,
    *,
    settled: bool,
    header_only: bool = False,
) -> Cut:
    """`taken` is the file's record, and `provisional` the delivery of its unfinished last line, if there is one.

    With `header_only`, the complete lines are known to hold no row, and go with the last line.
    A file has grown only if all that was taken of it is still there, byte for byte. Else it is read again whole.
    """
    with inbox.open(entry.key) as file:
        start, digest = _intact_prefix(file, entry.size, taken)
        if start and start < entry.size and taken.head is None:
            start, digest = 0, hashlib.sha256()
        # A small new file is read at one go.
        is_small = not start and entry.size <= min(limit, _BLOCK)
        opening = _read(file, 0, entry.size if is_small else min(entry.size, _OPENING))
        frame = framing(opening[:_OPENING])
        head = _read(file, 0, taken.head or 0) if start else b""
        end = min(entry.size, start + limit) if frame.is_divisible else entry.size
        body = opening if is_small else _read(file, start, end)
        outgrown = False
        if provisional and provisional.offset == start:
            if sha256(head + body[: provisional.size]) != provisional.sha256:
                return cut(inbox, entry, Taken(), None, limit, settled=settled)
            if len(body) == provisional.size:
                return Cut(entry, None, start, start, digest.hexdigest())
            outgrown = True

    is_slice, whole = start + limit < entry.size and frame.is_divisible, frame.whole(body, start)
    # A line longer than a whole batch goes to the readers as it is, to be refused there.
    length = whole or (len(body) if is_slice else 0)
    is_provisional = settled and length < len(body) and not is_slice and (not length or header_only)
    length = 0 if is_provisional else length
    waits = not is_slice and not is_provisional and length < len(body)
    data = body if is_provisional or length == len(body) else body[:length]
    if length:
        digest.update(data)
    first_line, memo = ((taken.lines or 0) + 1, taken.memo) if start else (1, None)
    piece = Piece(entry.key, head + data, len(head), first_line, memo, framing=frame) if data else None
    return Cut(entry, piece, start, start + length, digest.hexdigest(), is_provisional, outgrown, waits, is_slice)


def _intact_prefix(file: BinaryIO, size: int, taken: Taken) -> tuple[int, "hashlib._Hash"]:
    offset, digest = taken.offset or 0, hashlib.sha256()
    if 0 < offset <= size:
        for position in range(0, offset, _BLOCK):
            digest.update(_read(file, position, min(offset, position + _BLOCK)))
        if digest.hexdigest() == taken.prefix_sha256:
            return offset, digest
    return 0, hashlib.sha256()


def _read(file: BinaryIO, start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(end - start)
