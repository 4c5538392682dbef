"""Rows to Parquet bytes, and back, with every number bit for bit.

Objects are written with pyarrow, since only it lets us choose an encoding by column.
"""

import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...model.arithmetic import divided
from ...model.threads import MANY_ROWS, in_threads
from ...settings.encoding import EncodingOptions
from . import joining, sections

_MAX_DECIMALS = 9
_SAMPLE, _BLOCK = 2**14, 2**15
# Readers share out the work by row group.
_MAX_GROUP_ROWS = 2**20
_KEYS = ("sid", "ts", "window", "channel")
_ALWAYS_GIVEN = (*_KEYS, "ts_device", "_delivery", "_line")

# Rows that are at hand, or a file. With spans of its rows, no other row group is looked at.
Source = tuple[bytes | pl.DataFrame, Sequence[range] | None]
Wanted = Callable[[str], bool] | None
_Columns = list[tuple[str, pl.DataType]]


def encode(
    rows: pl.DataFrame,
    settings: EncodingOptions,
    about: Mapping[str, object],
    *,
    as_sent: bool,
    compressed: bool = True,
) -> bytes:
    """`about` goes into the file's metadata. Numbers `as_sent` are packed as decimals where that is exact."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    packed = in_threads(partial(_packed, decimals=as_sent), rows.get_columns(), worthwhile=rows.height >= MANY_ROWS)
    arrays = {name: array for name, (array, _) in zip(rows.columns, packed, strict=True)}
    encodings = {name: encoding for name, (_, encoding) in zip(rows.columns, packed, strict=True) if encoding}
    schema = pa.schema(pa.field(name, array.type, _may_lack(rows[name])) for name, array in arrays.items())
    table = pa.table(arrays, schema)
    rows_per_group = settings.row_group_size * rows.height // max(1, int(rows.estimated_size()))

    def written(span: range | None, metadata: Mapping[str, str]) -> memoryview:
        with pq.ParquetWriter(
            file := pa.BufferOutputStream(),
            schema,
            compression=settings.codec if compressed else "none",
            compression_level=settings.codec_level if compressed else None,
            data_page_size=settings.page_size,
            max_rows_per_page=_MAX_GROUP_ROWS,
            write_batch_size=min(2**13, max(64, settings.page_size // 32)),
            use_dictionary=[name for name in arrays if name not in encodings],
            column_encoding=encodings,
            write_statistics=[name for name in arrays if name in _KEYS],
            write_page_index=False,
            store_decimal_as_integer=True,
            store_schema=False,
        ) as writer:
            if span is not None:
                writer.write_table(table[span.start : span.stop], min(max(1024, rows_per_group), _MAX_GROUP_ROWS))
            writer.add_key_value_metadata(metadata)
        return memoryview(file.getvalue()).cast("B")

    metadata = {f"sensorlake.{key}": json.dumps(value) for key, value in about.items()}
    if len(plans := sections.planned(rows)) < 2:
        return bytes(written(range(rows.height), metadata))
    parts = in_threads(lambda plan: joining.part_of(written(plan.rows, {})), plans, worthwhile=True)
    return joining.joined(written(None, {sections.KEY: sections.index(plans, parts)} | metadata), parts, rows.height)


def decode(data: bytes, wanted: Wanted = None, where: pl.Expr | None = None) -> pl.DataFrame:
    """The rows, with all columns or the `wanted` ones."""
    return decode_all([(data, None)], wanted, where)[0]


def decode_all(sources: Iterable[Source], wanted: Wanted, where: pl.Expr | None) -> list[pl.DataFrame]:
    """The rows in their order. Starting a query costs as much as decoding a device's day, so they share one."""
    scans, has_decimals = [], False
    for columns, scan in _scans(sources):
        own = {name: dtype for name, dtype in columns if wanted is None or wanted(name)}
        # Decimals take twice the memory of floats, so they are converted as they stream by.
        floats = [_as_float(name, dtype.scale) for name, dtype in own.items() if isinstance(dtype, pl.Decimal)]
        rows = scan if where is None else scan.filter(where)
        scans.append((rows if wanted is None else rows.select(*own)).with_columns(floats))
        has_decimals |= bool(floats)
    # Sharing one scan among the spans of a file would read what lies between them.
    apart = pl.QueryOptFlags(comm_subplan_elim=False)
    return pl.collect_all(scans, engine="streaming" if has_decimals else "in-memory", optimizations=apart)


def _scans(sources: Iterable[Source]) -> Iterator[tuple[_Columns, pl.LazyFrame]]:
    """Whole files in a row that have the very same columns share a scan."""

    def kind(source: Source) -> tuple[_Columns, bool]:
        data, spans = source
        return list(_scan(data).collect_schema().items()), isinstance(data, bytes) and spans is None

    for (columns, are_whole_files), alike in groupby(sources, kind):
        if are_whole_files:
            yield columns, pl.scan_parquet([data for data, _ in alike if isinstance(data, bytes)])
            continue
        for data, spans in alike:
            scan = _scan(data)
            if spans is not None:
                scan = pl.concat([scan.slice(span.start, len(span)) for span in spans] or [scan.clear()])
            yield columns, scan


def _scan(data: bytes | pl.DataFrame) -> pl.LazyFrame:
    return data.lazy() if isinstance(data, pl.DataFrame) else pl.scan_parquet(io.BytesIO(data))


def _may_lack(column: pl.Series) -> bool:
    """A column that can't is written a third faster. Readers of many objects need them all to say the same."""
    is_verdict = column.dtype == pl.Int8 and not column.name.endswith("_review")
    return column.has_nulls() or not (is_verdict or column.name in _ALWAYS_GIVEN)


def _packed(column: pl.Series, *, decimals: bool) -> tuple[Any, str | None]:
    """The column for pyarrow, and its encoding, unless that is a dictionary."""
    if column.dtype == pl.Float64:
        if decimals and (exact := _as_decimal(column)) is not None:
            # A sensor's steps take fewer bits than its values.
            return exact, "DELTA_BINARY_PACKED"
        return column.to_arrow(), "BYTE_STREAM_SPLIT" if _is_noise(column) else None
    if column.dtype in (pl.Int64, pl.Int32, pl.Int16, pl.UInt16, pl.Datetime):
        return column.to_arrow(), "DELTA_BINARY_PACKED"
    if column.name == "sid" and column.dtype == pl.String and len(column) >= MANY_ROWS and not column.has_nulls():
        return _by_number(column), None
    # Verdicts come in long runs, which compress without the time that a dictionary takes.
    return column.to_arrow(), "PLAIN" if column.dtype == pl.Int8 else None


def _by_number(texts: pl.Series) -> Any:
    """Texts that come in long runs, with a ready dictionary. pyarrow would hash every one."""
    import pyarrow as pa

    lengths, values = texts.rle().struct.unnest()
    distinct = values.unique(maintain_order=True)
    numbers = values.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int32)
    return pa.DictionaryArray.from_arrays(np.repeat(numbers, lengths.to_numpy()), distinct.to_arrow())


def _is_noise(column: pl.Series) -> bool:
    """Whether values hardly repeat and have no short spelling, so that only their leading bytes will compress."""
    if len(column) < 4 * _SAMPLE:
        return False
    sample = column.gather_every(len(column) // _SAMPLE).fill_null(0.0)
    return sample.n_unique() > 0.9 * len(sample) and _decimals(sample.to_numpy()) is None


def _decimals(values: NDArray[np.float64]) -> int | None:
    """The fewest decimals that give every value back."""
    return next((scale for scale in range(_MAX_DECIMALS + 1) if _scaled(values, scale) is not None), None)


def _scaled(values: NDArray[np.float64], scale: int) -> NDArray[np.int64] | None:
    """The values in units of their last decimal, if reading those back gives the very same bits."""
    whole = np.empty(len(values), np.int64)
    with np.errstate(all="ignore"):
        # A block at a time stays in the processor's cache.
        for at in range(0, len(values), _BLOCK):
            given, own = values[at : at + _BLOCK], whole[at : at + _BLOCK]
            work = given * 10.0**scale
            if not -(2**53) < work.min() <= work.max() < 2**53:
                return None
            own[:] = np.rint(work, out=work)
            if (np.divide(own, 10.0**scale, out=work).view(np.int64) != given.view(np.int64)).any():
                return None
    return whole


def _as_decimal(column: pl.Series) -> Any:
    import pyarrow as pa

    if column.null_count() == len(column):
        return None
    values = (column.fill_null(0.0) if column.has_nulls() else column).to_numpy()
    fewest = _decimals(values[:: max(1, len(values) // 1024)])
    for scale in range(fewest, _MAX_DECIMALS + 1) if fewest is not None else ():
        if (whole := _scaled(values, scale)) is not None:
            mask = column.is_null().to_numpy() if column.has_nulls() else None
            # Steps of 32-bit numbers are packed in shorter blocks, which follow a signal more closely.
            if -(10**9) < whole.min() and whole.max() < 10**9:
                return pa.array(whole.astype(np.int32), mask=mask).view(pa.decimal32(9, scale))
            return pa.array(whole, mask=mask).view(pa.decimal64(18, scale))
    return None


def _as_float(name: str, scale: int) -> pl.Expr:
    """One IEEE division gives the float nearest to the decimal, which is what was parsed from the file."""
    return divided(pl.col(name).to_physical().cast(pl.Int64).cast(pl.Float64), 10.0**scale)
