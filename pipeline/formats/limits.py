"""The most that a file may ask of the readers. All lie well above real files."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ..model.errors import UnreadableError

LINE_BYTES = 2**20
EMPTY_LINES = 2_000_000
COLUMNS = 10_000
PREAMBLE_LINES = 5_000
PREAMBLE_BYTES = 2**19
NESTING = 64
DECOMPRESSED_BYTES = 2**30

MEMBERS = 10_000
CELLS = 50_000_000
# Of a file that must be parsed in one go. Its objects take several times as much.
DOCUMENT_BYTES = 2**28
# A longer list is a series of its own, such as a waveform, and stays in one cell.
LIST_ITEMS = 256
# Of a name, which is repeated in many cells or headers.
NAME_CHARACTERS = 2_000
# A file may come to so many times its size in memory, or to the size that any file may have.
GROWTH, ANY_FILE_BYTES = 1_000, 2**27
CELL_BYTES = 16
TOO_DEEP = f"values are nested more than {NESTING} deep"
UNFINISHED = "If it is still being written, the next run takes it; else copy or export it again."

_file_bytes = ContextVar("file_bytes", default=DECOMPRESSED_BYTES)


@contextmanager
def for_a_file_of(n_bytes: int) -> Iterator[None]:
    """Within this, a table is also held against the size of the file that it comes from."""
    before = _file_bytes.set(min(n_bytes, _file_bytes.get()))
    try:
        yield
    finally:
        _file_bytes.reset(before)


def room() -> int:
    """How many bytes the file that is being read may come to."""
    return min(DECOMPRESSED_BYTES, max(ANY_FILE_BYTES, GROWTH * _file_bytes.get()))


def check_growth(size: int) -> None:
    if room() == DECOMPRESSED_BYTES:
        check_bytes(size, DECOMPRESSED_BYTES, "it unpacks to")
    if size > room():
        raise UnreadableError(
            f"its {_file_bytes.get():,} bytes unpack to more than the limit of {room() / 2**20:,.0f} MiB for a file of "
            "that size. Export it again without what is empty or repeated, or as CSV."
        )


def check_bytes(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise UnreadableError(f"{what} more than the limit of {limit / 2**20:,.0f} MiB. Split it into smaller files.")


def check_table(n_rows: int, n_columns: int) -> None:
    if n_columns > COLUMNS:
        raise UnreadableError(f"it has more than the limit of {COLUMNS:,} columns. Export fewer.")
    if n_rows * n_columns > CELLS:
        raise UnreadableError(
            f"it spans {n_rows:,} rows by {n_columns:,} columns, more than the limit of {CELLS:,} cells. "
            "Split it into smaller files."
        )
    check_growth(n_rows * n_columns * CELL_BYTES)


def check_name(name: str) -> None:
    if len(name) > NAME_CHARACTERS:
        raise UnreadableError(f"a name in it is longer than the limit of {NAME_CHARACTERS:,} characters. Shorten it.")


def too_many(limit: int, what: str) -> UnreadableError:
    return UnreadableError(f"it has more than the limit of {limit:,} {what}. Split it into smaller files.")


def too_deep() -> UnreadableError:
    return UnreadableError(f"its {TOO_DEEP}, which is the limit. Export them flatter.")
