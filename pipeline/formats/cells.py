"""Putting decoded columns together as the cells of a table."""

from collections.abc import Iterable, Sequence

import polars as pl

from .limits import CELL_BYTES, check_table
from .table import FAULT, LINE, TEXT, is_own

# The line, the text and the reason of a record that gives no row.
Fault = tuple[int, str, str]
KEPT_CHARACTERS = 2_000


def numbered(
    frame: pl.DataFrame, lines: Sequence[int] | pl.Series, faults: Sequence[Fault] = (), texts: pl.Series | None = None
) -> pl.DataFrame:
    """The rows and the faults together, in the order of their lines."""
    own = [pl.Series(LINE, lines, pl.Int64), *([] if texts is None else [texts.alias(TEXT)])]
    cells = pl.DataFrame([*apart(frame).get_columns(), *own])
    if not faults:
        return cells
    kept = [(line, text[:KEPT_CHARACTERS], reason) for line, text, reason in faults]
    bad = pl.DataFrame(kept, schema={LINE: pl.Int64, TEXT: pl.String, FAULT: pl.String}, orient="row")
    check_table(cells.height + bad.height, frame.width)
    return pl.concat([cells, bad], how="diagonal").sort(LINE, maintain_order=True)


def apart(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with no header that could be taken for the readers' bookkeeping, or by polars for a pattern."""
    names: list[str] = []
    for name in frame.columns:
        if is_own(name) or name == "*" or (name.startswith("^") and name.endswith("$")):
            name = f"field {name}"
            while name in frame.columns:
                name += "_"
        names.append(name)
    return pl.DataFrame([column.alias(name) for column, name in zip(frame, names, strict=True)])


def unique_names(names: Sequence[str], sign: str = " #") -> list[str]:
    """With a number after each name that came before, and a name for each that is empty."""
    taken: dict[str, None] = {}
    for at, name in enumerate(names, 1):
        name = name or f"column_{at}"
        while name in taken:
            name = f"{name}{sign}{at}"
        taken[name] = None
    return list(taken)


def size_of(cells: pl.DataFrame) -> int:
    """The bytes that reading these cells takes. Until then, many may share one text."""
    n_letters = sum(int(column.str.len_bytes().cast(pl.Int64).sum()) for column in cells if column.dtype == pl.String)
    return max(n_letters, cells.height * cells.width * CELL_BYTES)


def sparse(name: str, height: int, rows: Sequence[int] | pl.Series, values: pl.Series) -> pl.Series:
    """A column of text with values in these rows alone."""
    return pl.repeat(None, height, dtype=pl.String, eager=True).scatter(rows, values).alias(name)


def spread(pairs: pl.DataFrame, height: int) -> list[pl.Series]:
    """Rows of `row`, `name` and `value` as a column per name."""
    check_table(height, pairs["name"].n_unique())
    return [sparse(part["name"][0], height, part["row"], part["value"]) for part in pairs.partition_by("name")]


def stacked(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Frames with any columns, one under the other. The limits are checked as they come."""
    taken, names, n_rows = [], set[str](), 0
    for frame in frames:
        taken.append(frame)
        names.update(frame.columns)
        n_rows += frame.height
        check_table(n_rows, len(names))
    return pl.concat(taken, how="diagonal") if taken else pl.DataFrame()


def widened(long: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """Rows of `line`, `device`, `time`, `name` and `value` as a row per device and time, and the line of each.

    A value that is given again starts another row, so that none is lost.
    """
    is_taken = pl.col("name").is_in(["time", "device"])
    long = (
        long.with_columns(name=pl.when(is_taken).then(pl.col("name") + "_value").otherwise("name"))
        .with_columns(turn=pl.int_range(pl.len()).over("device", "time", "name"), row=pl.int_range(pl.len()))
        .with_columns(pl.col("row").min().over("device", "time", "turn").rank("dense") - 1)
    )
    rows = long.unique("row", keep="first", maintain_order=True)
    return rows.select("time", "device").hstack(spread(long, rows.height)), rows["line"]
