"""Devices whose hours and days are too large to hold at once get the results that small ones do."""

import numpy as np
import polars as pl
import pytest

from sensorlake.ledger.dataset import Dataset
from sensors import fast_site, manifests, send, times
from sites import SIGNED


def test_a_day_that_is_pooled_from_its_hours_has_the_statistics_of_its_readings(tmp_path):
    kinds = {"x": "scalar", "rain": "total", "wind": "direction", "odometer": "counter"}
    channels = {name: {"unit": "1", "kind": kind} for name, kind in kinds.items()}
    channels["x"]["checks"] = {"range": {"suspect": [-1, 500], "fail": [-2, 900]}}
    channels["wind"]["unit"] = "degree"
    site, random = (
        fast_site(tmp_path, channels=channels, day_timezone="-00:30", lateness_horizon="none"),
        np.random.default_rng(0),
    )
    # Bursts of different lengths and levels. The first lies before the day, and the last has one reading.
    bursts = [(0.25, 10, 0), (0.75, 300, 0), (1.5, 40, 100), (7, 900, 499), (24.25, 1, 7)]
    ts = pl.concat([times(n, after=hour * 3600) for hour, n, _ in bursts])
    x = np.concatenate([random.normal(level, 1, n) for _, n, level in bursts])
    send(site, {"ts": ts, "x": x, "rain": np.abs(x), "wind": x % 360, "odometer": np.arange(len(x)) * 2.0})
    site.run(at="1 01:05")

    day = {row["channel"]: row for row in site.query("daily", start="2026-03-01T00:30Z").to_dicts()}
    x = x[10:]
    used, angles = x[x >= -2], np.radians(x)
    found = [day["x"][name] for name in ("mean", "std", "min", "max", "n", "n_failed", "n_suspect", "n_expected")]
    n_suspect = ((used < -1) | (used > 500)).sum()
    expected = [used.mean(), used.std(ddof=1), used.min(), used.max(), len(used), len(x) - len(used), n_suspect, 86.4e6]
    assert found == pytest.approx(expected, rel=1e-12)
    assert day["x"]["completeness"] == len(used) / 86.4e6
    assert (day["rain"]["sum"], day["odometer"]["sum"]) == pytest.approx((np.abs(x).sum(), 2 * len(x)))
    assert day["wind"]["mean"] == pytest.approx(
        np.degrees(np.arctan2(np.sin(angles).sum(), np.cos(angles).sum())) % 360
    )
    assert (day["x"]["sum"], day["wind"]["std"], day["odometer"]["mean"]) == (None, None, None)


def test_devices_that_are_refined_one_by_one_keep_their_objects_when_another_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(Dataset, "rows_per_batch", 100)
    site = fast_site(tmp_path, channels={"x": {"unit": "V", "checks": {"spike": {"fail": 5}}}})
    for sid in "abc":
        send(site, {"ts": times(400, after=3599.8), "x": 9.0 * (np.arange(400) == 200)}, sid)
    site.run(at="02:05")
    before = {manifest["object_id"]: manifest for manifest in manifests(site, "refined")}

    send(site, {"ts": times(1), "x": [1.0]}, "c")
    site.lake.retract("weather", sid="a", **SIGNED)
    site.run(at="03:05")

    kept = [before[each["object_id"]]["sids"] for each in manifests(site, "refined") if each["object_id"] in before]
    assert sorted(kept) == [["b"], ["b"], ["c"]]
    assert all(f"sid={each['sids'][0]}/" in parent for each in before.values() for parent in each["parents"])
    assert site.rows("hourly", "sid", "n", "n_failed") == [("b", 200, 0), ("b", 199, 1), ("c", 201, 0), ("c", 199, 1)]
    assert site.rows("windows", "n_records")[:2] == [401, 400]
