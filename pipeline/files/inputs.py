"""From a file to its tables, by format."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from ..formats.writers import SEPARATORS
from .delimited import delimited_table
from .dialect import sniff
from .records import RECORD_FORMATS, records_table
from .sheets import typed_sheets
from .table import FileTable

ROW_FORMATS = (*SEPARATORS, *RECORD_FORMATS, "xlsx")
FORMATS = ("parquet", *ROW_FORMATS)
_MOST_ROWS = 2**18
_PROBED_GROUPS, _PROBED_ROWS = 16, 256


def format_of(name: str | Path) -> str:
    return Path(name).suffix[1:].lower()


def tables_in(path: Path, format: str, memory: int) -> dict[str, FileTable]:
    """A workbook's sheets by name, or another file's one table under the empty name."""
    if format == "xlsx":
        return {name: FileTable.of(rows) for name, rows in typed_sheets(path).items()}
    if format == "parquet":
        return {"": parquet_table(path, memory)}
    if format in SEPARATORS:
        return {"": delimited_table(path, sniff(path, format), memory)}
    return {"": records_table(path, format, memory)}


def scan(path: Path) -> pl.LazyFrame:
    """Just this file, whatever its path looks like. Statistics skip NaN, so they are not trusted."""
    return pl.scan_parquet(path, glob=False, hive_partitioning=False, use_statistics=False)


def parquet_table(path: Path, memory: int) -> FileTable:
    import pyarrow.parquet as pq

    footer = pq.read_metadata(path)
    schema = scan(path).collect_schema()

    def batches() -> Iterator[pl.DataFrame]:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            width = max(bytes_per_row(footer), _probed_width(file))
            for batch in file.iter_batches(min(_MOST_ROWS, max(1, memory // 16 // width))):
                yield pl.DataFrame(batch).cast(schema)

    return FileTable(schema, footer.num_rows, batches)


def bytes_per_row(footer: Any) -> int:
    """Roughly what a Parquet file's row takes in memory, where no encoding shrinks it."""
    stored = sum(footer.row_group(number).total_byte_size for number in range(footer.num_row_groups))
    return int(1 + 16 * footer.num_columns + stored // max(1, footer.num_rows))


def _probed_width(file: Any) -> int:
    """What rows take once decoded. The footer counts a text once, however often it is repeated."""
    groups = range(0, file.num_row_groups, 1 + file.num_row_groups // _PROBED_GROUPS)
    probes = (next(file.iter_batches(_PROBED_ROWS, [group]), None) for group in groups)
    return max((int(probe.nbytes // probe.num_rows) for probe in probes if probe), default=0)
