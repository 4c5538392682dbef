"""Tables as text: times in ISO 8601 with `Z` or their offset, and floats that read back exactly."""

import polars as pl

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def iso_text(column: str, *, is_local: bool = False) -> pl.Expr:
    return pl.col(column).dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if is_local else "Z"))


def is_local(dtype: pl.DataType) -> bool:
    return getattr(dtype, "time_zone", None) not in (None, "UTC")


def with_iso_times(rows: pl.DataFrame) -> pl.DataFrame:
    times = {name: dtype for name, dtype in rows.schema.items() if dtype == pl.Datetime}
    return rows.with_columns(iso_text(name, is_local=is_local(dtype)) for name, dtype in times.items())


def for_spreadsheets(rows: pl.DataFrame) -> pl.DataFrame:
    """The cells of a CSV file. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    defused = pl.when(is_formula).then("'" + text).otherwise(text).name.keep()
    # In a wide table the headers are sids, which come from files too.
    headers = pl.DataFrame({"name": rows.columns}).select(defused)["name"]
    return with_iso_times(rows.with_columns(defused)).rename(dict(zip(rows.columns, headers, strict=True)))
