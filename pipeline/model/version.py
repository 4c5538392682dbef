"""The two versions that go on record."""

VERSION = "0.2.0"

# Raised only when an older sensorlake would misread what a newer one stores.
FORMAT_VERSION = 2
