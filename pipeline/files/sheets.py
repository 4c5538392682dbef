"""A workbook's sheets as tables. Cells keep the types that the workbook gave them."""

from collections.abc import Callable
from datetime import date, time
from pathlib import Path
from typing import Any

import polars as pl

from ..formats.workbook import MOST_EXACT, is_rounded, sheets_in
from ..model.errors import UnreadableError
from .header import MISSING, SAMPLE_ROWS, heading_of


def typed_sheets(path: Path) -> dict[str, pl.DataFrame]:
    """Those that hold something, without their empty rows."""
    import fastexcel

    try:
        sheets = {name: _sheet(load) for name, load in sheets_in(path.read_bytes()).items()}
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise UnreadableError(f"this is no workbook that can be read ({cause}). Save it as .xlsx again.") from None
    return {name: rows for name, rows in sheets.items() if rows.width} or {"": pl.DataFrame()}


def _sheet(load: Callable[..., Any]) -> pl.DataFrame:
    texts: pl.DataFrame = load(dtypes="string").to_polars()
    if not (used := [position for position, column in enumerate(texts) if column.count()]):
        return pl.DataFrame()
    is_filled = texts.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    heading = heading_of(texts[:, used].filter(is_filled).head(SAMPLE_ROWS).fill_null("").rows())
    start = is_filled.arg_true()[heading.n_titles] + heading.has_header
    if not is_filled[start:].any():
        return pl.DataFrame(schema=dict.fromkeys(heading.names, pl.Null))
    texts, numbers = texts[start:], load(skip_rows=start, dtypes="float").to_polars()
    # The library complains of a column of nothing but NA.
    dtypes = {column.name: "string" for column in texts if column.is_in(MISSING).all()}
    typed = load(skip_rows=start, dtypes=dtypes).to_polars()
    columns = (_exact(typed[:, position], texts[:, position], numbers[:, position]) for position in used)
    return pl.DataFrame(dict(zip(heading.names, columns, strict=True))).filter(is_filled[start:])


def _exact(typed: pl.Series, texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """The library takes TRUE among numbers for 1, rounds numbers among text, and gives a time of day a date in 1899."""
    if not typed.count():
        return pl.repeat(None, len(typed), eager=True)
    if typed.dtype == pl.String or (typed.dtype.is_numeric() and texts.is_in(["true", "false"]).any()):
        return numbers.cast(pl.String).zip_with(is_rounded(texts, numbers), texts)
    if typed.dtype.is_float() and ((typed == typed.floor()) & (typed.abs() <= MOST_EXACT)).all():
        return typed.cast(pl.Int64)
    if typed.dtype == pl.Datetime:
        if (typed.dt.date() == date(1899, 12, 31)).all():
            return typed.dt.time()
        return typed.dt.date() if (typed.dt.time() == time()).all() else typed
    return typed
