"""What units mean: the factors are those of the units' definitions (NIST SP 811)."""

import math
import subprocess
import sys
from fractions import Fraction

import pytest

from sensorlake.model import units
from sensorlake.model.errors import SettingsError
from sensorlake.settings import Channel
from sites import minutes

PSI = 0.45359237 * 9.80665 / 0.0254**2


def refined(site, stated, values, **channel):
    site.configure(channels={"x": channel})
    site.deliver("a", minutes("00:00", len(values), values.__getitem__), columns=[f"x [{stated}]" if stated else "x"])
    site.run(at="23:00")
    return site.rows("refined", "x")


@pytest.mark.parametrize(
    ("source", "target", "factor"),
    [
        ("rpm", "Hz", 1 / 60),
        ("RPM", "1/min", 1),
        ("Hz", "rpm", 60),
        ("rps", "kHz", 0.001),
        ("cycles/s", "Hz", 1),
        ("rad/s", "Hz", 1 / math.tau),
        ("deg/s", "Hz", 1 / 360),
        ("rpm", "rad/s", math.tau / 60),
        ("rev", "count", 1),
        ("rad", "degree", 180 / math.pi),
        ("psig", "kPa", PSI / 1000),
        ("psig", "kPag", PSI / 1000),
        ("bar(a)", "psia", 1e5 / PSI),
        ("MV", "V", 0.001),
        ("MV/V", "mV/V", 1),
        ("MA", "A", 0.001),
        ("MM", "m", 0.001),
        ("MM/HR", "mm/h", 1),
        ("Mm", "cm", 0.1),
        ("1/Mm", "1/km", 0.001),
        ("M", "ft", 1 / 0.3048),
        ("MB", "hPa", 1),
        ("MB", "kB", 1000),
        ("MS/CM", "uS/cm", 1000),
        ("PA", "hPa", 0.01),
        ("RH", "percent", 1),
        ("db", "kPa", 10),
        ("db", "dB", 1),
        ("cb", "kPa", 1),
        ("nm", "km", 1.852),
        ("nm", "nmi", 1),
        ("nm", "um", 0.001),
        ("ms", "km/h", 3.6),
        ("ms", "s", 0.001),
        ("kmph", "km/h", 1),
        ("KTS", "km/h", 1.852),
        ("g", "m/s^2", 9.80665),
        ("mg", "m/s^2", 0.00980665),
        ("g", "kg", 0.001),
        ("S", "min", 1 / 60),
        ("Min", "s", 60),
        ("mil", "mm", 0.0254),
        ("mt", "kg", 1000),
        ("ly/min", "W/m^2", 41840 / 60),
        ("cfm", "L/min", 28.316846592),
        ("mmol/m^2second", "umol/m^2/s", 1000),
        ("W/m2K", "W/m^2/K", 1),
        ("F/h", "K/min", 5 / 9 / 60),
        ("1e-3", "percent", 0.1),
        ("1e-3", "psu", 1),
        ("m.s-1", "cm/s", 100),
        ("S.m-1", "mS/cm", 10),
        ("degree_C", "degC", 1),
        ("degrees_true", "degree", 1),
        ("0.1 mm", "mm", 0.1),
        ("0.1 degrees Celsius", "degC", 0.1),
        ("tenths of m/s", "km/h", 0.36),
        ("10s deg", "degree", 10),
        ("0.01 in", "mm", 0.254),
        ("delta_degF", "degC", 5 / 9),
        ("delta_degF", "K", 5 / 9),
        ("degF", "delta_degC", 5 / 9),
        ("K", "delta_degF", 1.8),
        ("degC", "delta_degC", 1),
        ("0.1 degF", "delta_degC", 1 / 18),
    ],
)
def test_a_unit_means_what_loggers_mean_by_it(source, target, factor):
    assert units.certain_conversion(source, target) == (pytest.approx(factor, rel=1e-12), 0)


@pytest.mark.parametrize(
    ("source", "target", "value", "expected"),
    [("dBm", "dBW", -70, -100), ("dBW", "dBm", 0, 30), ("dBuV", "dBV", 60, -60), ("0.1 K", "degC", 2731.5, 0)],
)
def test_levels_and_scales_differ_by_an_offset(source, target, value, expected):
    factor, offset = units.certain_conversion(source, target)

    assert value * factor + offset == pytest.approx(expected, abs=1e-12)


UNCERTAIN = [
    ("psig", "psia", "gauge and absolute"),
    ("dBm", "mW", "logarithm"),
    ("percent", "dB", "logarithm"),
    ("nm", "m", "nanometer or nautical_mile"),
    ("percent", "degree", "angles"),
    ("degree", "1", "angles"),
    ("count", "percent", "counts"),
    ("rad/s", "1/min", "angles"),
    ("pa", "s", "picoyear"),
]


@pytest.mark.parametrize(
    ("source", "target", "cause"),
    [*UNCERTAIN, ("barg", "kPaa", "gauge"), ("psid", "psig", "differential"), ("dB/km", "dB/m", "logarithm")],
)
def test_an_uncertain_conversion_is_refused_in_the_settings_file_but_loads_from_a_lake(site, source, target, cause):
    site.configure(channels={"x": {"unit": target, "source_unit": source}})

    with pytest.raises(SettingsError, match=rf"line \d+: .*x.source_unit: .*{cause}"):
        site.run()
    assert Channel(unit=target, source_unit=source).unit == target


@pytest.mark.parametrize(("source", "target", "cause"), UNCERTAIN[:4])
def test_a_file_that_states_an_uncertain_unit_is_quarantined(site, source, target, cause):
    site.configure(channels={"x": {"unit": target}}).deliver("a", minutes("09:00", 2), columns=[f"x [{source}]"])

    assert cause in str(site.run(at="11:00").quarantined)


def test_stored_readings_whose_unit_is_uncertain_stop_the_run_until_a_person_says_what_they_are(site, monkeypatch):
    with monkeypatch.context() as lenient:
        lenient.setattr(units, "certain_conversion", lambda source, target, **_: units.conversion(source, target))
        site.configure(channels={"x": {"unit": "psia"}}).deliver("a", minutes("09:00", 1, 3), columns=["x [psig]"])
        site.run(at="11:00", ingest_only=True)
    stopped = site.cli("run")

    assert stopped.status != 0
    assert "`source_unit`" in stopped.err
    site.configure(channels={"x": {"unit": "psig", "source_unit": "psig"}}).run()
    assert site.rows("refined", "x") == [3]


def test_fahrenheit_becomes_the_nearest_number_to_its_celsius(site):
    tenths = range(-400, 1300, 2)

    assert refined(site, "°F", [n / 10 for n in tenths], unit="degC") == [
        float((Fraction(n, 10) - 32) * 5 / 9) for n in tenths
    ]


@pytest.mark.parametrize(
    ("stated", "unit", "convert"),
    [
        ("inch", "mm", lambda x: x * 25.4),
        ("Pa", "hPa", lambda x: x / 100),
        ("K", "degC", lambda x: x - 273.15),
        ("degC", "degF", lambda x: x * 1.8 + 32),
        ("km/h", "m/s", lambda x: x * (5 / 18)),
    ],
)
def test_other_conversions_are_one_product_and_one_sum(site, stated, unit, convert):
    values = [n / 7 for n in range(40)] + [n / 10 for n in range(40)]

    assert refined(site, stated, values, unit=unit) == [convert(value) for value in values]


@pytest.mark.parametrize(
    ("stated", "channel", "value", "expected"),
    [
        ("delta_degF", {"unit": "degC"}, 0.9, 0.5),
        ("delta_degF", {"unit": "degC", "source_unit": "degF"}, 0.9, 0.5),
        ("degF", {"unit": "delta_degC"}, 0.9, 0.5),
        (None, {"unit": "delta_degC", "source_unit": "degF"}, 0.9, 0.5),
        ("0.1 mm", {"unit": "mm"}, 3, 0.3),
        (None, {"unit": "degC", "source_unit": "0.1 degC"}, 123, 12.3),
        ("0.1 degF", {"unit": "degC"}, 986, 37),
        ("rpm", {"unit": "Hz"}, 600, 10),
    ],
)
def test_differences_and_scaled_units_reach_the_refined_table(site, stated, channel, value, expected):
    assert refined(site, stated, [value], **channel) == [expected]


@pytest.mark.parametrize("words", ["0.5 metres", "10 minutes", "25 deg C", "10"])
def test_a_depth_or_a_period_is_no_scaled_unit(words):
    assert not units.is_known(words)


def test_a_project_that_converts_nothing_does_not_load_pint(site):
    site.configure(channels={"temp": {"unit": "degC"}, "std": {"unit": "degC"}})
    site.deliver("a", [("09:00", 1, 2)], columns=["temp [°C]", "std [delta_degC]"])
    script = "import sys, sensorlake; sensorlake.open(sys.argv[1]).run(); sys.exit('pint' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", script, site.folder]).returncode == 0
    assert site.rows("refined", "temp", "std") == [(1, 2)]
