"""Dagster and `run` share what has been told."""

import json

import dagster as dg
import pytest

from sensorlake.assets import build_definitions
from sensorlake.model.errors import SensorlakeError
from sensorlake.resources import LakeResource
from sites import minutes


def test_the_sensor_alerts_once_for_each_change_and_not_of_what_a_run_has_told(site, webhook, monkeypatch):
    site.deliver("a", minutes("00:00", 60)).run(at="01:05")
    sensor = build_definitions(site.folder).resolve_sensor_def("alerts")

    def tick(time):
        monkeypatch.setenv("SENSORLAKE_NOW", f"2026-03-01T{time}Z")
        with dg.build_sensor_context(resources={"lake": LakeResource(directory=str(site.folder))}) as context:
            sensor.evaluate_tick(context)

    tick("01:06")
    webhook.answer = 503
    with pytest.raises(SensorlakeError, match="503") as refused:
        tick("04:00")
    assert "secret-token" not in str(refused.value)
    webhook.answer, webhook.bodies = 200, []
    tick("04:59")
    tick("05:00")
    site.deliver("a", minutes("01:00", 240)).run(at="05:05")
    tick("05:05")

    first, second = map(json.loads, webhook.bodies)
    assert first.pop("text").startswith("sensorlake: test/weather needs a person.\nThe newest reading of a")
    assert first == {"event": "alarm", "project": "test", "dataset": "weather", "kinds": ["lag"]}
    assert (second["event"], second["kinds"]) == ("recovered", [])
