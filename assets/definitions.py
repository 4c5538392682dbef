"""The definitions factory."""

import os
import warnings
from pathlib import Path

import dagster as dg

from sensorlake.api.project import project_of
from sensorlake.resources import LakeResource

from . import monitoring, registry
from .group import Group
from .jobs import maintenance, quality, reports, runs
from .metadata import mirror
from .sensors import sensors

_FAMILIES = (quality, maintenance, monitoring, reports)


def build_definitions(directory: str | Path) -> dg.Definitions:
    """Everything for the project whose `sensorlake.yaml` lies in this folder, a group per dataset."""
    # Dagster marks these as not yet stable, and says so again each time that it resolves the definitions.
    warnings.filterwarnings("ignore", r".*(`owners`|`backfill_policy`|`allow_nonexistent_upstream_|AssetCheckSpec)")
    resource = LakeResource(directory=os.path.abspath(directory))
    lake = resource.open()
    groups = [Group(name, settings) for name, settings in project_of(lake).settings.datasets.items()]
    main = dg.Definitions.merge(dg.Definitions(), *map(runs.definitions, groups))
    return dg.Definitions.merge(
        main,
        dg.Definitions(
            sensors=[
                *sensors(groups, {job.name: job for job in main.jobs or ()}),
                mirror.sensor(groups),
                monitoring.failure_alert,
            ]
        ),
        # Starting a process per step costs more than most steps do.
        dg.Definitions(resources={"lake": resource}, executor=dg.in_process_executor),
        registry.definitions(lake),
        *(family.definitions(group) for group in groups for family in _FAMILIES),
    )
