"""Small files that stand for huge tables are refused before those are laid out."""

import io
import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

from loggers import described
from sensorlake.model.errors import UnreadableError
from sites import Site
from specimens import workbook, zipped

LONG = "x" * 2**20
# It must outlive all that it has allocated.
COUNTED = pa.proxy_memory_pool(pa.default_memory_pool())


def parquet(column, **options):
    options = {"compression": "zstd", "store_schema": False, "write_statistics": False} | options
    pq.write_table(pa.table({"note": column}), buffer := io.BytesIO(), row_group_size=2**30, **options)
    return buffer.getvalue()


def shared(n_rows=8_000, text=LONG):
    return pa.DictionaryArray.from_arrays(np.zeros(n_rows, np.int32), [text])


def netcdf(n_times, kind, **options):
    import netCDF4

    with tempfile.TemporaryDirectory() as folder:
        with netCDF4.Dataset(path := Path(folder, "file.nc"), "w") as file:
            file.createDimension("time", n_times)
            file.createVariable("time", "f8", "time", chunksizes=[999]).units = "seconds since 2026-03-01"
            file.createVariable("note", kind, "time", chunksizes=[999], **options)
        return path.read_bytes()


def in_one_text(n_rows):
    """Each text is stored as all of the one before it."""
    texts = pa.chunked_array([pa.array([LONG] * 10)] * (n_rows // 10))
    return parquet(texts, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY", data_page_size=2**30)


BOMBS = {
    "a dictionary": lambda: parquet(shared()),
    "a dictionary that stays one": lambda: parquet(shared(), store_schema=True),
    "a dictionary in a struct": lambda: parquet(pa.StructArray.from_arrays([shared()], ["inner"])),
    "a dictionary in one list": lambda: parquet(pa.ListArray.from_arrays([0, 8_000], shared())),
    "a dictionary of one width": lambda: parquet(pa.chunked_array([pa.array([LONG.encode()], pa.binary(2**20))] * 150)),
    "shared beginnings": lambda: in_one_text(150),
    "a run of rows": lambda: parquet(pa.nulls(9_000_000, pa.int8())),
    "a run in one list": lambda: parquet(pa.ListArray.from_arrays([0, 9_000_000], pa.nulls(9_000_000, pa.int8()))),
    "shared strings": lambda: workbook(Data=[["x" * 32_000] * 100] * 60),
    "far corners of sheets": lambda: workbook(**{name: {0: ["time"], 5_000: [None] * 999 + [1]} for name in "AB"}),
    "an unwritten dimension": lambda: netcdf(10_000_000, "f4"),
    "unwritten texts": lambda: netcdf(100_000, str, fill_value="x" * 9_999),
    "a value around all records": lambda: json.dumps({"note": LONG, "data": [{"time": 1}] * 8_000}),
    "a key above all keys": lambda: json.dumps([{LONG: {f"k{n}": 1 for n in range(9_000)}}]),
    "a base name": lambda: json.dumps([{"bn": LONG, "bt": 2e9}, *[{"n": "a", "v": 1}] * 8_000], indent=0),
    "zstd": lambda: zstandard.compress(bytes(2**27 + 1)),
}


@pytest.mark.parametrize("kind", BOMBS)
def test_a_small_file_that_expands_hugely_is_refused(kind):
    with pytest.raises(UnreadableError, match="the limit of"):
        described(BOMBS[kind]())


def test_the_members_of_an_archive_share_one_limit():
    def member(n):
        table = pa.table({"time": pa.array([n] * 50, pa.timestamp("s")), "note": shared(50)})
        pq.write_table(table, buffer := io.BytesIO(), compression="zstd", write_statistics=False)
        return buffer.getvalue()

    with pytest.raises(UnreadableError, match="limit of 128 MiB"):
        described(zipped(**{f"m{n}": member(n) for n in range(3)}))


def test_it_is_quarantined_with_next_to_no_memory_and_holds_up_no_other_file(tmp_path):
    site, usual = Site(tmp_path), pa.default_memory_pool()
    site.write("notes.parquet", parquet(shared())).deliver("pier", [("09:00", 1.5)])
    pa.set_memory_pool(COUNTED)
    try:
        site.run(at="09:05")
    finally:
        pa.set_memory_pool(usual)

    assert 2**20 < COUNTED.max_memory() < 2**25
    assert site.rows("deliveries", "status") == ["quarantined", "ingested"]
    assert site.rows("raw", "temp") == [1.5]


def test_many_rows_that_share_a_short_text_are_read():
    times = pa.array(np.arange(20_000) + 1_772_323_200, pa.timestamp("s", "UTC"))
    table = pa.table({"time": times, "note": [f"{'word ' * 20}{n % 999}" for n in range(20_000)]})
    for options in ({}, {"use_dictionary": False, "column_encoding": {"note": "DELTA_BYTE_ARRAY"}}):
        pq.write_table(table, buffer := io.BytesIO(), **options)
        assert described(buffer.getvalue())[0].rows["note"].to_list() == table["note"].to_pylist()
