import io
import json
import logging
import tempfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lakes import clone
from sensorlake.api.query import diff_batches, query_batches, resample_batches
from sensorlake.formats.writers import result_bytes
from sensorlake.ledger.dataset import Dataset
from sensorlake.model.errors import DamagedError, UsageError
from sensorlake.query.catalog import TABLES
from sites import SIGNED, Site, at, minutes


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


def in_small_batches(monkeypatch, max_rows, verb, site, *words, **asked):
    monkeypatch.setattr(Dataset, "rows_per_batch", max_rows)
    return list(verb(site.lake, "weather", *words, **asked))


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """Eight hours of three devices, one of them late to begin. After the commit `since`, every number moves twice."""
    channels = {"temp": {"unit": "degC"}, "rh": {"unit": "percent", "pii": True}}
    site = Site(tmp_path_factory.mktemp("moved") / "site", cadence="30m", channels=channels)

    def deliver(shift):
        for sid, start, n in (("c", "00:00", 16), ("b", "00:00", 16), ("a", "04:00", 8)):
            rows = minutes(start, n, lambda i: i + shift, every=30)
            site.deliver(sid, [(time, value, value + ord(sid) - 50) for time, value in rows], f"{sid}{shift}.csv")
        site.run("08:10")

    deliver(0)
    site.since = site.commit
    deliver(1)
    site.configure(channels=channels | {"temp": {"unit": "K", "source_unit": "degC"}}).run()
    return site


@pytest.mark.parametrize(
    ("every", "asked"),
    [
        ("30m", {}),
        ("1h", {"min_completeness": 1, "unmask": True}),
        ("30m", {"sid": ["a", "c"], "start": at("00:30"), "timezone": "Asia/Kolkata"}),
    ],
)
def test_resample_comes_in_bounded_batches_that_add_up(moved, monkeypatch, every, asked):
    whole = moved.lake.resample("weather", every, **asked)
    parts = in_small_batches(monkeypatch, 32, resample_batches, moved, every, **asked)

    assert_frame_equal(pl.concat(parts), whole, check_exact=True)
    assert max(rows.height for rows in parts) <= 32 < whole.height


def test_wide_batches_of_resample_have_every_column_and_are_masked(moved, monkeypatch):
    whole = moved.lake.resample("weather", "30m", wide="mean")
    parts = in_small_batches(monkeypatch, 48, resample_batches, moved, "30m", wide="mean")

    assert_frame_equal(pl.concat(parts), whole, check_exact=True)
    assert max(rows.height * (rows.width - 1) for rows in parts) <= 48
    assert (whole["b:temp"].count(), whole["b:rh"].count()) == (16, 0)


def test_approved_periods_come_in_order_whichever_approval_they_are_from(moved, monkeypatch, tmp_path):
    site = clone(moved, tmp_path / "site")
    for channel, start, end in (("temp", "02:30", "08:00"), ("rh", "00:00", "08:00"), ("temp", "00:00", "02:30")):
        site.lake.approve("weather", "b", channel, start=at(start), end=at(end), **SIGNED)
    whole = site.lake.resample("weather", "1h", approved=True)
    parts = in_small_batches(monkeypatch, 15, resample_batches, site, "1h", approved=True)

    assert_frame_equal(pl.concat(parts), whole, check_exact=True)
    assert max(rows.height for rows in parts) <= 15 < whole.height


def test_what_resample_has_to_say_comes_once_and_before_the_first_batch(moved, monkeypatch, caplog):
    monkeypatch.setattr(Dataset, "rows_per_batch", 8)
    with caplog.at_level(logging.INFO, "sensorlake.resample"):
        next(resample_batches(moved.lake, "weather", "3h"))

    assert [message[:50] for message in caplog.messages] == ["The period from 2026-03-01T06:00:00Z is left out, "]
    with pytest.raises(UsageError, match="no statistic `mode`"):
        next(resample_batches(moved.lake, "weather", "3h", wide="mode"))


@pytest.mark.parametrize(
    ("table", "max_rows", "asked"),
    [
        ("raw", 60, {}),
        ("refined", 60, {"unmask": True}),
        ("hourly", 100, {}),
        ("hourly", 20, {"sid": "b", "channel": "temp", "start": at("01:00")}),
        ("network_hourly", 8, {"sid": "b"}),
    ],
)
def test_diff_comes_in_bounded_batches_that_add_up(moved, monkeypatch, table, max_rows, asked):
    whole = moved.lake.diff("weather", table, since=moved.since, **asked)
    parts = in_small_batches(monkeypatch, max_rows, diff_batches, moved, table, since=moved.since, **asked)

    assert_frame_equal(pl.concat(parts), whole, check_exact=True)
    assert max(rows.height for rows in parts) <= max_rows < whole.height


def test_a_small_or_empty_result_is_one_batch_and_takes_no_temporary_file(moved, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(moved.folder / "missing"))
    for asked in ({"sid": "nobody"}, {"sid": "nobody", "wide": "mean"}, {}):
        (only,) = resample_batches(moved.lake, "weather", "4h", **asked)
        assert_frame_equal(only, moved.lake.resample("weather", "4h", **asked))
    for since in (moved.since, moved.commit):
        (only,) = diff_batches(moved.lake, "weather", "raw", since=since, sid="a")
        assert_frame_equal(only, moved.lake.diff("weather", "raw", since=since, sid="a"))
