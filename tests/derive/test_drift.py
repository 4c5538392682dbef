"""A channel's day against its own baseline and its neighbours."""

import statistics

import dagster as dg
import numpy as np
import polars as pl
import pytest

from sensorlake.assets import build_definitions
from sensorlake.derive.recompute import computed
from sensorlake.tables.optional.drift import DRIFT
from sites import SIGNED, Site, at

RANDOM = np.random.default_rng(0)
# A warm spell comes on day 16. The device `d` creeps up from day 12, and `e` is replaced on day 15.
WEATHER = 10 + RANDOM.normal(0, 0.3, 20) + 8 * (np.arange(20) >= 16)
DAYS = {sid: (WEATHER + bias + RANDOM.normal(0, 0.02, 20)).round(3) for bias, sid in enumerate("bcdae")}
DAYS["d"] += 0.1 * np.maximum(np.arange(20) - 11, 0)
DAYS["e"] += 3 * (np.arange(20) >= 15)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    watch = {"baseline": "10d", "devices": ["a", "b", "c"], "tolerance": 0.15}
    site = Site(tmp_path_factory.mktemp("drift"), cadence="1d", channels={"temp": {"unit": "degC", "drift": watch}})
    site.lake.device_set("weather", "e", at=at("15 00:00"), serial="new", **SIGNED)
    for sid, values in DAYS.items():
        site.deliver(sid, [(f"{day} 12:00", value) for day, value in enumerate(values)])
    site.run(at="20 01:00")
    return site


def test_a_creeping_sensor_is_told_from_the_weather_and_from_a_recorded_replacement(network):
    rows = network.query("drift")
    assert set(rows.filter(pl.col("qc") == 3)["sid"]) == {"d"}
    assert network.rows("drift", "qc", sid="d")[-5:] == [3] * 5
    assert network.rows("drift", "qc", sid="e") == [2] * 5 + [1] * 10 + [2] * 5

    warm = network.window("16 00:00", "drift", sid="a")
    assert (warm.qc_baseline, warm.qc_neighbours, warm.n_baseline, warm.n_neighbours) == (3, 1, 10, 2)
    assert warm.baseline == pytest.approx(statistics.median(DAYS["a"][6:16]))
    assert warm.offset == pytest.approx(DAYS["a"][16] - (DAYS["b"][16] + DAYS["c"][16]) / 2)


def test_a_day_computed_alone_has_the_same_bits(network):
    day = pl.DataFrame({"hour": [int(at("17 00:00").timestamp()) // 3600]})
    alone = computed(network.lake._project.dataset("weather").head(), DRIFT, day, 10**6)

    together = network.query("drift", start=at("17 00:00"), end=at("18 00:00")).drop("cutoff", "cutoff_ts")
    assert alone.select(together.columns).rows() == together.rows() != []


def test_status_and_a_dagster_check_name_the_drifting_channel(network):
    assert "On 2026-03-20, these departed from their usual level: d temp." in network.cli("status").out

    definitions, key = build_definitions(network.folder), dg.AssetKey(["weather", "lake_feature_daily"])
    with (
        dg.instance_for_test() as instance,
        dg.build_sensor_context(instance, definitions=definitions, resources=definitions.resources) as context,
    ):
        definitions.resolve_sensor_def("weather_drift_watch").evaluate_tick(context)
        (record,) = instance.event_log_storage.get_asset_check_execution_history(dg.AssetCheckKey(key, "drift"), 9)
    (launched,) = next(each for each in definitions.asset_checks if dg.AssetCheckKey(key, "drift") in each.check_keys)(
        definitions.resources["lake"]
    )
    assert {(each.passed, each.description) for each in (record.evaluation, launched)} == {
        (False, "2026-03-20: d temp departed.")
    }
