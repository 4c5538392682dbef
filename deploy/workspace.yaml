# The project is the one that SENSORLAKE_PROJECT names.
load_from:
  - python_module: {module_name: sensorlake.assets.cluster, location_name: backfills}
  - python_module: {module_name: sensorlake.assets.location, location_name: sensorlake}
