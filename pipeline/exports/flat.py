"""A table as CSV, JSON Lines or Parquet."""

import json
from itertools import chain
from pathlib import Path

from ..formats.cell_text import for_spreadsheets, with_iso_times
from .spool import Spooled


def write_csv(table: Spooled, path: Path) -> None:
    with open(path, "wb") as file:
        for number, rows in enumerate(table.batches):
            for_spreadsheets(rows).write_csv(file, include_header=number == 0)


def write_jsonl(table: Spooled, path: Path) -> None:
    with open(path, "wb") as file:
        for rows in table.batches:
            with_iso_times(rows).write_ndjson(file)


def write_parquet(table: Spooled, path: Path) -> None:
    """The metadata has the same `sensorlake.` keys as that of the lake's own objects."""
    metadata = {f"sensorlake.{key}": json.dumps(value) for key, value in table.about.items()}
    first, second = next(table.batches), next(table.batches, None)
    with open(path, "wb") as file:
        if second is None:
            first.write_parquet(file, metadata=metadata)
            return
        # polars can't add to a Parquet file.
        import pyarrow.parquet as pq

        with pq.ParquetWriter(file, first.clear().to_arrow().schema.with_metadata(metadata), compression="zstd") as out:
            for rows in chain([first, second], table.batches):
                out.write_table(rows.to_arrow())
