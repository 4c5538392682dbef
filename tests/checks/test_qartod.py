"""Our flags against those of ioos_qc, and against our own in other batches."""

import math
import warnings
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from sensorlake.derive.recompute import computed
from sensorlake.derive.stretches import stretches
from sensorlake.tables.catalog import DERIVED
from sites import SHARED, SIGNED, Site, at, minutes, needs_samples

SEASONS = [((1, 3), (-1.0, 1.5), (-3.0, 2.5)), ((9, 11), (0.2, 0.9), None), ((3, 3), (-0.5, 1.0), (-2.0, 2.0))]


def checks(step):
    """Limits that the test series cross, with spans of whole steps of so many seconds."""
    return {
        "range": {"suspect": [-0.2, 1.2], "fail": [-1.5, 2.0]},
        "spike": {"suspect": 0.3, "fail": 0.8},
        "rate_of_change": {"suspect": 0.2 / step, "fail": 0.9 / step},
        "flat_line": {"tolerance": 0.03, "suspect": f"{3 * step}s", "fail": f"{6 * step}s"},
        "attenuated_signal": {"span": f"{7 * step}s", "suspect": 0.0313, "fail": 0.0157},
        "attenuated_range": {"check": "attenuated_signal", "method": "range", "span": f"{5 * step}s"}
        | {"suspect": 0.06, "fail": 0.03},
        "climatology": [{"months": list(m), "suspect": list(s), "fail": f and list(f)} for m, s, f in SEASONS],
    }


def theirs(rows, step):
    """The flags of ioos_qc for a regular series, with 2 where it says 1 without having judged."""
    from ioos_qc import qartod

    values, times = rows["temp"].to_numpy(), rows["ts"].dt.replace_time_zone(None).to_numpy()
    seasons = [{"tspan": m, "vspan": s, "fspan": f, "period": "month"} for m, s, f in SEASONS]

    def attenuated(suspect, fail, n, method):
        return qartod.attenuated_signal_test(values, times, suspect, fail, n * step, min_obs=n, check_type=method)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = {
            "range": qartod.gross_range_test(values, (-1.5, 2.0), (-0.2, 1.2)),
            "spike": qartod.spike_test(values, 0.3, 0.8),
            "rate_of_change": qartod.rate_of_change_test(values, times, 0.2 / step, 0.9 / step),
            "flat_line": qartod.flat_line_test(values, times, 3 * step, 6 * step, 0.03),
            "attenuated_signal": attenuated(0.0313, 0.0157, 7, "std"),
            "attenuated_range": attenuated(0.06, 0.03, 5, "range"),
            "climatology": qartod.climatology_test(seasons, values, times, np.full(len(values), np.nan)),
        }
    found["rate_of_change"][:1], found["flat_line"][:3] = 2, 2
    return {name: np.asarray(codes).tolist() for name, codes in found.items()}


def ours(rows):
    return {name: rows[f"temp_qc_{name}"].to_list() for name in checks(1)}


def wandering(seed, n):
    """A random walk with spikes and flat stretches."""
    random = np.random.default_rng(seed)
    steps = random.normal(0, 0.1, n) * np.repeat(random.choice([0, 0.2, 1, 2], n // 10 + 1), 10)[:n]
    return (0.5 + np.sin(steps.cumsum()) + random.normal(0, 2, n) * (random.random(n) < 0.05)).round(3).tolist()


def test_flags_equal_those_of_ioos_qc_on_generated_series_that_arrive_hour_by_hour_out_of_order(site):
    site.configure(channels={"temp": {"unit": "m", "checks": checks(60)}})
    values = {f"s{seed}": wandering(seed, 240) for seed in range(4)}
    for hour in (1, 3, 0, 2):
        for sid, each in values.items():
            site.deliver(sid, minutes("00:00", 240, each.__getitem__)[60 * hour : 60 * hour + 60])
        site.run(at="05:00")

    refined = site.query("refined")
    for rows in refined.partition_by("sid"):
        assert ours(rows) == theirs(rows, 60)
    assert all({1, 3, 4} <= set(codes) for codes in ours(refined).values())


@needs_samples
def test_flags_equal_those_of_ioos_qc_on_each_regular_stretch_of_its_own_water_levels(site):
    source = {"path": str(SHARED / "corpus/ioos-qc/water_level_example.csv"), "time": "time", "sid": {"value": "a"}}
    level = {"from": "sea_surface_height_above_sea_level", "unit": "m", "checks": checks(3600)}
    site.configure(source=source, start="2018-09-05T00:00:00Z", end="2018-11-05T00:00:00Z", cadence="1h", max_gap="1h")
    site.configure(channels={"temp": level}).run()

    stretch = (pl.col("ts").diff() != timedelta(hours=1)).fill_null(True).cum_sum()
    stretches = site.query("refined").drop_nulls("temp").with_columns(stretch=stretch).partition_by("stretch")
    long = [rows for rows in stretches if rows.height > 7]
    assert sum(rows.height for rows in long) > 1000
    for rows in long:
        assert ours(rows) == theirs(rows, 3600)


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """Every check and way of computing, on uneven series with holes, swapped probes and shifted clocks."""
    more = {"step_sigma": {"span": "20m", "suspect": 2}, "cross_sensor": {"suspect": 0.3}, "consistency": "temp > gap"}
    loan = {"other": {"sid": "s0", "channel": "clean", "tolerance": "4m"}}
    fixes = [{"remove_spikes": 0.5}, {"drift": 0.7, "from": at("00:10"), "to": at("02:50")}]
    channels = {
        "temp": {"unit": "m", "source_unit": "cm", "checks": checks(60) | more},
        "clean": {"corrects": "temp", "corrections": [fix | SIGNED for fix in fixes]},
        "gap": {"unit": "m", "derive": {"expression": "(clean - other) / 3", "borrow": loan}, "checks": checks(60)},
        "rain": {"unit": "mm", "kind": "counter", "derive": "abs(temp) ** 1.5"},
    }
    site, random = Site(tmp_path_factory.mktemp("busy"), channels=channels), np.random.default_rng(1)
    for seed in range(3):
        rows = minutes(f"00:00:{seed * 20}", 180, [100 * value for value in wandering(seed, 180)].__getitem__)
        kept = [(time, None if luck < 0.02 else value) for time, value in rows if (luck := random.random()) < 0.9]
        site.deliver(f"s{seed}", kept, columns=["temp"])
    site.lake.device_set("weather", "s1", at=at("00:58"), clock_offset="-150s", calibration=["temp=1,1.1"], **SIGNED)
    site.lake.device_set("weather", "s2", at=at("02:01"), channel="temp", serial="new", **SIGNED)
    site.lake.review("weather", "s0", start=at("00:55"), end=at("01:01"), reject=True, **SIGNED)
    site.run(at="04:00")
    return site


@pytest.mark.parametrize("table", ["refined", "hourly"])
@pytest.mark.parametrize("max_rows", [10**6, 100])
def test_every_bit_is_the_same_in_batches_of_one_hour_or_one_device(busy, table, max_rows):
    snapshot, first = busy.lake._project.dataset("weather").head(), math.floor(at("00:00").timestamp() / 3600)
    parts = [computed(snapshot, DERIVED[table], pl.DataFrame({"hour": [first + n]}), max_rows) for n in range(3)]

    whole = busy.query(table).drop("cutoff", "cutoff_ts", strict=False)
    assert whole.height >= 33
    assert_frame_equal(pl.concat(parts).sort(DERIVED[table].key).select(whole.columns), whole, check_exact=True)


def test_hours_that_need_no_work_cut_a_batch_only_if_their_readings_do_not_fit(site):
    site.deliver("a", [(f"{hour}:00", 1) for hour in (0, 3, 5, 7)]).run(at="12:00", ingest_only=True)
    snapshot, first = site.lake._project.dataset("weather").head(), int(at("00:00").timestamp()) // 3600

    def found(max_rows):
        each = stretches(snapshot, "hour", pl.Series([0, 3, 7]) + first, max_rows)
        return [(stretch["hour"] - first).to_list() for stretch in each]

    assert (found(1), found(2)) == ([[0, 1, 2, 3], [7]], [list(range(8))])
