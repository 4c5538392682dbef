"""Reference datasets: declared and locked in `registry.yaml`, and published by scale."""
