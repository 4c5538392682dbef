"""A project's lake and inbox."""

import dagster as dg

from sensorlake.api import Lake
from sensorlake.api.project import Project, project_of
from sensorlake.model.time import system_clock

from .clock import ClockResource


class LakeResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """The project whose `sensorlake.yaml` lies in `directory`. That file says where its lake and inbox are."""

    directory: str
    clock: ClockResource | None = None

    def open(self) -> Lake:
        """The project, with its settings as they are now."""
        return Lake(self.directory, _clock=self.clock.as_clock() if self.clock else system_clock)


def opened(lake: LakeResource) -> Project:
    """The project as the assets use it, with its settings as they are now."""
    return project_of(lake.open())
