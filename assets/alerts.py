"""The sensors that send alerts."""

from pathlib import Path

import dagster as dg

from sensorlake.model.errors import SensorlakeError
from sensorlake.monitoring.alerts import alert, alerting_of_settings
from sensorlake.monitoring.recipients import post
from sensorlake.resources import LakeResource
from sensorlake.resources.lake import opened


@dg.sensor(minimum_interval_seconds=300, default_status=dg.DefaultSensorStatus.RUNNING)
def alerts(lake: LakeResource) -> dg.SkipReason:
    """Tells SENSORLAKE_ALERTS and SENSORLAKE_WEBHOOK_URL of each new finding that needs a person, and of its end."""
    with alerting_of_settings(Path(lake.directory)):
        project = opened(lake)
    if problems := alert(project.home, project.each(None)):
        raise SensorlakeError(" ".join(problems))
    return dg.SkipReason("No alert waits to be sent.")


@dg.run_failure_sensor(default_status=dg.DefaultSensorStatus.RUNNING)
def failure_alert(context: dg.RunFailureSensorContext) -> None:
    """Posts each failed run to the webhook in SENSORLAKE_WEBHOOK_URL, if that is set."""
    run, causes = context.dagster_run, [context.failure_event.message or "It gave no cause."]
    for event in context.get_step_failure_events():
        if error := event.step_failure_data.error:
            causes.append((error.cause or error).message.strip())
    post(f"The job {run.job_name} failed. {causes[-1]}", event="run_failed", job=run.job_name, run_id=run.run_id)


SENSORS = (alerts, failure_alert)
