import numpy as np
import pytest
import xarray as xr

from sites import SIGNED, Site, at, minutes

pytestmark = pytest.mark.filterwarnings("ignore:The ioos_sos checker is deprecated")
CHANNELS = {
    "temp": {"unit": "degC", "checks": {"range": {"fail": [-5, 30]}, "spike": {"suspect": 50}}},
    "pm2.5": {"unit": "µg/m³"},
    "10m-wind": {"unit": "mph"},
    "turbidity": {"unit": "NTU"},
    "rain": {"unit": "mm", "kind": "total"},
    "time": {"kind": "text", "from": "note"},
}
COLUMNS = [*list(CHANNELS)[:-1], "note"]


def rows(start, temps):
    return [(time, temp, 7, 3, 0.5, 0.25, "fine") for time, temp in minutes(start, len(temps), temps.__getitem__)]


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("netcdf") / "site", channels=CHANNELS, day_timezone="-05:00")
    site.deliver("køge", rows("09:00", [10, 31, None]), columns=COLUMNS)
    site.deliver("mast", rows("09:01", [12, 13]), columns=COLUMNS)
    site.lake.device_set("weather", "køge", at=at("00:00"), position=(55.5, 12.2), **SIGNED)
    site.run(at="1 06:00")
    return site


def opened(site, table, **options):
    """The export, once the IOOS checker has found nothing at all to say against it."""
    from compliance_checker.suite import CheckSuite

    path, suite = site.lake.export("weather", table, "netcdf", **options), CheckSuite()
    suite.load_all_available_checkers()
    with suite.load_dataset(path) as dataset:
        results, errors = suite.run_all(dataset, ["cf:1.11"])["cf:1.11"]
    assert not errors
    assert len(results) > 15
    assert [message for result in results if result.value[0] < result.value[1] for message in result.msgs] == []
    return xr.load_dataset(path)


def test_readings_are_a_grid_of_stations_and_times_with_qartod_flags(network):
    data = opened(network, "refined")

    assert data.sid.values.tolist() == ["køge", "mast"]
    assert data.time.values[0] == np.datetime64("2026-03-01T09:00")
    np.testing.assert_equal(data.temp.values, [[10, 31, np.nan], [np.nan, 12, 13]])
    np.testing.assert_equal(data.lat.values, [55.5, np.nan])
    flags = {data[name].standard_name: data[name].values.tolist() for name in data.temp.ancillary_variables.split()}
    assert flags["aggregate_quality_flag"] == flags["gross_range_test_quality_flag"] == [[1, 4, 9], [9, 1, 1]]
    assert data.temp_qc.flag_values.tolist() == [1, 2, 3, 4, 9]
    assert data.temp_qc.flag_meanings == "PASS NOT_EVALUATED SUSPECT FAIL MISSING"
    assert (data.pm2_5.units, data.v10m_wind.units, data.turbidity.original_units) == ("ug/m^3", "mile/hour", "NTU")
    assert data.time_.values.tolist() == [["fine"] * 3, ["", "fine", "fine"]]


def test_days_have_their_bounds_and_their_counts(network):
    data = opened(network, "daily", sid="køge", channel=["temp", "rain"])

    assert data.time_bounds.values.astype("M8[h]").astype(str).tolist() == [["2026-03-01T05", "2026-03-02T05"]]
    assert (data.temp_mean.item(), data.temp_n_failed.item(), data.rain_sum.item()) == (10, 1, 0.75)
    assert "temp_completeness" in data.temp_mean.ancillary_variables


def test_the_network_is_one_station(network):
    data = opened(network, "network_hourly", channel="temp", start=at("09:00"), end=at("10:00"))

    assert (data.sid.item(), data.temp_mean.item()) == ("network", (10 + 12.5) / 2)


def test_devices_that_share_no_times_are_ragged_and_keep_every_time_and_position(site):
    for number in range(5):
        site.lake.device_set("weather", f"d{number}", at=at("00:00"), clock_offset=f"{number}ms", **SIGNED)
        site.deliver(f"d{number}", minutes("09:00", 2, number))
    for time, position in (("00:01", (50, 4)), ("09:01", (51, 5))):
        site.lake.device_set("weather", "d0", at=at(time), position=position, **SIGNED)
    site.run(at="10:10")
    data = opened(site, "refined")

    assert data.row_size.values.tolist() == [2] * 5
    assert data.temp.values.tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
    assert (data.time.values[-1], data.time_device.values[-1]) == (
        np.datetime64("2026-03-01T09:01:00.004"),
        np.datetime64("2026-03-01T09:01"),
    )
    assert (data.precise_lat.values[:2].tolist(), data.lat.values[0]) == ([50, 51], 51)

    site.configure(positions={"pii": True})
    masked = xr.load_dataset(site.lake.export("weather", "refined", "netcdf"))
    assert masked.lat.isnull().all()
    assert "precise_lat" not in masked
