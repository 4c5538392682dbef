"""A table too large for memory, in its own order.

The lake is read in stretches of time, and most tables are sorted by device first. So the stretches wait in temporary
files, and are read back a few devices at a time.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from ..ledger import Snapshot
from ..model.errors import SensorlakeError
from ..query.scope import Scope
from .batches import stretches
from .table import ExportTable, table

_ROWS_PER_GROUP = 16_384


@contextmanager
def spooled(snapshot: Snapshot, name: str, scope: Scope) -> Iterator[tuple[Iterator[pl.DataFrame], dict[str, object]]]:
    """The rows with their units, in at least one batch, and what `ExportTable.about` says of them all.

    A table that fits in a batch never touches the disk.
    """
    if len(scopes := stretches(snapshot, name, scope)) == 1:
        whole = table(snapshot, name, scope)
        yield iter([whole.with_units()]), whole.about()
        return
    with tempfile.TemporaryDirectory(prefix="sensorlake-") as folder:
        files, runs, samples = [Path(folder, f"{n}.parquet") for n in range(len(scopes))], [], []
        for number, part in enumerate(scopes):
            stretch = table(snapshot, name, part)
            runs.append(_put(stretch.with_units(), files[number]).with_columns(file=number))
            samples.append(stretch.sample())
        rows, units = (pl.concat(each) for each in zip(*((s.rows, s.units) for s in samples), strict=True))
        yield _in_order(files, pl.concat(runs)), ExportTable(snapshot, name, rows, units, scope.mask).about()


def _put(rows: pl.DataFrame, file: Path) -> pl.DataFrame:
    """Writes a stretch, and gives the `offset` and `len` of each device's rows in it."""
    try:
        rows.write_parquet(file, compression="lz4", statistics=False, row_group_size=_ROWS_PER_GROUP)
    except (OSError, pl.exceptions.ComputeError) as error:
        raise SensorlakeError(f"{file} can't be written: {error}. Set TMPDIR to a folder with more room.") from error
    sid = pl.col("sid") if rows.columns[0] == "sid" else pl.repeat("", pl.len())
    runs = rows.select(sid=sid).with_row_index("offset").group_by("sid")
    return runs.agg(pl.col("offset").min(), pl.len().cast(pl.Int64))


def _in_order(files: list[Path], runs: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Batches of about the size of the largest stretch."""
    if runs.is_empty():
        yield pl.read_parquet(files[0], glob=False)
        return
    size = runs.group_by("file").agg(pl.col("len").sum())["len"].max()
    runs = runs.sort("sid", "file").with_columns(batch=(pl.col("len").cum_sum() - 1) // size)
    for batch in runs.partition_by("batch"):
        slices = batch.group_by("file").agg(pl.col("offset").min(), pl.col("len").sum()).sort("file")
        rows = pl.concat(pl.scan_parquet(files[n], glob=False).slice(*at).collect() for n, *at in slices.iter_rows())
        yield rows.sort("sid", maintain_order=True) if batch["sid"].n_unique() > 1 else rows
