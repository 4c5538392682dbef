# Dagster's settings for several machines. Put this file in DAGSTER_HOME on each of them.
storage:
  postgres:
    postgres_url:
      env: SENSORLAKE_POSTGRES_URL

# Events go to PostgreSQL. What a step prints stays in its worker's own log.
compute_logs:
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

# A run whose own process was killed would otherwise stay "started" for ever.
run_monitoring:
  enabled: true
  max_runtime_seconds: 604800

telemetry:
  enabled: false

nux:
  enabled: false
