"""Reference datasets as assets."""

import dagster as dg

from sensorlake.api import Lake


def definitions(lake: Lake) -> dg.Definitions:
    return dg.Definitions()
