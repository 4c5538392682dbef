"""The workers' settings. `celery -A dagster_celery.app worker` finds this module on PYTHONPATH."""

import os

broker_url = result_backend = os.environ["SENSORLAKE_REDIS_URL"]

# A step stays in Redis until it has ended, so that of a lost worker goes to another.
task_acks_late = True
task_reject_on_worker_lost = True
worker_prefetch_multiplier = 1
broker_transport_options = {
    # When a whole machine is lost, only silence tells. A step that takes longer is done twice, which harms nothing.
    "visibility_timeout": int(os.environ.get("SENSORLAKE_STEP_SECONDS", "900")),
    "unacked_restore_interval": 2,
    "unacked_restore_throttle": 1,
}
