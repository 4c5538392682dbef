"""Tables as text: times in ISO 8601 with `Z`, and floats that read back exactly."""

import polars as pl

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def iso_text(column: str) -> pl.Expr:
    return pl.col(column).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")


def with_iso_times(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(iso_text(name) for name, dtype in rows.schema.items() if dtype == pl.Datetime)


def for_spreadsheets(rows: pl.DataFrame) -> pl.DataFrame:
    """The cells of a CSV file. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return with_iso_times(rows.with_columns(pl.when(is_formula).then("'" + text).otherwise(text).name.keep()))
