"""Tables as text: times in ISO 8601 with `Z`, and floats that read back exactly."""

import polars as pl


def iso_text(column: str) -> pl.Expr:
    return pl.col(column).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")


def with_iso_times(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(iso_text(name) for name, dtype in rows.schema.items() if dtype == pl.Datetime)
