"""Rows to Parquet bytes, and back."""

import io
import json
from collections.abc import Sequence

import polars as pl

from ..settings import DatasetSettings

_MAX_DECIMALS = 6


def encode(rows: pl.DataFrame, settings: DatasetSettings, about: dict[str, object], *, as_sent: bool) -> bytes:
    """`about` goes into the file's metadata. Numbers `as_sent` are packed as decimals where that is exact."""
    buffer, metadata = io.BytesIO(), {f"sensorlake.{key}": json.dumps(value) for key, value in about.items()}
    rows_per_group = max(1024, settings.row_group_size * rows.height // max(1, int(rows.estimated_size())))
    level = settings.codec_level if settings.codec == "zstd" else None
    if not as_sent:
        rows.write_parquet(
            buffer,
            compression=settings.codec,
            compression_level=level,
            row_group_size=min(rows_per_group, 2**18),
            data_page_size=settings.page_size,
            metadata=metadata,
        )
        return buffer.getvalue()

    # Only pyarrow lets us choose an encoding by column: a sensor's steps take fewer bits than its values.
    import pyarrow.parquet as pq

    rows = rows.with_columns(_as_decimal(column) for column in rows if column.dtype == pl.Float64)
    stepping = [name for name, dtype in rows.schema.items() if dtype not in (pl.String, pl.Float64)]
    table = rows.to_arrow()
    with pq.ParquetWriter(
        buffer,
        table.schema,
        compression=settings.codec,
        compression_level=level,
        data_page_size=settings.page_size,
        use_dictionary=[name for name in rows.columns if name not in stepping],
        column_encoding=dict.fromkeys(stepping, "DELTA_BINARY_PACKED"),
        store_decimal_as_integer=True,
        store_schema=False,
    ) as writer:
        writer.write_table(table, row_group_size=rows_per_group)
        writer.add_key_value_metadata(metadata)
    return buffer.getvalue()


def decode(data: bytes, columns: Sequence[str] | None = None, where: pl.Expr | None = None) -> pl.DataFrame:
    """The rows, with those of the columns that the object has."""
    scan = pl.scan_parquet(io.BytesIO(data))
    if where is not None:
        scan = scan.filter(where)
    if columns is not None:
        scan = scan.select(name for name in scan.collect_schema() if name in columns)
    rows = scan.collect(engine="in-memory")
    return rows.with_columns(_as_float(column) for column in rows if column.dtype.is_decimal())


def _as_decimal(column: pl.Series) -> pl.Series:
    """The column with the fewest decimals that give every value back bit for bit, or else as it is."""
    import numpy as np
    import pyarrow as pa

    values = column.fill_null(0.0).to_numpy()
    if not len(values) or not np.abs(values).max() < 1e9:
        return column
    for scale in range(_MAX_DECIMALS + 1):
        if all(np.array_equal(np.rint(part * 10**scale) / 10**scale, part) for part in (values[:256], values)):
            whole = pl.Series(np.rint(values * 10**scale).astype(np.int64))
            whole = whole.scatter(column.is_null().arg_true(), None) if column.has_nulls() else whole
            unscaled = whole.cast(pl.Decimal(18, 0)).to_arrow()
            return pl.Series(column.name, unscaled.view(pa.decimal128(18, scale)))
    return column


def _as_float(column: pl.Series) -> pl.Series:
    assert isinstance(column.dtype, pl.Decimal)
    # One IEEE division gives the float nearest to the decimal, which is what was parsed from the file.
    values = column.to_physical().cast(pl.Int64).cast(pl.Float64).to_numpy() / 10**column.dtype.scale
    return pl.Series(column.name, values, nan_to_null=True)
