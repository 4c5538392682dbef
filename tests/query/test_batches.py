import io
import json
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from sensorlake.api.query import query_batches
from sensorlake.formats.writers import result_bytes
from sensorlake.ledger.dataset import Dataset
from sensorlake.model.errors import DamagedError
from sensorlake.query.catalog import TABLES
from sites import at


@pytest.fixture
def cramped(lived, monkeypatch):
    monkeypatch.setattr(Dataset, "rows_per_batch", 3)
    return lived


def test_the_batches_of_any_table_add_up_to_what_query_gives(cramped):
    lake = cramped.lake
    for table in TABLES:
        assert_frame_equal(pl.concat(query_batches(lake, "weather", table)), lake.query("weather", table))


@pytest.mark.parametrize(
    "asked",
    [
        {"sid": "b"},
        {"start": at("09:30"), "end": at("1 09:10"), "timezone": "Asia/Kolkata"},
        {"sid": "nobody"},
        {"wide": "value"},
    ],
)
def test_batches_are_narrowed_and_shaped_as_a_query_is(cramped, asked):
    parts = query_batches(cramped.lake, "weather", "refined", **asked)

    assert_frame_equal(pl.concat(parts), cramped.query("refined", **asked))


@pytest.mark.parametrize("table", ["raw", "refined", "hourly", "network_hourly"])
def test_each_wide_batch_has_the_columns_of_devices_that_it_has_no_rows_of(site, monkeypatch, table):
    site.configure(cadence="30m", channels={"temp": {"unit": "degC"}, "rh": {"unit": "%"}})
    site.deliver("b", [("00:00", 1, 2), ("01:00", 3, 4)]).deliver("a", [("01:00", 5, 6), ("02:30", 7, 8)]).run("03:10")
    monkeypatch.setattr(Dataset, "rows_per_batch", 1)
    wide = "mean" if "hourly" in table else "value"
    parts = list(query_batches(site.lake, "weather", table, wide=wide))

    assert len(parts) > 1
    assert_frame_equal(pl.concat(parts), site.query(table, wide=wide))


def test_a_batch_holds_about_an_hour_if_the_budget_allows_no_more_and_is_masked(cramped):
    cramped.configure(channels={"temp": {"unit": "degC", "pii": True}})
    parts = list(query_batches(cramped.lake, "weather", "refined"))

    assert max(rows.height for rows in parts) <= 2 * 90 < sum(rows.height for rows in parts)
    assert sum(rows["temp"].count() for rows in parts) == 0


def test_damage_in_the_last_stretch_shows_before_the_first_batch(cramped):
    Path(cramped.query("objects").filter(table="refined").sort("t0")["uri"][-1]).write_bytes(b"PAR1")

    with pytest.raises(DamagedError):
        next(query_batches(cramped.lake, "weather", "refined"))


@pytest.mark.parametrize("heights", [[0], [2], [0, 0], [0, 2, 0, 1]])
def test_batches_become_the_bytes_of_one_table(heights):
    parts = [pl.DataFrame({"n": [7, 8], "m": "x\ny"})[:height] for height in heights]
    whole = pl.concat(parts)
    csv, text, parquet = (b"".join(result_bytes(format, iter(parts), {})) for format in ("csv", "json", "parquet"))

    assert pl.read_csv(csv).rows() == pl.read_parquet(io.BytesIO(parquet)).rows() == whole.rows()
    assert json.loads(text) == whole.to_dicts()


def test_query_writes_the_same_file_in_batches(lived, monkeypatch, tmp_path):
    whole = lived.cli("query", "weather", "refined", "-o", tmp_path / "whole.csv")
    monkeypatch.setattr(Dataset, "rows_per_batch", 3)
    parts = lived.cli("query", "weather", "refined", "-o", tmp_path / "parts.csv")

    assert (tmp_path / "parts.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
    assert parts.err == whole.err.replace("whole.csv", "parts.csv")
