"""The most that a file may ask of the readers. All lie well above real files."""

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
TOO_DEEP = f"values are nested more than {NESTING} deep"
UNFINISHED = "If it is still being written, the next run takes it; else copy or export it again."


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


def too_deep() -> UnreadableError:
    return UnreadableError(f"its {TOO_DEEP}, which is the limit. Export them flatter.")
