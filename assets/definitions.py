"""The definitions factory."""

import os
import warnings
from pathlib import Path

import dagster as dg

from sensorlake.resources import LakeResource
from sensorlake.resources.lake import opened
from sensorlake.settings import DatasetSettings

from . import alerts, monitoring, registry
from .group import groups_of
from .jobs import forms, maintenance, reports, runs
from .metadata import mirror
from .sensors import sensors

_FAMILIES = (forms, maintenance, monitoring, reports)


def build_definitions(directory: str | Path) -> dg.Definitions:
    """Everything for the project whose `sensorlake.yaml` lies in this folder, a group per dataset."""
    resource = LakeResource(directory=os.path.abspath(directory))
    return definitions_of(resource, opened(resource).settings.datasets, registry.declared_in(Path(directory)))


def definitions_of(
    resource: LakeResource, datasets: dict[str, DatasetSettings], references: registry.References
) -> dg.Definitions:
    # Dagster marks these as not yet stable, and says so again each time that it resolves the definitions.
    warnings.filterwarnings("ignore", r".*(`owners`|`backfill_policy`|`allow_nonexistent_upstream_|AssetCheckSpec)")
    groups = groups_of(datasets)
    main = dg.Definitions.merge(dg.Definitions(), *(runs.definitions(group, references) for group in groups))
    return dg.Definitions.merge(
        main,
        dg.Definitions(
            sensors=[
                *sensors(groups, {job.name: job for job in main.jobs or ()}),
                mirror.sensor(groups),
                monitoring.findings_sensor(groups),
                *alerts.SENSORS,
            ]
        ),
        # Starting a process per step costs more than most steps do.
        dg.Definitions(resources={"lake": resource}, executor=dg.in_process_executor),
        registry.definitions(references),
        *(family.definitions(group) for group in groups for family in _FAMILIES),
    )
