"""Row groups that were written apart make the very file that one writer makes."""

import io
from itertools import pairwise

import numpy as np
import polars as pl
import pyarrow.parquet as pq
from hypothesis import example, given
from hypothesis import strategies as st

from sensorlake.tables.storage import joining

NUMBERS = np.random.default_rng(2).integers(-(2**40), 2**40, 600)
ROWS = pl.DataFrame({"n": NUMBERS, **{f"x{n}": NUMBERS % (n + 2) / 7 for n in range(14)}}).with_columns(
    text=pl.when(pl.col("n") > 0).then(pl.format("é\0PAR1 {}", "n")),
    long=pl.col("n").cast(pl.String).str.pad_end(300),
    truth=pl.col("n") % 3 == 0,
    ts=pl.col("n").cast(pl.Datetime("us", "UTC")),
    spectrum=pl.concat_list("x0", "x1"),
    nothing=pl.lit(None, pl.Float32),
)


def written(table, spans, rows_per_group, options, metadata):
    with pq.ParquetWriter(file := io.BytesIO(), table.schema, **options) as writer:
        for start, stop in spans:
            writer.write_table(table[start:stop], rows_per_group)
        writer.add_key_value_metadata(metadata)
    return file.getbuffer()


@given(
    st.lists(st.sampled_from(ROWS.columns), min_size=1, unique=True),
    st.sets(st.integers(1, ROWS.height - 1), max_size=5),
    st.integers(30, ROWS.height),
    st.fixed_dictionaries(
        {
            "compression": st.sampled_from(["zstd", "none"]),
            "use_dictionary": st.booleans(),
            "write_statistics": st.booleans(),
        }
    ),
)
@example(ROWS.columns, {300}, 2, {})
@example(["n"], {40}, 40, {})
@example(["n"], {43}, 43, {})
def test_joined_parts_are_byte_for_byte_one_writers_file(columns, cuts, rows_per_group, options):
    table, spans = ROWS[columns].to_arrow(), list(pairwise([0, *sorted(cuts), ROWS.height]))
    parts = [joining.part_of(written(table, [span], rows_per_group, options, {})) for span in spans]

    file = joining.joined(written(table, [], None, options, {"about": "it"}), parts, ROWS.height)

    assert file == bytes(written(table, spans, rows_per_group, options, {"about": "it"}))
