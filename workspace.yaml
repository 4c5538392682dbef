# `dagster dev` loads the simulated network of the demo, from build/example.
load_from:
  - python_module:
      module_name: sensorlake.assets.example
      location_name: sensorlake
