"""The definitions factory."""

import os
from pathlib import Path

import dagster as dg

from sensorlake.resources import LakeResource

from . import quality, registry, reports, service, upkeep
from .group import Group

_FAMILIES = (quality, upkeep, service, reports)


def build_definitions(directory: str | Path) -> dg.Definitions:
    """Everything for the project whose `sensorlake.yaml` lies in this folder, a group per dataset."""
    resource = LakeResource(directory=os.path.abspath(directory))
    lake = resource.open()
    groups = [Group(name, settings) for name, settings in lake._settings.datasets.items()]
    return dg.Definitions.merge(
        # Starting a process per step costs more than most steps do.
        dg.Definitions(resources={"lake": resource}, executor=dg.in_process_executor),
        registry.definitions(lake),
        *(family.definitions(group) for group in groups for family in _FAMILIES),
    )
