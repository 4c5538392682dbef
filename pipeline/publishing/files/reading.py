"""From a file to its tables, by format."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from ...model.errors import UnreadableError
from .delimited import SEPARATORS, delimited_table
from .records import RECORD_FORMATS, records_table
from .table import Table

ROW_FORMATS = (*SEPARATORS, *RECORD_FORMATS, "xlsx")
FORMATS = ("parquet", *ROW_FORMATS)
_MOST_ROWS = 2**18


def format_of(name: str | Path) -> str:
    return Path(name).suffix[1:].lower()


def tables_in(path: Path, format: str, memory: int, *, typed: bool = True) -> dict[str, Table]:
    """A workbook's sheets by name, or another file's one table under the empty name."""
    if format == "xlsx":
        return {name: Table.of(rows) for name, rows in _sheets(path).items()}
    if format == "parquet":
        return {"": parquet_table(path, memory)}
    if format in SEPARATORS:
        return {"": delimited_table(path, format, memory, typed=typed)}
    return {"": records_table(path, format, memory)}


def scan(path: Path) -> pl.LazyFrame:
    """Just this file, whatever its path looks like. Statistics skip NaN, so they are not trusted."""
    return pl.scan_parquet(path, glob=False, hive_partitioning=False, use_statistics=False)


def parquet_table(path: Path, memory: int) -> Table:
    import pyarrow.parquet as pq

    footer = pq.read_metadata(path)
    schema = scan(path).collect_schema()

    def batches() -> Iterator[pl.DataFrame]:
        n_rows = min(_MOST_ROWS, max(1, memory // 16 // bytes_per_row(footer)))
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            for batch in file.iter_batches(n_rows):
                yield pl.DataFrame(batch).cast(schema)

    return Table(schema, footer.num_rows, batches)


def bytes_per_row(footer: Any) -> int:
    """Roughly what a Parquet file's row takes in memory, where no encoding shrinks it."""
    stored = sum(footer.row_group(number).total_byte_size for number in range(footer.num_row_groups))
    return int(1 + 16 * footer.num_columns + stored // max(1, footer.num_rows))


def _sheets(path: Path) -> dict[str, pl.DataFrame]:
    import fastexcel

    try:
        sheets = pl.read_excel(path.read_bytes(), sheet_id=0, infer_schema_length=None, raise_if_empty=False)
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise UnreadableError(f"this is no workbook that can be read ({cause}). Save it as .xlsx again.") from None
    return {name: rows for name, rows in sheets.items() if rows.width} or {"": pl.DataFrame()}
