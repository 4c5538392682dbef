import math

import cf_units
import netCDF4
import numpy as np
import polars as pl
import pytest
import xarray as xr

from sensorlake.edge.serialization import serialize
from sensorlake.exports import netcdf_layout
from sensorlake.ledger.dataset import Dataset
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


# What 1 of each unit is in SI, by the unit's definition.
IN_SI = {
    "m": {"nmi": 1852, "NM": 1852, "mi": 1609.344, "MM": 1e-3, "in": 0.0254, "feet": 0.3048, "0.1 mm": 1e-4},
    "m/s": {"kt": 1852 / 3600, "kn": 1852 / 3600, "mph": 0.44704, "kmph": 1 / 3.6, "cm.s-1": 0.01, "fps": 0.3048},
    "1": {"1e-3": 1e-3, "%": 0.01, "RH": 0.01, "ppm": 1e-6, "ppb": 1e-9, "‰": 1e-3, "g/kg": 1e-3, "count": 1},
    "K": {"°F": 460.67 / 1.8, "C": 274.15, "0.1 degC": 273.25, "delta_degC": 1, "delta_degF": 5 / 9},
    "Pa": {"mb": 100, "cb": 1000, "psig": 6894.757, "inHg": 3386.389, "mH2O": 9806.65, "torr": 101325 / 760},
    "m^3/s": {"cfs": 0.3048**3, "gal/min": 3.785412e-3 / 60, "gpm": 3.785412e-3 / 60, "MGD": 3785.412 / 86400},
    "kg": {"oz": 0.02834952, "lbs": 0.45359237, "t": 1000},
    "J/m^2": {"kWhr/m^2": 3.6e6, "Ly": 41840, "cal/cm2": 41840, "MJ/m2": 1e6},
    "mol/m^2/s": {"mmol/m^2second": 1e-3, "micromols/s/m^2": 1e-6},
    "mol/m^3": {"uM": 1e-3},
    "S/m": {"µS/cm": 1e-4, "mmho/cm": 0.1},
    "s": {"yr": 365.25 * 86400, "hrs": 3600, "sec": 1},
    "rad/s": {"rpm": math.tau / 60, "deg/s": math.pi / 180},
    "K/s": {"F/h": 5 / 9 / 3600},
    "V": {"MV": 1e-3},
    "J": {"kWh": 3.6e6},
    "C": {"mAh": 3.6},
    "W": {"dBm": 10**0.1 / 1000},
}
NOT_IN_UDUNITS = ["ppt", "NTU", "psu", "pH", "dB", "db", "dBA", "RN", "{specks/dl}"]


@pytest.mark.slow
def test_every_exported_unit_means_the_same_to_udunits_or_is_kept_as_a_remark(site):
    sizes = [(unit, si, size) for si, each in IN_SI.items() for unit, size in each.items()]
    listed = [*(unit for unit, *_ in sizes), *NOT_IN_UDUNITS]
    site.configure(channels={f"c{n}": {"unit": unit} for n, unit in enumerate(listed)})
    site.deliver("a", [("09:00", *[1] * len(listed))]).run(at="10:10")
    data = opened(site, "refined")
    about = {unit: data[f"c{n}"].attrs for n, unit in enumerate(listed)}

    for unit, si, size in sizes:
        assert cf_units.Unit(about[unit]["units"]).convert(1.0, si) == pytest.approx(size, rel=1e-6), unit
    for unit in NOT_IN_UDUNITS:
        assert (about[unit]["units"], about[unit]["original_units"]) == ("1", unit.strip("{}"))
    assert about["psig"]["original_units"] == "psig"
    assert about["delta_degC"]["units_metadata"] == "temperature: difference"


def test_a_raw_unit_of_two_meanings_is_exported_as_the_one_that_its_channel_gives_it(site):
    site.configure(channels={"vis": {"unit": "km"}}).deliver("a", [("09:00", 2)], columns=["vis [nm]"]).run(at="10:10")

    assert cf_units.Unit(opened(site, "raw").vis.units) == cf_units.Unit("1852 m")


def test_samples_in_netcdf_state_no_unit_that_udunits_would_take_for_another():
    data = serialize(pl.DataFrame({"vis": [1.0], "salt": [35.0]}), "nc", units={"vis": "nmi", "salt": "ppt"}).data

    with netCDF4.Dataset("x.nc", memory=data) as file:
        assert cf_units.Unit(file["vis"].units) == cf_units.Unit("1852 m")
        assert (file["salt"].original_units, hasattr(file["salt"], "units")) == ("ppt", False)


@pytest.mark.parametrize(("offset", "dimension"), [(0, "time"), (7, "obs")])
def test_a_table_that_goes_out_in_stretches_is_the_same_file(site, monkeypatch, offset, dimension):
    site.configure(channels={name: CHANNELS[name] for name in ("temp", "time")}, cadence="8h")
    for number in range(5):
        own = [(time, value, "fine") for time, value in minutes("08:00", 8, lambda i: i or None, every=480)]
        site.deliver(f"d{number}", own[number : 4 + number], columns=["temp", "note"])
        site.lake.device_set("weather", f"d{number}", at=at("2 00:00"), position=(50, number), **SIGNED)
        site.lake.device_set("weather", f"d{number}", at=at("1 00:00"), clock_offset=f"{offset * number}ms", **SIGNED)
    site.lake.device_set("weather", "d3", at=at("00:00"), position=(40, 3), **SIGNED)
    site.run(at="3 02:00")
    lake = site.lake

    def exported():
        return [xr.load_dataset(lake.export("weather", table, "netcdf")) for table in ("refined", "hourly")]

    whole = exported()
    monkeypatch.setattr(Dataset, "rows_per_batch", 1)
    monkeypatch.setattr(netcdf_layout, "_CELLS_PER_BLOCK", 2)
    parts = exported()

    for one, other in zip(whole, parts, strict=True):
        xr.testing.assert_identical(one, other)
    refined = parts[0]
    assert (refined.temp.dims[-1], "precise_lat" in refined) == (dimension, True)
    np.testing.assert_equal(refined.lat.values, [np.nan, np.nan, 50, 50, 50])
    assert refined.temp.values[refined.temp.notnull()].tolist() == [n + k for n in range(5) for k in range(4) if n + k]
