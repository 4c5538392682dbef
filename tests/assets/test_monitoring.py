"""What leaves the lake for those who watch it: Dagster's checks, alerts and spans."""

import json
import os
import subprocess
import sys

import dagster as dg

from sensorlake.assets import alerts, build_definitions
from sensorlake.model.errors import SensorlakeError
from sensorlake.resources import LakeResource
from sites import minutes


def test_the_sensor_evaluates_the_objectives(site, monkeypatch):
    site.deliver("a", minutes("00:00", 60)).run(at="01:05")
    sensor = build_definitions(site.folder).resolve_sensor_def("weather_service_levels")
    instance = dg.DagsterInstance.ephemeral()

    def tick(time):
        monkeypatch.setenv("SENSORLAKE_NOW", f"2026-03-01T{time}Z")
        resources = {"lake": LakeResource(directory=str(site.folder))}
        with dg.build_sensor_context(instance, resources=resources) as context:
            sensor.evaluate_tick(context)
        key = dg.AssetCheckKey(dg.AssetKey(["weather", "staging"]), "lag")
        return instance.get_latest_asset_check_evaluation_record(key).evaluation

    assert tick("01:06").passed
    lagging = tick("04:59")
    assert (lagging.passed, lagging.metadata["lag"].value) == (False, 4 * 3600)


def test_the_checks_can_be_run_by_hand(site, monkeypatch):
    site.deliver("a", minutes("00:00", 60)).run(at="01:05")
    monkeypatch.setenv("SENSORLAKE_NOW", "2026-03-01T09:00Z")
    job = dg.define_asset_job("by_hand", dg.AssetSelection.checks_for_assets(["weather", "staging"]))
    definitions = dg.Definitions.merge(build_definitions(site.folder), dg.Definitions(jobs=[job]))
    result = definitions.resolve_job_def("by_hand").execute_in_process()
    assert [check.check_name for check in result.get_asset_check_evaluations() if not check.passed] == ["lag"]


def test_a_failed_run_is_posted_with_its_cause(site, webhook):
    @dg.op
    def writing():
        raise SensorlakeError("The disk is full.")

    instance = dg.DagsterInstance.ephemeral()
    result = (
        dg.GraphDefinition("ingest", node_defs=[writing])
        .to_job()
        .execute_in_process(instance=instance, raise_on_error=False)
    )
    context = dg.build_run_status_sensor_context("alert", result.get_run_failure_event(), instance, result.dagster_run)
    alerts.failure_alert(context.for_run_failure())

    (alert,) = map(json.loads, webhook.bodies)
    assert (alert["event"], alert["job"], alert["run_id"]) == ("run_failed", "ingest", result.run_id)
    assert alert["text"].endswith("The disk is full.")
    definitions = build_definitions(site.folder)
    assert definitions.resolve_sensor_def("failure_alert").default_status == dg.DefaultSensorStatus.RUNNING
    assert definitions.resolve_asset_graph().get(dg.AssetKey(["weather", "lake_feature"])).freshness_policy


def test_each_commit_has_a_span_of_its_own_within_that_of_the_run(site):
    site.deliver("a", minutes("00:00", 60))
    environment = os.environ | {"OTEL_TRACES_EXPORTER": "console", "SENSORLAKE_NOW": "2026-03-01T01:05Z"}
    command = [sys.executable, "-m", "sensorlake", "-C", site.folder, "run"]
    printed = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stderr
    spans = {span["context"]["span_id"][2:]: span for span in json.loads("[" + printed.replace("}\n{", "},{") + "]")}

    commits = site.rows("commits", "kind", "trace_id", "span_id")
    assert len(commits) >= 5
    for kind, trace_id, span_id in commits:
        span = spans[span_id]
        assert (span["name"], span["context"]["trace_id"][2:]) == (kind, trace_id)
        assert (spans[span["parent_id"][2:]]["name"], span["attributes"]) == ("run", {"sensorlake.dataset": "weather"})


def test_spans_reach_a_collector(site, webhook):
    site.deliver("a", minutes("00:00", 60))
    environment = os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": webhook.url, "SENSORLAKE_NOW": "2026-03-01T01:05Z"}
    subprocess.run([sys.executable, "-m", "sensorlake", "-C", site.folder, "run"], env=environment, check=True)
    sent = b"".join(webhook.bodies)
    assert all(bytes.fromhex(span_id) in sent for span_id in site.rows("commits", "span_id"))
