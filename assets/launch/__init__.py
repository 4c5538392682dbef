"""Starting Dagster for `sensorlake up` and `sensorlake demo`."""
