"""A table as CSV, JSON Lines or Parquet."""

import json
from pathlib import Path

import polars as pl

from ..tables.printing import with_iso_times
from .table import Table

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def write_csv(table: Table, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    rows = table.with_units()
    rows = rows.with_columns(_inert(name) for name, dtype in rows.schema.items() if dtype == pl.String)
    with open(path, "wb") as file:
        with_iso_times(rows).write_csv(file)


def write_jsonl(table: Table, path: Path) -> None:
    with open(path, "wb") as file:
        with_iso_times(table.with_units()).write_ndjson(file)


def write_parquet(table: Table, path: Path) -> None:
    """The metadata has the same `sensorlake.` keys as that of the lake's own objects."""
    metadata = {f"sensorlake.{key}": json.dumps(value) for key, value in table.about().items()}
    with open(path, "wb") as file:
        table.with_units().write_parquet(file, metadata=metadata)


def _inert(column: str) -> pl.Expr:
    text = pl.col(column)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return pl.when(is_formula).then("'" + text).otherwise(text).alias(column)
