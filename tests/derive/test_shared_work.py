"""What a run does once for many channels or stages, and that its results don't depend on that."""

import sys
from unittest import mock

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from sensorlake.store import LocalStore
from sensorlake.tables.storage import recent
from sites import Site, minutes

TABLES = ("refined", "hourly", "daily", "network_hourly", "network_daily")
verdicts = sys.modules["sensorlake.checks.verdicts"]


def rough(folder, n_channels):
    """Two devices whose channels each have limits of their own, and spikes, holes and a flat stretch."""
    channels = {
        f"c{n}": {
            "unit": "degC",
            "checks": {
                "range": {"suspect": [8, 11 + n / 10], "fail": [0, 20 + n]},
                "spike": {"suspect": 1 + n / 10, "fail": 5},
                "flat_line": {"tolerance": 0.01, "suspect": "5m", "fail": f"{8 + n}m"},
            },
        }
        for n in range(n_channels)
    }
    site, random = Site(folder, channels=channels), np.random.default_rng(0)
    for sid in "ab":
        values = random.normal(10, 1, (120, n_channels)).round(2)
        values[random.random(values.shape) < 0.02] += 15
        values[70:90, ::2] = 9.5
        cells = np.where(random.random(values.shape) < 0.02, None, values)
        site.deliver(sid, [(time, *row) for (time, _), row in zip(minutes("09:00", 120), cells, strict=True)])
    return site


def assert_alike(one, other):
    for table in TABLES:
        assert one.query(table).height
        assert_frame_equal(one.query(table), other.query(table), check_exact=True)


def test_the_checks_of_many_channels_share_one_query_and_say_what_they_would_apart(tmp_path, monkeypatch):
    together, apart = rough(tmp_path / "together", 12), rough(tmp_path / "apart", 12)
    monkeypatch.setattr(verdicts, "as_pandera", asked := mock.Mock(wraps=verdicts.as_pandera))
    together.run(at="1 00:05")
    assert asked.call_count == 1

    monkeypatch.setattr(verdicts, "_SCORES_AT_ONCE", 1)
    monkeypatch.setattr(verdicts, "MANY_ROWS", 1)
    monkeypatch.setattr(pl, "thread_pool_size", lambda: 4)
    apart.run(at="1 00:05")
    assert asked.call_count == 1 + 12 * 3
    assert set(together.rows("refined", "c0_qc_flat_line")) == {1, 2, 3, 4, 9}
    assert_alike(together, apart)


def objects_read(site):
    site.store = LocalStore(site.folder / "lake")
    with mock.patch.object(site.store, "read", wraps=site.store.read) as read:
        site.run(at="1 00:05")
    return {call.args[0].split(".")[-2] for call in read.call_args_list if call.args[0].startswith("lake_")}


def test_a_run_reads_back_what_it_has_stored_only_if_that_did_not_fit(tmp_path, monkeypatch):
    roomy, tight = rough(tmp_path / "roomy", 2), rough(tmp_path / "tight", 2)
    assert objects_read(roomy) == set()

    monkeypatch.setattr(recent, "kept", lambda _, kept=recent.kept: kept(8000))
    assert objects_read(tight) == {"raw", "refined", "hourly", "daily"}
    assert_alike(roomy, tight)
