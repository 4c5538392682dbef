"""The code location for Celery workers: a backfill job per dataset of the project that `SENSORLAKE_PROJECT` names."""

import os

import dagster as dg

from sensorlake.model.errors import require
from sensorlake.resources import LakeResource
from sensorlake.resources.lake import opened

from .group import Group
from .jobs.backfill import Shards, WorkInTheLake, backfill_job
from .monitoring import failure_alert

_REDIS = {"env": "SENSORLAKE_REDIS_URL"}
_celery = require("dagster_celery", "celery").celery_executor.configured({"broker": _REDIS, "backend": _REDIS})
_lake = LakeResource(directory=os.path.abspath(os.environ.get("SENSORLAKE_PROJECT", ".")))

defs = dg.Definitions(
    jobs=[backfill_job(Group(*dataset), _celery) for dataset in opened(_lake).settings.datasets.items()],
    sensors=[failure_alert],
    resources={"lake": _lake, "shards": Shards(), "io_manager": WorkInTheLake(lake=_lake)},
)
