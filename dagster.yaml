# For `dagster dev` in this checkout. `sensorlake up` gives each project its own copy of assets/instance.yaml.
telemetry:
  enabled: false

# Without these, `dagster dev` would delete its history on exit.
storage:
  sqlite:
    base_dir: .sensorlake/dagster
local_artifact_storage:
  module: dagster.core.storage.root
  class: LocalArtifactStorage
  config:
    base_dir: .sensorlake/dagster

run_monitoring:
  enabled: true
  max_runtime_seconds: 21600

concurrency:
  runs:
    max_concurrent_runs: 3
