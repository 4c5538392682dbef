"""The two versions that go on record."""

VERSION = "0.1.0"

# Raised only when an older sensorlake would misread what a newer one stores.
FORMAT_VERSION = 1
