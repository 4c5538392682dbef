# Dagster's settings for this project. `sensorlake up` writes this file once, and keeps your changes.
# Everything in this folder is only a view of the lake: delete it, and no fact is lost.
telemetry:
  enabled: false

# Every event of a run is in the UI. The terminal gets only what needs attention.
python_logs:
  python_log_level: INFO

nux:
  enabled: false

# A run whose process was killed would otherwise stay "started" for ever.
run_monitoring:
  enabled: true
  max_runtime_seconds: 21600

# The ledger settles races, so this limit is only about memory and cores.
concurrency:
  runs:
    max_concurrent_runs: 3

run_coordinator:
  module: dagster.core.run_coordinator
  class: QueuedRunCoordinator
  config:
    dequeue_interval_seconds: 1

sensors:
  use_threads: true
  num_workers: 4

retention:
  sensor:
    purge_after_days:
      skipped: 1
