"""Tables with a column per device, and in local time."""

import zipfile

import polars as pl
import pytest

from sensorlake.model.errors import UsageError
from sites import SIGNED, Site, at

CHANNELS = {"temp": {"unit": "degC", "checks": {"range": {"fail": [0, 50]}}}, "rh": {"unit": "percent"}}


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    """Two devices, in the hours before and after the clocks of Brussels go forward."""
    site = Site(tmp_path_factory.mktemp("two"), channels=CHANNELS, cadence="1h")
    site.deliver("a", [("28 00:00", 1, 61), ("28 01:00", 99, 62)]).deliver("=b", [("28 01:00", 3, 63)])
    site.run(at="29 00:05")
    return site


def test_columns_are_named_by_their_sid_and_with_several_channels_by_both(two):
    one = two.lake.resample("weather", "1h", channel="rh", wide="mean")

    assert one.to_dict(as_series=False) == {"window": [at("28 00:00"), at("28 01:00")], "=b": [None, 63], "a": [61, 62]}
    assert two.query("hourly", wide="n").columns == ["window", "=b:temp", "=b:rh", "a:temp", "a:rh"]
    assert two.query("network_hourly", wide="mean").rows() == [(at("28 00:00"), 1, 61), (at("28 01:00"), 3, 62.5)]


def test_a_failed_reading_is_empty_where_no_flag_can_stand_beside_it(two):
    assert two.rows("refined", "a", channel="temp", wide="value") == [1, None]
    assert two.rows("refined", "a", channel="temp", wide="qc") == [1, 4]
    assert two.rows("raw", "a", channel="temp", wide="value") == [1, 99]


def test_two_readings_of_one_corrected_time_both_stay(site):
    site.deliver("a", [("09:00", 1), ("09:01", 2)])
    site.now = at("10:05")
    site.lake.device_set("weather", "a", at=at("09:01"), clock_offset="-1m", **SIGNED)
    site.run()

    assert site.query("refined", wide="value").rows() == [(at("09:00"), 1), (at("09:00"), 2)]


def test_local_times_carry_their_offset_and_a_range_is_read_in_their_zone(two):
    def windows(*options):
        said = two.cli("query", "weather", "hourly", "--wide=n", "--format=csv", *options)
        return [line.split(",")[0] for line in said.out.splitlines()[1:]]

    assert windows("--timezone=Europe/Brussels") == ["2026-03-29T01:00:00+01:00", "2026-03-29T03:00:00+02:00"]
    assert windows("--timezone=-05:00", "--from=2026-03-28T20:00") == ["2026-03-28T20:00:00-05:00"]


def test_exports_take_the_same_form_and_no_header_is_a_formula(two, tmp_path):
    form = {"channel": "rh", "wide": "value", "timezone": "Europe/Brussels"}
    csv, parquet, xlsx = (
        two.lake.export("weather", "refined", output=tmp_path / f"out.{suffix}", **form)
        for suffix in ("csv", "parquet", "xlsx")
    )

    assert pl.read_csv(csv).row(1, named=True) == {"ts": "2026-03-29T03:00:00+02:00", "'=b": 63, "a": 62}
    assert pl.read_parquet(parquet).equals(two.query("refined", **form))
    assert [time.hour for time in pl.read_excel(xlsx)["ts"]] == [1, 3]
    assert b"+02:00" in zipfile.ZipFile(xlsx).read("xl/styles.xml")


def test_what_has_no_such_form_is_refused(two):
    with pytest.raises(UsageError, match="no wide form"):
        two.query("gaps", wide="value")
    with pytest.raises(UsageError, match="Drop --wide"):
        two.lake.export("weather", "hourly", "netcdf", wide="mean")
