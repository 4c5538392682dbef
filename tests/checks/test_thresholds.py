"""A value on a threshold passes, whatever rounding its conversion or calibration has left."""

from decimal import Decimal

import pytest

from sites import SIGNED, at, minutes

# The file's unit, the channel's, and how much of the first makes 12.7 of the second. Kelvin's offset cancels digits.
STEPS = [("degF", "degC", "22.86"), ("K", "degC", "12.7"), ("inch", "mm", "0.5"), ("km/h", "m/s", "45.72")]
BASES = [Decimal(n) / 10 for n in (0, *range(2501, 2900, 11))]
CHECKS = {
    "spike": {"fail": 12.7},
    "rate_of_change": {"fail": 12.7},
    "monotonic": {"fail": 12.7},
    "flat_line": {"tolerance": 12.7, "fail": "2s"},
    "attenuated_signal": {"method": "range", "span": "3s", "fail": 12.7},
    "step_sigma": {"span": "2s", "min_sigma": 25.4, "fail": 0.5},
}


def failed(site, check):
    return site.rows("refined", f"x_qc_{check}").count(4)


@pytest.mark.parametrize(("stated", "unit", "step"), STEPS)
@pytest.mark.parametrize("excess", ["0", "1e-9", "-1e-9"])
def test_a_step_on_the_limit_passes_every_check_and_one_a_billionth_beyond_it_fails(site, stated, unit, step, excess):
    site.configure(cadence="1s", channels={"x": {"unit": unit, "checks": CHECKS}})
    high = Decimal(step) + Decimal(excess)
    rows = [(f"09:{n}:{s}", base + high * (s % 2)) for n, base in enumerate(BASES) for s in range(5)]
    site.deliver("a", rows, columns=[f"x [{stated}]"]).run(at="11:00")

    failing = {"0": [], "1e-9": ["spike", "rate_of_change", "monotonic", "step_sigma"]}
    assert [check for check in CHECKS if failed(site, check)] == failing.get(excess, ["flat_line", "attenuated_signal"])


@pytest.mark.parametrize(
    ("stated", "unit", "value", "limit"),
    [("degF", "degC", 104, 40), ("K", "degC", 300, 26.85), ("inch", "mm", 3, 76.2), ("cfs", "L/s", 1, 28.316846592)],
)
def test_a_converted_value_on_a_bound_passes(site, stated, unit, value, limit):
    bounds = {"fail": [limit, limit]}
    checks = {"range": bounds, "climatology": [{"months": 3} | bounds], "consistency": f"{limit} <= x <= {limit}"}
    site.configure(channels={"x": {"unit": unit, "checks": checks}})
    site.deliver("a", [("09:00", value), ("09:01", value + 1e-9), ("09:02", None)], columns=[f"x [{stated}]"])
    site.run(at="11:00")

    assert [site.rows("refined", f"x_qc_{check}") for check in checks] == [[1, 4, 9]] * 3


def test_calibrated_and_computed_values_on_a_bound_pass_and_a_files_own_number_is_held_to_the_bit(site):
    checks = {"range": {"fail": [0, 0.3]}}
    channels = {
        "x": {"unit": "m", "checks": checks},
        "shifted": {"corrects": "x", "corrections": {"offset": 0.2, **SIGNED}, "checks": checks},
        "tripled": {"unit": "1", "derive": "3 * x", "checks": checks},
    }
    site.configure(channels=channels)
    site.lake.device_set("weather", "a", at=at("00:00"), calibration={"x": [-8, 1]}, **SIGNED)
    for sid, value in {"a": 8.3, "b": 0.1 + 0.2, "c": 0.1}.items():
        site.deliver(sid, minutes("09:00", 1, value), columns=["x"])
    site.lake.device_set("weather", "d", at=at("00:00"), calibration={"x": [0.2, 1]}, **SIGNED)
    site.deliver("d", minutes("09:00", 1, 0.1), columns=["x"]).run(at="11:00")

    assert site.rows("refined", "x_qc_range") == [1, 4, 1, 1]
    assert site.rows("refined", "shifted_qc_range", "tripled_qc_range", sid="c") == [(1, 1)]


def test_a_device_is_not_flagged_for_the_rounding_in_its_neighbours_conversion(site):
    checks = {"cross_sensor": {"fail": 0.85, "min_devices": 1}}
    site.configure(channels={"x": {"unit": "degC", "checks": checks}})
    site.deliver("a", [("09:00", 26), ("09:01", 25.99)], columns=["x"])
    site.deliver("b", minutes("09:00", 2, 300), columns=["x [K]"]).run(at="11:00")

    assert site.rows("refined", "x_qc_cross_sensor") == [1, 4, 1, 4]
