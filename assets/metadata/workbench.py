"""The link from an asset to the workbench that `up` serves beside Dagster."""

import os

import dagster as dg

URL_VARIABLE = "SENSORLAKE_WORKBENCH_URL"


def workbench_link() -> dict[str, dg.UrlMetadataValue]:
    return {"workbench": dg.MetadataValue.url(url)} if (url := os.environ.get(URL_VARIABLE)) else {}
