"""Joining Parquet files of one schema into one, without decoding them.

pyarrow writes a file on one core. Row groups that are written apart need only have their places in the footer moved,
and the result is byte for byte what one writer would have made. A footer is a struct in Thrift's compact protocol.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

MAGIC = b"PAR1"
_BYTE, _LONG, _DOUBLE, _BINARY, _LIST, _STRUCT = 3, 6, 7, 8, 9, 12
# By their numbers in parquet.thrift: a file's `num_rows` and `row_groups`.
_N_ROWS, _ROW_GROUPS = 3, 4
# A row group's `file_offset`, and in its columns' metadata `data_page_offset` and `dictionary_page_offset`.
_PLACES = {5: True, 1: {3: {9: True, 11: True}}}

_Span = tuple[int, int]


class Part(NamedTuple):
    """A file without its frame. Its row groups' descriptions are the `texts`, with a place between each two."""

    pages: memoryview
    n_row_groups: int
    texts: list[bytes]
    places: list[int]


def part_of(file: memoryview) -> Part:
    footer, spans = _footer(file), list[_Span]()
    n_row_groups, _, at = _list_header(footer, _starts(footer)[_ROW_GROUPS])
    edges = [at]
    for _ in range(n_row_groups):
        at = _end(footer, at, _STRUCT, _PLACES, spans)
    edges += [*(edge for span in spans for edge in span), at]
    texts = [footer[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    places = [(_number(footer, start)[0] >> 1) - len(MAGIC) for start, _ in spans]
    return Part(file[len(MAGIC) : -8 - len(footer)], n_row_groups, texts, places)


def offsets(parts: Sequence[Part]) -> list[int]:
    """Where the pages of each part will start, and where the last ones end."""
    return list(accumulate((len(part.pages) for part in parts), initial=len(MAGIC)))


def joined(empty: memoryview, parts: Sequence[Part], n_rows: int) -> bytes:
    """The parts' rows, under the schema and the metadata of a file that has none."""
    frame, n_row_groups = _footer(empty), sum(part.n_row_groups for part in parts)
    starts = _starts(frame)
    count = [n_row_groups << 4 | _STRUCT] if n_row_groups < 15 else [0xF0 | _STRUCT, *_spelled(n_row_groups)]
    # In the empty file, either value is one byte long.
    footer = bytearray(frame[: starts[_N_ROWS]])
    footer.extend([*_spelled(n_rows << 1), *frame[starts[_N_ROWS] + 1 : starts[_ROW_GROUPS]], *count])
    for part, offset in zip(parts, offsets(parts), strict=False):
        footer += part.texts[0]
        for place, text in zip(part.places, part.texts[1:], strict=True):
            footer.extend(_spelled((offset + place) << 1))
            footer += text
    footer += frame[starts[_ROW_GROUPS] + 1 :]
    return b"".join([MAGIC, *(part.pages for part in parts), footer, len(footer).to_bytes(4, "little"), MAGIC])


def _footer(file: memoryview) -> bytes:
    return bytes(file[-8 - int.from_bytes(file[-8:-4], "little") : -8])


def _starts(footer: bytes) -> dict[int, int]:
    """Where the values of its fields start, up to the row groups."""
    starts, number, at = dict[int, int](), 0, 0
    while (number := number + (footer[at] >> 4)) < _ROW_GROUPS:
        starts[number] = at + 1
        at = _end(footer, at + 1, footer[at] & 15, None, [])
    return starts | {number: at + 1}


def _end(data: bytes, at: int, kind: int, wanted: Any, found: list[_Span]) -> int:
    """Where the value that starts here ends. The spans of the `wanted` fields within it are added to those found."""
    if kind == _STRUCT:
        number = 0
        while header := data[at]:
            # A field has its number as a step from the one before, unless that is too long.
            step, at = (header >> 4, at + 1) if header >> 4 else _long_step(data, at + 1, number)
            number, start = number + step, at
            inner = wanted and wanted.get(number)
            at = _end(data, at, header & 15, inner, found)
            if inner is True:
                found.append((start, at))
        return at + 1
    if _BYTE < kind <= _LONG:
        while data[at] > 127:
            at += 1
        return at + 1
    if kind == _BINARY:
        return sum(_number(data, at))
    if kind == _LIST:
        n_items, kind, at = _list_header(data, at)
        for _ in range(n_items):
            at = _end(data, at, max(kind, _BYTE), wanted, found)
        return at
    # A field that is true or false says so in its kind.
    return at + {1: 0, 2: 0, _BYTE: 1, _DOUBLE: 8}[kind]


def _long_step(data: bytes, at: int, last: int) -> tuple[int, int]:
    doubled, end = _number(data, at)
    return (doubled >> 1) - last, end


def _list_header(data: bytes, at: int) -> tuple[int, int, int]:
    """How many items, of what kind, and where the first starts."""
    n_items, start = _number(data, at + 1) if data[at] >> 4 == 15 else (data[at] >> 4, at + 1)
    return n_items, data[at] & 15, start


def _number(data: bytes, at: int) -> tuple[int, int]:
    """A number in seven bits a byte, the lowest first, and where it ends. One that may have a sign is doubled."""
    end = _end(data, at, _LONG, None, [])
    return sum((byte & 127) << 7 * nth for nth, byte in enumerate(data[at:end])), end


def _spelled(number: int) -> Iterator[int]:
    while number > 127:
        yield number & 127 | 128
        number >>= 7
    yield number
